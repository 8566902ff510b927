//! What one start of a compiler, linker or archiver does, as far as its command line tells.

use std::path::{Path, PathBuf};

use super::arguments::{Arguments, as_text, is_listed};
use crate::recording::times::Phase;

const COMPILED: &str = "o obj lo a so rlib lib dylib dll res";

pub struct Work {
    /// For people: its sources or its crate, or else what it links.
    pub name: String,
    /// What its time counts as, outside the optimizer and the processes that it starts.
    pub phase: Phase,
    /// The object code that it names. This is used only if its reads cannot be observed.
    pub inputs: Vec<PathBuf>,
    /// What it is told to write. Some may never be written.
    pub outputs: Vec<PathBuf>,
}

fn is_compiled(input: &Path) -> bool {
    let name = input.file_name().map(as_text).unwrap_or_default();
    name.contains(".so.") || name.rsplit_once('.').is_some_and(|(_, end)| is_listed(COMPILED, end))
}

impl Work {
    /// `None` for a call without inputs, which only asks something.
    pub fn from_arguments(arguments: &Arguments, outputs: Vec<PathBuf>) -> Option<Self> {
        let (inputs, mut sources): (Vec<_>, Vec<_>) =
            arguments.inputs().partition(|input| is_compiled(input));
        // The value of an option that is not known looks like an input, but is no file.
        let is_there = |source: &&Path| *source == "-" || source.is_file();
        if !inputs.is_empty() || sources.iter().any(is_there) {
            sources.retain(is_there);
        }
        let text = |path: &Path| as_text(path.as_os_str());
        let name = match &sources[..] {
            [] if inputs.is_empty() => return None,
            [] => outputs.first().map_or("a.out".to_owned(), |output| text(output)),
            [only] => text(only),
            [first, more @ ..] => format!("{} and {} more", text(first), more.len()),
        };
        let phase = if sources.is_empty() { Phase::Link } else { Phase::FrontEnd };
        Some(Self { name, phase, inputs: inputs.into_iter().map(Into::into).collect(), outputs })
    }
}
