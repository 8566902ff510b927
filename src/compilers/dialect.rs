//! What passdelta needs to know about a compiler's flags to run its commands again with a change.

use std::path::{Path, PathBuf};

use super::arguments::{Arguments, Syntax};
use super::remarks::{PassDumps, Remarks};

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
    pub loop_pragma: fn(&str) -> Option<&'static str>,
    pub settings: &'static [Setting],
    pub remarks: Option<&'static Remarks>,
    /// For a compiler that `explain` has no other way to ask.
    pub pass_dumps: Option<&'static PassDumps>,
}

/// A choice for the whole build that may make it smaller.
pub struct Setting {
    /// As the user would write it.
    pub title: &'static str,
    pub flags: &'static str,
    /// It is tried only if one of these passes added code, if any are listed.
    pub passes: &'static str,
    /// How the program would behave differently.
    pub caveat: Option<&'static str>,
}

impl Setting {
    pub const fn plain(flags: &'static str) -> Self {
        Self { title: flags, flags, passes: "", caveat: None }
    }

    pub const fn against(flags: &'static str, passes: &'static str) -> Self {
        Self { passes, ..Self::plain(flags) }
    }

    pub const GC_SECTIONS: Self =
        Self::plain("-ffunction-sections -fdata-sections -Wl,--gc-sections");
    pub const NO_UNWIND_TABLES: Self = Self {
        caveat: Some("backtraces and profilers cannot walk through C code"),
        ..Self::plain("-fno-asynchronous-unwind-tables")
    };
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
            settings: &[],
            remarks: None,
            pass_dumps: None,
        }
    }
}

/// [`Dialect::against_survey`] for the compilers that take GCC's flags.
pub const AGAINST_SURVEY_IN_C: &str = "-s -Wl,-s -Wl,-S -Wl,--strip-* -Werror -ffile-prefix-map \
    -fdebug-prefix-map -ffile-compilation-dir -fdebug-compilation-dir -fdiagnostics-format \
    -fmessage-length -fno-show-column -fno-show-source-location -fopt-info*";
