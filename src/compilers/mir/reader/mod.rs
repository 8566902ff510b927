//! Reads the files that rustc writes under `-Zdump-mir`.

mod body;
mod dumps;
mod file_name;
mod modules;
mod names;
mod text;
mod variables;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use crate::recording::{self, TraceOutput};
use crate::support::message;

pub use dumps::{Dumps, listing};
pub use file_name::{MAX_NAME_BYTES, SHORTEST_ENDING};
pub use modules::{Origin, UNIT, write};
pub use names::read_source;

/// Whether rustc has dumped MIR into this folder.
pub fn recognizes(folder: &Path) -> bool {
    let mut has_dump = false;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if recording::is_trace_file(&path) {
            return false;
        }
        has_dump |= path.extension().is_some_and(|extension| extension == "mir");
    }
    has_dump
}

/// Reads a saved folder, and leaves it as it is.
pub fn import(folder: &Path, traces: &TraceOutput) -> Result<()> {
    let mut dumps = Dumps::new(folder.to_owned(), false, true);
    dumps.take_all()?;
    // By default, rustc dumps into a folder inside the one that it runs in.
    if write(&dumps, &Origin::Saved, &folder.join(".."), traces)? == 0 {
        let advice = "none of its files is a numbered dump of a pass. Write them with \
            -Zdump-mir=all, and without -Zdump-mir-exclude-pass-number";
        bail!("{}: {}", folder.display(), dumps.damage().as_deref().unwrap_or(advice));
    }
    dumps.warnings().into_iter().chain(dumps.damage()).for_each(message::warn);
    Ok(())
}
