//! Reads the IR that LLVM prints between passes, from a saved log or a running compiler.
//!
//! `reader` sorts the lines, `ir` counts a dump, `module` turns banners into pass runs, and
//! `attribution` decides whose change a new size is. No dump is held, only its counts.

mod attribution;
mod banner;
mod broken_names;
mod deletions;
mod ending;
mod evidence;
mod history;
mod identifiers;
mod ir;
mod ir_unit;
mod lines;
mod live;
mod loops;
mod machine;
mod module;
mod names;
mod opcodes;
mod passes;
mod reader;
mod suspects;

use std::fmt;
use std::io::BufRead;

use anyhow::{Result, bail};
use ending::End;
use lines::{MAX_LINE_BYTES, for_each_line};
use reader::{Fault, MAX_HELD_BYTES, Reader};

use crate::compilers::importer::{Importer, Recognition, Sample, Saved, Unrecognized};
use crate::recording::TraceOutput;
use crate::support::message;

pub use banner::{Banner, Kind};
pub use evidence::Caveat;
pub use ir::{instructions_in, opcodes_in};
pub use live::LiveDump;
pub use opcodes::OPCODES;
pub use passes::WATCHED;
pub use reader::Live;

/// A log of LLVM's dumps, among whatever else a build printed.
pub struct SavedLog;

impl Importer for SavedLog {
    fn description(&self) -> &'static str {
        "a log of LLVM's -print-changed or -print-after-all"
    }

    fn recognizes(&self, sample: Sample) -> Recognition {
        match sample {
            Sample::Folder(_) => Recognition::No,
            // The first banner may follow any amount of other text.
            Sample::Start(_) => Recognition::Possibly,
        }
    }

    fn import(&self, saved: Saved, traces: &TraceOutput) -> Result<()> {
        let (log, name) = saved.stream()?;
        import(log, name, traces)
    }
}

fn import(mut log: impl BufRead, name: &str, traces: &TraceOutput) -> Result<()> {
    match log.fill_buf()? {
        [] => {
            bail!(Unrecognized(format!("{name} is empty; LLVM prints its dumps to standard error")))
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            bail!("{name} is UTF-16; pipe it in: iconv -f UTF-16 -t UTF-8 FILE | passdelta -")
        }
        [0xef, 0xbb, 0xbf, ..] => log.consume(3),
        start if !start.contains(&b'\n') && memchr::memmem::find(start, b" ***\r").is_some() => {
            bail!(
                "{name} ends its lines with CR alone; pipe it in: tr '\\r' '\\n' <FILE | passdelta -"
            )
        }
        _ => {}
    }
    let mut reader = Reader::new(traces, name, None);
    let mut progress = Progress::default();
    let take = |piece: &[u8], is_plain| progress.take(piece, is_plain, &mut reader);
    let outcome = for_each_line(log, take).and_then(|()| {
        progress.is_cut_off |= reader.seems_cut_off();
        progress.is_cut_off &= !reader.is_in_back_end();
        reader.finish(if progress.is_cut_off { End::CutOff } else { End::Finished })
    });
    match (outcome, progress.displaced_banner) {
        (Err(Fault::Io(error)), _) => bail!("cannot read {name}: {error}"),
        (Err(fault), _) if reader.banners == 0 => bail!(Unrecognized(format!("{name}: {fault}"))),
        (Err(fault), _) => bail!("{name}, line {}: {fault}", progress.line),
        _ if reader.modules > 0 => {}
        _ if reader.banners > 0 => bail!(
            "{name} has LLVM's banners, but no whole function of LLVM IR under them: it is cut \
             off early, or holds only loops or machine code"
        ),
        (_, Some(line)) => bail!("{name}, line {line}: {}", Fault::Displaced),
        (_, None) => {
            bail!(Unrecognized(format!("{name} has no `*** IR Dump` line, and is no other input")))
        }
    }
    if progress.is_cut_off {
        message::warn(format_args!("{name} is cut off at line {}", progress.line));
    }
    for caveat in &reader.caveats {
        message::warn(format_args!("{name} {}", caveat.text()));
    }
    if reader.caveats.contains(&Caveat::Unattributed) {
        message::note(
            "a log of -print-changed -print-before-changed -print-loop-func-scope names more \
             passes, and so does running the compile here: passdelta -- COMMAND",
        );
    }
    Ok(())
}

/// Cleans a saved log's lines for the reader.
#[derive(Default)]
struct Progress {
    line: u64,
    is_cut_off: bool,
    displaced_banner: Option<u64>,
}

impl Progress {
    #[inline(always)]
    fn take(&mut self, piece: &[u8], is_plain: bool, reader: &mut Reader) -> Result<(), Fault> {
        self.line += 1;
        if piece.len() >= MAX_LINE_BYTES {
            return Err(Fault::LongLine);
        }
        let uncoloured;
        let mut line = piece;
        if !is_plain && memchr::memchr(0x1b, piece).is_some() {
            uncoloured = strip_ansi_escapes::strip(piece);
            line = &uncoloured;
        }
        line = line.trim_ascii_end();
        if !piece.ends_with(b"\n") && !line.ends_with(b" ***") && line != b"}" {
            // Editors drop the last line feed, so its absence alone shows no cut.
            self.is_cut_off =
                line.starts_with(b"*") || line.starts_with(b"; *") || reader.awaits_trailer();
        } else if !reader.line(line, is_plain)? && reader.banners == 0 && banner::is_displaced(line)
        {
            self.displaced_banner.get_or_insert(self.line);
        }
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const ONE_THREAD: &str = "Log one compile on one thread (rustc -Ccodegen-units=1, lld \
            --threads=1, make -j1), or let passdelta run it: passdelta -- COMMAND";
        match self {
            Self::Interleaved => write!(
                out,
                "the dumps are interleaved, as when several threads or compilers print at once. \
                 {ONE_THREAD}"
            ),
            Self::Displaced => write!(
                out,
                "a banner does not start its line. Remove any timestamp or indentation before the \
                 lines; otherwise the dumps are interleaved by several threads. {ONE_THREAD}"
            ),
            Self::DiffForm => out.write_str(
                "the log comes from -print-changed=diff or =cdiff, which passdelta cannot count; \
                 use plain -print-changed",
            ),
            Self::LongLine => {
                write!(out, "a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)
            }
            Self::LargeModule => {
                write!(out, "one module's counts exceed the limit of {} MiB", MAX_HELD_BYTES >> 20)
            }
            Self::Io(error) => error.fmt(out),
        }
    }
}
