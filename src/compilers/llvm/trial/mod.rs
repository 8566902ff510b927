//! Tries a probe on a throw-away compile, so that one that does not fit never meets a real one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufReader;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::module_info::LtoPhase;
use passdelta::engine::trace::TraceReader;
use passdelta::engine::tracker::{Ending, Tracker};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::attach::attach;
use super::dump_reader::opcodes_in;
use super::identity;
use super::tool::Tool;
use crate::compilers::call::Call;
use crate::native::cache::Cache;
use crate::native::probe_build::unobserved;
use crate::recording::DONE;
use crate::session::toolchain::Probe;
use crate::session::variables;
use crate::support::programs;

/// A trial takes about a tenth of a second.
const MAX_CPU_SECONDS: u64 = 20;
const C: (&str, &str) = ("input.c", include_str!("input.c"));
const RUST: (&str, &str) = ("input.rs", include_str!("input.rs.txt"));
const RUST_FLAGS: &str = "--crate-type=lib -Copt-level=3 -Ccodegen-units=1 -Cpanic=abort";
const STAGES: [&str; 5] = [
    "Early cleanup",
    "Module simplification",
    "Inliner pipeline",
    "Module optimization",
    "Late passes",
];
const NEEDED_PASSES: [&str; 3] = ["InlinerPass", "LICMPass", "ArgumentPromotionPass"];

#[derive(Debug, thiserror::Error)]
#[error("no clang, opt or rustc uses its LLVM, to try it with")]
pub struct NoInput;

/// The compilers beside `program` or on the `PATH` that have this version of LLVM.
fn relatives(program: &Path, major: u32) -> impl Iterator<Item = (Tool, PathBuf)> {
    let folders =
        program.ancestors().skip(1).take(5).flat_map(|at| [at.to_owned(), at.join("bin")]);
    let folders: Vec<_> = folders.collect();
    let places = move |tool: Tool| {
        let names = [format!("{}-{major}", tool.name()), tool.name().to_owned()];
        let near = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let on_path = programs::installed(tool.name()).into_iter().map(|(_, path)| path);
        let all = near.chain(on_path).filter_map(|path| path.canonicalize().ok());
        all.map(|path| (tool, path)).collect::<Vec<_>>()
    };
    let all = [Tool::Clang, Tool::Opt, Tool::Rustc].into_iter().flat_map(places);
    all.filter(move |(tool, path)| {
        identity::of(*tool, path).is_ok_and(|found| found.major == major)
    })
}

/// A linker reads no source.
fn write_bitcode(linker: &Path, major: u32, folder: &Path) -> Result<()> {
    let found = relatives(linker, major).find(|(tool, _)| *tool != Tool::Opt);
    let (tool, program) =
        found.context("there is no clang or rustc of its version to try it with")?;
    let ((name, text), flags) = match tool {
        Tool::Rustc => (
            RUST,
            format!(
                "{RUST_FLAGS} --emit=llvm-bc -Cno-prepopulate-passes -Cpasses=name-anon-globals"
            ),
        ),
        _ => (C, "-O2 -fPIC -c -flto=thin -Xclang -disable-llvm-passes".to_owned()),
    };
    fs::write(folder.join(name), text)?;
    let mut command = unobserved(&program);
    command.current_dir(folder).args(flags.split(' ')).args([name, "-o", "input.bc"]);
    ensure!(
        command.output()?.status.success(),
        "{} gives no bitcode to try it with",
        program.display()
    );
    Ok(())
}

/// With a wrong layout, a walk along a list may never end. A lower limit that is set stays.
fn limit_cpu(command: &mut Command, seconds: u64) {
    let limit = Some(getrlimit(Resource::Cpu).current.map_or(seconds, |set| set.min(seconds)));
    let set = move || Ok(setrlimit(Resource::Cpu, Rlimit { current: limit, maximum: limit })?);
    // SAFETY: it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(set) };
}

/// Returns the probe's findings.
pub fn run(
    tool: Tool,
    program: &Path,
    major: u32,
    probe: &Probe,
    cache: &Cache,
) -> Result<Vec<(String, String)>> {
    // Nothing is known of its arguments, so another user of its library stands in.
    if tool == Tool::Other {
        let library = identity::shared_llvm(program).context("it has LLVM linked in")?;
        let mut users = relatives(&library, major);
        let found = users.find(|(_, user)| identity::shared_llvm(user).as_ref() == Some(&library));
        let (tool, user) = found.ok_or(NoInput)?;
        return run(tool, &user, major, probe, cache);
    }
    let work = tempfile::tempdir_in(cache.scratch())?;
    let ir = include_str!("input.ll").replace("ptr", if major < 15 { "i32*" } else { "ptr" });
    let ((name, text), flags) = match tool {
        Tool::Clang => (C, "-O3 -S".to_owned()),
        Tool::Flang => (("input.f90", include_str!("input.f90")), "-O3 -S".to_owned()),
        Tool::Rustc => (RUST, format!("{RUST_FLAGS} --emit=obj")),
        Tool::Lld => (("input.bc", ""), "-flavor gnu -shared --lto-O3".to_owned()),
        Tool::Opt | Tool::Llc | Tool::Other => {
            (("input.ll", &*ir), "-O3 -disable-output".to_owned())
        }
    };
    match tool {
        Tool::Lld => write_bitcode(program, major, work.path())?,
        _ => fs::write(work.path().join(name), text)?,
    }
    let words = flags.split(' ').chain([name]).map(OsString::from).collect();
    let call = Call::new(program.to_owned(), program.into(), words).with_syntax(tool.syntax());
    let mut command = call.command();
    attach(tool, probe, &call, &mut command);
    cache.preload_into(&mut command)?;
    command.current_dir(work.path()).stdin(Stdio::null()).env(variables::SHIM, "");
    command.env(variables::TRACE, work.path().join("trace"));
    command.env(variables::SWITCHES, "verify").env(variables::TRIAL, work.path());
    // A crash is an answer here, and needs no report.
    command.env("LLVM_DISABLE_CRASH_REPORT", "1").env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command.env("TMPDIR", work.path()).env_remove(variables::SESSION);
    limit_cpu(&mut command, MAX_CPU_SECONDS);
    ensure!(command.output()?.status.success(), "a trial compile failed");
    judge(work.path(), tool == Tool::Lld)?;
    let row = fs::read_to_string(work.path().join("row"));
    Ok(row.into_iter().map(|offset| (variables::BUILDER_ROW.to_owned(), offset)).collect())
}

fn judge(folder: &Path, is_link: bool) -> Result<()> {
    let mut files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let trace = files.find(|file| file.extension().is_some_and(|ending| ending == DONE));
    let trace = BufReader::new(File::open(trace.context("a trial compile left no trace")?)?);
    let (info, mut reader) = TraceReader::open(trace)?;
    let (mut tracker, mut passes, mut stages) =
        (Tracker::default(), HashSet::default(), Vec::new());
    while let Some(event) = reader.next_event()? {
        let Some(step) = tracker.apply(event).filter(|step| !step.is_baseline) else { continue };
        let mut mismatches = step.counters_of(CounterKind::VerifyMismatch);
        ensure!(mismatches.next().is_none(), "it missed a change in a trial compile");
        passes.insert(step.names.pass(step.run.pass).to_owned());
        let stage = step.names.text(step.run.stage).rsplit(": ").next().unwrap_or_default();
        if !stages.iter().any(|known| known == stage) {
            stages.push(stage.to_owned());
        }
    }
    let has_stages = match info.lto_phase() {
        LtoPhase::Full => is_link,
        phase => stages == STAGES && is_link == (phase == LtoPhase::Thin),
    };
    ensure!(
        tracker.ending() == Ending::Finished
            && has_stages
            && NEEDED_PASSES.iter().all(|&pass| passes.contains(pass)),
        "it misread the pipeline of a trial compile"
    );
    let (names, mut counted) = (tracker.names(), BTreeMap::new());
    for (opcode, count) in names.functions().flat_map(|at| &tracker.counts(at).opcodes) {
        *counted.entry(names.opcode(*opcode).to_owned()).or_default() += count;
    }
    let printed = opcodes_in(&fs::read_to_string(folder.join("module.ll"))?);
    ensure!(
        counted == printed && !printed.is_empty(),
        "its counts in a trial differ from the printed IR"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    #[test]
    fn a_trial_that_never_ends_is_killed() {
        let mut endless = super::Command::new("sh");
        super::limit_cpu(endless.args(["-c", "while :; do :; done"]), 1);
        assert!(endless.status().unwrap().signal().is_some());
    }
}
