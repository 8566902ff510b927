//! Checks the names given to `--stats-only-instructions`.

use std::collections::BTreeSet;

use anyhow::Result;
use passdelta::engine::rows::Opcodes;

use crate::compilers::registry;
use crate::recording::Recording;
use crate::support::status::WrongUsage;
use crate::support::suggest;

/// A name is known if a supported compiler has it or, failing that, the recording does.
pub fn check(opcodes: &Opcodes, recording: Option<&Recording>) -> Result<()> {
    let Opcodes::Named(wanted) = opcodes else { return Ok(()) };
    let mut known: BTreeSet<String> = registry::opcodes().map(str::to_owned).collect();
    if let Some(recording) = recording
        && !wanted.iter().all(|name| known.contains(name))
    {
        for module in recording.modules() {
            known.extend(module.replay(|_| {})?.names().opcodes().iter().cloned());
        }
    }
    match wanted.iter().find(|name| !known.contains(*name)) {
        None => Ok(()),
        Some(name) => Err(WrongUsage(format!(
            "--stats-only-instructions: there is no opcode `{name}`; `all` counts every one.{}",
            suggest::did_you_mean(name, known.iter().map(String::as_str))
        ))
        .into()),
    }
}
