//! The last known size of each function, and which pass is to blame when a dump shows a new size.
//!
//! A pass is a suspect for each function that it may have changed unseen: its loop's function if
//! only the loop or nothing was printed, the callers of a function whose arguments it rewrote, a
//! callee whose last call it inlined. When a function turns up with a new size, the change goes to
//! its suspects if they are all of one pass, and is unattributed otherwise.

use std::mem;

use hashbrown::HashMap;

use super::history::{BASELINE, History, RunId};
use super::ir::Body;
use super::names::Symbol;
use super::passes::Role;
use super::suspects::{Blame, Suspects};

#[derive(Default)]
pub(super) struct KnownFunction {
    pub(super) body: Body,
    /// The first run that `body` does not reflect.
    pub(super) stale_from: RunId,
    /// The run that gave the function its current size.
    pub(super) changed_by: RunId,
    pub(super) suspects: Suspects,
    /// Runs that may have rewritten this function's callers.
    edited_callers: Suspects,
    /// The last run after which a function had stopped mentioning this one.
    pub(super) lost_mention: RunId,
    /// The walk over the call graph has reached this function.
    is_walked: bool,
}

/// The functions of one dump, and the run that it follows.
pub struct DumpedFunctions {
    pub functions: Vec<(Symbol, Body)>,
    /// The dump shows the whole module, so functions that are not in it are gone.
    pub is_whole: bool,
    pub author: Author,
    /// The log may have left out passes that removed or copied a loop.
    pub may_hide_loop_passes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The dump follows no pass that can change a size.
    None,
    OfFunction(RunId, Symbol),
    /// A pass on a cycle of the call graph.
    OfCycle(RunId),
    OfModule(RunId),
}

#[derive(Default)]
pub struct Attribution {
    /// The inliner is known to cut a dead callee to a stub, and to leave erasing it to the walk.
    pub inliner_leaves_stubs: bool,
    pub has_whole_baseline: bool,
    pub(super) functions: Vec<KnownFunction>,
    pub(super) defined: Vec<Symbol>,
    mention_count: usize,
    for_all: Suspects,
    /// Loop passes whose function the log does not name.
    for_loops: Suspects,
    for_callers: Suspects,
    for_new: Suspects,
    /// Whether the inliner ran since a module pass's dump.
    pub(super) is_after_inliner: bool,
    /// Whether the inliner ran since the last list of all functions.
    pub(super) may_have_deleted: bool,
    pub(super) walk_ends: Vec<RunId>,
    /// The first run that the last whole dump does not reflect.
    pub(super) whole_until: RunId,
}

impl Attribution {
    fn known(&mut self, function: Symbol) -> &mut KnownFunction {
        if self.functions.len() <= function.0 {
            self.functions.resize_with(function.0 + 1, KnownFunction::default);
        }
        &mut self.functions[function.0]
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&*self.functions) + self.mention_count * size_of::<Symbol>()
    }

    pub fn defined(&self) -> impl Iterator<Item = Symbol> {
        let is_defined = |symbol: &Symbol| self.functions[symbol.0].body.size.blocks > 0;
        self.defined.iter().copied().filter(is_defined)
    }

    pub fn has_shown(&self, function: Symbol) -> bool {
        self.functions.get(function.0).is_some_and(|known| known.stale_from > BASELINE)
    }

    pub fn expects_new_functions(&self) -> bool {
        self.for_new.since(self.whole_until) != Blame::Nobody
    }

    /// Whether a pass may have made a change that no dump has shown.
    pub fn has_unseen_changes(&self) -> bool {
        let is_suspect = |known: &KnownFunction| {
            let for_it = [known.suspects, self.for_all];
            known.body.size.blocks > 0
                && for_it.iter().any(|suspects| suspects.since(known.stale_from) != Blame::Nobody)
        };
        self.for_callers.since(self.whole_until) != Blame::Nobody
            || self.functions.iter().any(is_suspect)
    }

    pub fn suspect(&mut self, run: RunId, function: Symbol, history: &History) {
        self.known(function).suspects.add(run, history);
    }

    pub fn suspect_everywhere(&mut self, run: RunId, history: &History) {
        self.for_all.add(run, history);
    }

    pub fn suspect_in_loops(&mut self, run: RunId, history: &History) {
        self.for_loops.add(run, history);
    }

    pub fn walk_ended(&mut self, run: RunId) {
        self.walk_ends.push(run);
    }

    /// The functions that `cycle` leads to and that the walk has not yet reached. The walk takes
    /// callees first, so these functions were part of the same cycle, which the pass may have split
    /// after changing them.
    pub fn walk_to(&mut self, cycle: &[Symbol]) -> Vec<Symbol> {
        let mut reached = cycle.to_vec();
        cycle.iter().for_each(|&function| self.known(function).is_walked = true);
        let mut next = 0;
        while let Some(&function) = reached.get(next) {
            for index in 0..self.functions[function.0].body.mentions.len() {
                let callee = self.functions[function.0].body.mentions[index];
                if !mem::replace(&mut self.known(callee).is_walked, true) {
                    reached.push(callee);
                }
            }
            next += 1;
        }
        reached.split_off(cycle.len())
    }

    /// Notes what a call-graph pass that changed `unit` may have done outside it.
    pub fn reach_out(&mut self, run: RunId, unit: &[Symbol], history: &History) {
        match history.pass_of(run).role {
            Role::Inliner => (self.is_after_inliner, self.may_have_deleted) = (true, true),
            Role::Splits => self.for_new.add(run, history),
            Role::EditsCallers => {
                self.for_callers.add(run, history);
                for &callee in unit {
                    self.known(callee).edited_callers.add(run, history);
                }
            }
            _ => {}
        }
    }

    /// Records a dump, and returns whether any function in it has changed.
    pub fn see(&mut self, dumped: DumpedFunctions, history: &mut History) -> bool {
        let DumpedFunctions { functions, is_whole, author, may_hide_loop_passes } = dumped;
        let mut rest = UnattributedRun { run: None, function: author_function(author) };
        let next = history.next();
        let mut has_changes = false;
        let living = functions.iter().filter(|(_, body)| !body.size.is_stub()).map(|entry| entry.0);
        let deletions = if is_whole { self.deletions(living) } else { HashMap::new() };
        let mut shown = Vec::with_capacity(if is_whole { functions.len() } else { 0 });
        for (function, body) in functions {
            shown.extend(is_whole.then_some(function));
            let is_first_sight = self.known(function).stale_from == BASELINE;
            let old = &self.functions[function.0].body;
            has_changes |= old.signature != body.signature;
            if old.size != body.size || old.mentions != body.mentions {
                let hides = may_hide_loop_passes && old.loops > 0 && old.loops != body.loops;
                let blame = match self.blame(function, author, history) {
                    _ if is_first_sight && !self.has_whole_baseline => Blame::Run(BASELINE),
                    _ if hides => Blame::Several,
                    blame => self.with_deletion(function, blame, &deletions, history),
                };
                has_changes = true;
                self.update(function, body, blame, &mut rest, history);
            } else {
                self.functions[function.0].body = body;
            }
            self.functions[function.0].stale_from = next;
        }
        if is_whole {
            for function in mem::replace(&mut self.defined, shown) {
                self.erase_if_gone(function, next, author, &deletions, &mut rest, history);
            }
            self.is_after_inliner &= !matches!(author, Author::OfModule(_));
            self.may_have_deleted = false;
            self.has_whole_baseline = true;
            self.whole_until = next;
        }
        has_changes
    }

    /// Records that a pass deleted all `functions`, in a log that shows only those.
    pub fn delete(&mut self, functions: &[Symbol], run: RunId, history: &mut History) {
        let mut rest = UnattributedRun { run: None, function: None };
        for &function in functions {
            self.known(function);
            let blame = self.blame(function, Author::OfModule(run), history);
            self.update(function, Body::default(), blame, &mut rest, history);
            self.functions[function.0].stale_from = history.next();
        }
    }

    pub(super) fn blame(&self, function: Symbol, author: Author, history: &History) -> Blame {
        let known = &self.functions[function.0];
        let is_new = known.body.size.blocks == 0;
        let from = if is_new { known.stale_from.max(self.whole_until) } else { known.stale_from };
        let mut blame = match author {
            Author::OfFunction(_, subject) if subject != function => Blame::Nobody,
            Author::OfFunction(run, _) | Author::OfCycle(run) | Author::OfModule(run) => {
                Blame::Run(run)
            }
            Author::None => Blame::Nobody,
        };
        let mut consider = |suspects: Suspects| blame = blame.or(suspects.since(from), history);
        consider(known.suspects);
        consider(self.for_all);
        if is_new {
            consider(self.for_new);
        }
        if self.for_callers.since(from) != Blame::Nobody {
            let callees =
                known.body.mentions.iter().filter_map(|callee| self.functions.get(callee.0));
            callees.for_each(|callee| consider(callee.edited_callers));
        }
        if known.body.loops > 0 && self.for_loops.since(from) != Blame::Nobody {
            return Blame::Several;
        }
        blame
    }

    pub(super) fn update(
        &mut self,
        function: Symbol,
        body: Body,
        blame: Blame,
        rest: &mut UnattributedRun,
        history: &mut History,
    ) {
        let old = mem::take(&mut self.functions[function.0].body);
        let run = match blame {
            Blame::Run(run) => run,
            Blame::Nobody | Blame::Several => rest.run(history),
        };
        if old.size != body.size {
            history.add_change(run, function, body.size.clone());
            self.functions[function.0].changed_by = run;
        }
        if old.size.blocks == 0 && body.size.blocks > 0 {
            self.defined.push(function);
        }
        for &lost in
            old.mentions.iter().filter(|mention| body.mentions.binary_search(mention).is_err())
        {
            let lost_mention = &mut self.known(lost).lost_mention;
            *lost_mention = run.max(*lost_mention);
        }
        self.mention_count = self.mention_count - old.mentions.len() + body.mentions.len();
        self.functions[function.0].body = body;
    }
}

/// The run that takes one dump's unattributed changes.
pub struct UnattributedRun {
    pub run: Option<RunId>,
    pub function: Option<Symbol>,
}

impl UnattributedRun {
    pub fn run(&mut self, history: &mut History) -> RunId {
        *self.run.get_or_insert_with(|| history.add_run(history.unattributed, self.function))
    }
}

fn author_function(author: Author) -> Option<Symbol> {
    match author {
        Author::OfFunction(_, function) => Some(function),
        _ => None,
    }
}
