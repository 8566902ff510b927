//! The parts of `explain` that come from the compiler's own remarks and dumps.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, ensure};
use passdelta::engine::event::FunctionId;

use super::phrases;
use crate::compilers::remarks::{Optimization, PassDumps};
use crate::model::change::Chosen;
use crate::native::cache::Cache;
use crate::recording::secret::Secret;
use crate::recording::{Module, Recording};
use crate::rerun::changed_files::ChangedFiles;
use crate::rerun::dumps::{self, DumpedChange};
use crate::rerun::excerpt::RunOptions;
use crate::rerun::plan::Plan;
use crate::rerun::rebuild::Rebuilder;
use crate::rerun::task::TaskId;
use crate::rerun::{consent, remarks};
use crate::support::demangle;
use crate::support::message::{self, printable};

const LINE_CHARS: usize = 400;

fn prepare<'a>(
    plan: &'a Plan<'a>,
    tasks: &BTreeSet<TaskId>,
    cache: &Cache,
    run: &RunOptions,
) -> Result<Rebuilder<'a>> {
    consent::obtain_for_all(&plan.tasks, &Secret::load(cache.folder())?, run.has_agreed)?;
    let mut changed = ChangedFiles::default();
    for &task in tasks {
        changed.add_task(plan, task, &[], None);
    }
    if let Some(text) = changed.text() {
        message::warn(text);
    }
    Rebuilder::new(plan, cache, run.timeout)
}

/// For a pass that ran, and changed none of the function's counts.
pub fn why_left_alone(
    recording: &Recording,
    places: &[(&Module, FunctionId)],
    pass: &str,
    run: &RunOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let (module, function) = places[0];
    let symbol = module.replay(|_| {})?.names().symbol(function).to_owned();
    writeln!(out, "{pass} left {} as it was.", printable(&demangle::short(&symbol), LINE_CHARS))?;
    let Some(optimization) = Optimization::of_pass(pass) else {
        return Ok(writeln!(
            out,
            "passdelta reads the compiler's reasons only for vectorizing, unrolling and inlining."
        )?);
    };
    let cache = Cache::open()?;
    let plan = Plan::for_build(recording, &Secret::load(cache.folder())?)?;
    let has_it = |module: &&Module| places.iter().any(|(own, _)| own.position == module.position);
    let tasks = plan.tasks_where(|task| task.modules.iter().any(has_it));
    ensure!(!tasks.is_empty(), "its code is in no program, library or object of the recording");
    let heard =
        remarks::of_function(&prepare(&plan, &tasks, &cache, run)?, tasks, &symbol, optimization)?;
    let refusals = heard
        .iter()
        .filter(|placed| !placed.remark.was_done && placed.remark.text != "loop not vectorized");
    let lines: BTreeSet<_> =
        refusals.map(|placed| (&placed.file, placed.remark.line, &placed.remark.text)).collect();
    if lines.is_empty() {
        writeln!(out, "The compiler gives no reason for that.")?;
    }
    for (file, line, text) in lines {
        writeln!(
            out,
            "  {}",
            printable(&format!("{}: {text}", phrases::place(file, line as u64)), LINE_CHARS)
        )?;
    }
    Ok(())
}

/// `task` is the one that compiled the chosen module.
pub fn from_dumps(
    plan: &Plan,
    task: TaskId,
    pass_dumps: &PassDumps,
    chosen: &Chosen,
    cache: &Cache,
    run: &RunOptions,
) -> Result<DumpedChange> {
    dumps::take(&prepare(plan, &[task].into(), cache, run)?, task, pass_dumps, chosen)
}
