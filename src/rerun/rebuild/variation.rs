//! What is to be different in a rerun.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use crate::compilers::dialect::FlagChange;
use crate::rerun::task::TaskId;

/// How a build differs from the recorded one.
#[derive(Clone, Default)]
pub struct Variation {
    /// By real path.
    pub sources: BTreeMap<PathBuf, Vec<u8>>,
    /// For the tasks of the plan's main dialect.
    pub flags: Vec<String>,
    /// For the probes.
    pub variables: Vec<(&'static str, OsString)>,
    pub is_survey: bool,
    /// The tasks that get the three changes above, and that run even if nothing differs.
    pub tasks: BTreeSet<TaskId>,
    /// A further change for each of some tasks, whether or not they are in `tasks`.
    pub own_flags: BTreeMap<TaskId, FlagChange>,
    /// No command goes on after this.
    pub deadline: Option<Instant>,
}
