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
    /// Object code, and no sources.
    pub inputs: Vec<PathBuf>,
    /// The inputs are known by their real paths already.
    pub are_inputs_real: bool,
    /// Some may never be written.
    pub outputs: Vec<PathBuf>,
}

fn is_compiled(input: &Path) -> bool {
    let name = input.file_name().map(as_text).unwrap_or_default();
    name.contains(".so.") || name.rsplit_once('.').is_some_and(|(_, end)| is_listed(COMPILED, end))
}

impl Work {
    /// `None` for a call without inputs, which only asks something.
    pub fn of(arguments: &Arguments, outputs: Vec<PathBuf>) -> Option<Self> {
        let (inputs, sources): (Vec<_>, Vec<_>) =
            arguments.inputs().partition(|at| is_compiled(at));
        let text = |path: &Path| as_text(path.as_os_str());
        let (name, phase) = match &sources[..] {
            [] if inputs.is_empty() => return None,
            [] => (outputs.first().map_or("a.out".to_owned(), |at| text(at)), Phase::Link),
            [only] => (text(only), Phase::FrontEnd),
            [first, more @ ..] => {
                (format!("{} and {} more", text(first), more.len()), Phase::FrontEnd)
            }
        };
        let inputs = inputs.into_iter().map(Into::into).collect();
        Some(Self { name, phase, inputs, are_inputs_real: false, outputs })
    }
}
