//! Observes clang, opt, lld and rustc, by the probe or by their dumps.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use passdelta::engine::module_info::{LtoPhase, Route, fact};

use super::tool::Tool;
use super::toolchain::attach;
use super::{dump_route, rustc};
use crate::artifacts::file::BITCODE;
use crate::compilers::call::Call;
use crate::compilers::decision::{Decision, outlive_signals};
use crate::compilers::mir::watcher::Watcher;
use crate::compilers::{executable, provenance};
use crate::recording::TraceOutput;
use crate::session::client::Session;
use crate::session::environment;
use crate::session::protocol::Job;

pub fn observe(tool: Tool, call: &Call, session: &Session) -> Result<Decision> {
    let node =
        (tool == Tool::Rustc).then(|| rustc::cargo_crate(&call.arguments, session)).flatten();
    let runs_at_build_time = node.as_ref().is_some_and(|node| node.runs_at_build_time);
    if runs_at_build_time || !may_optimize(tool, call, session) {
        if node.is_some() {
            // What it depends on shows which other crates to leave out.
            session.begin_job(Job { node, ..Job::default() })?;
        }
        let mut command = call.command();
        if runs_at_build_time {
            command.env_remove(environment::SHIM_VARIABLE);
        }
        return Ok(Decision::exec(command));
    }

    let toolchain = session.toolchain(&call.program)?;
    let name = &toolchain.description;
    match (&toolchain.probe, session.settings.route) {
        (Err(why), Some(Route::Probe)) => {
            return Ok(Decision::impossible(call, session, format!("no probe for {name}: {why}")));
        }
        (Err(why), None) => {
            session.note(format!("reading the IR dumps of {name}, which is slow, because {why}"));
        }
        _ => {}
    }
    let route = if toolchain.probe.is_ok() { Route::Probe } else { Route::Dump };
    let mut facts = provenance::facts(call, name, route, |input| tool.is_source(input));
    if tool == Tool::Clang && call.arguments.is_turned_on("-flto", "-fno-lto") {
        // Before LLVM 20 the probe cannot tell.
        facts = facts.with_lto_phase(LtoPhase::PreLink);
    }
    if let (Some(node), Ok(version)) = (&node, env::var("CARGO_PKG_VERSION")) {
        facts = facts.with(fact::CRATE, format!("{} {version}", node.key));
    }
    let traces = session.begin_job(Job { node, ..facts.into() })?;
    let call = &without_caches(tool, call, &traces);
    let mut command = call.command();
    let mir = match tool == Tool::Rustc && session.settings.mir {
        true => Watcher::start(call, &mut command, session)?,
        false => None,
    };
    let run = |mut command: Command| match &toolchain.probe {
        Ok(_) => Ok(command.status()?),
        Err(_) => dump_route::run(tool, call, command, &toolchain, &traces, session),
    };
    if let Ok(probe) = &toolchain.probe {
        attach(tool, probe, &mut command);
        session.settings.tell_probe(&mut command, &traces);
        if mir.is_none() {
            return Ok(Decision::exec(command));
        }
    }
    outlive_signals()?;
    Ok(Decision::Ran(match mir {
        Some(mir) => mir.watch(&traces, session, || run(command))?,
        None => run(command)?,
    }))
}

/// False for calls that plainly run no optimizer, so that no probe is built for them.
fn may_optimize(tool: Tool, call: &Call, session: &Session) -> bool {
    let arguments = &call.arguments;
    if arguments.has("--version --help") {
        return false;
    }
    match tool {
        Tool::Clang => {
            let may_have_source = arguments.has("-x")
                || arguments.unread_file().is_some()
                || arguments.inputs().any(|input| tool.is_source(input));
            may_have_source && !arguments.has("-E -M -MM -fsyntax-only -###")
        }
        Tool::Rustc => {
            let is_code =
                |kind: &str| !kind.starts_with("dep-info") && !kind.starts_with("metadata");
            let mut emitted = arguments.values("--emit").flat_map(|list| list.split(','));
            let emits_code =
                !arguments.has("--emit") || emitted.any(is_code) || session.settings.mir;
            // Of what rustc prints, only these two let it go on to compile.
            let only_prints = |what: &str| !matches!(what, "link-args" | "native-static-libs");
            emits_code && !arguments.has("-V -vV") && !arguments.values("--print").any(only_prints)
        }
        Tool::Lld => {
            let is_elf = call.name.to_string_lossy().contains("ld.lld")
                || arguments.value("-flavor") == Some("gnu");
            let tunes_lto = |option: &str| option.starts_with("mcpu") || option.starts_with('O');
            is_elf
                && (arguments.has("--lto* --thinlto*")
                    || arguments.values("-plugin-opt").any(tunes_lto)
                    // A long link may have its bitcode in archives.
                    || call.words.iter().any(|word| word.as_encoded_bytes().starts_with(b"@"))
                    || arguments.inputs().any(|input| executable::starts_with(input, BITCODE)))
        }
        Tool::Opt => true,
    }
}

/// Points caches of optimized code at an empty folder. The user's own stay as they are.
fn without_caches(tool: Tool, call: &Call, traces: &TraceOutput) -> Call {
    let arguments = &call.arguments;
    let has_thin_cache = || {
        let mut options = arguments.values("-plugin-opt --plugin-opt");
        arguments.has("--thinlto-cache-dir") || options.any(|text| text.starts_with("cache-dir="))
    };
    let flag = match tool {
        Tool::Rustc => rustc::is_incremental_and_warm(arguments).then_some("-Cincremental="),
        Tool::Lld => has_thin_cache().then_some("--thinlto-cache-dir="),
        Tool::Clang | Tool::Opt => None,
    };
    let Some(flag) = flag else { return call.clone() };
    let empty = traces.prefix().with_extension("cache");
    call.with_options([OsString::from_iter([flag.as_ref(), empty.as_os_str()])])
}
