//! Turns what the shims say about their processes into a run's steps.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use super::build_time_jobs;
use super::products::published_path;
use super::server::ShimReports;
use crate::compilers::registry::CargoBuild;
use crate::recording::steps::{Content, Output, Step};
use crate::session::protocol::Ended;
use crate::support::clock;

/// `traces` has the parts of each job.
pub fn steps(
    reports: &ShimReports,
    traces: &HashMap<usize, Vec<String>>,
    cargo: &[CargoBuild],
) -> Vec<Step> {
    let is_host_only = build_time_jobs::host_only_jobs(&reports.jobs);
    let mut children: HashMap<u64, Vec<&Ended>> = HashMap::new();
    let (mut steps, epoch) = (Vec::new(), clock::calendar_offset());
    // A process ends after those that it has started.
    for ended in &reports.ended {
        let mut all = children.remove(&ended.process.id).unwrap_or_default();
        all.push(ended);
        if ended.facts.is_empty() {
            children.entry(ended.process.parent.unwrap_or(0)).or_default().extend(all);
            continue;
        }
        let text = |path: &Path| {
            let path = path.to_string_lossy();
            ended.alias.as_ref().map_or(path.to_string(), |alias| alias.apply(&path))
        };
        let gather = |of: fn(&Ended) -> &Vec<OsString>| {
            let mut paths: Vec<_> = all.iter().flat_map(|at| of(at)).map(Path::new).collect();
            paths.sort();
            paths.dedup();
            paths
        };
        let output = |path: &Path| {
            let path = text(path);
            let published =
                Some(text(&published_path(Path::new(&path)))).filter(|other| *other != path);
            Output { content: Content::of(Path::new(&path)), path, published }
        };
        let jobs = || all.iter().filter_map(|at| at.job);
        let own_inputs: HashSet<_> = ended.inputs.iter().map(Path::new).collect();
        steps.push(Step {
            id: ended.process.id,
            name: ended.process.name.clone(),
            cpu: ended.process.cpu,
            start: ended.process.start.saturating_add(epoch),
            facts: ended.facts.clone().into(),
            inputs: gather(|at| &at.inputs)
                .into_iter()
                .filter(|at| own_inputs.contains(at) || at.exists())
                .map(text)
                .collect(),
            outputs: gather(|at| &at.outputs).into_iter().map(output).collect(),
            traces: jobs().filter_map(|job| traces.get(&job)).flatten().cloned().collect(),
            is_build_tool: jobs().any(|job| is_host_only[job]),
            was_skipped: all.iter().any(|at| at.was_skipped),
            ..Step::default()
        });
    }
    let units: Vec<_> =
        cargo.iter().flat_map(|build| &build.units).filter(|unit| unit.was_built).collect();
    for step in steps.iter_mut().filter(|_| !units.is_empty()) {
        let outputs = || step.outputs.iter().map(|output| &output.path);
        let by_hash = units.iter().find(|unit| outputs().any(|path| path.contains(&unit.hash)));
        let unit = by_hash.or_else(|| {
            units.iter().find(|unit| outputs().any(|path| unit.is_named_after(Path::new(path))))
        });
        step.unit = unit.map(|unit| unit.fingerprint.clone());
    }
    let now = clock::now();
    steps.extend((now..).zip(units).map(|(id, unit)| {
        let path = unit.fingerprint.clone();
        let output =
            Output { content: Content::of(Path::new(&path)), path: path.clone(), published: None };
        Step { id, start: now + epoch, outputs: vec![output], unit: Some(path), ..Step::default() }
    }));
    steps
}
