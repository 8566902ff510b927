//! A status line on the terminal's last row.
//!
//! The build writes to the same terminal, and draws progress bars of its own. Keeping the last row
//! out of the scrolling region lets both be read.

use std::io::{self, IsTerminal, Write};

use rustix::termios;

use crate::support::message;

#[derive(Default)]
pub struct StatusLine {
    /// The terminal's height when the row was reserved.
    reserved: Option<u16>,
    shown: String,
}

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const ERASE_LINE: &str = "\x1b[2K";

fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

impl StatusLine {
    /// `None` unless standard error is a terminal that can show one.
    pub fn for_terminal() -> Option<Self> {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        (io::stderr().is_terminal() && !is_dumb).then(Self::default)
    }

    pub fn show(&mut self, text: &str) {
        let size = termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_row > 2);
        let (rows, columns) = size.map_or((24, 80), |size| (size.ws_row, size.ws_col.max(20)));
        if self.reserved == Some(rows) && self.shown == text {
            return;
        }
        if self.reserved.replace(rows) != Some(rows) {
            // Down and up again makes room if the cursor is on the last row.
            write(&format!("\x1bD\x1b[A{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", rows - 1));
        }
        let line = message::printable(text, usize::from(columns) - 1);
        write(&format!("{SAVE_CURSOR}\x1b[{rows};1H{ERASE_LINE}{line}{RESTORE_CURSOR}"));
        text.clone_into(&mut self.shown);
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if let Some(rows) = self.reserved {
            write(&format!("{SAVE_CURSOR}\x1b[r\x1b[{rows};1H{ERASE_LINE}{RESTORE_CURSOR}"));
        }
    }
}
