//! Prices passes in bytes, by building without each.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use passdelta::engine::module_info::Route;

use super::rebuild::{Rebuilder, TaskFailed, Variation};
use super::sizes::{self, Sizes};
use super::task::TaskId;
use crate::model::function::Detail;
use crate::model::read::{self, SummaryQuery};
use crate::record::bare_session::BareSession;
use crate::recording::Recording;
use crate::session::settings::Settings;
use crate::session::variables;
use crate::support::message;

/// What came of building without one pass.
pub enum Skipped {
    /// The size of all products.
    Bytes(u64),
    /// No probe kept it from running.
    Required,
    BuildFails,
}

/// From now on its compilers get their probes, which do the skipping.
pub fn prepare(rebuilder: &mut Rebuilder) -> Result<()> {
    let settings =
        Settings { route: Some(Route::Probe), is_one_command: true, ..Settings::default() };
    rebuilder.session = Some(BareSession::start(settings)?);
    Ok(())
}

pub fn without(rebuilder: &Rebuilder, pass: &str, tasks: &BTreeSet<TaskId>) -> Result<Skipped> {
    let marks = tempfile::tempdir_in(rebuilder.runner.folder())?;
    let variables = vec![
        (variables::SKIP, format!("{pass}\t\n").into()),
        (variables::SKIPPED, marks.path().into()),
    ];
    let built = match rebuilder.build(&Variation {
        variables,
        tasks: tasks.clone(),
        ..Variation::default()
    }) {
        Err(error) if error.is::<TaskFailed>() => return Ok(Skipped::BuildFails),
        built => built?,
    };
    if let Some(gap) = rebuilder.session.as_ref().and_then(BareSession::gap) {
        bail!("a pass can be skipped only with a probe: {gap}");
    }
    if !marks.path().join("0").exists() {
        return Ok(Skipped::Required);
    }
    Ok(Skipped::Bytes(Sizes::measure(&built, rebuilder.plan)?.bytes.total()))
}

pub struct PassPrice {
    pub pass: String,
    /// The instructions that it added in the recording, less those that it removed.
    pub instructions: i64,
    pub skipped: Skipped,
}

pub struct Prices {
    pub bytes: u64,
    pub passes: Vec<PassPrice>,
    /// As in a `try` of one change.
    pub unfollowed: BTreeSet<String>,
}

/// For `try --each-pass`: every pass that added code anywhere.
pub fn each_pass(recording: &Recording, mut rebuilder: Rebuilder) -> Result<Prices> {
    let query = SummaryQuery { detail: Detail::Survivors, top: 0, on_function: &mut |_| Ok(()) };
    let summary = read::summary(recording, query)?;
    let mut passes: Vec<_> = summary.units.iter().flat_map(|unit| &unit.passes).collect();
    passes.retain(|(pass, totals)| totals.flow.added > 0 && !pass.starts_with(['(', '*']));
    prepare(&mut rebuilder)?;
    let plan = rebuilder.plan;
    let tasks = plan.downstream(plan.tasks_where(|task| !task.modules.is_empty()));
    let (built, sizes) = sizes::baseline(&rebuilder, tasks.clone())?;
    message::note(format_args!("building once without each of {} passes", passes.len()));
    let mut prices =
        Prices { bytes: sizes.bytes.total(), passes: Vec::new(), unfollowed: built.unfollowed };
    prices.unfollowed.extend(plan.describe_objects_from_before());
    let blocked = tasks
        .iter()
        .filter_map(|&task| Some(format!("{} {}", plan[task].name, plan[task].obstacle.as_ref()?)));
    prices.unfollowed.extend(blocked);
    for (pass, totals) in passes {
        let skipped = without(&rebuilder, pass, &tasks)?;
        prices.passes.push(PassPrice {
            pass: pass.to_string(),
            instructions: totals.lasting(),
            skipped,
        });
    }
    Ok(prices)
}
