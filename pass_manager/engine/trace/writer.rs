//! Writes events as a trace.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use super::limits::{FORMAT_VERSION, MAGIC};
use super::text::end_with_text;
use crate::engine::event::{Event, EventSink, FunctionId, PassId, PassRun, TextId};
use crate::engine::module_info::ModuleInfo;

/// Writes the version line and the facts. More facts may follow them.
pub fn write_header(out: &mut impl Write, info: &ModuleInfo) -> io::Result<()> {
    writeln!(out, "{MAGIC} {FORMAT_VERSION}")?;
    for (key, text) in &info.facts {
        write!(out, "h {key}")?;
        end_with_text(out, text)?;
    }
    Ok(())
}

/// Ends another writer's trace: its compiler stopped inside this pass, after so many nanoseconds.
pub fn write_interruption(
    out: &mut impl Write,
    (pass, stage, function): (PassId, TextId, Option<FunctionId>),
    duration: u64,
) -> io::Result<()> {
    line(out, b'g', [stage.0.into()])?;
    line(out, b'u', [optional(function)])?;
    line(out, b'i', [pass.0.into(), duration])
}

/// A file name that no other trace has, so that recordings merge by copying.
pub fn trace_file_name(module: &str) -> String {
    let base = module.rsplit('/').next().unwrap_or(module);
    let portable = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let hint: String = base.chars().take(40).map(portable).collect();
    format!("{hint}-{:016x}.trace", RandomState::new().hash_one(module))
}

/// An [`EventSink`] that writes a trace. Give it a buffered writer.
pub struct TraceWriter<W> {
    out: W,
    stage: Option<TextId>,
    function: Option<FunctionId>,
    next_number: u64,
}

fn optional(function: Option<FunctionId>) -> u64 {
    function.map_or(0, |function| u64::from(function.0) + 1)
}

fn numbers<N: itoa::Integer>(
    out: &mut impl Write,
    numbers: impl IntoIterator<Item = N>,
) -> io::Result<()> {
    numbers.into_iter().try_for_each(|number| {
        out.write_all(b" ")?;
        out.write_all(itoa::Buffer::new().format(number).as_bytes())
    })
}

fn line(out: &mut impl Write, tag: u8, fields: impl IntoIterator<Item = u64>) -> io::Result<()> {
    out.write_all(&[tag])?;
    numbers(out, fields)?;
    out.write_all(b"\n")
}

impl<W: Write> TraceWriter<W> {
    /// Writes the header.
    pub fn new(mut out: W, info: &ModuleInfo) -> io::Result<Self> {
        write_header(&mut out, info)?;
        Ok(Self { out, stage: None, function: None, next_number: 0 })
    }

    /// Flushes the writer and gives it back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush()?;
        Ok(self.out)
    }

    fn define(&mut self, tag: char, text: &str) -> io::Result<()> {
        write!(self.out, "{tag}")?;
        end_with_text(&mut self.out, text)
    }

    fn run(&mut self, tag: u8, run: PassRun) -> io::Result<()> {
        if self.stage.replace(run.stage) != Some(run.stage) {
            line(&mut self.out, b'g', [run.stage.0.into()])?;
        }
        if self.function != run.function {
            self.function = run.function;
            line(&mut self.out, b'u', [optional(run.function)])?;
        }
        if self.next_number != run.number {
            line(&mut self.out, b'n', [run.number])?;
        }
        self.next_number = run.number + 1;
        if let Some(bytes) = run.memory {
            line(&mut self.out, b'm', [bytes])?;
        }
        line(&mut self.out, tag, [run.pass.0.into()].into_iter().chain(run.duration))
    }
}

impl<W: Write> EventSink for TraceWriter<W> {
    fn accept(&mut self, event: Event) -> io::Result<()> {
        let out = &mut self.out;
        match event {
            Event::DefineFunction(symbol) => self.define('F', &symbol),
            Event::DefinePass(name) => self.define('P', &name),
            Event::DefineOpcode(name) => self.define('O', &name),
            Event::DefineText(text) => self.define('T', &text),
            Event::ReadableName(function, name) => {
                write!(out, "N {}", function.0)?;
                end_with_text(out, &name)
            }
            Event::Snapshot(function, counts) => {
                let sizes = [function.0.into(), counts.blocks, counts.instructions];
                let opcodes = counts.opcodes.iter().flat_map(|&(id, count)| [id.0.into(), count]);
                line(out, b's', sizes.into_iter().chain(opcodes))
            }
            Event::Deleted(function) => line(out, b'd', [function.0.into()]),
            Event::Counter(counter) => {
                let function = optional(counter.function);
                write!(out, "c {} {function} {}", counter.name.0, counter.keys.len())?;
                numbers(out, counter.keys.iter().map(|key| key.0))?;
                numbers(out, counter.values)?;
                writeln!(out)
            }
            Event::PassEnd(run) => self.run(b'p', run),
            Event::Interrupted(run) => self.run(b'i', run),
            Event::ModuleEnd => writeln!(out, "e"),
        }
    }
}
