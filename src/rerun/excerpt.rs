//! Takes the IR on both sides of one change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use passdelta::engine::module_info::{LtoPhase, ModuleInfo, Route, fact};

use super::changed_files::ChangedFiles;
use super::consent;
use super::plan::Plan;
use super::rebuild::{Ran, Rebuilder, Variation};
use super::runner::{Adjust, Finished, Request};
use super::task::{self, TaskId};
use crate::compilers::compiler::Compiler;
use crate::compilers::invocation::Invocation;
use crate::compilers::registry;
use crate::compilers::rerun::{Excerpt, Places, RerunScope, Rerunner, compile_fails};
use crate::model::change::{Change, Chosen};
use crate::native::cache::Cache;
use crate::native::overlay_folder::Overlay;
use crate::record::bare_session::BareSession;
use crate::recording::graph::CommandId;
use crate::recording::secret::Secret;
use crate::recording::{Module, Recording};
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;
use crate::session::variables;

/// The user's flags for a compile that runs again.
pub struct RunOptions {
    pub settings: Settings,
    pub timeout: Option<Duration>,
    pub has_agreed: bool,
}

/// What each compiler that can be run again covers.
pub fn scopes() -> Vec<RerunScope> {
    let rerunners = registry::compilers().filter_map(|compiler| compiler.rerun());
    let mut scopes: Vec<_> = rerunners.map(|rerunner| rerunner.scope()).collect();
    scopes.dedup();
    scopes
}

/// The commands that lead to a module's own, which is the last. It is empty for a recording that
/// has no graph.
pub fn plan_for(recording: &Recording, module: &Module, secret: &Secret) -> Result<Plan<'static>> {
    let (graph, part) = (recording.graph()?, module.info.get(fact::PART_OF));
    let has_trace = |&id: &CommandId| graph[id].traces.iter().any(|trace| Some(&**trace) == part);
    let command: Vec<_> = graph.command_ids().find(has_trace).into_iter().collect();
    Plan::leading_to(graph, &command, secret)
}

/// The compile of one module, ready to run again.
pub struct Compile<'a> {
    pub compiler: &'static dyn Compiler,
    pub rerunner: &'static dyn Rerunner,
    pub invocation: Invocation,
    pub changed: ChangedFiles,
    options: &'a RunOptions,
    /// The command of the build that this compile is, or is a part of.
    task: Option<TaskId>,
    /// The runs that have made its inputs again, where those were gone.
    inputs: BTreeMap<TaskId, Arc<Ran>>,
    rebuilder: Rebuilder<'a>,
}

impl<'a> Compile<'a> {
    /// `info` has all the facts of the module's trace. It asks for the user's consent.
    pub fn prepare(
        info: &ModuleInfo,
        plan: &'a Plan<'a>,
        cache: &Cache,
        options: &'a RunOptions,
    ) -> Result<Self> {
        let secret = Secret::load(cache.folder())?;
        let task = plan.task_ids().next_back();
        let command = task.map(|task| plan[task].command);
        let mut invocation = task::invocation(info, &plan.graph, command, &secret)?;
        let program = invocation.program.clone();
        let known = registry::compiler_at(&program, std::slice::from_ref(&program));
        let Some((compiler, rerunner)) = known.and_then(|known| Some((known, known.rerun()?)))
        else {
            let tools: Vec<_> = scopes().iter().map(|scope| scope.tools).collect();
            bail!("explain runs only {}, not {}", tools.join(", and "), program.display());
        };
        rerunner.narrow(&mut invocation, info.name());
        consent::obtain(&invocation, info, &secret, options.has_agreed)?;
        let mut changed = ChangedFiles::default();
        let mut wanted = Vec::new();
        if let Some(task) = task {
            if let Some(obstacle) = &plan[task].obstacle {
                bail!("{} {obstacle}", plan[task].name);
            }
            wanted.extend(plan[task].inputs.iter().map(|input| input.producer));
            if wanted.iter().any(|&output| plan.on_disk(output).is_none()) {
                consent::obtain_for_all(&plan.tasks[..task.0], &secret, options.has_agreed)?;
            }
            changed.add_task(plan, task, std::slice::from_ref(info), None);
        } else {
            changed.add_sources(info, &invocation.directory);
        }
        let rebuilder = Rebuilder::new(plan, cache, options.timeout)?;
        let inputs = rebuilder.build_outputs(&Variation::default(), &wanted)?.ran;
        Ok(Self { compiler, rerunner, invocation, changed, options, task, inputs, rebuilder })
    }

    fn run(
        &self,
        invocation: &Invocation,
        session: Option<&BareSession>,
        adjust: Adjust,
    ) -> Result<Finished> {
        let rebuilder = &self.rebuilder;
        let overlay = match self.task {
            Some(task) => rebuilder.overlay_for(task, &self.inputs)?,
            None => Overlay::new(rebuilder.runner.folder())?,
        };
        rebuilder.runner.run(Request {
            name: "the compile",
            invocation,
            overlay: &overlay,
            session,
            time_limit: rebuilder.time_limit,
            adjust: &mut |command| {
                if let Some(task) = self.task {
                    rebuilder.connect_streams(task, &overlay, command)?;
                }
                adjust(command)
            },
        })
    }

    /// `None` if the pass no longer changes the function.
    pub fn excerpt(
        &self,
        chosen: &Chosen,
        toolchain: &Toolchain,
        needs_module: bool,
    ) -> Result<Option<Excerpt>> {
        if toolchain.probe.is_ok() || self.options.settings.route == Some(Route::Probe) {
            return self.by_probe(&self.invocation, chosen);
        }
        let run = |flags: &[String], adjust: Adjust| {
            let mut invocation = self.invocation.clone();
            invocation.add_flags(flags);
            Ok(self.run(&invocation, None, adjust)?.status)
        };
        self.rerunner.excerpt_from_dumps(&run, &chosen.wanted, toolchain, needs_module)
    }

    /// What the pass added, by line and by callee. Code without debug info is compiled once more.
    pub fn growth_by_place(&self, chosen: &Chosen, excerpt: &Excerpt) -> Option<Places> {
        let growth = |excerpt: &Excerpt| {
            let places = |module| self.rerunner.places(module, &chosen.wanted.symbol);
            let (before, mut after) = (places(&excerpt.module), places(&excerpt.module_after));
            let has_lines = !after.lines.is_empty();
            for (sums, old) in
                [(&mut after.lines, before.lines), (&mut after.callees, before.callees)]
            {
                for (place, count) in old {
                    *sums.entry(place).or_default() -= count;
                }
            }
            has_lines.then_some(after)
        };
        if excerpt.module_after.is_empty() {
            return None;
        }
        growth(excerpt).or_else(|| {
            let mut invocation = self.invocation.clone();
            invocation.add_flags([self.rerunner.line_table_flag()?]);
            growth(&self.by_probe(&invocation, chosen).ok()??)
        })
    }

    /// The probe's side of this is in its `excerpt.h`.
    fn by_probe(&self, invocation: &Invocation, chosen: &Chosen) -> Result<Option<Excerpt>> {
        let mut number = chosen.change.number;
        // The first run finds the change's number, if it is not the recorded one.
        for _ in 0..2 {
            let folder = tempfile::tempdir_in(self.rebuilder.runner.folder())?;
            let Some(recording) = self.record(invocation, chosen, number, folder.path())? else {
                break;
            };
            let Some(change) = find_change(&recording, chosen)? else { break };
            if std::mem::replace(&mut number, change.number) != change.number {
                continue;
            }
            let text = |name: &str| {
                let bytes = fs::read(folder.path().join(name)).ok()?;
                Some(String::from_utf8_lossy(&bytes).into_owned())
            };
            let saved = |name| {
                text(name).context("the probe could not save the IR in the temporary folder")
            };
            return Ok(Some(Excerpt {
                pass: change.pass,
                sizes: (change.old, change.new),
                before: saved("before.ll")?,
                after: saved("after.ll")?,
                module: saved("module.ll")?,
                module_after: saved("module-after.ll")?,
                pipeline_name: text("pipeline-name").filter(|name| !name.is_empty()),
                bisect_limit: text("bisect-limit").and_then(|limit| limit.parse().ok()),
                has_several_modules: ["", "thin", "full"].iter().any(|run| {
                    recording.modules().iter().filter(|module| lto_run(module) == *run).count() > 1
                }),
            }));
        }
        Ok(None)
    }

    /// Has the probe save the IR around the pass with this number. `None` if no optimizer ran.
    fn record(
        &self,
        invocation: &Invocation,
        chosen: &Chosen,
        number: u64,
        folder: &Path,
    ) -> Result<Option<Recording>> {
        let session = BareSession::start(Settings {
            route: Some(Route::Probe),
            no_merge_loop_passes: self.options.settings.no_merge_loop_passes,
            compilers: vec![invocation.program.clone()],
            ..Settings::default()
        })?;
        let finished = self.run(invocation, Some(&session), &mut |command| {
            command.env(variables::EXCERPT_FOLDER, folder);
            command.env(variables::EXCERPT_MODULE, chosen.module.info.name());
            command.env(variables::EXCERPT_LTO, lto_run(chosen.module));
            command.env(variables::EXCERPT_SYMBOL, &chosen.wanted.symbol);
            command.env(variables::EXCERPT_PASS, number.to_string());
            Ok(())
        })?;
        if let Some(gap) = session.gap() {
            bail!(gap);
        }
        let recording = session.into_recording()?;
        if recording.is_none() && !finished.status.success() {
            let dialect = self.compiler.dialect();
            let readable = dialect.map(|dialect| (dialect.readable_messages)(&finished.stderr));
            return Err(compile_fails(&readable.unwrap_or(finished.stderr)));
        }
        Ok(recording)
    }
}

/// Under rustc's fat LTO, both runs of a module have one name.
fn lto_run(module: &Module) -> &'static str {
    match module.info.lto_phase() {
        LtoPhase::Thin => "thin",
        LtoPhase::Full => "full",
        LtoPhase::None | LtoPhase::PreLink => "",
    }
}

/// The chosen change as a new run has it.
fn find_change(recording: &Recording, chosen: &Chosen) -> Result<Option<Change>> {
    for module in recording.modules() {
        if module.info.name() == chosen.module.info.name()
            && lto_run(module) == lto_run(chosen.module)
            && let Some(change) = chosen.find_in(module)?
        {
            return Ok(Some(change));
        }
    }
    Ok(None)
}
