//! Observes Swift by the counters built into its frontend.
//!
//! The driver runs as it is. Each frontend that it starts gets a file of its own to write to.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use passdelta::engine::module_info::capture;

use super::{Call, Outcome, provenance};
use crate::import::swift::{self, Frontend};
use crate::record::session::Session;
use crate::record::settings::{self, Settings};

/// The frontend's actions that run SIL passes.
const ACTIONS: &str = "-c -emit-object -S -emit-assembly -emit-bc -emit-ir -emit-irgen -emit-sil \
    -emit-lowered-sil -emit-sib -emit-module -interpret";
/// Flags of jobs that compile no code of the program, or that go over it a second time.
const SIDE_JOBS: &str = "-typecheck -parse -merge-modules -compile-module-from-interface \
    -experimental-skip-non-inlinable-function-bodies-without-types \
    -experimental-skip-all-function-bodies -package-description-version";

pub fn observe(call: &Call, session: &Session) -> Result<Outcome> {
    let job = with_response_files(call);
    let is_called = |name: &str| Path::new(&call.name).ends_with(name);
    let is_frontend = is_called("swift-frontend") || job.has("-frontend");
    let has_any = |flags: &str| flags.split_whitespace().any(|flag| job.has(flag));
    let is_compile = is_frontend && has_any(ACTIONS) && !has_any(SIDE_JOBS);
    let is_whole_command = session.is_wrapped_command() && (is_compile || is_called("swiftc"));
    if !is_compile && !is_whole_command {
        return Ok(Outcome::unobserved(call));
    }
    if job.values("-Xllvm").any(|option| option.trim_start_matches('-').starts_with("sil-stats-")) {
        let reason = "this Swift compile has -sil-stats-* flags of its own; leave them out, or \
                      run it without passdelta and give passdelta the file that it writes";
        return Ok(Outcome::impossible(call, session, reason.to_owned()));
    }
    for (flag, why) in unsupported(&session.settings) {
        let reason = format!("{flag} cannot work for Swift: {why}");
        if is_whole_command {
            return Ok(Outcome::impossible(call, session, reason));
        }
        // Other compilers of the build can still honour it.
        session.note(format!("warning: {reason}"));
    }
    match is_compile {
        true => run_frontend(call, &job, session),
        false => Ok(Outcome::unobserved(call)),
    }
}

fn unsupported(settings: &Settings) -> impl Iterator<Item = (&'static str, &'static str)> {
    const NO_PROBE: &str = "it loads no probe, and is observed by its own SIL counters";
    const NOT_COUNTED: &str = "its counters give only sizes, opcodes and lost variables";
    let mut need_probe = settings.flags_given(&[capture::VERIFY, settings::BACKEND]);
    need_probe.extend(settings.route.map(|_| "--route"));
    let tables =
        settings.flags_given(&[capture::ATTRIBUTES, capture::INLINING, capture::CONSTANTS]);
    (need_probe.into_iter().map(|flag| (flag, NO_PROBE)))
        .chain(settings.mir.then_some(("--mir", "only rustc has MIR")))
        .chain(tables.into_iter().map(|flag| (flag, NOT_COUNTED)))
}

/// The frontend's own words, for reading: the driver puts a long command line in a file, and what
/// follows `--` is for a script.
fn with_response_files(call: &Call) -> Call {
    let expanded = |word: &String| {
        let path = word.strip_prefix('@').filter(|path| Path::new(path).is_file());
        let words = path.and_then(|path| shlex::split(&fs::read_to_string(path).ok()?));
        words.unwrap_or_else(|| vec![word.clone()])
    };
    let words = call.words.iter().flat_map(expanded).take_while(|word| word != "--");
    call.with_arguments(words.map(OsString::from).collect())
}

/// Each primary file, or else the whole module.
fn module_names(job: &Call, swift_module: &str) -> Vec<String> {
    let mut names: Vec<_> = job.values("-primary-file").map(str::to_owned).collect();
    for list in job.values("-primary-filelist") {
        names.extend(fs::read_to_string(list).unwrap_or_default().lines().map(str::to_owned));
    }
    if names.is_empty() {
        names.push(swift_module.to_owned());
    }
    names
}

fn run_frontend(call: &Call, job: &Call, session: &Session) -> Result<Outcome> {
    let swift_module = job.values("-module-name").last().unwrap_or("main");
    let modules = module_names(job, swift_module);
    let draft = session.begin_job(provenance::facts(call, swift::COMPILER, swift::ROUTE), None)?;
    let csv = draft.prefix().with_extension("csv");
    let mut output = OsString::from("-sil-stats-output-file=");
    output.push(&csv);
    let mut options = vec!["dump-all", "modules", "functions", "only-instructions=all"];
    let mut captures = vec![capture::OPCODES];
    if session.settings.is_on(capture::VARIABLES) {
        options.push("lost-variables");
        captures.push(capture::VARIABLES);
    }
    let options = options.iter().map(|name| format!("-sil-stats-{name}").into()).chain([output]);
    let mut arguments = call.arguments.clone();
    let end = call.words.iter().position(|word| word == "--").unwrap_or(arguments.len());
    arguments.splice(end..end, options.flat_map(|option| ["-Xllvm".into(), option]));

    super::outlive_signals()?;
    let status = call.with_arguments(arguments).command().status()?;
    if status.signal().is_some() {
        session
            .note("Swift names a pass only after it ends, so the one that was running is unknown");
    }
    let demangler = call.program.with_file_name("swift-demangle");
    let frontend = Frontend {
        modules: &modules,
        captures: &captures,
        demangler: demangler.is_file().then(|| Command::new(demangler)),
        swift_module,
        status,
        warn: &|text| session.note(format!("warning: {text}")),
    };
    let imported = match File::open(&csv) {
        Ok(file) => swift::import_frontend(file, frontend, &draft),
        // It stopped before its first pass.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !status.success() => Ok(()),
        Err(error) => Err(error.into()),
    };
    if let Err(error) = imported {
        session.lost(format!("the counters of {} cannot be read: {error:#}", modules.join(", ")));
    }
    let _ = fs::remove_file(csv);
    Ok(Outcome::Ran(status))
}
