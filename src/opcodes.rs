//! Checks the names given to `--stats-only-instructions`.

use std::collections::BTreeSet;

use anyhow::Result;
use passdelta::engine::rows::Opcodes;

use crate::recording::Recording;
use crate::status::WrongUsage;
use crate::{import, record, suggest};

/// A name is known if a supported compiler has it or, failing that, the recording does.
pub fn check(opcodes: &Opcodes, recording: Option<&Recording>) -> Result<()> {
    let Opcodes::Named(wanted) = opcodes else { return Ok(()) };
    let lists = [
        import::llvm_dump::OPCODES,
        record::gcc::OPCODES,
        import::swift::OPCODES,
        import::mir::OPCODES,
    ];
    let mut known: BTreeSet<String> =
        lists.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect();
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
