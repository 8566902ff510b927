//! Observes `cc1`, `cc1plus` and `lto1`. The driver that starts them never sees the plugin.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{IrKind, ModuleInfo, Route, fact};

use super::toolchain::attach;
use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::call::Call;
use crate::compilers::compiler::RouteSupport;
use crate::compilers::decision::{Decision, ONLY_CHECKED};
use crate::compilers::response_file::ResponseFiles;
use crate::compilers::{provenance, source};
use crate::session::client::Session;
use crate::session::protocol::Job;

pub const SYNTAX: Syntax = Syntax {
    separate: "-o -A -D -I -U -MD -MMD -MF -MQ -MT -aux-info -dumpbase -dumpbase-ext -dumpdir \
        -idirafter -imacros -imultiarch -imultilib -include -iprefix -iquote -isysroot -isystem \
        -iwithprefix -iwithprefixbefore --param",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

pub const PROBE: RouteSupport = RouteSupport {
    title: "GCC",
    route: Route::Probe,
    unit: IrKind("GIMPLE statements"),
    // RTL is recorded whether or not it is asked for.
    backend_unit: None,
    has_linker_symbols: true,
    captures: &[
        Capture::Opcodes,
        Capture::Times,
        Capture::Memory,
        Capture::Verify,
        Capture::Stack,
        Capture::Inlining,
        Capture::Backend,
    ],
};

/// For calls that run no optimizer, and for the repeat compile of `-fcompare-debug`.
const IDLE_OPTIONS: &str =
    "-E -fsyntax-only -fcompare-debug-second --version --target-help --output-pch --help*";

pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    if call.arguments.has(IDLE_OPTIONS) {
        session.idle(ONLY_CHECKED);
        return Ok(Decision::unobserved(call));
    }
    let toolchain = session.toolchain(&call.program)?;
    let name = &toolchain.description;
    let probe = match &toolchain.probe {
        Ok(probe) => probe,
        Err(why) => {
            return Ok(Decision::impossible(call, session, format!("no probe for {name}: {why}")));
        }
    };
    note_what_is_unavailable(session);
    let traces = session.begin_job(Job { has_late_inputs: true, ..facts(call, name).into() })?;
    let mut command = call.command();
    attach(probe, &mut command);
    session.settings.tell_probe(&mut command, &traces);
    Ok(Decision::exec(command))
}

fn note_what_is_unavailable(session: &Session) {
    let settings = &session.settings;
    for (_, flag) in PROBE.unsupported(settings) {
        session.note(format!("{flag} is not available for code that GCC compiles"));
    }
    if settings.route == Some(Route::Dump) {
        session.note("--route dump applies to LLVM only; GCC is observed by a plugin");
    }
}

/// Without the temporary files that the driver passes around, whose names differ from run to run.
fn facts(call: &Call, compiler: &str) -> ModuleInfo {
    let words = Arguments::parse(&call.words, &SYNTAX).words_where(|argument| !argument.is("-o"));
    let is_link = call.program.ends_with("lto1");
    let facts = provenance::facts(&call.with_words(words), compiler, Route::Probe, |_| !is_link);
    if is_link {
        return facts.with(fact::NAME, link_name(call));
    }
    match driver_arguments().as_ref().and_then(|driver| driver.value("-o")) {
        Some(output) => facts.with(fact::OUTPUT, output),
        None => facts,
    }
}

/// `app.wpa`, `app.ltrans0` or `app.lto`, after the output of the link, as GCC names its dumps.
fn link_name(call: &Call) -> &str {
    // Without partitions, the base is a temporary name and the prefix has the output's.
    let unpartitioned =
        call.arguments.values("-dumpdir").find_map(|prefix| prefix.strip_suffix(".o-"));
    let base = unpartitioned.or(call.arguments.value("-dumpbase")).unwrap_or("lto");
    let base = base.strip_prefix("./").unwrap_or(base);
    base.strip_suffix(".ltrans").or(base.strip_suffix(".o")).unwrap_or(base)
}

/// The driver hands its options down as shell words.
fn driver_arguments() -> Option<Arguments> {
    let options = shlex::bytes::split(env::var_os("COLLECT_GCC_OPTIONS")?.as_encoded_bytes())?;
    Some(Arguments::parse(options.into_iter().map(OsString::from_vec), &SYNTAX))
}

/// What the driver's assembler or linker will make of this compile.
pub fn outputs(arguments: &Arguments) -> Vec<PathBuf> {
    let driver = driver_arguments().filter(|driver| !driver.has("-S"));
    match driver.filter(|_| !arguments.has(IDLE_OPTIONS) && !arguments.has("-fwpa* -fltrans")) {
        Some(driver) if driver.has("-o") => driver.path("-o").into_iter().collect(),
        Some(_) => arguments.inputs().map(source::default_object).collect(),
        None => Vec::new(),
    }
}
