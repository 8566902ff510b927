//! What `explain` does with clang, opt, lld and rustc.

use std::path::Path;

use anyhow::Result;

use super::routes::LLVM_IR;
use super::tool::Tool;
use super::{excerpt, ir_diff, options, reproduce, source_lines};
use crate::compilers::arguments::{Arguments, as_text};
use crate::compilers::invocation::Invocation;
use crate::compilers::rerun::{
    Excerpt, Places, Reproduction, RerunScope, Rerunner, RunCompile, WantedChange,
};
use crate::session::toolchain::Toolchain;

impl Rerunner for Tool {
    fn scope(&self) -> RerunScope {
        RerunScope { unit: LLVM_IR, ir: "LLVM IR", tools: "clang, opt, lld and rustc" }
    }

    fn narrow(&self, compile: &mut Invocation, module: &str) {
        if !matches!(self, Self::Clang | Self::Flang) {
            return;
        }
        let arguments =
            Arguments::read(&compile.words[1..], Self::syntax(*self), &compile.directory);
        let is_module = |input: &Path| as_text(input.as_os_str()) == module;
        // With -save-temps the module is named after a file that the driver makes on the way.
        if !arguments.inputs().any(is_module) {
            return;
        }
        let is_other_source = |input: &Path| self.is_source(input) && !is_module(input);
        compile.words.truncate(1);
        let words =
            arguments.words_where(|argument| !argument.input().is_some_and(is_other_source));
        compile.words.extend(words);
        if !arguments.has("-c -S -cc1 -fc1") {
            compile.add_flags(["-c", "-Qunused-arguments"]);
        }
    }

    fn excerpt_from_dumps(
        &self,
        run: RunCompile,
        wanted: &WantedChange,
        toolchain: &Toolchain,
        needs_module: bool,
    ) -> Result<Option<Excerpt>> {
        excerpt::take(*self, run, wanted, toolchain.major, needs_module)
    }

    fn bisect_advice(&self, excerpt: &Excerpt) -> String {
        match excerpt.bisect_limit {
            None => "none: -opt-bisect-limit cannot skip this pass".to_owned(),
            Some(_) if excerpt.has_several_modules => {
                "none: -opt-bisect-limit counts across all of \
                this compile's modules, in no fixed order; record it with one codegen unit"
                    .to_owned()
            }
            Some(limit) => {
                let flags = options::option_flags(*self, &format!("-opt-bisect-limit={limit}"));
                format!("{} stops just before this pass", flags.join(" "))
            }
        }
    }

    fn reproduce(
        &self,
        compile: &Invocation,
        major: u32,
        excerpt: &Excerpt,
        symbol: &str,
        module: &Path,
    ) -> Reproduction {
        reproduce::find(compile, major, excerpt, symbol, module)
    }

    fn extract(
        &self,
        compile: &Invocation,
        major: u32,
        excerpt: &Excerpt,
        symbol: &str,
        module: &Path,
    ) -> Result<Vec<u8>> {
        reproduce::extract(compile, major, excerpt, symbol, module)
    }

    fn line_table_flag(&self) -> Option<&'static str> {
        match self {
            Self::Clang | Self::Flang => Some("-gline-tables-only"),
            Self::Rustc => Some("-Cdebuginfo=line-tables-only"),
            Self::Opt | Self::Llc | Self::Lld | Self::Other => None,
        }
    }

    fn places(&self, module: &str, symbol: &str) -> Places {
        source_lines::places(module, symbol)
    }

    fn comparable(&self, excerpt: &Excerpt) -> (String, String) {
        ir_diff::comparable(&excerpt.before, &excerpt.after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_narrowed_to_one_source_and_keeps_all_else() {
        for (line, expected) in [
            (
                "cc -O2 -MD -include b.c a.c c.c -oapp",
                "cc -O2 -MD -include b.c a.c -oapp -c -Qunused-arguments",
            ),
            ("cc -c -- a.c b.c", "cc -c -- a.c"),
            ("cc -save-temps -c b.c", "cc -save-temps -c b.c"),
        ] {
            let words = line.split(' ').map(Into::into).collect();
            let mut compile = Invocation { words, ..Invocation::default() };
            Tool::Clang.narrow(&mut compile, "a.c");
            assert_eq!(compile.words.join(std::ffi::OsStr::new(" ")), expected);
        }
    }
}
