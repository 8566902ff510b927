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
use passdelta::engine::capture::{Capture, Flag};
use passdelta::engine::module_info::Route;

use super::reader::{self, Frontend};
use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::call::Call;
use crate::compilers::compiler::RouteSupport;
use crate::compilers::decision::Decision;
use crate::compilers::response_file::ResponseFiles;
use crate::compilers::{child, provenance};
use crate::session::client::Session;
use crate::session::settings::Settings;

pub const SYNTAX: Syntax = Syntax {
    separate: "-o -Xcc -Xfrontend -Xlinker -Xllvm -module-name -primary-file -primary-filelist",
    response_files: ResponseFiles::Words,
    // Swift passes arguments on to a script.
    passes_on: true,
    ..Syntax::PLAIN
};

pub const COUNTERS: RouteSupport = RouteSupport {
    title: "Swift",
    route: Route::Counters,
    unit: reader::UNIT,
    backend_unit: None,
    has_linker_symbols: true,
    captures: &[
        Capture::Opcodes,
        Capture::Times,
        Capture::Memory,
        Capture::Churn,
        Capture::Variables,
    ],
};

/// The frontend's actions that run SIL passes.
const ACTIONS: &str = "-c -emit-object -S -emit-assembly -emit-bc -emit-ir -emit-irgen -emit-sil \
    -emit-lowered-sil -emit-sib -emit-module -interpret";
/// Flags of jobs that compile no code of the program, or that go over it a second time.
const SIDE_JOBS: &str = "-typecheck -parse -merge-modules -compile-module-from-interface \
    -experimental-skip-non-inlinable-function-bodies-without-types \
    -experimental-skip-all-function-bodies -package-description-version";

pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    let arguments = &call.arguments;
    let is_called = |name: &str| Path::new(&call.name).ends_with(name);
    let is_frontend = is_called("swift-frontend") || arguments.has("-frontend");
    let is_compile = is_frontend && arguments.has(ACTIONS) && !arguments.has(SIDE_JOBS);
    let is_whole_command = session.is_wrapped_command() && (is_compile || is_called("swiftc"));
    if !is_compile && !is_whole_command {
        return Ok(Decision::unobserved(call));
    }
    if arguments
        .values("-Xllvm")
        .any(|option| option.trim_start_matches('-').starts_with("sil-stats-"))
    {
        let reason = "this Swift compile has -sil-stats-* flags of its own; leave them out, or \
                      run it without passdelta and give passdelta the file that it writes";
        return Ok(Decision::impossible(call, session, reason.to_owned()));
    }
    for (flag, why) in unsupported(&session.settings) {
        let reason = format!("{flag} cannot work for Swift: {why}");
        if is_whole_command {
            return Ok(Decision::impossible(call, session, reason));
        }
        // Other compilers of the build can still honour the flag.
        session.note(format!("warning: {reason}"));
    }
    match is_compile {
        true => run_frontend(call, session),
        false => Ok(Decision::unobserved(call)),
    }
}

/// Each flag that cannot be honoured, and why.
fn unsupported(settings: &Settings) -> impl Iterator<Item = (&'static str, &'static str)> {
    const NO_PROBE: &str = "it loads no probe, and is observed by its own SIL counters";
    const NOT_COUNTED: &str = "its counters give only sizes, opcodes and lost variables";
    let captures = COUNTERS.unsupported(settings).into_iter().map(|(capture, flag)| {
        let is_table = matches!(capture.flag(), Flag::Generated { .. });
        (flag, if is_table { NOT_COUNTED } else { NO_PROBE })
    });
    let route = settings.route.map(|_| ("--route", NO_PROBE));
    captures.chain(route).chain(settings.mir.then_some(("--mir", "only rustc has MIR")))
}

/// Each primary file, or else the whole module.
fn module_names(arguments: &Arguments, swift_module: &str) -> Vec<String> {
    let mut names: Vec<_> = arguments.values("-primary-file").map(str::to_owned).collect();
    for list in arguments.values("-primary-filelist") {
        names.extend(fs::read_to_string(list).unwrap_or_default().lines().map(str::to_owned));
    }
    if names.is_empty() {
        names.push(swift_module.to_owned());
    }
    names
}

fn run_frontend(call: &Call, session: &Session) -> Result<Decision> {
    let swift_module = call.arguments.value("-module-name").unwrap_or("main");
    let modules = module_names(&call.arguments, swift_module);
    let facts = provenance::facts(call, reader::COMPILER, Route::Counters, |_| false);
    let traces = session.begin_job(facts.into())?;
    let csv = traces.prefix().with_extension("csv");
    let mut output = OsString::from("-sil-stats-output-file=");
    output.push(&csv);
    let mut options = vec!["dump-all", "modules", "functions", "only-instructions=all"];
    let mut captures = vec![Capture::Opcodes];
    if session.settings.wants(Capture::Variables) {
        options.push("lost-variables");
        captures.push(Capture::Variables);
    }
    let options = options.iter().map(|name| format!("-sil-stats-{name}").into()).chain([output]);
    let options = options.flat_map(|option: OsString| ["-Xllvm".into(), option]);

    let status = child::run(&mut call.with_options(options).command())?;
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
        Ok(file) => reader::import_frontend(file, frontend, &traces),
        // The frontend stopped before its first pass.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !status.success() => Ok(()),
        Err(error) => Err(error.into()),
    };
    if let Err(error) = imported {
        session.lost(format!("the counters of {} cannot be read: {error:#}", modules.join(", ")));
    }
    let _ = fs::remove_file(csv);
    Ok(Decision::Ran(status))
}
