//! Changes a recorded compile so that it writes only into a folder of ours.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::lld::Flavor;
use super::routes::LLVM_IR;
use super::tool::Tool;
use super::{excerpt, ir_diff, options, reproduce, rustc, source_lines};
use crate::compilers::arguments::{Argument, Arguments};
use crate::compilers::dialect::writes;
use crate::compilers::rerun::{
    Compile, Excerpt, Places, Reproduction, RerunScope, Rerunner, WantedChange,
};
use crate::session::toolchain::Toolchain;

impl Rerunner for Tool {
    fn scope(&self) -> RerunScope {
        RerunScope { unit: LLVM_IR, ir: "LLVM IR", tools: "clang, opt, lld and rustc" }
    }

    fn redirect(&self, compile: &mut Compile, module: &str, outputs: &Path) -> Result<()> {
        let Compile { words, directory, .. } = compile;
        let arguments = Arguments::read(&words.split_off(1), Self::syntax(*self), directory);
        if let Some(file) = arguments.unread_file() {
            bail!("the compile read {}, which is gone", directory.join(file).display());
        }
        let flavor = Flavor::of(&words[0].to_string_lossy(), &arguments);
        ensure!(
            *self != Self::Lld || !matches!(flavor, Flavor::Coff | Flavor::MinGw),
            "a link for Windows cannot be run again"
        );
        let uses_stream = |argument: &Argument| argument.words.iter().any(|word| word == "-");
        ensure!(
            *self == Self::Opt || !arguments.all.iter().any(uses_stream),
            "the compile read its standard input or wrote its standard output, which were not recorded"
        );
        if *self == Self::Rustc {
            rustc::add_variables_read_by_crate(&arguments, compile);
        }
        compile.words.extend(redirected(arguments, *self, Path::new(module), outputs));
        Ok(())
    }

    fn excerpt_from_dumps(
        &self,
        compile: &Compile,
        wanted: &WantedChange,
        toolchain: &Toolchain,
        needs_module: bool,
    ) -> Result<Option<Excerpt>> {
        excerpt::take(*self, compile, wanted, toolchain.major, needs_module)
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
        compile: &Compile,
        major: u32,
        excerpt: &Excerpt,
        symbol: &str,
        module: &Path,
    ) -> Reproduction {
        reproduce::find(compile, major, excerpt, symbol, module)
    }

    fn extract(
        &self,
        compile: &Compile,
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

fn redirected(
    mut arguments: Arguments,
    tool: Tool,
    module: &Path,
    outputs: &Path,
) -> Vec<OsString> {
    let joined = |flag: &str, path: &Path| OsString::from_iter([flag.as_ref(), path.as_os_str()]);
    let mut added = vec!["-o".into(), outputs.join("output").into()];
    match tool {
        Tool::Clang | Tool::Flang => {
            let is_other_source = |input: &Path| tool.is_source(input) && input != module;
            arguments.all.retain(|argument| !argument.input().is_some_and(is_other_source));
            // It may have linked as well.
            let only_compile = (!arguments.has("-c -S")).then_some("-c");
            added.splice(
                0..0,
                only_compile.into_iter().chain(["-Qunused-arguments"]).map(Into::into),
            );
        }
        Tool::Opt if arguments.has("-disable-output --disable-output") => added.clear(),
        Tool::Opt | Tool::Llc | Tool::Lld | Tool::Other => {}
        Tool::Rustc => {
            if !arguments.has("-o") {
                added = vec![joined("--out-dir=", outputs)];
            }
            for argument in &mut arguments.all {
                let value = argument.value.as_deref().unwrap_or_default();
                if argument.is("--emit") {
                    // The kinds decide how many codegen units there are, so only their paths go.
                    argument.words = vec![format!("--emit={}", without_paths(value)).into()];
                } else if argument.is("-C --codegen") && value.starts_with("incremental=") {
                    argument.words = vec![joined("-Cincremental=", &outputs.join("incremental"))];
                }
            }
        }
    }
    let mut words = arguments.words_where(|argument| !writes(argument));
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, added);
    words
}

/// `link=a,obj` becomes `link,obj`.
fn without_paths(kinds: &str) -> String {
    let kinds = kinds.split(',').map(|kind| kind.split_once('=').map_or(kind, |(name, _)| name));
    kinds.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rerun_keeps_what_decides_the_code_and_writes_only_into_its_folder() {
        for (tool, line, expected) in [
            (
                Tool::Clang,
                "-O2 -MD -MFa.d -MT a.o -include b.c a.c c.c -oapp",
                "-O2 -include b.c a.c -c -Qunused-arguments -o T/output",
            ),
            (
                Tool::Clang,
                "-c -mllvm -opt-bisect-limit=5 -Xclang -ftime-trace=t -- a.c",
                "-c -mllvm -opt-bisect-limit=5 -Qunused-arguments -o T/output -- a.c",
            ),
            (Tool::Opt, "-O2 a.c -disable-output", "-O2 a.c -disable-output"),
            (Tool::Lld, "a.o -Map m --thinlto-cache-dir=c -o app", "a.o -o T/output"),
            (
                Tool::Rustc,
                "a.rs --emit link=a,obj -C incremental=i --out-dir d",
                "a.rs --emit=link,obj -Cincremental=T/incremental --out-dir=T",
            ),
            (Tool::Rustc, "a.rs -o a", "a.rs -o T/output"),
        ] {
            let arguments = Arguments::parse(line.split(' '), tool.syntax());
            let words = redirected(arguments, tool, Path::new("a.c"), Path::new("T"));
            assert_eq!(words.join(" ".as_ref() as &std::ffi::OsStr), expected);
        }
    }
}
