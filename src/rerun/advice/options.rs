//! What `advise` is asked for, and what the recording tells it.

use std::path::PathBuf;
use std::time::Duration;

pub struct AdviceOptions {
    /// Without one, it follows the time that the build and the benchmark take.
    pub budget: Option<Duration>,
    /// Functions to leave alone.
    pub keep: Vec<String>,
    pub with_settings: bool,
    /// Any time that is left goes to measuring each setting alone.
    pub with_each_alone: bool,
    pub bench: Option<String>,
    /// In percent.
    pub max_slowdown: f64,
    /// In bytes.
    pub goal: Option<u64>,
    /// Only files below it are edited.
    pub root: PathBuf,
    /// The passes that added code.
    pub growers: Vec<String>,
    /// The crates with many bytes, the largest first.
    pub large_crates: Vec<String>,
}
