//! Chooses how to observe a tool that is built on LLVM: the first route that works.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::Route;

use super::identity::{self, Identity};
use super::tool::Tool;
use super::{attach, headers, routes, trial};
use crate::compilers::compiler::Diagnosis;
use crate::native::cache::Cache;
use crate::native::probe_build::{ProbeBuild, cxx_compiler};
use crate::session::settings::Settings;
use crate::session::toolchain::{Probe, Toolchain};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Headerless,
    FromHeaders,
}

/// Builds and tries a probe if that has not been done before.
pub fn prepare(
    tool: Tool,
    program: &Path,
    settings: &Settings,
    cache: &Cache,
) -> Result<Toolchain> {
    let with_probe = |probe: &dyn Fn(u32) -> Result<Probe>| {
        let Identity { description, major } = identity::of(tool, program)?;
        let probe = probe(major).map_err(|error| format!("{error:#}"));
        Ok(Toolchain { description, major, probe, note: None })
    };
    if settings.route == Some(Route::Dump) {
        return with_probe(&|_| Err(anyhow!("--route dump was given")));
    }
    let try_out = |kind: Kind| {
        let probe = |major| working_probe(kind, tool, program, major, cache);
        cache.toolchain(program, kind, || with_probe(&probe))
    };
    let flags: Vec<_> = routes::HEADERLESS.unsupported(settings).iter().map(|at| at.1).collect();
    let [first, second] = match flags.is_empty() {
        true => [Kind::Headerless, Kind::FromHeaders],
        false => [Kind::FromHeaders, Kind::Headerless],
    };
    let best = try_out(first)?;
    let Err(why) = &best.probe else { return Ok(best) };
    let mut toolchain = try_out(second)?;
    let name = &toolchain.description;
    let prefers_dumps = settings.wants(Capture::Backend)
        && settings.route.is_none()
        && toolchain.major >= routes::DUMPS_MACHINE_CODE;
    match (&mut toolchain.probe, second) {
        (Err(other), _) if other == why => {}
        (Err(other), _) => *other = format!("{why}, and {other}"),
        (Ok(_), Kind::FromHeaders) => {
            toolchain.note =
                Some(format!("using the probe built from headers for {name}, because {why}"));
        }
        (Ok(_), Kind::Headerless) if prefers_dumps => {
            toolchain.probe = Err(format!("--backend needs them, since {why}"));
        }
        (Ok(_), Kind::Headerless) => {
            toolchain.note =
                Some(format!("warning: {name} cannot give {}, because {why}", flags.join(", ")));
        }
    }
    Ok(toolchain)
}

pub fn diagnose(tool: Tool, program: &Path) -> Result<Diagnosis> {
    let Identity { description, major } = identity::of(tool, program)?;
    if let Err(why) = require_probe(tool, major) {
        return Ok(Diagnosis::of_probe(description, Some((why, Vec::new())), Some(Route::Dump)));
    }
    let missing = headers::find(major, program).and_then(|_| cxx_compiler()).err().map(|why| {
        let why = anyhow!("only for the captures that need them: {why:#}");
        (why, headers::install_commands(major).to_vec())
    });
    Ok(Diagnosis::of_probe(description, missing, Some(Route::Probe)))
}

fn require_probe(tool: Tool, major: u32) -> Result<()> {
    ensure!(tool != Tool::Llc, "its passes fire no callbacks");
    let oldest = if tool == Tool::Lld { 15 } else { 14 };
    ensure!(major >= oldest, "the probe needs LLVM 14 or later, and lld 15 or later");
    Ok(())
}

fn working_probe(
    kind: Kind,
    tool: Tool,
    program: &Path,
    major: u32,
    cache: &Cache,
) -> Result<Probe> {
    require_probe(tool, major)?;
    let (library, title) = match kind {
        Kind::Headerless => (cache.llvm_probe()?, routes::HEADERLESS.title),
        Kind::FromHeaders => {
            let headers = headers::find(major, program)?;
            let build = ProbeBuild {
                kind: "llvm",
                target: &format!("LLVM {major}"),
                include: &[headers.include],
                version: &headers.version,
            };
            (build.run(cache)?, routes::FROM_HEADERS.title)
        }
    };
    let mut failure = None;
    for &attach in attach::ways(tool) {
        let probe = Probe { library: library.clone().into(), attach, findings: Vec::new() };
        match trial::run(tool, program, major, &probe, cache) {
            Ok(findings) => return Ok(Probe { findings, ..probe }),
            // Its layouts are right by construction, and a library that does not fit is not loaded.
            Err(why)
                if kind == Kind::FromHeaders
                    && why.is::<trial::NoInput>()
                    && tool == Tool::Other =>
            {
                return Ok(probe);
            }
            Err(why) => failure = Some(why),
        }
    }
    bail!("{title} does not fit it: {:#}", failure.unwrap_or(anyhow!("it loads no plugin")))
}
