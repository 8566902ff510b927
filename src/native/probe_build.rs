//! Compiles a probe from its embedded sources, once for each set of headers.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::cache::{self, Cache};
use super::embedded::PROBE_SOURCES;
use crate::recording::DONE;
use crate::session::variables;
use crate::support::{message, output};

/// rustc refuses a plugin with RTTI, and the compiler itself supplies every symbol. Hiding inline
/// functions saves looking each up when the probe is loaded, and lets them be called directly.
const FLAGS: &str = "-O2 -std=c++17 -fPIC -shared -s -fno-rtti -fno-exceptions -DNDEBUG \
    -fvisibility-inlines-hidden -fno-plt";

pub struct ProbeBuild<'a> {
    /// The folder in `src/compilers` whose `probe/plugin.cpp` is compiled.
    pub kind: &'a str,
    /// Such as `LLVM 22`.
    pub target: &'a str,
    pub include: &'a [PathBuf],
    /// Changes whenever the headers do, such as the text of their version header.
    pub version: &'a str,
}

impl ProbeBuild<'_> {
    /// The library's path. Other passdelta processes wait for the one that builds it.
    pub fn run(&self, cache: &Cache) -> Result<PathBuf> {
        let folder = Path::new("compilers").join(self.kind).join("probe");
        let is_needed = |(path, _): &&(&str, &str)| {
            path.starts_with("native/") || Path::new(path).starts_with(&folder)
        };
        let sources: Vec<_> = PROBE_SOURCES.iter().filter(is_needed).collect();
        let compiler = env::var_os(variables::CXX);
        let key = cache::key((&sources, self.include, self.version, FLAGS, compiler));
        let library = cache.folder().join(format!("{}-probe-{key}.so", self.kind));
        let lock = File::create(library.with_extension("lock"))?;
        lock.lock()?;
        if library.is_file() {
            return Ok(library);
        }

        let compiler = cxx_compiler()?;
        message::note(format_args!(
            "building the probe for {} (once, about 20 seconds)",
            self.target
        ));
        let work = tempfile::tempdir_in(cache.scratch())?;
        for (path, text) in sources {
            let path = work.path().join(path);
            fs::create_dir_all(output::parent(&path))?;
            fs::write(path, text)?;
        }
        let unfinished = library.with_extension("new");
        let mut build = unobserved(&compiler);
        build.env("TMPDIR", work.path()).args(FLAGS.split(' ')).arg("-I").arg(work.path());
        for folder in self.include.iter().filter(|folder| *folder != Path::new("/usr/include")) {
            build.arg("-isystem").arg(folder);
        }
        build.arg(work.path().join(folder).join("plugin.cpp")).arg("-o").arg(&unfinished);
        let output =
            build.output().with_context(|| format!("cannot run {}", compiler.display()))?;
        if !output.status.success() {
            let log = library.with_extension("log");
            fs::write(&log, output.stderr)?;
            bail!("{} could not build the probe (see {})", compiler.display(), log.display());
        }
        fs::rename(unfinished, &library)?;
        Ok(library)
    }
}

/// Runs a trial compile in an empty folder, and tells whether its probe finished a trace.
pub fn writes_a_trace(command: &mut Command, folder: &Path) -> Result<bool> {
    command.current_dir(folder).env(variables::TRACE, folder.join("trace"));
    let succeeded = command.output()?.status.success();
    let mut files = fs::read_dir(folder)?.flatten();
    Ok(succeeded && files.any(|file| file.path().extension().is_some_and(|ending| ending == DONE)))
}

/// A command that no session observes, not even one that this process is itself a part of.
pub fn unobserved(program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    command.env(variables::SHIM, "").env("LC_ALL", "C").stdin(Stdio::null());
    command
}

pub fn cxx_compiler() -> Result<PathBuf> {
    if let Some(chosen) = env::var_os(variables::CXX) {
        let missing = || format!("PASSDELTA_CXX names {}, which is not found", chosen.display());
        return which::which(&chosen).with_context(missing);
    }
    let versioned = (14..=30).rev().map(|major| format!("clang++-{major}"));
    let mut names = ["c++", "g++", "clang++"].map(str::to_owned).into_iter().chain(versioned);
    let found = names.find_map(|name| which::which(name).ok());
    found.context("there is no C++ compiler to build the probe with; install g++")
}
