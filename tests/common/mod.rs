//! What the test binaries share. A module that only one of them needs is in that one's folder.
#![allow(dead_code, reason = "each test binary uses a part of this")]

#[cfg(feature = "cli")]
pub mod byte_oracle;
#[cfg(feature = "cli")]
pub mod counter_tables;
#[cfg(feature = "cli")]
pub mod gcc;
pub mod llvm_oracle;
#[cfg(feature = "cli")]
pub mod manual;
pub mod mir_oracle;
#[cfg(feature = "cli")]
pub mod odd_text;
mod rows;
mod seeded;
#[cfg(feature = "cli")]
pub mod stack_oracle;
#[cfg(feature = "cli")]
pub mod trace_builder;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[allow(unused_imports, reason = "each test binary uses a part of this")]
pub use {rows::*, seeded::seeded};

#[cfg(feature = "cli")]
pub const PASSDELTA: &str = env!("CARGO_BIN_EXE_passdelta");

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

/// The text of `fixtures/PATH.xz`.
pub fn unpacked_fixture(path: &str) -> String {
    let packed = fs::read(fixture(&format!("{path}.xz"))).unwrap();
    let mut text = Vec::new();
    lzma_rs::xz_decompress(&mut &packed[..], &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Shared by all tests, so that each probe is built once.
pub fn probe_cache() -> PathBuf {
    std::env::var_os("PASSDELTA_CACHE_DIR")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), PathBuf::from)
}

/// The folder in which scripts/fetch-sources has put a project, such as `lua`.
pub fn real_source(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/sources").join(name);
    assert!(folder.exists(), "{} is missing: run scripts/fetch-sources", folder.display());
    folder
}

/// Where `scripts/setup --wide` has put a compiler from conda-forge.
pub fn installed_tool(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools").join(name);
    assert!(folder.exists(), "{} is missing: run scripts/setup --wide", folder.display());
    folder
}

/// A temporary working folder.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("test").tempdir().unwrap())
    }

    /// Holding a copy of a folder of `fixtures/`.
    pub fn with_fixture(folder: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy_in(&fixture(folder));
        sandbox
    }

    /// Holding a copy of a [`real_source`].
    pub fn with_real_source(name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy_in(&real_source(name));
        sandbox
    }

    pub fn copy_in(&self, folder: &Path) {
        self.command("cp").args(["-R", "--no-preserve=mode"]).arg(folder.join(".")).arg(".").ok();
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Another process writes the file. If this one held it open while a second test forked, the
    /// child would inherit the descriptor, and running the script would fail with `ETXTBSY`.
    pub fn write_script(&self, name: &str, text: &str) {
        let write = r#"mkdir -p "$(dirname "$0")" && printf %s "$1" >"$0" && chmod +x "$0""#;
        self.command("sh").args(["-c", write, name, text]).ok();
    }

    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Row> {
        parse_rows(&self.read(name))
    }

    /// Any program, run here and without what `cargo test` has put in the environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if (text.starts_with("CARGO_") && text != "CARGO_HOME") || text == "OUT_DIR" {
                command.env_remove(name);
            }
        }
        command.env("PASSDELTA_CACHE_DIR", probe_cache());
        command
    }

    /// A command whose words have single spaces between them.
    pub fn line(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let mut command = self.command(words.next().unwrap());
        command.args(words);
        command
    }

    /// passdelta with these words as its first arguments.
    #[cfg(feature = "cli")]
    pub fn passdelta(&self, words: &str) -> Command {
        let mut command = self.command(PASSDELTA);
        command.args(words.split_whitespace());
        command
    }

    /// The same on a machine with no headers and no C++ compiler.
    #[cfg(feature = "cli")]
    pub fn bare_passdelta(&self, words: &str) -> Command {
        let mut command = self.passdelta(words);
        command.env("PASSDELTA_LLVM_INCLUDE", self.root()).env("PASSDELTA_CXX", "false");
        command
    }
}

#[derive(Debug)]
pub struct Run {
    /// As a shell reports it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn rows(&self) -> Vec<Row> {
        parse_rows(&self.stdout)
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }
}

/// What runs the tests may ignore SIGINT, as a shell does for a job in the background.
#[cfg(feature = "cli")]
pub fn heeding_ctrl_c(command: &mut Command) -> &mut Command {
    let reset = || {
        // SAFETY: it installs no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: it makes one system call, and allocates nothing.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, reset) }
}

pub trait CommandExt {
    fn run(&mut self) -> Run;

    #[track_caller]
    fn exits(&mut self, status: i32) -> Run {
        let run = self.run();
        assert_eq!(run.status, status, "stdout:\n{}\nstderr:\n{}", run.stdout, run.stderr);
        run
    }

    #[track_caller]
    fn ok(&mut self) -> Run {
        self.exits(0)
    }
}

impl CommandExt for Command {
    fn run(&mut self) -> Run {
        use std::os::unix::process::ExitStatusExt;
        let output = self
            .output()
            .unwrap_or_else(|error| panic!("cannot run {self:?}: {error}; see scripts/setup"));
        Run {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// Stops a compile that never ends. `command` gets the `--timeout` flag, and is run with longer and
/// longer limits until the verdict names `place`, since a slow machine needs more time to get there.
#[track_caller]
pub fn time_out_in(place: &str, command: impl Fn(&str) -> Command) -> Run {
    let mut runs =
        (0..8).map(|doublings| command(&format!("--timeout {}", 1 << doublings)).exits(124));
    runs.find(|run| run.stderr.contains(place))
        .unwrap_or_else(|| panic!("it never stopped in {place}"))
}

/// The names in a folder, sorted.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
