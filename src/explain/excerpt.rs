//! The IR on both sides of one pass run, and how it is shown.

use std::io::{self, Write};
use std::time::Duration;

use crate::message;
use crate::record::llvm_options;
use crate::record::tool::Tool;

/// Past this, the diff is right but may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_secs(5);

pub struct Excerpt {
    pub pass: String,
    /// The function's instructions before and after.
    pub sizes: (u64, u64),
    /// The function's text, which is empty where it does not exist.
    pub before: String,
    pub after: String,
    /// The whole module before the pass.
    pub module: String,
    /// What `opt -passes` calls the pass.
    pub pipeline_name: Option<String>,
    /// `None` for a required pass.
    pub bisect_limit: Option<u64>,
    pub has_several_modules: bool,
}

impl Excerpt {
    pub fn bisect_advice(&self, tool: Tool) -> String {
        match self.bisect_limit {
            None => "none: -opt-bisect-limit cannot skip this pass".to_owned(),
            Some(_) if self.has_several_modules => "none: -opt-bisect-limit counts across all of \
                this compile's modules, in no fixed order; record it with one codegen unit"
                .to_owned(),
            Some(limit) => {
                let flags = llvm_options::option_flags(tool, &format!("-opt-bisect-limit={limit}"));
                format!("{} stops just before this pass", flags.join(" "))
            }
        }
    }

    pub fn reproduce_advice(&self, module: &str) -> String {
        let passes = format!("-passes={}", self.pipeline_name.as_deref().unwrap_or("PASS"));
        message::shell_line(["opt", &passes, "-S", module])
    }

    pub fn write_diff(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.before == self.after {
            return writeln!(out, "The pass left this function's IR as it was.");
        }
        let mut config = similar::TextDiff::configure();
        let diff = config.timeout(DIFF_TIME).diff_lines(&self.before, &self.after);
        diff.unified_diff().header("before", "after").to_writer(out)
    }
}
