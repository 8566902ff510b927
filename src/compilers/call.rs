//! One start of a program, as the build asked for it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::arguments::{Arguments, Syntax};
use crate::session::variables;

#[derive(Clone)]
pub struct Call {
    /// The path as given, since some programs find their files by it.
    path: PathBuf,
    /// The same with links resolved.
    pub program: PathBuf,
    /// `argv[0]`, by which `clang++` and `ld.lld` know their mode.
    pub name: OsString,
    /// What follows `argv[0]`, as it was given.
    pub words: Vec<OsString>,
    /// Further words that it is started with, and that no trace tells of.
    pub unrecorded: Vec<OsString>,
    /// `words`, parsed and with response files expanded.
    pub arguments: Arguments,
    syntax: &'static Syntax,
}

impl Call {
    /// Its arguments are not parsed until its syntax is known.
    pub fn new(path: PathBuf, name: OsString, words: Vec<OsString>) -> Self {
        // A path without a slash would be looked up in PATH.
        let path =
            if path.parent() == Some(Path::new("")) { Path::new(".").join(path) } else { path };
        let program = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        let arguments = Arguments { all: Vec::new(), passed_on: Vec::new() };
        Self {
            path,
            program,
            name,
            words,
            unrecorded: Vec::new(),
            arguments,
            syntax: &Syntax::PLAIN,
        }
    }

    pub fn from_own_arguments() -> Option<Self> {
        let mut words = env::args_os().skip(2);
        Some(Self::new(words.next()?.into(), words.next()?, words.collect()))
    }

    /// The same call, read as this program reads it.
    pub fn with_syntax(self, syntax: &'static Syntax) -> Self {
        Self { arguments: Arguments::read(&self.words, syntax, Path::new("")), syntax, ..self }
    }

    /// The same program with other arguments.
    pub fn with_words(&self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self { words, ..self.clone() }.with_syntax(self.syntax)
    }

    pub fn with_unrecorded(&self, unrecorded: Vec<OsString>) -> Self {
        Self { unrecorded, ..self.clone() }
    }

    /// With its response files written out, since builds delete them.
    pub fn expanded(&self) -> Self {
        let words = [self.arguments.words_where(|_| true), self.arguments.passed_on.clone()];
        Self { words: words.concat(), ..self.clone() }
    }

    /// The compile in `LAUNCHER COMPILER ARGUMENTS...`, or in a link to the launcher that is named
    /// after a compiler. `None` for the launcher's own commands.
    pub fn behind_launcher(&self) -> Option<Self> {
        let own_name = Path::new(&self.name).file_name()?;
        let (name, arguments) = match Some(own_name) == self.program.file_name() {
            true => self.words.split_first().map(|(name, rest)| (&**name, rest))?,
            false => (own_name, &self.words[..]),
        };
        let is_other =
            |path: &PathBuf| fs::canonicalize(path).is_ok_and(|real| real != self.program);
        let path = which::which_all(name).ok()?.find(is_other)?;
        Some(Self::new(path.clone(), path.into(), arguments.to_vec()))
    }

    /// Runs the call as it is, with no probe.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.name).args(&self.words).args(&self.unrecorded);
        command.env(variables::HOST, &self.program);
        command.env_remove(variables::PROBE).env_remove(variables::TRACE);
        command.env_remove(variables::SAMPLES);
        command
    }

    /// The same call with more options. They go before `--` and `/link`, after which words are
    /// files or are for another program.
    pub fn with_options(&self, options: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let ends_options = |word: &OsString| ["--", "/link", "-link"].iter().any(|end| word == end);
        let mut expanded = self.words.iter().map(|word| {
            self.syntax.response_files.expand(std::slice::from_ref(word), Path::new(""))
        });
        let end = expanded.position(|words| words.iter().any(ends_options));
        let (mut words, end) = (self.words.clone(), end.unwrap_or(self.words.len()));
        words.splice(end..end, options.into_iter().map(Into::into));
        self.with_words(words)
    }

    /// Adds options to a command that was made from this call.
    pub fn add_options(&self, command: &mut Command, options: Vec<impl Into<OsString>>) {
        let so_far = self.with_unrecorded(Vec::new()).with_words(command.get_args());
        let mut rebuilt = so_far.with_options(options).command();
        rebuilt.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        *command = rebuilt;
    }
}
