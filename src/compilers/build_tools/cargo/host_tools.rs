//! Finds what a build compiles only for its own tools, such as build scripts.
//!
//! Nothing on a command line says so. It shows later, in who uses the result.

use foldhash::HashMap;

use crate::session::protocol::Job;

/// For each job, whether only the build's own tools use what it compiles.
pub fn host_only_jobs(jobs: &[Job]) -> Vec<bool> {
    // For each result that is used: whether all its users so far are host-only.
    let mut used_by_host_only: HashMap<&str, bool> = HashMap::default();
    let mut host_only = vec![false; jobs.len()];
    // A compile starts after its dependencies, so going backwards meets all its users first.
    for (job, is_host_only) in jobs.iter().zip(&mut host_only).rev() {
        let Some(node) = &job.node else { continue };
        *is_host_only = node.runs_at_build_time || used_by_host_only.get(&*node.key) == Some(&true);
        for dependency in &node.dependencies {
            *used_by_host_only.entry(dependency).or_insert(true) &= *is_host_only;
        }
    }
    host_only
}
