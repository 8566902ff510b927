//! Finds the run that deleted a function. The inliner deletes a callee when it inlines the last
//! call, but its dump shows only the caller.

use std::mem;

use hashbrown::HashMap;

use super::attribution::{Attribution, Author, UnattributedRun};
use super::history::{History, RunId};
use super::ir::{Body, Size};
use super::names::Symbol;
use super::passes::Role;
use super::suspects::Blame;

impl Attribution {
    /// Takes the functions that a pipeline of function passes ran on. If no pass changed the module
    /// after the inliner, that list is the only sign of what the inliner deleted.
    pub fn infer_deleted_functions(&mut self, living: &[Symbol], history: &mut History) {
        if living.is_empty() || !mem::take(&mut self.may_have_deleted) {
            return;
        }
        let deletions = self.deletions(living.iter().copied());
        let is_inlined =
            |function: &Symbol| self.deleting_inliner_run(*function, &deletions, history).is_some();
        let inlined: Vec<_> = self.defined().filter(is_inlined).collect();
        let (next, mut rest) = (history.next(), UnattributedRun { run: None, function: None });
        for function in inlined {
            self.erase_if_gone(function, next, Author::None, &deletions, &mut rest, history);
        }
    }

    /// For each function that is not among the `living`, the run after which no living function
    /// mentioned it.
    pub(super) fn deletions(&self, living: impl Iterator<Item = Symbol>) -> HashMap<Symbol, RunId> {
        if !self.is_after_inliner {
            return HashMap::new();
        }
        let lost_mention = |function: Symbol| (function, self.functions[function.0].lost_mention);
        let mut deletions: HashMap<_, _> = self.defined().map(lost_mention).collect();
        for function in living {
            deletions.remove(&function);
        }
        // A callee that a dead function still mentions died no earlier than that function.
        let mut pending: Vec<_> =
            deletions.iter().map(|(&function, &run)| (run, function)).collect();
        pending.sort_unstable();
        while let Some((run, function)) = pending.pop() {
            if deletions[&function] > run {
                continue;
            }
            for callee in &self.functions[function.0].body.mentions {
                if let Some(deletion) =
                    deletions.get_mut(callee).filter(|deletion| **deletion < run)
                {
                    *deletion = run;
                    pending.push((run, *callee));
                }
            }
        }
        deletions
    }

    /// The run that deleted a function, or may have, by inlining its last call.
    fn deleting_inliner_run(
        &self,
        function: Symbol,
        deletions: &HashMap<Symbol, RunId>,
        history: &History,
    ) -> Option<RunId> {
        let is_fatal = |run: &RunId| {
            let pass = history.pass_of(*run);
            *run >= self.functions[function.0].stale_from
                && (pass.role == Role::Inliner || pass == history.unattributed)
        };
        deletions.get(&function).copied().filter(is_fatal)
    }

    pub(super) fn with_deletion(
        &self,
        function: Symbol,
        blame: Blame,
        deletions: &HashMap<Symbol, RunId>,
        history: &History,
    ) -> Blame {
        let inlining = self.deleting_inliner_run(function, deletions, history);
        blame.or(inlining.map_or(Blame::Nobody, Blame::Run), history)
    }

    pub(super) fn erase_if_gone(
        &mut self,
        function: Symbol,
        next: RunId,
        author: Author,
        deletions: &HashMap<Symbol, RunId>,
        rest: &mut UnattributedRun,
        history: &mut History,
    ) {
        let known = &self.functions[function.0];
        if known.body.size.blocks == 0 || known.stale_from >= next {
            return;
        }
        let walk_end = |from: RunId| {
            self.walk_ends.get(self.walk_ends.partition_point(|&end| end < from)).copied()
        };
        let author = match author {
            Author::OfModule(run) if history.pass_of(run).role == Role::KeepsFunctions => {
                Author::None
            }
            author => author,
        };
        let mut blame = self.blame(function, author, history);
        if let Some(inlining) = self.deleting_inliner_run(function, deletions, history) {
            blame = blame.or(Blame::Run(inlining), history);
            if let (Blame::Run(run), Some(end)) = (blame, walk_end(inlining))
                && self.inliner_leaves_stubs
            {
                let stub = Body { size: Size::stub(), ..Body::default() };
                self.update(function, stub, Blame::Run(run), rest, history);
                blame = Blame::Run(end);
            }
        } else if self.is_after_inliner
            && known.body.size.is_stub()
            && history.pass_of(known.changed_by).role == Role::Inliner
            && !matches!(author, Author::OfCycle(_))
        {
            blame = walk_end(known.changed_by).map_or(Blame::Several, Blame::Run);
        }
        self.update(function, Body::default(), blame, rest, history);
        self.functions[function.0].stale_from = next;
    }
}
