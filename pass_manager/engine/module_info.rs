//! What is known about a module before its first pass.

use std::fmt;

use super::capture::Capture;

/// Keys of [`ModuleInfo::facts`]. Readers ignore keys that they do not know.
pub mod fact {
    /// The source file or codegen unit.
    pub const NAME: &str = "name";
    /// The [`IrKind`](super::IrKind).
    pub const UNIT: &str = "unit";
    /// A [`Capture`](super::Capture)'s name. Repeats.
    pub const CAPTURE: &str = "capture";
    /// `pre-link`, `thin` or `full`; absent without link-time optimization.
    pub const LTO: &str = "lto";
    /// Tells this module from others of the same source file, such as `machine code`.
    pub const PART: &str = "part";
    /// The compiler and its version.
    pub const COMPILER: &str = "compiler";
    /// A [`Route`](super::Route)'s name.
    pub const ROUTE: &str = "route";
    /// The folder that the compiler ran in.
    pub const DIRECTORY: &str = "directory";
    /// The path of the compiler's executable.
    pub const PROGRAM: &str = "program";
    /// One word of the command line, starting with the name it was called by. Repeats.
    pub const ARGUMENT: &str = "argument";
    /// `NAME=value` of a variable that the compile needs. Repeats.
    pub const ENVIRONMENT: &str = "environment";
    /// In hexadecimal, an argument or the directory if it is not UTF-8. Repeats.
    pub const EXACT_BYTES: &str = "exact-bytes";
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
    /// The stem of the files of a crate that cargo had compiled, a space, and its version.
    pub const CRATE: &str = "crate";
    /// The crate that it is a codegen unit of.
    pub const CRATE_NAME: &str = "crate-name";
    /// Present if its debug variables were looked for in the output too.
    pub const CHECKED_VARIABLES: &str = "checked-variables";
    /// The run whose manifest lists this trace, a space, and the trace's number there.
    pub const PART_OF: &str = "part-of";
    /// Which of that manifest's commands holds the facts that are missing here.
    pub const COMMAND: &str = "command";
}

/// What a module's instructions are, such as those of LLVM IR. Each producer names its own, and
/// counts of different kinds are never added together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IrKind<'a>(pub &'a str);

impl fmt::Display for IrKind<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

/// How a compiler was observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize))]
pub enum Route {
    /// By passdelta's plugin inside it.
    Probe,
    /// By the IR that it printed while it ran.
    Dump,
    /// By a saved copy of such IR.
    Log,
    /// By counters of its own.
    Counters,
    /// It uses this library.
    Library,
}

impl Route {
    const ALL: [Self; 5] = [Self::Probe, Self::Dump, Self::Log, Self::Counters, Self::Library];

    /// Its name in a trace.
    pub fn name(self) -> &'static str {
        match self {
            Self::Probe => "probe",
            Self::Dump => "dump",
            Self::Log => "log",
            Self::Counters => "counters",
            Self::Library => "library",
        }
    }

    /// The route that a trace calls so.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|route| route.name() == name)
    }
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
    pub fn new(name: &str, unit: IrKind) -> Self {
        Self::default().with(fact::NAME, name).with(fact::UNIT, unit.0)
    }

    /// Adds a fact.
    pub fn with(mut self, key: &str, text: impl Into<String>) -> Self {
        self.facts.push((key.to_owned(), text.into()));
        self
    }

    /// Says that the producer takes these measurements.
    pub fn with_captures(self, captures: impl IntoIterator<Item = Capture>) -> Self {
        captures.into_iter().fold(self, |info, capture| info.with(fact::CAPTURE, capture.name()))
    }

    /// Says how the compiler is observed.
    pub fn with_route(self, route: Route) -> Self {
        self.with(fact::ROUTE, route.name())
    }

    /// Says where the run stands in link-time optimization.
    pub fn with_lto_phase(self, phase: LtoPhase) -> Self {
        match phase {
            LtoPhase::None => self,
            LtoPhase::PreLink => self.with(fact::LTO, "pre-link"),
            LtoPhase::Thin => self.with(fact::LTO, "thin"),
            LtoPhase::Full => self.with(fact::LTO, "full"),
        }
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
    pub fn ir_kind(&self) -> IrKind<'_> {
        IrKind(self.get(fact::UNIT).unwrap_or("instructions"))
    }

    /// How the compiler was observed.
    pub fn route(&self) -> Option<Route> {
        Route::named(self.get(fact::ROUTE)?)
    }

    /// Whether the producer took this measurement.
    pub fn captured(&self, capture: Capture) -> bool {
        self.all(fact::CAPTURE).any(|name| name == capture.name())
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
