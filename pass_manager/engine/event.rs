//! What a producer reports about one module.
//!
//! Producers measure and the tracker subtracts, so every count here is absolute. Snapshots,
//! deletions and counters belong to the next [`Event::PassEnd`]. A module's first pass is its
//! baseline. Passes never overlap: a producer cuts an outer pass where a nested one starts.

use std::io;

/// The transform of a module's baseline.
pub const INPUT: &str = "(input)";
/// The transform of a change whose pass the producer cannot tell.
pub const UNATTRIBUTED: &str = "(unattributed)";
/// The transform of loop passes that were measured together to keep the cost linear.
pub const MERGED_LOOP_PASSES: &str = "(merged loop passes)";
/// The transform of what happened between the last pass and the object file.
pub const CODE_GENERATION: &str = "(code generation)";

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the module's table, counted from 0 in order of definition.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type! {
    /// A symbol. A function that is replaced under the same name keeps its id.
    FunctionId
}
index_type! {
    /// The name of a pass.
    PassId
}
index_type! {
    /// The name of an opcode.
    OpcodeId
}
index_type! {
    /// Any other text: a stage, a counter's name or one of its keys.
    TextId
}

/// The size of one function. A function that is absent, or only declared, has all zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Blocks, unreachable ones included.
    pub blocks: u64,
    /// Instructions, without debug records.
    pub instructions: u64,
    /// Instructions by opcode, each opcode once and none with a count of zero.
    pub opcodes: Vec<(OpcodeId, u64)>,
}

impl Counts {
    /// Whether the function has a body.
    pub fn is_defined(&self) -> bool {
        self.blocks > 0 || self.instructions > 0
    }

    /// How many instructions have this opcode.
    pub fn opcode(&self, wanted: OpcodeId) -> u64 {
        let found = self.opcodes.iter().find(|(opcode, _)| *opcode == wanted);
        found.map_or(0, |&(_, count)| count)
    }
}

/// A measurement other than a size. Its name decides what the keys and values mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// What was counted.
    pub name: TextId,
    /// The function it describes, or `None` for the module.
    pub function: Option<FunctionId>,
    /// Texts that qualify it.
    pub keys: Vec<TextId>,
    /// The numbers.
    pub values: Vec<i64>,
}

/// One run of one pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassRun {
    /// Position in the module's pipeline. The baseline is 0.
    pub number: u64,
    /// Which pass ran.
    pub pass: PassId,
    /// The part of the pipeline that it ran in.
    pub stage: TextId,
    /// The function that it ran on, or `None` for a module pass.
    pub function: Option<FunctionId>,
    /// Nanoseconds, without nested passes or the producer's own time.
    pub duration: Option<u64>,
    /// Resident bytes of the compiler after the pass, if they were sampled then.
    pub memory: Option<u64>,
}

/// One fact about a module. The four `Define` events each give the next id of their type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Defines the next [`FunctionId`].
    DefineFunction(String),
    /// Defines the next [`PassId`].
    DefinePass(String),
    /// Defines the next [`OpcodeId`].
    DefineOpcode(String),
    /// Defines the next [`TextId`].
    DefineText(String),
    /// A readable name, from a producer whose symbols passdelta cannot demangle.
    ReadableName(FunctionId, String),
    /// A function was added or recounted.
    Snapshot(FunctionId, Counts),
    /// A function lost its body.
    Deleted(FunctionId),
    /// Any other measurement. One after the last pass describes the finished module.
    Counter(Counter),
    /// A pass finished.
    PassEnd(PassRun),
    /// The compiler stopped inside this pass, after running it for its `duration`.
    Interrupted(PassRun),
    /// The pipeline finished.
    ModuleEnd,
}

/// Takes the events of one module.
pub trait EventSink {
    /// Takes the next event.
    fn accept(&mut self, event: Event) -> io::Result<()>;
}

impl EventSink for Vec<Event> {
    fn accept(&mut self, event: Event) -> io::Result<()> {
        self.push(event);
        Ok(())
    }
}
