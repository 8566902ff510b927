//! Chooses the LLVM options that give the right blame at the least cost.

use std::fs;
use std::path::Path;

use passdelta::engine::capture::Capture;

use super::flags::{uses_polly, words_of};
use crate::compilers::call::Call;
use crate::compilers::llvm::dump_reader::WATCHED;
use crate::compilers::llvm::tool::Tool;
use crate::session::settings::Settings;

/// Beyond these sizes of source, printing the module after every pass costs too much.
const SMALL_C_BYTES: u64 = 8 << 10;
const SMALL_IR_BYTES: u64 = 32 << 10;

/// Options that change what the dumps look like. Beside them, passdelta adds none of its own.
const DUMP_OPTIONS: [&str; 8] = [
    "-print-changed",
    "-print-after",
    "-print-before",
    "-print-module-scope",
    "-print-pass-numbers",
    "-filter-print-funcs",
    "-filter-passes",
    "-ir-dump-directory",
];

pub fn has_own_dumps(call: &Call) -> bool {
    let is_option = |part: &str| {
        let part = part.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(part);
        DUMP_OPTIONS.iter().any(|option| part.starts_with(option))
    };
    words_of(call).any(|word| word.split(['=', ',', ' ']).any(is_option))
}

pub struct Options {
    pub words: Vec<String>,
    /// Each pass has a line at its start.
    pub announces_passes: bool,
    /// A loop pass prints its whole function.
    pub shows_loop_passes: bool,
}

impl Options {
    /// `help` is the compiler's list of options: one that it does not know would fail the compile.
    pub fn choose(tool: Tool, call: &Call, major: u32, help: &str, settings: &Settings) -> Self {
        if tool == Tool::Llc {
            // Its pass manager can print no less.
            let words = ["-print-before-all", "-print-after-all"].map(str::to_owned).into();
            return Self { words, announces_passes: true, shows_loop_passes: true };
        }
        let knows = |option: &str| help.contains(&format!("{option} "));
        let has_function_scope = knows("-print-loop-func-scope");
        // The pipeline of `opt` may end before any dump shows what its last passes did.
        let needs_module_scope = !has_function_scope || matches!(tool, Tool::Opt | Tool::Other);
        let has_module_scope =
            needs_module_scope && (settings.no_merge_loop_passes || is_small(tool, call));

        // What differs before a pass was done by one that printed nothing.
        let mut words = vec!["-print-changed".to_owned(), "-print-before-changed".to_owned()];
        // These show the module after the inliner's walk and at the end of the pipeline.
        let mut before = "-print-before=globaldce,name-anon-globals".to_owned();
        if has_module_scope || has_function_scope {
            let scope = if has_module_scope { "module" } else { "loop-func" };
            words.push(format!("-print-{scope}-scope"));
            // A pass that destroys its loop prints nothing, and the next such pass may follow it.
            before += ",loop-deletion,loop-unroll-full,simple-loop-unswitch";
        }
        words.push(before);
        let announces_passes = knows("-print-pass-numbers") && !uses_polly(call);
        words.extend(announces_passes.then(|| "-print-pass-numbers".to_owned()));
        // Earlier versions filter by class name. `opt` runs any pass, and no back end.
        if major >= 16
            && !matches!(tool, Tool::Opt | Tool::Other)
            && !settings.wants(Capture::Backend)
        {
            words.push(format!("-filter-passes={WATCHED}"));
        }
        Self { words, announces_passes, shows_loop_passes: has_module_scope || has_function_scope }
    }
}

/// Whether the source is a small test case. Only C's system headers bring no code with them.
fn is_small(tool: Tool, call: &Call) -> bool {
    let judge = |input: &Path| {
        let is_below = |limit| fs::metadata(input).is_ok_and(|file| file.len() <= limit);
        let lacks = |text: &str| {
            let source = fs::read_to_string(input);
            source.is_ok_and(|source| !source.replace([' ', '\t'], "").contains(text))
        };
        Some(match input.extension()?.to_str()? {
            "ll" => is_below(SMALL_IR_BYTES),
            "bc" => is_below(SMALL_C_BYTES),
            "c" | "i" => is_below(SMALL_C_BYTES) && lacks("#include\""),
            "cc" | "cpp" | "cxx" | "ii" => is_below(SMALL_C_BYTES) && lacks("#include"),
            _ => return None,
        })
    };
    let verdicts: Vec<_> = call.arguments.inputs().filter_map(judge).collect();
    matches!(tool, Tool::Clang | Tool::Opt | Tool::Other)
        && !call.arguments.has("-include*")
        && !verdicts.is_empty()
        && !verdicts.contains(&false)
}
