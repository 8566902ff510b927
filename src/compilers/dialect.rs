//! What passdelta needs from a compiler, linker or archiver to run a whole step of a build again,
//! with a change.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::arguments::{Argument, Arguments, Syntax, as_text, is_listed};
use super::rerun::Compile;

/// Gives the place in a temporary folder for a path that a command would write.
pub type Mirror<'a> = &'a dyn Fn(&Path) -> PathBuf;

pub struct Dialect {
    /// Steps of one name take the same flags.
    pub name: &'static str,
    pub syntax: &'static Syntax,
    /// The arguments with which it writes only through the mirror. It may add to the environment.
    pub redirect: fn(Arguments, &mut Compile, Mirror) -> Result<Vec<OsString>>,
    /// For a C driver: which inputs could be compiled one at a time.
    pub is_source: fn(&Path) -> bool,
    /// Flags for DWARF that has inlined functions and calls, for remarks on loops, and for keeping
    /// hot functions in sections of their own.
    pub survey: fn(&Arguments) -> &'static str,
    /// For a compile with a profile, the flags that keep loops whole. The compiler may call a
    /// function hot by the counts that are left after unrolling has divided them.
    pub profiled_loops: fn(&Arguments) -> Option<&'static str>,
    /// The line that keeps a loop as it is, for a remark that says what was done to it.
    pub loop_pragma: fn(&str) -> Option<&'static str>,
    pub settings: &'static [Setting],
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
    pub const fn of(flags: &'static str) -> Self {
        Self { title: flags, flags, passes: "", caveat: None }
    }

    pub const fn against(flags: &'static str, passes: &'static str) -> Self {
        Self { passes, ..Self::of(flags) }
    }

    pub const GC_SECTIONS: Self = Self::of("-ffunction-sections -fdata-sections -Wl,--gc-sections");
    pub const NO_UNWIND_TABLES: Self = Self {
        caveat: Some("backtraces and profilers cannot walk through C code"),
        ..Self::of("-fno-asynchronous-unwind-tables")
    };
}

impl Dialect {
    /// For a program that has no flags to try.
    pub const fn plain(syntax: &'static Syntax) -> Self {
        Self {
            name: "",
            syntax,
            redirect: |arguments, _, mirror| redirect_output(&arguments, mirror),
            is_source: |_| false,
            survey: |_| "",
            profiled_loops: |_| None,
            loop_pragma: |_| None,
            settings: &[],
        }
    }
}

/// Options that make a tool write, beside its sources or in its build.
const WRITING_OPTIONS: &str = "-o --output -MD -MMD -MP -MF -MJ -MQ -MT -Wp,-MD* -Wp,-MMD* \
    --serialize-diagnostics -serialize-diagnostics -foptimization-record-file \
    -fcrash-diagnostics-dir -save-temps --save-temps -ftime-trace* -fmodule-output \
    -fproc-stat-report -fthin-link-bitcode --out-dir --error-format --json -Map --Map \
    --dependency-file --reproduce --opt-remarks-filename --thinlto-cache-dir --out-implib \
    -pass-remarks-output --pass-remarks-output -aux-info -dumpdir -dumpbase -fdump-* -fopt-info* \
    -fdeps-* -flto-incremental -dependency-file -Wa,-a*";

pub fn writes(argument: &Argument) -> bool {
    let forwarded = argument.value.as_deref().filter(|_| argument.is("-Xclang -mllvm"));
    // A forwarded option's separate value is forwarded apart, and must not be left alone.
    let forwarded = forwarded.and_then(|option| Some(option.split_once('=')?.0));
    argument.is(WRITING_OPTIONS) || forwarded.is_some_and(|name| is_listed(WRITING_OPTIONS, name))
}

/// Sends the files that a linker is told of through `-Wl,` or `-Xlinker` to the mirror.
#[derive(Default)]
pub struct LinkerWords {
    awaits_path: bool,
}

impl LinkerWords {
    pub fn redirect(&mut self, word: &str, mirror: Mirror) -> String {
        let mirrored = |path: &str| as_text(mirror(Path::new(path)).as_os_str());
        let is_writing = |name: &str| is_listed(WRITING_OPTIONS, name);
        if let Some(list) = word.strip_prefix("-Wl,") {
            let parts: Vec<_> = list.split(',').map(|part| self.redirect(part, mirror)).collect();
            return format!("-Wl,{}", parts.join(","));
        }
        match (std::mem::replace(&mut self.awaits_path, is_writing(word)), word.split_once('=')) {
            (true, _) => mirrored(word),
            (false, Some((name, path))) if is_writing(name) => format!("{name}={}", mirrored(path)),
            _ => word.to_owned(),
        }
    }
}

/// For a program whose output is named by `-o`.
pub fn redirect_output(arguments: &Arguments, mirror: Mirror) -> Result<Vec<OsString>> {
    if let Some(file) = arguments.unread_file() {
        bail!("it read {file}, which is gone");
    }
    ensure!(arguments.inputs().all(|input| input != "-"), "it read its standard input");
    let output = mirror(&arguments.path("-o --output").unwrap_or("a.out".into()));
    let (mut words, mut linker) = (vec!["-o".into(), output.into()], LinkerWords::default());
    for argument in arguments.all.iter().filter(|argument| !writes(argument)) {
        let (last, first) = argument.words.split_last().expect("an argument has a word");
        words.extend_from_slice(first);
        words.push(match argument.is("-Wl,* -Xlinker") {
            true => linker.redirect(&as_text(last), mirror).into(),
            false => last.clone(),
        });
    }
    Ok(words)
}
