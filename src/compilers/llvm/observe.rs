//! Observes clang, opt, lld and rustc, by the probe or by their dumps.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use passdelta::engine::module_info::{LtoPhase, Route, fact};

use super::attach::attach;
use super::identity::mentions_llvm;
use super::lld::{self, Flavor};
use super::tool::Tool;
use super::{dump_route, rustc};
use crate::artifacts::file::holds_object_code;
use crate::compilers::arguments::is_listed;
use crate::compilers::build_tools::cargo;
use crate::compilers::call::Call;
use crate::compilers::decision::{Decision, ONLY_CHECKED};
use crate::compilers::mir::watcher::Watcher;
use crate::compilers::{child, provenance, source};
use crate::recording::TraceOutput;
use crate::session::client::Session;
use crate::session::protocol::Job;
use crate::session::variables;

const WRITING_PASSES: &str =
    "(input) VerifierPass BitcodeWriterPass ThinLTOBitcodeWriterPass PrintModulePass";

/// Objects are not opened, since a link has thousands.
fn is_source(input: &Path) -> bool {
    input.extension().is_none_or(|ending| ending != "o") && !holds_object_code(input)
}

pub fn observe(tool: Tool, call: &Call, session: &Session) -> Result<Decision> {
    let node =
        (tool == Tool::Rustc).then(|| rustc::cargo_crate(&call.arguments, session)).flatten();
    let runs_at_build_time = node.as_ref().is_some_and(|node| node.runs_at_build_time);
    // Its passes will be dropped, so it is observed only for its phases, and if that is cheap.
    let is_cheap = || {
        !session.settings.mir && session.toolchain(&call.program).is_ok_and(|at| at.probe.is_ok())
    };
    if (runs_at_build_time && !is_cheap()) || !may_optimize(tool, call, session) {
        if node.is_some() {
            // What it depends on shows which other crates to leave out.
            session.begin_job(Job { node, ..Job::default() })?;
        }
        let mut command = call.command();
        if runs_at_build_time {
            command.env(variables::SHIM, "");
        } else if tool != Tool::Lld && call.arguments.inputs().any(is_source) {
            session.idle(ONLY_CHECKED);
        }
        return Ok(Decision::exec(command));
    }

    let mut toolchain = match session.toolchain(&call.program) {
        Err(_) if !mentions_llvm(&call.program) => return Ok(Decision::unobserved(call)),
        known => known?,
    };
    if tool == Tool::Lld && !Flavor::of_call(call).loads_plugins(toolchain.major) {
        toolchain.probe = Err("for this target it loads no plugin".to_owned());
    }
    if call.arguments.has("-fthinlto-index") {
        toolchain.probe = Err("as a ThinLTO back end it loads no plugin".to_owned());
    }
    toolchain.note.iter().for_each(|note| session.note(note));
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
    if let (Some(node), Some(version)) = (&node, cargo::package_version()) {
        facts = facts.with(fact::CRATE, format!("{} {version}", node.key));
    }
    if tool == Tool::Rustc {
        facts = facts.with(fact::CRATE_NAME, rustc::crate_name(&call.arguments).replace('-', "_"));
    }
    // These split one compile in two, of which one only hands the module on.
    let is_split = call.arguments.has("-save-temps --save-temps -fembed-bitcode");
    let idle_passes = if is_split { source::flags(WRITING_PASSES) } else { Vec::new() };
    let traces = session.begin_job(Job { node, idle_passes, ..facts.into() })?;
    let call = &without_caches(tool, call, &traces);
    let mut command = call.command();
    command.envs(runs_at_build_time.then_some((variables::SHIM, "")));
    let mir = match tool == Tool::Rustc && session.settings.mir {
        true => Watcher::start(call, &mut command, session)?,
        false => None,
    };
    let run = |mut command: Command| match &toolchain.probe {
        Ok(_) => Ok(child::run(&mut command)?),
        Err(_) => dump_route::run(tool, call, command, &toolchain, &traces, session),
    };
    if let Ok(probe) = &toolchain.probe {
        attach(tool, probe, call, &mut command);
        command.envs(session.settings.no_sampling.then_some((variables::SAMPLES, "0")));
        session.settings.tell_probe(&mut command, &traces);
        if mir.is_none() {
            return Ok(Decision::exec(command));
        }
    }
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
        Tool::Clang | Tool::Flang => {
            let is_assembly =
                |input: &Path| input.extension().is_some_and(|at| at.eq_ignore_ascii_case("s"));
            // Without a link, any input that is no assembly is meant to be compiled.
            let may_have_source = arguments.has("-x")
                || (arguments.has("-c -S -cc1 -fc1") && !arguments.inputs().all(is_assembly))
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
            let only_prints = |what: &str| !is_listed("link-args* native-static-libs*", what);
            emits_code && !arguments.has("-V -vV") && !arguments.values("--print").any(only_prints)
        }
        Tool::Lld => lld::has_bitcode(call),
        Tool::Opt | Tool::Llc | Tool::Other => true,
    }
}

/// Points caches of optimized code at an empty folder. The user's own stay as they are.
fn without_caches(tool: Tool, call: &Call, traces: &TraceOutput) -> Call {
    let empty = traces.prefix().with_extension("cache");
    call.with_options(match tool {
        Tool::Rustc if rustc::is_incremental_and_warm(&call.arguments) => {
            vec![OsString::from_iter(["-Cincremental=".as_ref(), empty.as_os_str()])]
        }
        Tool::Lld => Flavor::of_call(call).other_cache(&call.arguments, &empty),
        _ => return call.clone(),
    })
}
