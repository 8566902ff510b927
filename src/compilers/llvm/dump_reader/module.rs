//! Follows one pipeline run through its banners and dumps.

use std::time::Instant;

use hashbrown::HashSet;

use super::attribution::{Attribution, Author, DumpedFunctions};
use super::banner::{Banner, Dialect, Kind};
use super::evidence::Evidence;
use super::history::{History, Pass, Run, RunId};
use super::ir::{Extent, View};
use super::ir_unit::IrUnit;
use super::names::{Names, Symbol};
use super::passes::Role;

pub struct Running {
    pub pass: Pass,
    pub unit: IrUnit,
    pub since: Option<Instant>,
    was_shown: bool,
}

pub struct Module {
    pub symbols: Names,
    pub identifier: Option<Vec<u8>>,
    pub source_file: Option<Vec<u8>>,
    pub evidence: Evidence,
    pub attribution: Attribution,
    pub history: History,
    pub running: Option<Running>,
    /// Before LLVM 19 a loop's banner does not name its function.
    last_function: Option<Symbol>,
    last_end: Option<(Kind, Pass, IrUnit)>,
    /// The first run since the last pass on the module.
    after_module_pass: RunId,
    /// The functions whose passes the log shows.
    pub followed: HashSet<Symbol>,
    /// The functions that a pass manager has finished since the last container of a larger unit.
    visited: Vec<Symbol>,
}

impl Module {
    pub fn new(inliner_leaves_stubs: bool) -> Self {
        let mut attribution = Attribution::default();
        attribution.inliner_leaves_stubs = inliner_leaves_stubs;
        Self {
            symbols: Names::default(),
            identifier: None,
            source_file: None,
            evidence: Evidence::default(),
            attribution,
            history: History::new(),
            running: None,
            last_function: None,
            last_end: None,
            after_module_pass: RunId(1),
            followed: HashSet::new(),
            visited: Vec::new(),
        }
    }

    pub fn has_runs(&self) -> bool {
        self.history.runs.len() > 1
    }

    pub fn is_empty(&self) -> bool {
        !self.attribution.has_whole_baseline
            && !self.evidence.shows_functions
            && self.running.is_none()
    }

    pub fn has_seen(&self, pass: &str) -> bool {
        self.history.has_seen(pass)
    }

    pub fn has_ended(&self, pass: &str) -> bool {
        self.history.has_ended(pass)
    }

    pub fn held_bytes(&self) -> usize {
        let held = self.symbols.held_bytes() + size_of_val(&*self.visited);
        held + self.history.held_bytes() + self.attribution.held_bytes()
    }

    /// Takes a banner and the dump under it. `time` is when it was printed, if that is known.
    pub fn apply(&mut self, banner: Banner, view: View, time: Option<Instant>) {
        let is_optimizer_over = banner.dialect == Dialect::Legacy && self.evidence.is_modern;
        if is_optimizer_over || view.extent == Extent::MachineCode {
            self.evidence.reached_back_end = true;
            return self.stop_running();
        }
        if banner.kind == Kind::Start {
            self.evidence.lists_unchanged = true;
            self.see(view, Author::None, false);
            return;
        }
        let pass = self.history.pass(banner.pass);
        self.evidence.note(&banner, pass.role);
        let unit = self.unit_of(&banner, pass, &view);
        let is_running = self.running.as_ref().is_some_and(|running| running.pass == pass);
        match banner.kind {
            Kind::Running if pass.role.is_container() => {}
            Kind::Running => {
                self.stop_running();
                self.running = Some(Running { pass, unit, since: time, was_shown: false });
            }
            Kind::Before => {
                // `-print-before-changed` prints this banner after the pass, and so after the
                // passes that it ran.
                let is_late = self.evidence.lists_unchanged
                    && (pass.role == Role::Nests || self.evidence.announces_passes);
                if pass.role.is_container() || (is_late && !is_running) {
                    return;
                }
                let since =
                    self.running.as_ref().filter(|_| is_running).map(|running| running.since);
                if !is_running {
                    self.stop_running();
                }
                // The pass's banner names the cycle as the pass left it, and a long cycle only in
                // part.
                let unit = match unit {
                    IrUnit::Cycle(_) if view.extent == Extent::Functions => {
                        IrUnit::Cycle(view.functions.iter().map(|entry| entry.0).collect())
                    }
                    unit => unit,
                };
                let was_shown = view.extent != Extent::Loop;
                self.running = Some(Running { pass, unit, since: since.flatten(), was_shown });
                self.see(view, Author::None, false);
            }
            kind => self.end_pass(kind, pass, unit, view),
        }
    }

    /// Ends a pass whose start the log showed, and not its end.
    pub fn stop_running(&mut self) {
        if let Some(Running { pass, unit, .. }) = self.running.take() {
            let run = self.history.add_run(pass, unit.function());
            self.follow(&unit);
            self.suspect(run, &unit);
        }
    }

    fn follow(&mut self, unit: &IrUnit) {
        if let IrUnit::Function(function) = unit {
            self.followed.insert(*function);
        }
    }

    fn suspect(&mut self, run: RunId, unit: &IrUnit) {
        if !self.history.pass_of(run).role.can_change_sizes() {
            return;
        }
        match unit {
            IrUnit::Loop(None) if self.evidence.may_hide_loop_passes() => {
                self.attribution.suspect_in_loops(run, &self.history);
            }
            _ if unit.functions().is_empty() => {
                self.attribution.suspect_everywhere(run, &self.history)
            }
            _ => {}
        }
        for &function in unit.functions() {
            self.attribution.suspect(run, function, &self.history);
        }
        self.attribution.reach_out(run, unit.functions(), &self.history);
    }

    fn end_pass(&mut self, kind: Kind, pass: Pass, mut unit: IrUnit, view: View) {
        if pass.role.is_container() {
            self.stop_running();
            match (pass.role, unit) {
                (Role::CallGraphWalk, _) => {
                    self.attribution.walk_ended(self.history.add_run(pass, None))
                }
                (Role::FunctionWalk, _) => {
                    self.attribution.infer_deleted_functions(&self.visited, &mut self.history)
                }
                (_, IrUnit::Function(function)) => return self.visited.push(function),
                (_, IrUnit::Loop(_)) => return,
                // A container whose loop was destroyed names no unit.
                _ if kind == Kind::Invalidated => return,
                _ => {}
            }
            self.visited.clear();
            self.see(view, Author::None, false);
            return;
        }
        let started = self.running.take_if(|running| running.pass == pass);
        self.stop_running();
        let is_bracketed = started.as_ref().is_some_and(|started| started.was_shown);
        if let Some(started) = started.as_ref().filter(|_| kind == Kind::Invalidated) {
            unit = started.unit.clone();
        }
        if let Some((last_kind, _, last_unit)) = self.last_end.take().filter(|last| last.1 == pass)
        {
            // `-print-after` beside `-print-changed` reports the run twice.
            if (last_kind, kind) == (Kind::AfterInvalidated, Kind::Invalidated) {
                return;
            }
            self.evidence.repeats_a_pass |= last_unit == unit && !matches!(unit, IrUnit::Loop(_));
        }

        let run = self.history.add_run(
            pass,
            started.as_ref().map_or(unit.function(), |running| running.unit.function()),
        );
        self.history.runs[run.0].is_bracketed = is_bracketed;
        if let IrUnit::Cycle(cycle) = &unit {
            // A pass that splits its cycle prints only one of the parts.
            let former = match &started {
                Some(started) => started.unit.functions().to_vec(),
                None if pass.role == Role::Inliner && self.evidence.lists_every_pass() => {
                    self.attribution.walk_to(cycle)
                }
                None => Vec::new(),
            };
            if kind == Kind::After && pass.role.can_change_sizes() {
                former
                    .into_iter()
                    .for_each(|function| self.attribution.suspect(run, function, &self.history));
            }
        }
        if pass.role == Role::Nests && kind == Kind::After && !self.evidence.announces_passes {
            // The dumps of the nested passes showed this pass's own changes too.
            let is_nested = |run: &Run| run.function.is_some() && !run.is_bracketed;
            self.history.mark_unattributed(self.after_module_pass, is_nested);
        }
        if unit == IrUnit::Module {
            self.after_module_pass = self.history.next();
        }
        if kind != Kind::NotShown {
            self.follow(&unit);
        }
        match kind {
            Kind::Unchanged => {}
            Kind::Deleted => {
                self.evidence.filters_functions = true;
                let mut followed: Vec<_> = self.followed.iter().copied().collect();
                followed.sort_unstable();
                self.attribution.delete(&followed, run, &mut self.history);
            }
            _ if view.extent != Extent::Module && view.functions.is_empty() => {
                self.suspect(run, &unit);
            }
            _ => self.see_after(run, &unit, view, is_bracketed),
        }
        self.last_end = Some((kind, pass, unit));
    }

    fn see_after(&mut self, run: RunId, unit: &IrUnit, view: View, is_bracketed: bool) {
        let role = self.history.pass_of(run).role;
        if *unit == IrUnit::Module && view.extent != Extent::Module && !view.is_partial {
            self.evidence.filters_functions = true;
            self.followed.extend(view.functions.iter().map(|(function, _)| *function));
        }
        let author = match unit {
            _ if !role.can_change_sizes() => Author::None,
            IrUnit::Module => Author::OfModule(run),
            IrUnit::Cycle(_) | IrUnit::Loop(None) => Author::OfCycle(run),
            IrUnit::Function(function) | IrUnit::Loop(Some(function)) => match &*view.functions {
                // A function without a name has none in its banner either.
                [(only, _)] if view.extent != Extent::Module => Author::OfFunction(run, *only),
                _ => Author::OfFunction(run, *function),
            },
        };
        self.evidence.lacks_input |= author != Author::None && !self.evidence.shows_functions;
        let is_whole = view.extent == Extent::Module;
        // `-print-after-all` prints a unit whether or not the pass did anything.
        let has_acted = self.see(view, author, is_bracketed) || self.evidence.lists_unchanged;
        if (has_acted && !is_whole) || role == Role::Inliner {
            self.attribution.reach_out(run, unit.functions(), &self.history);
        }
    }

    /// Records a dump, and returns whether any function in it has changed.
    fn see(&mut self, view: View, author: Author, is_bracketed: bool) -> bool {
        let is_whole = view.extent == Extent::Module && !view.is_partial;
        if !is_whole && view.functions.is_empty() {
            return false;
        }
        self.evidence.shows_functions = true;
        let may_hide_loop_passes = self.evidence.may_hide_loop_passes() && !is_bracketed;
        let dumped =
            DumpedFunctions { functions: view.functions, is_whole, author, may_hide_loop_passes };
        self.attribution.see(dumped, &mut self.history)
    }
}

impl Module {
    /// What a pass ran on, as its banner or else its dump tells.
    fn unit_of(&mut self, banner: &Banner, pass: Pass, view: &View) -> IrUnit {
        let named_loop = banner.as_loop();
        if let Some(Some(function)) = named_loop {
            self.last_function = Some(self.symbols.symbol(function));
            return IrUnit::Loop(self.last_function);
        }
        if named_loop.is_some() || pass.role == Role::OnLoops || view.extent == Extent::Loop {
            return IrUnit::Loop(self.last_function.filter(|_| !self.evidence.may_be_quiet()));
        }
        let shown = || view.functions.iter().map(|(function, _)| *function);
        let unit = match banner.unit {
            b"[module]" => IrUnit::Module,
            [] if pass.role.is_on_call_graph() && view.extent == Extent::Module => {
                IrUnit::Cycle(Vec::new())
            }
            [] if pass.role.is_on_call_graph() => IrUnit::Cycle(shown().collect()),
            [] => match shown().next() {
                Some(only) if view.extent != Extent::Module && shown().len() == 1 => {
                    IrUnit::Function(only)
                }
                None if view.extent != Extent::Module => IrUnit::Cycle(Vec::new()),
                _ => IrUnit::Module,
            },
            [b'(', list @ .., b')'] if self.symbols.find(banner.unit).is_none() => {
                // Long lists have `...` in their middle.
                let names = list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii_start);
                match self.symbols.find(list) {
                    Some(only) => IrUnit::Cycle(vec![Symbol(only)]),
                    None => IrUnit::Cycle(names.map(|name| self.symbols.symbol(name)).collect()),
                }
            }
            function => IrUnit::Function(self.symbols.symbol(function)),
        };
        if let IrUnit::Function(function) = unit {
            self.last_function = Some(function);
        }
        unit
    }
}
