//! Observes `cc1`, `cc1plus` and `lto1`. The driver that starts them never sees the plugin.

use std::env;

use anyhow::Result;
use passdelta::engine::module_info::{ModuleInfo, capture, fact};

use super::llvm::tell_probe;
use super::{Call, Outcome, provenance};
use crate::record::gcc::attach;
use crate::record::session::Session;
use crate::record::tool::Tool;
use crate::record::toolchain::Route;

/// The captures that only other compilers have.
const UNAVAILABLE: [&str; 3] = [capture::VARIABLES, capture::ATTRIBUTES, capture::CONSTANTS];

pub fn observe(call: &Call, session: &Session) -> Result<Outcome> {
    if !may_optimize(call) {
        return Ok(Outcome::unobserved(call));
    }
    let toolchain = session.toolchain(Tool::Gcc, &call.program)?;
    let name = &toolchain.description;
    let probe = match &toolchain.probe {
        Ok(probe) => probe,
        Err(why) => {
            return Ok(Outcome::impossible(call, session, format!("no probe for {name}: {why}")));
        }
    };
    note_what_is_unavailable(session);
    let draft = session.begin_job(facts(call, name), None)?;
    let mut command = call.command();
    attach(probe, &mut command);
    tell_probe(&mut command, &draft, session);
    Ok(Outcome::exec(command))
}

/// False for calls that run no optimizer, and for the repeat compile of `-fcompare-debug`.
fn may_optimize(call: &Call) -> bool {
    let is_idle = |word: &String| {
        ["-E", "-fsyntax-only", "-fcompare-debug-second", "--version", "--target-help"]
            .contains(&word.as_str())
            || word.starts_with("--output-pch")
            || word.starts_with("--help")
    };
    !call.words.iter().any(is_idle)
}

fn note_what_is_unavailable(session: &Session) {
    let settings = &session.settings;
    for flag in settings.flags_given(&UNAVAILABLE) {
        session.note(format!("{flag} is not available for code that GCC compiles"));
    }
    if settings.route == Some(Route::Dump) {
        session.note("--route dump applies to LLVM only; GCC is observed by a plugin");
    }
}

/// Without the temporary files that the driver passes around, whose names differ from run to run.
fn facts(call: &Call, compiler: &str) -> ModuleInfo {
    let mut arguments = call.arguments.clone();
    if let Some(flag) = call.words.windows(2).rposition(|pair| pair[0] == "-o") {
        arguments.drain(flag..flag + 2);
    }
    let facts = provenance::facts(&call.with_arguments(arguments), compiler, "probe");
    if call.program.ends_with("lto1") {
        return facts.with(fact::NAME, link_name(call));
    }
    match driver_output() {
        Some(output) => facts.with(fact::OUTPUT, output),
        None => facts,
    }
}

/// `app.wpa`, `app.ltrans0` or `app.lto`, after the output of the link, as GCC names its dumps.
fn link_name(call: &Call) -> &str {
    // Without partitions, the base is a temporary name and the prefix has the output's.
    let unpartitioned = call.values("-dumpdir").find_map(|prefix| prefix.strip_suffix(".o-"));
    let base = unpartitioned.or(call.values("-dumpbase").last()).unwrap_or("lto");
    let base = base.strip_prefix("./").unwrap_or(base);
    base.strip_suffix(".ltrans").or(base.strip_suffix(".o")).unwrap_or(base)
}

/// The file that the user asked the driver for. It hands its options down as shell words.
fn driver_output() -> Option<String> {
    let options = shlex::split(&env::var_os("COLLECT_GCC_OPTIONS")?.to_string_lossy())?;
    options.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| pair[1].clone())
}
