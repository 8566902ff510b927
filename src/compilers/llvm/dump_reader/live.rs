//! Reads a running compiler's dumps, and hands on whatever else it prints.

use std::io::{self, BufRead, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::ending::End;
use super::evidence::Caveat;
use super::lines::for_each_line;
use super::machine::MachineDumps;
use super::reader::{Fault, Live, Reader};
use crate::recording::TraceOutput;

pub struct LiveDump<'a> {
    reader: Reader<'a>,
    /// The user asked for the dumps, so they are handed on too.
    echoes_dumps: bool,
    machine: Option<MachineDumps<'a>>,
    fault: Option<Fault>,
}

impl<'a> LiveDump<'a> {
    /// Without `live`, the dumps come from the user's own flags.
    pub fn new(traces: &'a TraceOutput, name: &'a str, live: Option<Live>) -> Self {
        Self {
            reader: Reader::new(traces, name, live),
            echoes_dumps: live.is_none(),
            machine: None,
            fault: None,
        }
    }

    pub fn count_machine_code(&mut self, traces: &'a TraceOutput) {
        self.machine = Some(MachineDumps::new(traces));
    }

    /// Reads to the end whatever happens, so that the compiler is never left with a full pipe.
    pub fn read(&mut self, input: impl BufRead, mut foreign: impl Write) {
        // Set while a line that is too long to hold goes by.
        let mut is_rest_dump = None;
        let outcome = for_each_line(input, |piece, is_plain| {
            let (colours, text) = piece.split_at(colour_codes_length(piece));
            let line = text.strip_suffix(b"\n");
            let is_dump = is_rest_dump.unwrap_or_else(|| self.take(line.unwrap_or(text), is_plain));
            is_rest_dump = line.is_none().then_some(is_dump);
            let _ = foreign.write_all(if is_dump && !self.echoes_dumps { colours } else { piece });
            io::Result::Ok(())
        });
        self.fault = self.fault.take().or(outcome.err().map(Fault::Io));
    }

    fn take(&mut self, line: &[u8], is_plain: bool) -> bool {
        if let Some(Err(error)) = self.machine.as_mut().map(|own| own.line(line, &self.reader)) {
            self.fault.get_or_insert(Fault::Io(error));
            self.machine = None;
        }
        self.reader.line(line, is_plain).unwrap_or_else(|fault| {
            self.fault.get_or_insert(fault);
            self.reader.give_up();
            self.reader.line(line, is_plain).unwrap_or(true)
        })
    }

    /// Writes the last module. The error says why modules are missing.
    pub fn finish(mut self, status: ExitStatus) -> Result<Vec<Caveat>, String> {
        // An error in the source or at link time also fails a compile, but outside any pass.
        let has_died = status.signal().is_some() || (!status.success() && self.reader.is_in_pass());
        let finished = self.reader.finish(if has_died { End::Died } else { End::Finished });
        let machine = self.machine.as_mut().map_or(Ok(()), MachineDumps::finish);
        match self.fault.or(finished.err()).or(machine.err().map(Fault::Io)) {
            Some(fault) => Err(fault.to_string()),
            None => Ok(self.reader.caveats.into_iter().collect()),
        }
    }
}

/// clang resets its colours after a diagnostic's last line feed, and so in front of the next banner.
fn colour_codes_length(line: &[u8]) -> usize {
    let mut length = 0;
    while let [0x1b, b'[', rest @ ..] = &line[length..]
        && let Some(end) = memchr::memchr(b'm', rest)
    {
        length += end + 3;
    }
    length
}
