//! Gets a probe into a tool.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use super::options::for_front_end;
use super::tool::Tool;
use crate::compilers::call::Call;
use crate::session::toolchain::{Attach, Probe};
use crate::session::variables;

/// The ways to try, the best first.
pub fn ways(tool: Tool) -> &'static [Attach] {
    match tool {
        // rustc's flag for plugins is unstable, and using it changes symbols and metadata.
        Tool::Rustc | Tool::Other => &[Attach::Interposer],
        // It builds its pipeline inside LLVM, where the interposer is not called.
        Tool::Lld => &[Attach::Flag],
        Tool::Clang | Tool::Flang | Tool::Opt => &[Attach::Interposer, Attach::Flag],
        Tool::Llc => &[],
    }
}

/// Makes a command, which was made from `call`, load the probe. The interposer must be preloaded.
pub fn attach(tool: Tool, probe: &Probe, call: &Call, command: &mut Command) {
    let flag = |name: &str| OsString::from_iter([OsStr::new(name), &probe.library]);
    command.envs(probe.findings.iter().cloned()).env(variables::SAMPLES, "1");
    command.envs((tool == Tool::Other).then_some((variables::OWN_CALLBACKS, "1")));
    match (probe.attach, tool) {
        (Attach::Interposer, _) => _ = command.env(variables::PROBE, &probe.library),
        (Attach::Flag, Tool::Clang | Tool::Flang) => {
            call.add_options(command, for_front_end(tool, call, &[&flag("-fpass-plugin=")]));
        }
        (Attach::Flag, _) => call.add_options(command, vec![flag("--load-pass-plugin=")]),
    }
}
