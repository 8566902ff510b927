//! Where the time of one run went. Times are nanoseconds. Fields are only ever added.

use serde::{Deserialize, Serialize};

use super::packed::Format;

pub const FORMAT: Format = Format { name: "times", version: 1 };

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Times {
    /// The file's run and its number in that run, as in a trace's header.
    pub part_of: Option<String>,
    /// When the run began, by the monotonic clock, like all moments here and in traces.
    pub start: u64,
    pub wall: u64,
    /// The CPU time of everything that the build command started.
    pub cpu: u64,
    /// How many cores the run was allowed to use.
    pub cores: Option<u64>,
    /// The run was inside another recorded build, whose time includes this one's.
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
    /// What the process compiled or linked.
    pub name: String,
    pub id: u64,
    /// The id of the compiler or linker that this process ran under.
    pub parent: Option<u64>,
    /// The phase that gets whatever time was not measured as another phase.
    pub phase: Phase,
    pub start: u64,
    pub wall: u64,
    /// CPU time, including that of the processes under this one.
    pub cpu: u64,
    pub peak_memory: u64,
    /// The process's own CPU time in the optimizer and in code generation. Both are `None` if it
    /// had no probe, or did not finish.
    pub optimizer: Option<u64>,
    pub code_generation: Option<u64>,
    /// What the process compiled only runs during the build, and has no traces.
    pub is_build_tool: bool,
    /// The process generated code, but its machine passes were not sampled.
    pub is_unsampled: bool,
    /// The names that samples refer to.
    pub names: Vec<String>,
    pub samples: Vec<Samples>,
    pub stop: Option<Stop>,
}

/// The samples of one machine pass on one function.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredSamples", into = "StoredSamples")]
pub struct Samples {
    /// These three are places among the names of the process.
    pub module: u32,
    pub pass: u32,
    pub symbol: u32,
    pub count: u64,
    pub cpu: u64,
}

/// There are thousands of these, so a recording stores them without the names of their fields.
type StoredSamples = ([u32; 3], u64, u64);

impl From<StoredSamples> for Samples {
    fn from(([module, pass, symbol], count, cpu): StoredSamples) -> Self {
        Self { module, pass, symbol, count, cpu }
    }
}

impl From<Samples> for StoredSamples {
    fn from(samples: Samples) -> Self {
        ([samples.module, samples.pass, samples.symbol], samples.count, samples.cpu)
    }
}

/// Where a compiler was when it crashed or was stopped, if that was in no pass that a trace names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// In the front end, with what the compiler said of its place in the source, innermost first.
    FrontEnd(Vec<String>),
    BackEnd {
        module: String,
        /// The pass and the symbol are empty if no sample was taken.
        pass: String,
        symbol: String,
        running_time: u64,
        /// False if the place is only that of the last sample.
        is_exact: bool,
    },
}

impl Process {
    pub fn name_at(&self, index: u32) -> &str {
        self.names.get(index as usize).map_or("", String::as_str)
    }
}
