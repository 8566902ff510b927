//! Takes a function's text on both sides of one pass from the compiler's own dumps.

use std::fs;

use anyhow::{Context, Result, ensure};
use passdelta::engine::module_info::fact;

use super::rebuild::{Rebuilder, Variation};
use super::task::TaskId;
use crate::compilers::remarks::{DumpedPass, PassDumps};
use crate::model::change::Chosen;

pub struct DumpedChange {
    pub before: String,
    pub after: String,
    pub off_flag: String,
}

/// The chosen pass, and the last one before it that dumps this function.
fn passes(chosen: &Chosen) -> Result<(Option<DumpedPass>, Option<DumpedPass>)> {
    let is_machine_pass = chosen.module.info.get(fact::PART).is_some();
    let (mut before, mut wanted) = (None, None);
    chosen.module.replay(|finished| {
        let (run, names) = (finished.run, finished.names);
        let pass = || DumpedPass {
            name: names.pass(run.pass).to_owned(),
            stage: names.text(run.stage).to_owned(),
            is_on_function: run.function.is_some(),
            is_machine_pass,
        };
        let has_dump = !names.pass(run.pass).starts_with(['(', '*']);
        let is_on_it = run.function.is_some_and(|id| names.symbol(id) == chosen.wanted.symbol);
        if has_dump && run.number == chosen.change.number {
            wanted = Some(pass());
        } else if has_dump && is_on_it && run.number < chosen.change.number {
            before = Some(pass());
        }
    })?;
    Ok((before, wanted))
}

/// `task` is the one that compiled the chosen module.
pub fn take(
    rebuilder: &Rebuilder,
    task: TaskId,
    dumps: &PassDumps,
    chosen: &Chosen,
) -> Result<DumpedChange> {
    let (before, wanted) = passes(chosen)?;
    let wanted = wanted.with_context(|| format!("{} writes no dump", chosen.change.pass))?;
    let folder = tempfile::tempdir_in(rebuilder.runner.folder())?;
    let files = ["before", "after"].map(|name| folder.path().join(name));
    let passes = [before.as_ref().filter(|before| before.name != wanted.name), Some(&wanted)];
    let flags = passes
        .iter()
        .zip(&files)
        .filter_map(|(pass, file)| Some((dumps.dump_flag)((*pass)?, file.to_str()?)));
    rebuilder.build_outputs(
        &Variation { flags: flags.collect(), tasks: [task].into(), ..Variation::default() },
        &[],
    )?;
    let [before, after] = files.map(|file| {
        let dump = fs::read(file).unwrap_or_default();
        (dumps.function_text)(&String::from_utf8_lossy(&dump), &chosen.wanted.symbol)
    });
    ensure!(
        !after.trim().is_empty(),
        "the dump of {} does not have this function's text; `passdelta show` lists its changes",
        wanted.name
    );
    Ok(DumpedChange { before, after, off_flag: (dumps.off_flag)(&wanted) })
}
