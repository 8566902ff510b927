//! What passdelta needs from a compiler to run one of its compiles again.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow};
use passdelta::engine::event::{MERGED_LOOP_PASSES, UNATTRIBUTED};
use passdelta::engine::module_info::Unit;

use crate::session::toolchain::Toolchain;

pub trait Rerunner {
    fn scope(&self) -> RerunScope;

    /// Changes a compile so that it makes only `module`, and writes only into `outputs`.
    fn redirect(&self, compile: &mut Compile, module: &str, outputs: &Path) -> Result<()>;

    /// For a compiler that has no probe. `None` if the pass no longer changes the function.
    fn excerpt_from_dumps(
        &self,
        compile: &Compile,
        wanted: &WantedChange,
        toolchain: &Toolchain,
        needs_module: bool,
    ) -> Result<Option<Excerpt>>;

    /// How to stop the compile just before the excerpt's pass.
    fn bisect_advice(&self, excerpt: &Excerpt) -> String;

    /// The command that runs the excerpt's pass on its saved module.
    fn reproduce_advice(&self, excerpt: &Excerpt, module: &str) -> String;
}

/// Which modules `explain` can show, and the words for that in messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RerunScope {
    pub unit: Unit<'static>,
    pub ir: &'static str,
    pub tools: &'static str,
}

#[derive(Clone)]
pub struct Compile {
    pub program: PathBuf,
    pub directory: PathBuf,
    /// From `argv[0]` on.
    pub words: Vec<OsString>,
    pub environment: Vec<(String, String)>,
}

impl Compile {
    /// Gives a command the folder and the environment of the compile.
    pub fn set_up(&self, command: &mut Command) {
        command.current_dir(&self.directory).envs(self.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::null());
    }
}

pub fn compile_fails(stderr: &str) -> anyhow::Error {
    anyhow!("the compile fails now:\n{}", stderr.trim_end())
}

/// A recorded change, to be found again in a compile whose pass numbers may differ.
pub struct WantedChange {
    pub symbol: String,
    pub pass: String,
    /// The function's instructions before and after.
    pub sizes: (u64, u64),
}

impl WantedChange {
    /// Whether this pass is the recorded one, or the recording does not name one.
    pub fn may_be_by(&self, pass: &str) -> bool {
        [pass, UNATTRIBUTED, MERGED_LOOP_PASSES].contains(&self.pass.as_str())
    }

    /// How far these sizes are from the recorded ones.
    pub fn distance(&self, (old, new): (u64, u64)) -> u64 {
        old.abs_diff(self.sizes.0) + new.abs_diff(self.sizes.1)
    }
}

/// The IR on both sides of one pass run.
pub struct Excerpt {
    pub pass: String,
    /// The function's instructions before and after.
    pub sizes: (u64, u64),
    /// The function's text, which is empty where it does not exist.
    pub before: String,
    pub after: String,
    /// The whole module before the pass.
    pub module: String,
    /// What the compiler's own syntax for pipelines calls the pass.
    pub pipeline_name: Option<String>,
    /// `None` for a required pass.
    pub bisect_limit: Option<u64>,
    pub has_several_modules: bool,
}
