//! What passdelta needs to know about a compiler's flags to run its commands again with a change.

use std::path::{Path, PathBuf};

use super::arguments::{Arguments, Syntax};
use super::remarks::{PassDumps, Remarks};
use super::setting::{Setting, has_flag_in_c};
use super::time_setting::TimeSetting;
use super::timers::Timers;

pub struct Dialect {
    /// Commands of one name take the same flags.
    pub name: &'static str,
    pub syntax: &'static Syntax,
    /// This goes with any added flags, since compiles and their link get the same ones.
    pub tolerant_flag: Option<&'static str>,
    /// The folders in which it would find code that it had optimized before.
    pub caches: fn(&Arguments) -> Vec<PathBuf>,
    /// The variables that a compile is known to have read, for when its whole environment is not.
    pub listed_variables: fn(&Arguments, &Path) -> Vec<(String, String)>,
    /// What it has printed, as a person would read it.
    pub readable_messages: fn(&str) -> String,
    /// The options that a survey leaves out: they would strip its result, fail it, or change the
    /// paths in debug info and the form of remarks.
    pub against_survey: &'static str,
    /// Flags for DWARF that has inlined functions and calls, for remarks on loops, and for keeping
    /// hot functions in sections of their own.
    pub survey: fn(&Arguments) -> &'static str,
    /// For a compile with a profile, the flags that keep loops whole. The compiler may call a
    /// function hot by the counts that are left after unrolling has divided them.
    pub profiled_loops: fn(&Arguments) -> Option<&'static str>,
    /// The line that keeps a loop as it is, for a remark that says what was done to it.
    pub loop_pragma: fn(&str) -> Option<&'static Directive>,
    /// The line that stops the inlining of the calls in the statement below it.
    pub call_attribute: Option<Directive>,
    pub cold_marking: Option<ColdMarking>,
    /// The largest lever of each risk comes first.
    pub settings: &'static [Setting],
    pub time_settings: &'static [TimeSetting],
    /// Whether a command has one of the flags of a setting, or one that goes further.
    pub has_flag: fn(&Arguments, &str) -> bool,
    /// What keeps the symbols in a command's result, if it would strip them.
    pub keep_symbols: fn(&Arguments) -> FlagChange,
    /// The flags for the warnings that no patch may add.
    pub warnings: &'static str,
    pub remarks: Option<&'static Remarks>,
    pub timers: Option<&'static Timers>,
    /// For a compiler that `explain` has no other way to ask.
    pub pass_dumps: Option<&'static PassDumps>,
}

/// A line of source that only some compilers may see.
#[derive(Debug, PartialEq)]
pub struct Directive {
    /// The `#if` that hides it from the others.
    pub guard: &'static str,
    pub text: &'static str,
}

/// How a source says that code is to be optimized for size.
pub enum ColdMarking {
    /// Before and after any number of functions.
    Around([Directive; 2]),
    /// On each function.
    Attribute(&'static str),
}

/// How the arguments of one command differ from the recorded ones.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct FlagChange {
    pub added: Vec<String>,
    /// Options, listed as in a [`Syntax`].
    pub removed: &'static str,
}

impl Dialect {
    /// For a program that has no flags to try.
    pub const fn plain(syntax: &'static Syntax) -> Self {
        Self {
            name: "",
            syntax,
            tolerant_flag: None,
            caches: |_| Vec::new(),
            listed_variables: |_, _| Vec::new(),
            readable_messages: str::to_owned,
            against_survey: "",
            survey: |_| "",
            profiled_loops: |_| None,
            loop_pragma: |_| None,
            call_attribute: None,
            cold_marking: None,
            settings: &[],
            time_settings: &[],
            timers: None,
            has_flag: |_, _| false,
            keep_symbols: |_| FlagChange::default(),
            warnings: "",
            remarks: None,
            pass_dumps: None,
        }
    }

    /// For a compiler that takes GCC's flags.
    pub const fn like_gcc(syntax: &'static Syntax) -> Self {
        Self {
            against_survey: "-s -Wl,-s -Wl,-S -Wl,--strip-* -Werror -ffile-prefix-map \
                -fdebug-prefix-map -ffile-compilation-dir -fdebug-compilation-dir -fdiagnostics-format \
                -fmessage-length -fno-show-column -fno-show-source-location -fopt-info*",
            has_flag: has_flag_in_c,
            keep_symbols: |arguments| {
                let strips = "-s -Wl,-s -Wl,--strip-all";
                FlagChange {
                    added: Vec::new(),
                    removed: if arguments.has(strips) { strips } else { "" },
                }
            },
            warnings: "-Wall -Wextra -Wno-error",
            ..Self::plain(syntax)
        }
    }
}
