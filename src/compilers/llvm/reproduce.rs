//! Finds the `opt` command that repeats one pass run on its saved module, by running candidates.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::dump_reader::{instructions_in, opcodes_in};
use super::excerpt::definition;
use super::identity;
use super::tool::Tool;
use crate::compilers::invocation::Invocation;
use crate::compilers::rerun::{Excerpt, Reproduction};
use crate::support::message;

const PATIENCE: Duration = Duration::from_secs(30);
/// From this version on, `-opt-bisect` can run one pass and none before it.
const BISECTS_BY_INTERVAL: u32 = 22;
/// The inliner's parameters at -O3, which the syntax of pipelines does not have.
const INLINER_AT_O3: [&str; 2] =
    ["-inlinedefault-threshold=250", "-locally-hot-callsite-threshold=525"];

/// A tool of the same LLVM as the compiler, as a shell would find it.
fn sibling(name: &str, compiler: &Path, major: u32) -> Option<PathBuf> {
    let of_rustup = compiler.parent().map(|folder| folder.join("../lib/rustlib"));
    let of_rustup = of_rustup
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|at| at.path().join("bin"));
    let near = compiler
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(of_rustup)
        .map(|folder| folder.join(name));
    let mut all = [format!("{name}-{major}").into()].into_iter().chain(near).chain([name.into()]);
    all.find(|tool: &PathBuf| {
        let opt = which::which(tool)
            .ok()
            .and_then(|path| path.canonicalize().ok())
            .map(|path| path.with_file_name("opt"));
        opt.is_some_and(|opt| identity::of(Tool::Opt, &opt).is_ok_and(|found| found.major == major))
    })
}

fn run(program: &Path, words: &[String]) -> Option<Output> {
    let output = Command::new(program)
        .args(words)
        .stdin(Stdio::null())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output();
    output.ok().filter(|output| output.status.success())
}

/// The module with only this function, and for an inliner its callees.
pub fn extract(
    compile: &Invocation,
    major: u32,
    excerpt: &Excerpt,
    symbol: &str,
    module: &Path,
) -> Result<Vec<u8>> {
    let tool = sibling("llvm-extract", &compile.program, major)
        .with_context(|| format!("it needs llvm-extract of LLVM {major}"))?;
    let mut words = vec![
        format!("--func={symbol}"),
        "--keep-const-init".into(),
        "-S".into(),
        module.to_string_lossy().into(),
    ];
    words.extend(excerpt.pass.contains("Inliner").then(|| "--recursive".to_owned()));
    ensure!(!excerpt.before.is_empty(), "the function does not exist before this pass");
    Ok(run(&tool, &words).context("llvm-extract failed")?.stdout)
}

/// Each form that a pass has in a printed pipeline, within the innermost adaptor around it.
fn instances(pipeline: &str, name: &str) -> Vec<String> {
    let (mut adaptors, mut found) = (vec!["module"], Vec::new());
    for part in pipeline.trim().split_inclusive([',', '(', ')']) {
        let element = part.trim_end_matches([',', '(', ')']);
        let plain = element.split('<').next().unwrap_or_default();
        if part.ends_with('(') {
            adaptors.push(if plain == "devirt" { "cgscc" } else { plain });
        } else if plain == name {
            found.push(match adaptors.last() {
                Some(adaptor @ (&"loop" | &"loop-mssa")) => {
                    format!("function({adaptor}({element}))")
                }
                Some(adaptor @ (&"function" | &"cgscc")) => format!("{adaptor}({element})"),
                _ => element.to_owned(),
            });
        }
        if part.ends_with(')') {
            adaptors.pop();
        }
    }
    found
}

/// The forms that the pass has at the compile's own level.
fn forms(opt: &Path, compile: &Invocation, name: &str) -> Vec<String> {
    let level = |word: &std::ffi::OsString| {
        let word = word.to_str()?;
        word.strip_prefix("-O")
            .or_else(|| Some(word.split_once("opt-level=")?.1))
            .map(str::to_owned)
    };
    let own = compile
        .words
        .iter()
        .rev()
        .find_map(level)
        .filter(|level| !level.is_empty())
        .unwrap_or("3".into());
    let mut forms = Vec::new();
    for pipeline in [format!("default<O{own}>"), format!("lto<O{own}>")] {
        let words = [
            format!("-passes={pipeline}"),
            "-print-pipeline-passes".into(),
            "-disable-output".into(),
        ];
        forms.extend(
            run(opt, &words)
                .iter()
                .flat_map(|printed| instances(&String::from_utf8_lossy(&printed.stdout), name)),
        );
    }
    forms.extend(forms.is_empty().then(|| name.to_owned()));
    let mut seen = foldhash::HashSet::default();
    forms.retain(|form| seen.insert(form.clone()));
    forms
}

struct Finder<'a> {
    opt: &'a Path,
    major: u32,
    symbol: &'a str,
    name: &'a str,
    module: String,
}

impl Finder<'_> {
    fn words(&self, flags: &[String]) -> Vec<String> {
        [flags, &["-S".to_owned(), self.module.clone()]].concat()
    }

    /// The flags that choose each of the pass's runs in the function: on one loop, or one cycle.
    fn single_runs(&self, flags: &[String]) -> Vec<Vec<String>> {
        let listing = run(
            self.opt,
            &self.words(
                &[flags, &["-opt-bisect-limit=0".into(), "-disable-output".into()]].concat(),
            ),
        );
        let listing = listing
            .map(|output| String::from_utf8_lossy(&output.stderr).into_owned())
            .unwrap_or_default();
        let number = |line: &str| {
            let (number, rest) = line.split_once('(')?.1.split_once(") ")?;
            let (pass, unit) = rest.split_once(" on ")?;
            let is_own = unit.split([' ', ',', '(', ')']).any(|word| word == self.symbol);
            (is_own && (pass == self.name || self.major < BISECTS_BY_INTERVAL))
                .then(|| number.to_owned())
        };
        let choose = |number| match self.major >= BISECTS_BY_INTERVAL {
            true => vec![format!("-opt-bisect={number}"), "-opt-bisect-verbose=false".to_owned()],
            false => vec![format!("-opt-bisect-limit={number}")],
        };
        listing
            .lines()
            .filter_map(number)
            .map(|number| [flags.to_vec(), choose(number)].concat())
            .collect()
    }
}

pub fn find(
    compile: &Invocation,
    major: u32,
    excerpt: &Excerpt,
    symbol: &str,
    module: &Path,
) -> Reproduction {
    // The adaptor deletes the functions that the inliner has emptied, as this pass does.
    let deleter = excerpt.pass.ends_with("CGSCCPassAdaptor").then_some("globaldce");
    let (name, module) =
        (excerpt.pipeline_name.as_deref().or(deleter), module.to_string_lossy().into_owned());
    let line = |opt: &Path, words: &[String]| {
        message::shell_line(
            [&*opt.to_string_lossy()].into_iter().chain(words.iter().map(String::as_str)),
        )
    };
    let (Some(opt), Some(name)) = (sibling("opt", &compile.program, major), name) else {
        let words = [format!("-passes={}", name.unwrap_or("PASS")), "-S".into(), module];
        let why = if name.is_some() {
            format!("there is no opt of LLVM {major} here")
        } else {
            "opt has no name for this pass".to_owned()
        };
        return Reproduction {
            line: line(Path::new(&format!("opt-{major}")), &words),
            verdict: format!("not run: {why}"),
        };
    };
    let finder = Finder { opt: &opt, major, symbol, name, module };
    let forms = forms(&opt, compile, name);
    // The pipeline had computed these long before.
    let analyses = ["", "require<globals-aa>,require<profile-summary>,"];
    let pipelines = analyses
        .iter()
        .flat_map(|start| forms.iter().map(move |form| vec![format!("-passes={start}{form}")]));
    let with_o3 = |flags: Vec<String>| {
        [
            Some(flags.clone()),
            (name == "inline").then(|| [flags, INLINER_AT_O3.map(String::from).into()].concat()),
        ]
    };
    let whole: Vec<_> = pipelines.flat_map(with_o3).flatten().collect();
    let has_parts = |flags: &&Vec<String>| {
        flags[0].contains("(loop(")
            || flags[0].contains("loop-mssa(")
            || flags[0].contains("cgscc(")
    };
    let singles = whole.iter().filter(has_parts).flat_map(|flags| finder.single_runs(flags));
    let (start, wanted, mut nearest) =
        (Instant::now(), opcodes_in(&excerpt.after), None::<(u64, u64, Vec<String>)>);
    for flags in whole.iter().cloned().chain(singles).take_while(|_| start.elapsed() < PATIENCE) {
        let words = finder.words(&flags);
        let Some(output) = run(&opt, &words) else { continue };
        let function = definition(&String::from_utf8_lossy(&output.stdout), symbol);
        let is_emptied =
            function.is_empty() && wanted.keys().eq(["unreachable"]) && excerpt.sizes.1 == 1;
        if is_emptied || opcodes_in(&function) == wanted {
            return Reproduction {
                line: line(&opt, &words),
                verdict: "it matched: the function has the same count of each opcode".into(),
            };
        }
        let size = instructions_in(&function);
        let distance = size.abs_diff(excerpt.sizes.1);
        nearest = nearest.filter(|&(best, ..)| best <= distance).or(Some((distance, size, words)));
    }
    let (verdict, words) = match nearest {
        Some((0, _, words)) => {
            ("it gives as many instructions, but other opcodes".to_owned(), words)
        }
        Some((_, size, words)) => {
            (format!("it gives {size} instructions, not {}", excerpt.sizes.1), words)
        }
        None => ("opt fails".to_owned(), finder.words(&whole[0])),
    };
    Reproduction { line: line(&opt, &words), verdict: format!("it did not match: {verdict}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pass_keeps_its_parameters_and_its_adaptor() {
        let pipeline =
            "a,cgscc(devirt<4>(inline,function<eager-inv>(x<b;c>,loop-mssa(x<d>),x))),x\n";
        assert_eq!(
            super::instances(pipeline, "x"),
            ["function(x<b;c>)", "function(loop-mssa(x<d>))", "function(x)", "x"]
        );
        assert_eq!(super::instances(pipeline, "inline"), ["cgscc(inline)"]);
    }
}
