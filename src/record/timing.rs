//! Turns what the shims say about their processes into a run's times.

use std::fs;
use std::path::Path;

use foldhash::HashMap;
use passdelta::engine::module_info::{Route, fact};

use super::samples::{self, Ending};
use super::server::ShimReports;
use super::sources_in_turn;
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
    let mut overheads: HashMap<u64, u64> = HashMap::default();
    for ended in &reports.ended {
        let ancestors = std::iter::successors(ended.process.parent, |id| *parents.get(id)?);
        ancestors.for_each(|id| *overheads.entry(id).or_default() += ended.overhead);
    }
    let all = reports.ended.iter().flat_map(|ended| {
        let mut process = ended.process.clone();
        process.cpu = process.cpu.saturating_sub(*overheads.get(&process.id).unwrap_or(&0));
        let Some(job) = ended.job else {
            let idle = (!ended.was_skipped).then_some(0);
            return vec![Process { optimizer: idle, code_generation: idle, ..process }];
        };
        let is_probed =
            |(key, text): &(String, String)| key == fact::ROUTE && text == Route::Probe.name();
        let ending = Ending {
            succeeded: ended.status == 0,
            was_stopped: was_stopped || ended.status > 128,
            has_probe: reports.jobs[job].facts.iter().any(is_probed),
            was_in_pass: interrupted.contains(&job),
        };
        let prefix = session.join(TRACES_FOLDER).join(job.to_string());
        let text = fs::read(prefix.with_extension(samples::PHASES)).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        process.is_build_tool = is_host_only[job];
        samples::read(&text, &prefix, &ending, &mut process);
        let sources = reports.jobs[job].facts.iter().filter(|(key, _)| key == fact::SOURCE).count();
        let mut processes = if ending.succeeded && sources > 1 {
            sources_in_turn::split(&text, &mut process)
        } else {
            Vec::new()
        };
        processes.push(process);
        processes
    });
    all.collect()
}
