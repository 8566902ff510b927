//! Lets a producer speak in names: interns them and numbers the passes.

use std::io;

use hashbrown::HashMap;

use super::counter_kind::CounterKind;
use super::event::{
    Counter, Counts, Event, EventSink, FunctionId, OpcodeId, PassId, PassRun, TextId,
};

/// Turns one module's measurements into events.
pub struct Emitter<S> {
    sink: S,
    functions: Table,
    passes: Table,
    opcodes: Table,
    texts: Table,
    next_number: u64,
}

#[derive(Default)]
struct Table(HashMap<Box<str>, u32>);

impl Table {
    fn intern(
        &mut self,
        text: &str,
        define: fn(String) -> Event,
        sink: &mut impl EventSink,
    ) -> io::Result<u32> {
        if let Some(&index) = self.0.get(text) {
            return Ok(index);
        }
        sink.accept(define(text.to_owned()))?;
        let index = self.0.len() as u32;
        self.0.insert(text.into(), index);
        Ok(index)
    }
}

impl<S: EventSink> Emitter<S> {
    /// Starts a module. Its first pass must be the baseline.
    pub fn new(sink: S) -> Self {
        Self {
            sink,
            functions: Table::default(),
            passes: Table::default(),
            opcodes: Table::default(),
            texts: Table::default(),
            next_number: 0,
        }
    }

    /// The id of a symbol.
    pub fn function(&mut self, symbol: &str) -> io::Result<FunctionId> {
        let index = self.functions.intern(symbol, Event::DefineFunction, &mut self.sink)?;
        Ok(FunctionId(index))
    }

    /// The id of an opcode.
    pub fn opcode(&mut self, name: &str) -> io::Result<OpcodeId> {
        let index = self.opcodes.intern(name, Event::DefineOpcode, &mut self.sink)?;
        Ok(OpcodeId(index))
    }

    fn text(&mut self, text: &str) -> io::Result<TextId> {
        let index = self.texts.intern(text, Event::DefineText, &mut self.sink)?;
        Ok(TextId(index))
    }

    /// Reports a function's size after the coming pass.
    pub fn snapshot(&mut self, function: FunctionId, counts: Counts) -> io::Result<()> {
        self.emit(Event::Snapshot(function, counts))
    }

    /// Reports a counter of the coming pass or, after the last one, of the module.
    pub fn counter(
        &mut self,
        kind: CounterKind,
        function: Option<FunctionId>,
        keys: &[&str],
        values: &[i64],
    ) -> io::Result<()> {
        let counter = Counter {
            name: self.text(kind.name())?,
            function,
            keys: keys.iter().map(|key| self.text(key)).collect::<Result<_, _>>()?,
            values: values.to_vec(),
        };
        self.emit(Event::Counter(counter))
    }

    /// The next run of a pass, with nothing measured. Fill in what is known, then emit it.
    pub fn run(&mut self, stage: &str, pass: &str) -> io::Result<PassRun> {
        Ok(PassRun {
            number: self.next_number,
            pass: PassId(self.passes.intern(pass, Event::DefinePass, &mut self.sink)?),
            stage: self.text(stage)?,
            function: None,
            duration: None,
            memory: None,
        })
    }

    /// Passes on any event other than a definition.
    pub fn emit(&mut self, event: Event) -> io::Result<()> {
        if let Event::PassEnd(run) = &event {
            self.next_number = run.number + 1;
        }
        self.sink.accept(event)
    }

    /// Gives the sink back. Without an [`Event::ModuleEnd`] the module reads as cut off.
    pub fn into_sink(self) -> S {
        self.sink
    }
}
