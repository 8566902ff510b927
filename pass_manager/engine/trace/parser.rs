//! Turns the lines after a trace's header into events, and checks their ids.

use hashbrown::HashSet;

use super::fields::{Expected, Fields};
use super::limits::MAX_COUNT;
use crate::engine::event::{Counter, Counts, Event, FunctionId, OpcodeId, PassId, PassRun, TextId};

/// What a name or a counter takes in memory beyond its text, roughly.
const ENTRY_BYTES: u64 = 96;

#[derive(Default)]
pub(super) struct Parser {
    functions: u64,
    passes: u64,
    opcodes: u64,
    /// Rows go by an opcode's name, so two ids for one would not add up.
    opcode_names: HashSet<String>,
    /// Of the snapshot that is being read.
    opcode_counts: Vec<(OpcodeId, u64)>,
    texts: u64,
    stage: Option<TextId>,
    function: Option<FunctionId>,
    next_number: u64,
    memory: Option<u64>,
    name_bytes: u64,
    pending_bytes: u64,
    pub(super) has_ended: bool,
}

impl Parser {
    /// Roughly the memory that the names and the unfinished pass take.
    pub(super) fn held_bytes(&self) -> u64 {
        self.name_bytes + self.pending_bytes
    }

    /// Text that stays in memory.
    pub(super) fn kept_text(&mut self, fields: &mut Fields) -> Result<String, Expected> {
        let text = fields.text()?;
        self.name_bytes += ENTRY_BYTES + text.len() as u64;
        Ok(text)
    }

    /// Takes one line. Those that only set context give no event.
    #[inline(always)]
    pub(super) fn line(&mut self, fields: &mut Fields) -> Result<Option<Event>, Expected> {
        let tag = fields.tag();
        let mut event = None;
        match tag {
            b'p' => event = Some(Event::PassEnd(self.run(fields)?)),
            b'u' => self.function = self.optional_function(fields)?,
            b'g' => self.stage = Some(self.text(fields)?),
            b'm' => self.memory = Some(fields.number()?),
            b'n' => self.next_number = fields.number()?,
            b's' => event = Some(Event::Snapshot(self.function(fields)?, self.counts(fields)?)),
            b'd' => event = Some(Event::Deleted(self.function(fields)?)),
            b'c' => event = Some(Event::Counter(self.counter(fields)?)),
            b'F' | b'P' | b'O' | b'T' | b'N' => event = Some(self.name(tag, fields)?),
            b'i' => event = Some(Event::Interrupted(self.run(fields)?)),
            b'e' => event = Some(Event::ModuleEnd),
            _ => return Err("a known tag"),
        }
        self.has_ended = matches!(tag, b'i' | b'e');
        fields.end_line().map(|()| event)
    }

    fn name(&mut self, tag: u8, fields: &mut Fields) -> Result<Event, Expected> {
        if tag == b'N' {
            return Ok(Event::ReadableName(self.function(fields)?, self.kept_text(fields)?));
        }
        let text = self.kept_text(fields)?;
        let (defined, define): (_, fn(String) -> Event) = match tag {
            b'F' => (&mut self.functions, Event::DefineFunction),
            b'P' => (&mut self.passes, Event::DefinePass),
            b'T' => (&mut self.texts, Event::DefineText),
            _ if self.opcode_names.insert(text.clone()) => (&mut self.opcodes, Event::DefineOpcode),
            _ => return Err("a new opcode"),
        };
        *defined += 1;
        Ok(define(text))
    }

    #[inline(always)]
    fn run(&mut self, fields: &mut Fields) -> Result<PassRun, Expected> {
        let run = PassRun {
            number: self.next_number,
            pass: PassId(fields.below(self.passes, "a defined pass")?),
            stage: self.stage.ok_or("a stage before the first pass")?,
            function: self.function,
            duration: if fields.has_more() { Some(fields.number()?) } else { None },
            memory: self.memory.take(),
        };
        self.next_number += 1;
        self.pending_bytes = 0;
        Ok(run)
    }

    fn counts(&mut self, fields: &mut Fields) -> Result<Counts, Expected> {
        let count = |fields: &mut Fields| fields.below(MAX_COUNT + 1, "a 32-bit count");
        let (blocks, instructions) = (count(fields)?.into(), count(fields)?.into());
        self.opcode_counts.clear();
        let mut sum = 0;
        while fields.has_more() {
            let opcode = OpcodeId(fields.below(self.opcodes, "a defined opcode")?);
            let count = u64::from(count(fields)?);
            self.opcode_counts.push((opcode, count));
            sum += count;
        }
        if sum > instructions {
            return Err("no more opcodes than instructions");
        }
        self.pending_bytes += size_of_val(&*self.opcode_counts) as u64;
        Ok(Counts { blocks, instructions, opcodes: self.opcode_counts.clone() })
    }

    fn counter(&mut self, fields: &mut Fields) -> Result<Counter, Expected> {
        let mut counter = Counter {
            name: self.text(fields)?,
            function: self.optional_function(fields)?,
            keys: Vec::new(),
            values: Vec::new(),
        };
        for _ in 0..fields.number()? {
            counter.keys.push(self.text(fields)?);
        }
        while fields.has_more() {
            counter.values.push(fields.signed()?);
        }
        self.pending_bytes += ENTRY_BYTES + 8 * (counter.keys.len() + counter.values.len()) as u64;
        Ok(counter)
    }

    fn text(&self, fields: &mut Fields) -> Result<TextId, Expected> {
        fields.below(self.texts, "a defined text").map(TextId)
    }

    fn function(&self, fields: &mut Fields) -> Result<FunctionId, Expected> {
        fields.below(self.functions, "a defined function").map(FunctionId)
    }

    fn optional_function(&self, fields: &mut Fields) -> Result<Option<FunctionId>, Expected> {
        let shifted = fields.below(self.functions + 1, "a defined function")?;
        Ok(shifted.checked_sub(1).map(FunctionId))
    }
}
