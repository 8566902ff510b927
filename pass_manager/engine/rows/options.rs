//! What the user chose, with every implication between flags already applied.

use super::name_filter::NameFilter;

/// Which opcodes get counters of their own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Opcodes {
    /// No opcode.
    #[default]
    None,
    /// Every opcode.
    All,
    /// These.
    Named(Vec<String>),
}

impl Opcodes {
    /// The opcodes of these names, among which `all` stands for every one.
    pub fn named(names: Vec<String>) -> Self {
        match names.iter().any(|name| name == "all") {
            true => Self::All,
            false if names.is_empty() => Self::None,
            false => Self::Named(names),
        }
    }

    /// Whether this opcode was chosen.
    pub fn includes(&self, opcode: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Named(names) => names.iter().any(|name| name == opcode),
        }
    }
}

/// How large a change must be to earn a row. Percentages must be exceeded, not just reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Thresholds {
    /// Percent of the module's blocks.
    pub module_blocks: f64,
    /// Percent of the module's instructions.
    pub module_instructions: f64,
    /// Percent of the module's functions.
    pub module_functions: f64,
    /// Percent of the compiler's memory.
    pub memory: f64,
    /// Percent of the compiler's memory under dump-all.
    pub memory_under_dump_all: f64,
    /// Percent of a function's blocks.
    pub function_blocks: f64,
    /// Percent of a function's instructions.
    pub function_instructions: f64,
    /// The blocks that a function must have exceeded before the pass.
    pub function_min_blocks: u64,
    /// The instructions that a function must have exceeded before the pass.
    pub function_min_instructions: u64,
    /// A change of this many instructions earns a row whatever its percentage. 0 is off.
    pub function_absolute: u64,
}

impl Thresholds {
    /// The documented defaults.
    pub const DEFAULT: Self = Self {
        module_blocks: 1.0,
        module_instructions: 1.0,
        module_functions: 1.0,
        memory: 5.0,
        memory_under_dump_all: 1.0,
        function_blocks: 200.0,
        function_instructions: 200.0,
        function_min_blocks: 50,
        function_min_instructions: 300,
        function_absolute: 100,
    };
}

impl Default for Thresholds {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Which rows to write. The default writes none.
#[derive(Clone, Debug, Default)]
pub struct RowOptions {
    /// Module rows.
    pub modules: bool,
    /// Function rows.
    pub functions: bool,
    /// History rows.
    pub history: bool,
    /// `lostvars` rows.
    pub lost_variables: bool,
    /// The counter `stack`, in the kinds of row that are chosen.
    pub stack: bool,
    /// Every change, whatever its size, and the baseline.
    pub dump_all: bool,
    /// The opcodes that get counters.
    pub opcodes: Opcodes,
    /// The functions that get rows.
    pub filter: NameFilter,
    /// The smallest changes that earn rows.
    pub thresholds: Thresholds,
    /// Leave out the spreadsheet guard.
    pub raw_text: bool,
    /// Follow Swift's rules and file syntax.
    pub swift_compat: bool,
}

impl RowOptions {
    /// Module, function and history rows for every change.
    pub fn with_every_change(self) -> Self {
        Self { modules: true, functions: true, history: true, dump_all: true, ..self }
    }

    /// Whether any kind of row is asked for.
    pub fn selects_rows(&self) -> bool {
        self.modules || self.functions || self.history || self.lost_variables
    }
}
