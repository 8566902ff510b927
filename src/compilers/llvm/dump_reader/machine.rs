//! Counts the machine code in a running compiler's dumps, for `--backend` without the probe.

use std::io;

use foldhash::HashMap;
use memchr::memmem;
use passdelta::engine::event::{Counts, Event, FunctionId, INPUT};
use passdelta::engine::module_info::{ModuleInfo, fact};
use passdelta::engine::trace::bytes_as_text;

use super::reader::Reader;
use crate::compilers::llvm::routes::MACHINE_CODE;
use crate::recording::{TraceInProgress, TraceOutput};

const STAGE: &str = "Code generation";
/// The instructions that LLVM's Target.td marks `isMeta`, beside those that start with `DBG_`, and
/// the head of a bundle. They make no code. A test compares the counts with the probe's.
const WITHOUT_CODE: [&[u8]; 14] = [
    b"ARITH_FENCE",
    b"BUNDLE",
    b"CFI_INSTRUCTION",
    b"EH_LABEL",
    b"FAKE_USE",
    b"GC_LABEL",
    b"IMPLICIT_DEF",
    b"JUMP_TABLE_DEBUG_INFO",
    b"KILL",
    b"LIFETIME_END",
    b"LIFETIME_START",
    b"MEMBARRIER",
    b"PSEUDO_PROBE",
    b"RELOC_NONE",
];

/// The trace of one module's machine code.
struct Trace {
    out: TraceInProgress,
    /// How many modules the reader had ended before this one.
    position: usize,
    functions: HashMap<Vec<u8>, Known>,
}

struct Known {
    id: FunctionId,
    counts: Counts,
}

/// A function whose dump is being read.
struct Dump {
    pass: String,
    symbol: Vec<u8>,
    counts: Counts,
}

pub struct MachineDumps<'a> {
    traces: &'a TraceOutput,
    trace: Option<Trace>,
    /// The pass in the last banner, if that banner announces a dump after the pass.
    pass: Option<String>,
    dump: Option<Dump>,
}

/// The title of the pass in `*** IR Dump After TITLE (FLAG) on FUNCTION ***`, as the probe names it.
fn title(banner: &[u8]) -> Option<String> {
    let (_, subject) = std::str::from_utf8(banner).ok()?.split_once("*** IR Dump After ")?;
    let end = subject.rfind(") on ").or(subject.rfind(") ***"));
    let title = match end {
        Some(end) => subject[..end].rsplit_once(" (")?.0,
        None => subject.rsplit_once(" on ").or(subject.rsplit_once(" ***"))?.0,
    };
    Some(title.to_owned())
}

/// Whether a line is an instruction that makes code. Its opcode is the first word that has a
/// capital letter and is not a register.
fn is_instruction(text: &[u8]) -> bool {
    let Some(text) = text.strip_prefix(b"  ") else { return false };
    let is_note = [&b"successors:"[..], b"liveins:"].iter().any(|start| text.starts_with(start));
    let mut words = text.split(|&byte| byte == b' ');
    let opcode = words.find(|word| {
        word.first().is_some_and(u8::is_ascii_alphabetic) && word.iter().any(u8::is_ascii_uppercase)
    });
    !is_note
        && !text.trim_ascii_start().starts_with(b";")
        && opcode.is_some_and(|word| !word.starts_with(b"DBG_") && !WITHOUT_CODE.contains(&word))
}

impl<'a> MachineDumps<'a> {
    pub fn new(traces: &'a TraceOutput) -> Self {
        Self { traces, trace: None, pass: None, dump: None }
    }

    /// `reader` has read all lines before this one, and knows their module.
    pub fn line(&mut self, line: &[u8], reader: &Reader) -> io::Result<()> {
        if line.starts_with(b"# End machine code") {
            return self.dump.take().map_or(Ok(()), |dump| self.record(dump, reader));
        }
        if let Some(Dump { counts, .. }) = &mut self.dump {
            // Around register allocation, a slot index and a tab come first.
            let has_index =
                line.first().is_some_and(|&byte| byte.is_ascii_digit() || byte == b'\t');
            let tab = memchr::memchr(b'\t', line).filter(|_| has_index);
            let text = tab.map_or(line, |tab| &line[tab + 1..]);
            counts.blocks += u64::from(text.starts_with(b"bb."));
            counts.instructions += u64::from(counts.blocks > 0 && is_instruction(text));
        } else if let Some(rest) = line.strip_prefix(b"# Machine code for function ") {
            let symbol = &rest[..memmem::rfind(rest, b": ").unwrap_or(rest.len())];
            let symbol = symbol.strip_prefix(b"\x01").unwrap_or(symbol).to_vec();
            self.dump =
                self.pass.take().map(|pass| Dump { pass, symbol, counts: Counts::default() });
        } else if line.starts_with(b"*** IR ") || line.starts_with(b"# *** IR ") {
            self.pass = title(line);
        }
        Ok(())
    }

    fn begin(&self, reader: &Reader) -> io::Result<Trace> {
        let of_ir = reader.module_info();
        let info = ModuleInfo::new(of_ir.name(), MACHINE_CODE)
            .with(fact::PART, "machine code")
            .with_lto_phase(of_ir.lto_phase());
        let mut out = self.traces.begin(&info)?;
        let baseline = out.run(STAGE, INPUT)?;
        out.emit(Event::PassEnd(baseline))?;
        Ok(Trace { out, position: reader.modules, functions: HashMap::default() })
    }

    fn record(&mut self, dump: Dump, reader: &Reader) -> io::Result<()> {
        if self.trace.as_ref().is_some_and(|trace| trace.position != reader.modules) {
            self.finish()?;
        }
        let trace = match self.trace.take() {
            Some(trace) => trace,
            None => self.begin(reader)?,
        };
        let Trace { out, functions, .. } = self.trace.insert(trace);
        let id = match functions.get(&dump.symbol) {
            Some(known) if known.counts == dump.counts => return Ok(()),
            Some(known) => known.id,
            None if dump.counts.blocks == 0 => return Ok(()),
            None => out.function(&bytes_as_text(&dump.symbol))?,
        };
        out.snapshot(id, dump.counts.clone())?;
        functions.insert(dump.symbol, Known { id, counts: dump.counts });
        let mut run = out.run(STAGE, &dump.pass)?;
        run.function = Some(id);
        out.emit(Event::PassEnd(run))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let Some(Trace { mut out, .. }) = self.trace.take() else { return Ok(()) };
        out.emit(Event::ModuleEnd)?;
        out.finish()
    }
}
