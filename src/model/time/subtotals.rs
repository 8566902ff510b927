//! Two costs that cut across the phases: link-time optimization, and the build's own tools.

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::module_info::{LtoPhase, fact};

use super::build::{BuildTime, Compile};
use crate::compilers::registry;
use crate::model::run_details;
use crate::recording::graph::BuildGraph;
use crate::recording::times::Phase;
use crate::recording::{Module, Recording};

pub struct Subtotals {
    /// The optimizer and code generation after modules have been linked.
    pub lto: u64,
    /// Compiling build scripts, proc macros and the crates that only they need.
    pub build_tools: u64,
    pub build_tool_crates: u64,
}

fn cpu_of_passes(module: &Module) -> Result<u64> {
    let mut cpu: u64 = 0;
    module.replay(|finished| {
        cpu = cpu.saturating_add(run_details::cpu_time(finished).unwrap_or(0))
    })?;
    Ok(cpu)
}

/// For a compiler that does LTO itself, as rustc does. All of its code generation follows the link.
fn lto_in_compiler(compile: &Compile, after_link: &[&Module]) -> Result<u64> {
    // Without being asked, rustc uses ThinLTO between one crate's units. That is no LTO to a user.
    if !after_link
        .first()
        .map_or(Ok(false), |module| module.whole_info().map(|info| registry::asks_for_lto(&info)))?
    {
        return Ok(0);
    }
    let passes = after_link.iter().map(|module| cpu_of_passes(module)).sum::<Result<u64>>()?;
    let phase = |phase: Phase| compile.phases[phase as usize].unwrap_or(0);
    Ok(passes.min(phase(Phase::Optimizer)) + phase(Phase::CodeGeneration))
}

impl Subtotals {
    pub fn read(recording: &Recording, build: &BuildTime, graph: &BuildGraph) -> Result<Self> {
        let modules = recording.modules().iter();
        let after_link: HashMap<_, _> = modules
            .filter(|module| matches!(module.info.lto_phase(), LtoPhase::Thin | LtoPhase::Full))
            .filter_map(|module| Some((module.info.get(fact::PART_OF)?, module)))
            .collect();
        let traces: HashMap<_, _> =
            graph.commands.iter().map(|command| (command.process, &command.traces)).collect();
        let mut subtotals = Self { lto: 0, build_tools: 0, build_tool_crates: 0 };
        for compile in &build.compiles {
            if compile.process.is_build_tool {
                subtotals.build_tools += compile.cpu;
                subtotals.build_tool_crates += 1;
            } else if compile.in_linker > 0 {
                subtotals.lto += compile.in_linker;
            } else if compile.command == compile.process.id && compile.name == compile.process.name
            {
                let own = traces.get(&compile.command).copied().into_iter().flatten();
                let own: Vec<_> = own.filter_map(|part| after_link.get(&**part).copied()).collect();
                subtotals.lto += lto_in_compiler(compile, &own)?;
            }
        }
        Ok(subtotals)
    }
}
