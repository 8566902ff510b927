//! One start of a program, as the build asked for it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use passdelta::engine::trace::bytes_as_text;

use crate::record::session;

#[derive(Clone)]
pub struct Call {
    /// The path as given, since some programs find their files by it.
    path: PathBuf,
    /// The same with links resolved.
    pub program: PathBuf,
    /// `argv[0]`, by which `clang++` and `ld.lld` know their mode.
    pub name: OsString,
    pub arguments: Vec<OsString>,
    /// `arguments` as text, for reading.
    pub words: Vec<String>,
}

fn as_text(arguments: &[OsString]) -> Vec<String> {
    arguments.iter().map(|word| bytes_as_text(word.as_encoded_bytes())).collect()
}

impl Call {
    fn new(path: PathBuf, name: OsString, arguments: Vec<OsString>) -> Self {
        // A path without a slash would be looked up in PATH.
        let path =
            if path.parent() == Some(Path::new("")) { Path::new(".").join(path) } else { path };
        let program = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        Self { program, words: as_text(&arguments), path, name, arguments }
    }

    pub fn from_own_arguments() -> Option<Self> {
        let mut words = env::args_os().skip(2);
        Some(Self::new(words.next()?.into(), words.next()?, words.collect()))
    }

    /// The same program with other arguments.
    pub fn with_arguments(&self, arguments: Vec<OsString>) -> Self {
        Self { words: as_text(&arguments), arguments, ..self.clone() }
    }

    /// The compile in `LAUNCHER COMPILER ARGUMENTS...`, or in a link to the launcher that is named
    /// after a compiler. `None` for the launcher's own commands.
    pub fn behind_launcher(&self) -> Option<Self> {
        let own_name = Path::new(&self.name).file_name()?;
        let (name, arguments) = match Some(own_name) == self.program.file_name() {
            true => self.arguments.split_first().map(|(name, rest)| (&**name, rest))?,
            false => (own_name, &self.arguments[..]),
        };
        let is_other = |path: &PathBuf| fs::canonicalize(path).is_ok_and(|own| own != self.program);
        let path = which::which_all(name).ok()?.find(is_other)?;
        Some(Self::new(path.clone(), path.into(), arguments.to_vec()))
    }

    /// Runs the call as it is, with no probe.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.name).args(&self.arguments);
        command.env(session::HOST_VARIABLE, &self.program);
        command.env_remove(session::PROBE_VARIABLE).env_remove(session::TRACE_VARIABLE);
        command
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// The values of `FLAG VALUE` and `FLAG=VALUE`, and of `-XVALUE` if the flag has one letter.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(index, word)| {
            match word.strip_prefix(flag)? {
                "" => self.words.get(index + 1).map(String::as_str),
                joined if flag.len() == 2 => Some(joined),
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// The value of rustc's last `-C NAME=VALUE`.
    pub fn codegen_option(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").chain(self.values("--codegen"));
        options.filter_map(|option| option.strip_prefix(name)?.strip_prefix('=')).last()
    }
}
