//! What `explain` needs from a compiler to show the IR around one of its passes.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Result, anyhow};
use passdelta::engine::event::{MERGED_LOOP_PASSES, UNATTRIBUTED};
use passdelta::engine::module_info::IrKind;

use super::invocation::Invocation;
use crate::session::toolchain::Toolchain;

pub trait Rerunner {
    fn scope(&self) -> RerunScope;

    /// Changes a command that compiles several sources, or that links too, to make only `module`.
    fn narrow(&self, compile: &mut Invocation, module: &str);

    /// For a compiler that has no probe. `None` if the pass no longer changes the function.
    fn excerpt_from_dumps(
        &self,
        run: RunCompile,
        wanted: &WantedChange,
        toolchain: &Toolchain,
        needs_module: bool,
    ) -> Result<Option<Excerpt>>;

    /// How to stop the compile just before the excerpt's pass.
    fn bisect_advice(&self, excerpt: &Excerpt) -> String;

    /// Looks for the command that repeats the excerpt's pass on its saved module.
    fn reproduce(
        &self,
        compile: &Invocation,
        major: u32,
        excerpt: &Excerpt,
        symbol: &str,
        module: &Path,
    ) -> Reproduction;

    /// The saved module, cut down to the function.
    fn extract(
        &self,
        compile: &Invocation,
        major: u32,
        excerpt: &Excerpt,
        symbol: &str,
        module: &Path,
    ) -> Result<Vec<u8>>;

    /// The flag that gives instructions their source lines, and does not change the code.
    fn line_table_flag(&self) -> Option<&'static str>;

    fn places(&self, module: &str, symbol: &str) -> Places;

    /// The function before and after, with no difference that is only one of printing.
    fn comparable(&self, excerpt: &Excerpt) -> (String, String);
}

pub struct Reproduction {
    pub line: String,
    /// What came of running it.
    pub verdict: String,
}

/// A function's instructions by `FILE:LINE`, and by the symbol of an inlined callee.
#[derive(Default)]
pub struct Places {
    pub lines: BTreeMap<String, i64>,
    pub callees: BTreeMap<String, i64>,
}

/// Which modules `explain` can show, and the words for that in messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RerunScope {
    pub unit: IrKind<'static>,
    pub ir: &'static str,
    pub tools: &'static str,
}

/// Runs the compile again with more flags, after the given function has adjusted its command.
pub type RunCompile<'a> =
    &'a dyn Fn(&[String], &mut dyn FnMut(&mut Command) -> io::Result<()>) -> Result<ExitStatus>;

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
    /// Empty without a probe.
    pub module_after: String,
    /// What the compiler's own syntax for pipelines calls the pass.
    pub pipeline_name: Option<String>,
    /// `None` for a required pass.
    pub bisect_limit: Option<u64>,
    pub has_several_modules: bool,
}
