//! Where the time of one run went. Times are nanoseconds. Fields are only ever added.

use serde::{Deserialize, Serialize};

use super::packed::Format;

pub const FORMAT: Format = Format { name: "times", version: 1 };

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Times {
    /// As for a trace.
    pub part_of: Option<String>,
    /// By the monotonic clock, as are all moments here and in traces.
    pub start: u64,
    pub wall: u64,
    /// Of all that the command started.
    pub cpu: u64,
    /// How many cores it was allowed to use.
    pub cores: Option<u64>,
    /// It ran inside another recorded build, whose time includes its own.
    pub is_nested: bool,
    pub processes: Vec<Process>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    FrontEnd,
    Optimizer,
    CodeGeneration,
    Link,
}

/// One compiler or linker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// What it compiled or linked.
    pub name: String,
    pub id: u64,
    /// The compiler or linker that it ran under.
    pub parent: Option<u64>,
    /// What its time counts as that is in no other phase.
    pub phase: Phase,
    pub start: u64,
    pub wall: u64,
    /// With that of the processes under it.
    pub cpu: u64,
    pub peak_memory: u64,
    /// Its own CPU time in these phases. Both are `None` if it had no probe, or did not finish.
    pub optimizer: Option<u64>,
    pub code_generation: Option<u64>,
    /// What it compiled only runs during the build, and has no traces.
    pub is_build_tool: bool,
    /// It generated code, and its machine passes were not sampled.
    pub is_unsampled: bool,
    /// The names that samples refer to.
    pub names: Vec<String>,
    pub samples: Vec<Samples>,
    pub stop: Option<Stop>,
}

/// Of one machine pass on one function: the names of the module, the pass and the function, how
/// many samples there were, and their CPU time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Samples(pub [u32; 3], pub u64, pub u64);

/// Where a compiler was when it crashed or was stopped, if that was in no pass that a trace names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// With what the compiler could tell of its place in the source, the innermost first.
    FrontEnd(Vec<String>),
    BackEnd {
        module: String,
        /// These are empty if no sample was taken.
        pass: String,
        symbol: String,
        running_time: u64,
        /// If not, it is from the last sample.
        is_exact: bool,
    },
}

impl Process {
    pub fn name_at(&self, index: u32) -> &str {
        self.names.get(index as usize).map_or("", String::as_str)
    }
}
