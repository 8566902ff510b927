//! A pass manager for compilers that have none.

use std::fmt;
use std::ops::ControlFlow;

use crate::analysis::Analysis;
use crate::error::{Error, PassError};
use crate::ir::Ir;
use crate::pass::Pass;

type ModulePass<'a, I> = dyn FnMut(&mut I, &mut Pass<I>) -> Result<bool, PassError> + 'a;
type FunctionPass<'a, I> =
    dyn FnMut(&mut I, &<I as Ir>::Id, &mut Pass<I>) -> Result<bool, PassError> + 'a;

enum Entry<'a, I: Ir> {
    Module { stage: String, name: String, run: Box<ModulePass<'a, I>> },
    Function { stage: String, name: String, run: Box<FunctionPass<'a, I>> },
    Repeat { max_rounds: u32, entries: Vec<Entry<'a, I>> },
}

/// Runs passes in stages, and tells an [`Analysis`] of every run.
///
/// A pass is a closure that returns whether it changed anything; if it cannot tell, it returns
/// `true`. That is all that the statistics need. To save recounting, a module pass can name the
/// functions that it changed: see [`Pass`]. The [front page](crate) has an example.
pub struct PassManager<'a, I: Ir> {
    entries: Vec<Entry<'a, I>>,
    stage: String,
    last_pass: Option<u64>,
    /// The functions that the running function pass has still to visit.
    worklist: Vec<I::Id>,
}

impl<'a, I: Ir> PassManager<'a, I> {
    /// An empty pipeline, in a stage called `main`.
    pub fn new() -> Self {
        Self { entries: Vec::new(), stage: "main".into(), last_pass: None, worklist: Vec::new() }
    }

    /// Starts a stage, to which the passes that follow belong.
    pub fn stage(&mut self, name: impl Into<String>) -> &mut Self {
        self.stage = name.into();
        self
    }

    /// Adds a pass that runs once, on the whole module.
    pub fn module_pass(
        &mut self,
        name: impl Into<String>,
        run: impl FnMut(&mut I, &mut Pass<I>) -> Result<bool, PassError> + 'a,
    ) -> &mut Self {
        let (stage, name) = (self.stage.clone(), name.into());
        self.entries.push(Entry::Module { stage, name, run: Box::new(run) });
        self
    }

    /// Adds a pass that runs on each function in turn, with a pass number for each.
    ///
    /// If it edits or adds other functions, it must name them to [`Pass`]; those that it adds are
    /// left to the next pass. It must not delete any but its own.
    pub fn function_pass(
        &mut self,
        name: impl Into<String>,
        run: impl FnMut(&mut I, &I::Id, &mut Pass<I>) -> Result<bool, PassError> + 'a,
    ) -> &mut Self {
        let (stage, name) = (self.stage.clone(), name.into());
        self.entries.push(Entry::Function { stage, name, run: Box::new(run) });
        self
    }

    /// Repeats the passes that `add` adds until a round changes nothing, or `max_rounds` have run.
    pub fn repeat(&mut self, max_rounds: u32, add: impl FnOnce(&mut Self)) -> &mut Self {
        let earlier = std::mem::take(&mut self.entries);
        add(self);
        let entries = std::mem::replace(&mut self.entries, earlier);
        self.entries.push(Entry::Repeat { max_rounds, entries });
        self
    }

    /// Runs no pass whose number is higher than this, so that the IR is left as that run made it.
    /// Numbers are the same with statistics on and off.
    pub fn stop_after(&mut self, pass_number: u64) -> &mut Self {
        self.last_pass = Some(pass_number);
        self
    }

    /// Runs the pipeline, and returns whether any pass changed anything. Pass numbers go on from
    /// where `analysis` stands.
    ///
    /// # Errors
    ///
    /// Stops with [`Error::PassFailed`] or [`Error::Misreported`]. [`Analysis::finish`] then still
    /// writes what was measured, and no further pass may begin after one that failed.
    pub fn run(&mut self, ir: &mut I, analysis: &mut Analysis<I>) -> Result<bool, Error> {
        let last_pass = self.last_pass.unwrap_or(u64::MAX);
        let mut run = Run { ir, analysis, last_pass, worklist: &mut self.worklist, changes: 0 };
        match run.run_entries(&mut self.entries) {
            ControlFlow::Break(Some(error)) => Err(error),
            _ => Ok(run.changes > 0),
        }
    }
}

struct Run<'r, I: Ir> {
    ir: &'r mut I,
    analysis: &'r mut Analysis<I>,
    last_pass: u64,
    worklist: &'r mut Vec<I::Id>,
    /// How many pass runs have changed something.
    changes: u64,
}

/// Breaks with `None` after the last pass.
type Flow = ControlFlow<Option<Error>>;

impl<I: Ir> Run<'_, I> {
    fn run_entries(&mut self, entries: &mut [Entry<I>]) -> Flow {
        for entry in entries {
            match entry {
                Entry::Module { stage, name, run } => self.pass(stage, name, None, run)?,
                Entry::Function { stage, name, run } => {
                    self.worklist.clear();
                    self.worklist.extend(self.ir.functions());
                    self.worklist.reverse();
                    while let Some(function) = &self.worklist.pop() {
                        self.pass(stage, name, Some(function), |ir, pass| run(ir, function, pass))?;
                    }
                }
                Entry::Repeat { max_rounds, entries } => {
                    for _ in 0..*max_rounds {
                        let earlier = self.changes;
                        self.run_entries(entries)?;
                        if self.changes == earlier {
                            break;
                        }
                    }
                }
            }
        }
        Flow::Continue(())
    }

    fn pass(
        &mut self,
        stage: &str,
        name: &str,
        function: Option<&I::Id>,
        run: impl FnOnce(&mut I, &mut Pass<I>) -> Result<bool, PassError>,
    ) -> Flow {
        if self.analysis.pass().number() >= self.last_pass {
            return Flow::Break(None);
        }
        let pass = self.analysis.begin_pass(stage, name, function);
        let ended = match run(self.ir, pass) {
            Ok(changed) => {
                self.changes += u64::from(changed || pass.reported_change);
                self.analysis.end_pass(self.ir, changed)
            }
            Err(source) => {
                Err(Error::PassFailed { pass: name.into(), number: pass.number, source })
            }
        };
        ended.map_or_else(|error| Flow::Break(Some(error)), Flow::Continue)
    }
}

impl<I: Ir> Default for PassManager<'_, I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I: Ir> fmt::Debug for PassManager<'_, I> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("PassManager").field("stage", &self.stage).finish_non_exhaustive()
    }
}
