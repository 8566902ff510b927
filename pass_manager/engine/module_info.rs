//! What is known about a module before its first pass.

/// The unit of modules whose instructions are LLVM IR.
pub const LLVM_IR: &str = "LLVM IR instructions";

/// Names of the optional measurements. What is not captured is unknown, not zero.
pub mod capture {
    /// Instructions by opcode.
    pub const OPCODES: &str = "opcodes";
    /// The duration of each pass run.
    pub const TIMES: &str = "times";
    /// The compiler's resident memory.
    pub const MEMORY: &str = "memory";
    /// A full recount after each pass.
    pub const VERIFY: &str = "verify";
    /// Lost debug variables.
    pub const VARIABLES: &str = "variables";
    /// Deduced attributes.
    pub const ATTRIBUTES: &str = "attributes";
    /// Inlining decisions.
    pub const INLINING: &str = "inlining";
    /// Uses of constants.
    pub const CONSTANTS: &str = "constants";
    /// Created and deleted instructions.
    pub const CHURN: &str = "churn";
}

/// Keys of [`ModuleInfo::facts`]. Readers ignore keys that they do not know.
pub mod fact {
    /// The source file or codegen unit.
    pub const NAME: &str = "name";
    /// What the instructions are. Counts of different units are never added together.
    pub const UNIT: &str = "unit";
    /// One of the names in [`capture`](super::capture). Repeats.
    pub const CAPTURE: &str = "capture";
    /// `pre-link`, `thin` or `full`; absent without link-time optimization.
    pub const LTO: &str = "lto";
    /// Tells this module from others of the same source file, such as `machine code`.
    pub const PART: &str = "part";
    /// The compiler and its version.
    pub const COMPILER: &str = "compiler";
    /// How the compiler was observed, such as `probe` or `dump`.
    pub const ROUTE: &str = "route";
    /// The folder that the compiler ran in.
    pub const DIRECTORY: &str = "directory";
    /// The path of the compiler's executable.
    pub const PROGRAM: &str = "program";
    /// One word of the command line, starting with the name it was called by. Repeats.
    pub const ARGUMENT: &str = "argument";
    /// `NAME=value` of a variable that the compile needs. Repeats.
    pub const ENVIRONMENT: &str = "environment";
    /// Present if changes are missing because the source was filtered. Says what is missing.
    pub const FILTERED: &str = "filtered";
    /// Present if only some of the module's functions were counted. Says why.
    pub const SOME_FUNCTIONS: &str = "some-functions";
    /// A hash of a source file's content, a space, and its path. Repeats.
    pub const SOURCE: &str = "source";
    /// Proves to the user who made the recording that the command is theirs.
    pub const SIGNATURE: &str = "signature";
    /// Orders modules of one name that were read from one file.
    pub const SEQUENCE: &str = "sequence";
    /// The file that the compiler was told to write.
    pub const OUTPUT: &str = "output";
}

/// Where a pipeline run stands in link-time optimization.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LtoPhase {
    /// The only run over this code.
    None,
    /// A first run, whose output another one continues.
    PreLink,
    /// The second run over one module.
    Thin,
    /// The second run, over all modules merged into one.
    Full,
}

/// The header of a trace: text facts, in the order that they were given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleInfo {
    /// Pairs of a key, which has no white space, and its text.
    pub facts: Vec<(String, String)>,
}

impl ModuleInfo {
    /// A header with the two facts that every module has.
    pub fn new(name: &str, unit: &str) -> Self {
        Self::default().with(fact::NAME, name).with(fact::UNIT, unit)
    }

    /// Adds a fact.
    pub fn with(mut self, key: &str, text: impl Into<String>) -> Self {
        self.facts.push((key.to_owned(), text.into()));
        self
    }

    /// Every text given for this key.
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let matching = self.facts.iter().filter(move |(known, _)| known == key);
        matching.map(|(_, text)| text.as_str())
    }

    /// The first text given for this key.
    pub fn get<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next()
    }

    /// The source file or codegen unit, which other modules may share.
    pub fn name(&self) -> &str {
        self.get(fact::NAME).unwrap_or_default()
    }

    /// What the instructions are.
    pub fn unit(&self) -> &str {
        self.get(fact::UNIT).unwrap_or("instructions")
    }

    /// Whether the producer took this measurement.
    pub fn captured(&self, name: &str) -> bool {
        self.all(fact::CAPTURE).any(|captured| captured == name)
    }

    /// Where this run stands in link-time optimization.
    pub fn lto_phase(&self) -> LtoPhase {
        match self.get(fact::LTO) {
            Some("pre-link") => LtoPhase::PreLink,
            Some("thin") => LtoPhase::Thin,
            Some("full") => LtoPhase::Full,
            _ => LtoPhase::None,
        }
    }
}
