//! Turns what the shims say about their processes into a run's times.

use std::collections::HashMap;
use std::path::Path;

use passdelta::engine::module_info::{Route, fact};

use super::samples::{self, Ending};
use super::server::ShimReports;
use crate::compilers::registry::cargo;
use crate::recording::times::Process;
use crate::session::layout::TRACES_FOLDER;

/// `interrupted` are the jobs that have a trace which ends inside a pass.
pub fn processes(
    reports: &ShimReports,
    session: &Path,
    interrupted: &[usize],
    was_stopped: bool,
) -> Vec<Process> {
    let is_host_only = cargo::host_only_jobs(&reports.jobs);
    let parents: HashMap<_, _> =
        reports.ended.iter().map(|at| (at.process.id, at.process.parent)).collect();
    let mut overheads: HashMap<u64, u64> = HashMap::new();
    for ended in &reports.ended {
        let ancestors = std::iter::successors(ended.process.parent, |id| *parents.get(id)?);
        ancestors.for_each(|id| *overheads.entry(id).or_default() += ended.overhead);
    }
    let all = reports.ended.iter().map(|ended| {
        let mut process = ended.process.clone();
        process.cpu = process.cpu.saturating_sub(*overheads.get(&process.id).unwrap_or(&0));
        let Some(job) = ended.job else {
            let idle = (!ended.was_skipped).then_some(0);
            return Process { optimizer: idle, code_generation: idle, ..process };
        };
        let is_probed =
            |(key, text): &(String, String)| key == fact::ROUTE && text == Route::Probe.name();
        let ending = Ending {
            succeeded: ended.status == 0,
            was_stopped: was_stopped || ended.status > 128,
            has_probe: reports.jobs[job].facts.iter().any(is_probed),
            was_in_pass: interrupted.contains(&job),
        };
        samples::read(&session.join(TRACES_FOLDER).join(job.to_string()), &ending, &mut process);
        Process { is_build_tool: is_host_only[job], ..process }
    });
    all.collect()
}
