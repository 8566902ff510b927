//! All that a recording says about its build's time.

use anyhow::Result;
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::fact;

use super::build::BuildTime;
use super::critical_path::CriticalPath;
use super::rankings::Rankings;
use super::subtotals::Subtotals;
use crate::recording::Recording;
use crate::support::figures::counted;

/// For a recording of a build. A saved log has only rankings.
pub struct WholeBuild<'a> {
    pub time: BuildTime<'a>,
    pub subtotals: Subtotals,
    pub critical_path: Option<CriticalPath>,
}

pub struct TimeAccount<'a> {
    pub build: Option<WholeBuild<'a>>,
    pub rankings: Rankings,
    /// Each completes the words "Not measured:".
    pub not_measured: Vec<String>,
    pub is_complete: bool,
}

fn not_measured(recording: &Recording, build: Option<&BuildTime>) -> Vec<String> {
    let Some(build) = build else {
        let all = "the build's time, its phases and machine passes";
        return vec![format!("{all}: this input has only the optimizer's passes")];
    };
    let mut gaps = Vec::new();
    let mut add = |what: &str, number: usize, noun: &str, which: &str| {
        gaps.extend(
            (number > 0).then(|| format!("{what} {} {which}", counted(number as u64, noun))),
        );
    };
    let unsplit = build.compiles.iter().filter(|compile| compile.phases.contains(&None));
    let why = "without a probe, stopped in a pass, or linking with LTO unsampled";
    add("the phases of", unsplit.count(), "compile", why);
    let tools = build.compiles.iter().filter(|compile| compile.process.is_build_tool);
    add("the passes of", tools.count(), "crate", "that only the build runs");
    let modules = recording.modules().iter().map(|module| &module.info);
    let untimed =
        modules.filter(|info| !info.captured(Capture::Times) && info.get(fact::PART).is_none());
    add("the passes of", untimed.count(), "module", "read from dumps");
    let processes = recording.times().iter().flat_map(|run| &run.processes);
    let unsampled = processes.filter(|process| process.is_unsampled);
    add("the machine passes of", unsampled.count(), "compile", "without sampling");
    gaps
}

impl<'a> TimeAccount<'a> {
    /// Each ranking has `top` entries at most.
    pub fn read(recording: &'a Recording, top: usize) -> Result<Self> {
        let time = BuildTime::read(recording);
        let not_measured = not_measured(recording, time.as_ref());
        let with_graph = |time: BuildTime<'a>| {
            let graph = recording.graph()?;
            let subtotals = Subtotals::read(recording, &time, &graph)?;
            let critical_path = CriticalPath::find(&graph, recording.times());
            anyhow::Ok(WholeBuild { time, subtotals, critical_path })
        };
        Ok(Self {
            rankings: Rankings::read(recording, top)?,
            build: time.map(with_graph).transpose()?,
            not_measured,
            is_complete: recording.is_complete()?,
        })
    }
}
