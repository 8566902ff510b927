//! Turns what the shims say about their processes into a run's steps.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use super::build_time_jobs;
use super::products::published_path;
use super::server::ShimReports;
use crate::recording::steps::{Content, Output, Step};
use crate::session::protocol::Ended;
use crate::support::clock;

/// `traces` has the parts of each job.
pub fn steps(reports: &ShimReports, traces: &HashMap<usize, Vec<String>>) -> Vec<Step> {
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
            let published =
                Some(published_path(path)).filter(|other| other != path).map(|at| text(&at));
            let path = text(path);
            Output { content: Content::of(Path::new(&path)), path, published }
        };
        let jobs = || all.iter().filter_map(|at| at.job);
        steps.push(Step {
            id: ended.process.id,
            name: ended.process.name.clone(),
            cpu: ended.process.cpu,
            start: ended.process.start.saturating_add(epoch),
            facts: ended.facts.clone(),
            inputs: gather(|at| &at.inputs)
                .into_iter()
                .filter(|at| at.exists() || ended.inputs.iter().any(|own| own == at))
                .map(text)
                .collect(),
            outputs: gather(|at| &at.outputs).into_iter().map(output).collect(),
            traces: jobs().filter_map(|job| traces.get(&job)).flatten().cloned().collect(),
            is_build_tool: jobs().any(|job| is_host_only[job]),
        });
    }
    steps
}
