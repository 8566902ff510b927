//! What the user asked to have recorded.

use std::path::PathBuf;
use std::process::Command;

use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::Route;
use serde::{Deserialize, Serialize};

use super::variables;
use crate::recording::TraceOutput;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// `None` chooses the best route for each compiler.
    pub route: Option<Route>,
    /// Executables to treat as compilers whatever their names, with links resolved.
    pub compilers: Vec<PathBuf>,
    pub captures: Vec<Capture>,
    pub no_merge_loop_passes: bool,
    pub no_sampling: bool,
    pub mir: bool,
    /// The command is one of many in a build that runs outside passdelta.
    pub is_one_command: bool,
    /// This is a rerun, so commands only get their probes. Nothing is timed or measured, and no
    /// graph is made.
    pub is_rerun: bool,
    /// The name filters, for producers that save work by knowing them.
    pub only_function: Option<String>,
    pub only_functions: Option<String>,
    pub only_functions_regex: Option<String>,
}

impl Settings {
    pub fn wants(&self, capture: Capture) -> bool {
        self.captures.contains(&capture)
    }

    /// Tells a probe where to write and what to capture.
    pub fn tell_probe(&self, command: &mut Command, traces: &TraceOutput) {
        let captures = self.captures.iter().map(|capture| capture.name());
        let switches: Vec<_> =
            captures.chain(self.no_merge_loop_passes.then_some("no-merge")).collect();
        command.env(variables::TRACE, traces.prefix());
        command.env(variables::SWITCHES, switches.join(","));
    }
}
