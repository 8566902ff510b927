//! What a rerun has made, or how it has failed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use crate::artifacts::regions::Region;
use crate::recording::graph::OutputId;
use crate::rerun::plan::Plan;
use crate::rerun::task::TaskId;

/// One run of a task.
pub struct Ran {
    pub cpu: u64,
    pub wall: u64,
    pub stderr: String,
    /// Those of its link, if it has any.
    pub regions: Vec<Region>,
    /// It has each output under that output's index.
    pub(super) outputs: TempDir,
    /// The commands whose outputs it read from the user's files, although the graph has no such edge.
    pub(super) undeclared: Vec<OutputId>,
}

impl Ran {
    pub(super) fn output(&self, output: OutputId) -> PathBuf {
        self.outputs.path().join(output.index.to_string())
    }
}

#[derive(Clone)]
pub struct Built<'a> {
    pub plan: &'a Plan<'a>,
    pub ran: BTreeMap<TaskId, Arc<Ran>>,
    /// Says of each step that the change would have reached that it was not followed.
    pub unfollowed: BTreeSet<String>,
}

impl Built<'_> {
    /// Where this build has an output.
    pub fn file(&self, output: OutputId) -> PathBuf {
        match self.ran.get(&self.plan.task_of(output)) {
            Some(ran) => ran.output(output),
            None => {
                self.plan.on_disk(output).unwrap_or(self.plan.graph.written_path(output)).into()
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct TaskFailed {
    pub task: TaskId,
    pub message: String,
    /// The paths at which it found nothing.
    pub missing: BTreeSet<PathBuf>,
}

impl TaskFailed {
    pub fn new(task: TaskId, message: String) -> Self {
        Self { task, message, missing: BTreeSet::new() }
    }
}

/// The line of a failed command's messages that says most.
pub fn first_error(message: &str) -> String {
    let mut lines = message.lines().skip(1);
    let is_error = |line: &&str| line.contains("error") || line.contains("unrecognized");
    let line = lines.clone().find(is_error).or(lines.next());
    line.unwrap_or(message).trim().to_owned()
}
