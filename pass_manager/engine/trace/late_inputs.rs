//! Gives a baseline that holds every function to a trace whose functions arrive one by one.
//!
//! A compiler that reads, optimizes and frees functions in turn has no moment at which a probe could
//! count them all. The probe reports each in an `(input)` pass of its own, and those are merged here
//! into the first. Nothing else mentions a function's size before its arrival, so counts still chain.

use std::io::{self, BufRead, Cursor, Read};

/// `(input)` must be the first pass that the trace defines, and have no duration.
const END_OF_INPUT: &[u8] = b"p 0\n";

/// The same trace with one `(input)` pass.
pub fn gather_late_inputs(mut trace: impl BufRead) -> io::Result<impl BufRead> {
    // The header, the definitions and the arrivals; all else; the running pass's snapshots and counters.
    let (mut front, mut rest, mut snapshots) = (Vec::new(), Vec::new(), Vec::new());
    trace.read_until(b'\n', &mut front)?;
    let mut inputs = 0;
    let mut line = Vec::new();
    while trace.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        match line[0] {
            b'h' | b'F' | b'P' | b'O' | b'T' => front.extend(&line),
            b's' | b'c' => snapshots.extend(&line),
            _ if line == END_OF_INPUT => {
                front.append(&mut snapshots);
                inputs += 1;
                rest.extend(if inputs == 1 { END_OF_INPUT } else { b"" });
            }
            // These come between a pass's snapshots and its end.
            b'g' | b'u' | b'm' => rest.extend(&line),
            _ => {
                rest.append(&mut snapshots);
                rest.extend(&line);
            }
        }
        line.clear();
    }
    Ok(Cursor::new(front).chain(Cursor::new(rest)))
}
