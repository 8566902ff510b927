//! The choices for a whole build that may make it compile faster.

use super::arguments::{Arguments, as_text, is_listed};
use super::setting::Risk;

/// Which commands of a build a setting is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those whose code ships.
    Shipped,
    Links,
    /// cargo's packages from outside the workspace, also those that only the build runs.
    Dependencies,
    /// Build scripts, proc macros and the crates that only they need.
    BuildTools,
}

/// What a setting decides. A build takes one setting for each of these at most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Lto,
    CodegenUnits,
    Level,
    BuildToolLevel,
    DependencyLevel,
    DebugInfo,
    Linker,
}

pub struct TimeSetting {
    pub topic: Topic,
    pub flags: &'static str,
    /// The same as a line of a cargo profile.
    pub profile_line: Option<&'static str>,
    pub risk: Risk,
    pub reach: Reach,
    /// Whether it would change a command with these arguments.
    pub changes: fn(&Arguments) -> bool,
}

pub const LINES_ONLY: Risk = Risk::Behaviour("a debugger shows lines, but no variables or types");
pub const NO_DEBUG_INFO: Risk = Risk::Behaviour("debuggers and backtraces show no lines");

fn last_with_prefix(arguments: &Arguments, prefix: &str) -> Option<String> {
    let words = arguments.words_where(|_| true);
    words.iter().rev().find_map(|word| as_text(word).strip_prefix(prefix).map(str::to_owned))
}

fn has_level(arguments: &Arguments, levels: &str) -> bool {
    last_with_prefix(arguments, "-O").is_some_and(|level| is_listed(levels, &level))
}

fn has_full_debug_info(arguments: &Arguments) -> bool {
    arguments.is_turned_on("-g -g2 -g3 -ggdb -ggdb2 -ggdb3 -gdwarf*", "-g0 -g1 -gline-tables-only")
}

pub fn lacks_word(arguments: &Arguments, part: &str) -> bool {
    !arguments.words_where(|_| true).iter().any(|word| as_text(word).contains(part))
}

impl TimeSetting {
    pub const fn new(topic: Topic, flags: &'static str, changes: fn(&Arguments) -> bool) -> Self {
        Self { topic, flags, profile_line: None, risk: Risk::Speed, reach: Reach::Shipped, changes }
    }

    pub const fn in_profile(self, line: &'static str) -> Self {
        Self { profile_line: Some(line), ..self }
    }

    pub const fn with_risk(self, risk: Risk) -> Self {
        Self { risk, ..self }
    }

    pub const fn only_for(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub const fn linker(flags: &'static str, changes: fn(&Arguments) -> bool) -> Self {
        Self::new(Topic::Linker, flags, changes).with_risk(Risk::None).only_for(Reach::Links)
    }

    // These are for the compilers that take GCC's flags.
    pub const NO_LTO: Self =
        Self::new(Topic::Lto, "-fno-lto", |arguments| arguments.is_turned_on("-flto", "-fno-lto"));
    pub const O2: Self = Self::new(Topic::Level, "-O2", |arguments| has_level(arguments, "3 fast"));
    pub const O1: Self =
        Self::new(Topic::Level, "-O1", |arguments| has_level(arguments, "2 3 fast"));
    pub const G1: Self =
        Self::new(Topic::DebugInfo, "-g1", has_full_debug_info).with_risk(LINES_ONLY);
    pub const G0: Self =
        Self::new(Topic::DebugInfo, "-g0", has_full_debug_info).with_risk(NO_DEBUG_INFO);
    pub const LLD: Self =
        Self::linker("-fuse-ld=lld", |arguments| lacks_word(arguments, "-fuse-ld=lld"));
    pub const MOLD: Self =
        Self::linker("-fuse-ld=mold", |arguments| lacks_word(arguments, "-fuse-ld=mold"));
}
