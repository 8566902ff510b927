//! Gives one symbol's change the first cause that the two recordings have evidence for.
//!
//! A compiler gives the same code for the same input. So a pass is never the cause unless the
//! compiler or its flags differ, and even then only for a function that reached the optimizer
//! unchanged.

use std::cell::OnceCell;
use std::collections::{BTreeSet, VecDeque};

use foldhash::HashSet;

use super::arrivals::{Arrivals, Copy, Phase};
use super::cause::{Cause, CauseKind};
use super::histories::parting_pass;
use super::inputs::{InputChanges, UnitChange, unit_of};
use super::items::{Item, Items};
use super::referrers::Referrers;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::generic_of;

/// How many of a function's direct and indirect callees are searched for a changed one that it may
/// have inlined.
const MOST_CALLEES: usize = 2000;

/// The evidence about two builds. Each array has the old build first, and then the new one.
pub struct Ladder<'l> {
    pub inputs: &'l InputChanges,
    pub items: &'l Items,
    pub programs: [&'l Programs<'l>; 2],
    pub arrivals: [Arrivals<'l>; 2],
    pub referrers: [Referrers<'l>; 2],
    /// The generics that have code in the programs.
    pub generics: [OnceCell<HashSet<String>>; 2],
    /// The functions that shipped, and all the functions that they called on reaching the
    /// optimizer.
    pub needed: [OnceCell<HashSet<String>>; 2],
}

/// How a function reached the optimizer in the new build, compared with the old one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrived {
    Never,
    InOneBuild,
    Same,
    /// The same, apart from instances that only one build has.
    WithOtherInstances,
    Differently,
}

impl<'l> Ladder<'l> {
    fn unit(&self, name: &str) -> UnitChange {
        let copy = self.arrivals.iter().rev().find_map(|side| side.arrived(name).next());
        let of_link = || UnitChange {
            has_other_optimizer: self.inputs.has_other_optimizer(),
            has_other_compiler: self.inputs.compilers.is_some(),
            ..UnitChange::default()
        };
        copy.map_or_else(of_link, |copy| self.inputs.unit(unit_of(copy.module)))
    }

    fn arrived(&self, name: &str) -> Arrived {
        let unit = self.unit(name);
        let all = || self.arrivals.iter().flat_map(|side| side.arrived(name));
        let has_hashes = !unit.has_other_compiler && all().all(|copy| copy.fingerprint.is_some());
        // If the flags differ, ignore attributes. Flags set attributes too, and passes are to blame
        // for what follows from them.
        let key = |copy: &Copy| match copy.fingerprint.filter(|_| has_hashes) {
            Some(own) => {
                (own.instructions as u64, if unit.setup.is_empty() { own.attributes } else { 0 })
            }
            None => (copy.states[0].shape, 0),
        };
        let [old, new]: [BTreeSet<_>; 2] =
            [0, 1].map(|side| self.arrivals[side].arrived(name).map(key).collect());
        match (old.is_empty(), new.is_empty()) {
            (true, true) => Arrived::Never,
            (true, false) | (false, true) => Arrived::InOneBuild,
            _ if old == new => Arrived::Same,
            _ if old.is_subset(&new) || new.is_subset(&old) => Arrived::WithOtherInstances,
            _ => Arrived::Differently,
        }
    }

    fn ends(&self, name: &str, phase: Phase) -> [BTreeSet<u64>; 2] {
        [0, 1].map(|side| {
            let copies = self.arrivals[side].copies(name).iter().filter(|copy| copy.phase == phase);
            copies
                .map(|copy| self.arrivals[side].history(copy).end())
                .filter(|&shape| shape != 0)
                .collect()
        })
    }

    /// Whether the last optimizer left the function with the same counts in both builds.
    fn left_the_same(&self, name: &str) -> bool {
        let [old, new] = [0, 1].map(|side| {
            let was_linked =
                self.arrivals[side].copies(name).iter().any(|copy| copy.phase == Phase::Linking);
            let phase = if was_linked { Phase::Linking } else { Phase::First };
            std::mem::take(&mut self.ends(name, phase)[side])
        });
        old == new && !old.is_empty()
    }

    /// Whether the optimizer's change to a function is too small to account for a quarter of its
    /// change in bytes. A different compiler changes most functions a little in the optimizer, and
    /// that is then not the cause.
    fn left_nearly_the_same(&self, name: &str, item: &Item) -> bool {
        let [old, new] = [0, 1].map(|side| {
            let copies =
                self.arrivals[side].copies(name).iter().filter(|copy| copy.phase != Phase::Machine);
            let last =
                copies.clone().any(|copy| copy.phase == Phase::Linking).then_some(Phase::Linking);
            let ends = copies.filter(|copy| copy.phase == last.unwrap_or(Phase::First));
            ends.filter_map(|copy| Some(copy.states.last()?.instructions)).max()
        });
        old.zip(new).is_some_and(|(old, new)| {
            let bytes = item.sides[0].bytes;
            let by_optimizer = old.abs_diff(new).max(1) * bytes.div_ceil(old.max(1));
            4 * by_optimizer < bytes.abs_diff(item.sides[1].bytes)
        })
    }

    fn parting(&self, name: &str, phase: Phase) -> Option<String> {
        let [old, new] = [0, 1].map(|side| {
            let copies =
                self.arrivals[side].copies(name).iter().filter(move |copy| copy.phase == phase);
            copies.map(move |copy| self.arrivals[side].history(copy))
        });
        let [old_ends, new_ends] = self.ends(name, phase);
        let mut differing =
            old.filter(|_| old_ends != new_ends).filter(|old| !new_ends.contains(&old.end()));
        let pass = differing.find_map(|old| {
            let mut alike = new.clone().filter(|new| new.states[0].shape == old.states[0].shape);
            alike.find_map(|new| parting_pass(old, new))
        });
        pass.filter(|pass| !pass.starts_with('(')).map(ToString::to_string)
    }

    fn source(&self, item: &Item) -> Cause {
        Cause::new(CauseKind::Source, self.inputs.with_versions(&item.group))
    }

    fn code_generation(&self, name: &str) -> Cause {
        match self.parting(name, Phase::Machine) {
            Some(pass) => Cause::new(CauseKind::MachinePass, pass),
            None => Cause::new(CauseKind::CodeGeneration, ""),
        }
    }

    /// The cause for something that the front end gave differently. If the compiler and flags are
    /// the same, that is `of_source`.
    fn source_or_front_end(&self, unit: &UnitChange, of_source: Cause) -> Cause {
        match (unit.setup.is_empty(), unit.has_other_source || !self.inputs.sources_are_known) {
            (true, _) => of_source,
            (false, false) => Cause::new(CauseKind::FrontEnd, &unit.setup),
            (false, true) => {
                Cause::new(CauseKind::Unknown, format!("the source, or {}", unit.setup))
            }
        }
    }

    /// The functions that `name` may have inlined, the nearest first. Callees that its code still
    /// refers to in both builds come last, and their own callees are not searched.
    fn callees(&self, name: &str, item: &Item) -> Vec<&String> {
        let targets = [0, 1].map(|side| {
            (item.sides[side].copies > 0)
                .then(|| self.referrers[side].targets(&item.sides[side]))
                .flatten()
        });
        let is_called = |callee: &String| {
            targets.iter().all(|side| side.as_ref().is_some_and(|targets| targets.contains(callee)))
        };
        let direct = |name: &str| {
            self.arrivals.iter().flat_map(|side| side.callees(name)).collect::<Vec<_>>()
        };
        let (mut open, mut seen) = (VecDeque::from(direct(name)), HashSet::from_iter([name]));
        let (mut taken_in, mut called) = (Vec::new(), Vec::new());
        while let Some(callee) = open.pop_front().filter(|_| seen.len() < MOST_CALLEES) {
            if !seen.insert(callee) {
                continue;
            }
            if is_called(callee) {
                called.push(callee);
            } else {
                taken_in.push(callee);
                open.extend(direct(callee));
            }
        }
        taken_in.extend(called);
        taken_in
    }

    fn optimizer(&self, name: &str, callees: &[&String]) -> Option<Cause> {
        let own = |name: &str| {
            [Phase::First, Phase::Linking].into_iter().find_map(|phase| self.parting(name, phase))
        };
        let is_inliner = |pass: &String| pass.to_lowercase().contains("inline");
        let pass = own(name)?;
        // An inliner only hands on what another pass has done to the callee.
        let mut of_callees =
            callees.iter().filter(|_| is_inliner(&pass)).filter_map(|callee| own(callee));
        let in_callee = of_callees.find(|pass| !is_inliner(pass) && !pass.contains("Adaptor"));
        Some(Cause::new(CauseKind::Pass, in_callee.unwrap_or(pass)))
    }

    /// The cause for a function that both builds need.
    fn changed_function(&self, name: &str, item: &Item) -> Cause {
        let (unit, arrived) = (self.unit(name), self.arrived(name));
        let has_same_source = self.inputs.sources_are_known && !unit.has_other_source;
        let is_in_both = item.only_side().is_none();
        if unit.has_other_optimizer
            && is_in_both
            && (has_same_source || arrived == Arrived::Same)
            && (self.left_the_same(name)
                || (unit.has_other_compiler && self.left_nearly_the_same(name, item)))
        {
            return self.code_generation(name);
        }
        let [old, new] = item.sides.map(|side| side.copies);
        match arrived {
            Arrived::Differently | Arrived::InOneBuild => {
                return self.source_or_front_end(&unit, self.source(item));
            }
            Arrived::WithOtherInstances if old != new => {
                return self.instance(name, item, usize::from(new > old));
            }
            _ => {}
        }
        let callees = self.callees(name, item);
        let has_changed = |other: &&String| self.arrived(other) == Arrived::Differently;
        if let Some(callee) = callees.iter().copied().find(has_changed) {
            return self.source_or_front_end(
                &self.unit(callee),
                Cause::new(CauseKind::InlinedCallee, callee),
            );
        }
        if let Some(cause) =
            unit.has_other_optimizer.then(|| self.optimizer(name, &callees)).flatten()
        {
            return cause;
        }
        let mut callers = self.arrivals.iter().flat_map(|side| side.callers(name));
        if let Some(caller) = callers.find(|caller| {
            matches!(self.arrived(caller), Arrived::Differently | Arrived::InOneBuild)
        }) {
            return self
                .source_or_front_end(&self.unit(caller), Cause::new(CauseKind::Caller, caller));
        }
        match &self.inputs.compilers {
            _ if old != new && is_in_both => self.linking(item, usize::from(new > old)),
            Some(compilers) if arrived == Arrived::Never => {
                Cause::new(CauseKind::FrontEnd, compilers.new.join(", "))
            }
            _ => Cause::new(CauseKind::Unknown, ""),
        }
    }

    fn linking(&self, item: &Item, side: usize) -> Cause {
        let bringer = self.referrers[side].bringer(&item.sides[side], self.items);
        let reference = bringer.map(|bringer| format!("{} → {}", bringer.from, bringer.to));
        Cause::new(
            [CauseKind::NoLongerLinked, CauseKind::NewlyLinked][side],
            reference.unwrap_or_default(),
        )
    }

    fn instance(&self, name: &str, item: &Item, side: usize) -> Cause {
        let mut callers = self.arrivals[side].callers(name);
        let changed = callers.find(|caller| self.arrived(caller) == Arrived::Differently).cloned();
        let asker = changed
            .or_else(|| Some(self.referrers[side].bringer(&item.sides[side], self.items)?.from));
        Cause::new(
            [CauseKind::InstanceGone, CauseKind::NewInstance][side],
            asker.unwrap_or_default(),
        )
    }

    fn is_needed(&self, name: &str, side: usize) -> bool {
        let find = || {
            let shipped = self.items.by_name.iter().filter(|(_, item)| item.sides[side].copies > 0);
            let mut open: Vec<_> = shipped.map(|(name, _)| name).collect();
            let mut needed = HashSet::default();
            while let Some(name) = open.pop() {
                if needed.insert(name.clone()) {
                    open.extend(self.arrivals[side].callees(name));
                }
            }
            needed
        };
        self.needed[side].get_or_init(find).contains(name)
    }

    fn has_generic(&self, symbol: &str, side: usize) -> bool {
        let find = || {
            let symbols =
                self.programs[side].all.iter().flat_map(|program| &program.contents.symbols);
            symbols.map(|symbol| generic_of(&symbol.name)).collect()
        };
        self.generics[side].get_or_init(find).contains(&generic_of(symbol))
    }

    /// The cause for a symbol that only the programs of the build `side` have.
    fn one_sided(&self, name: &str, item: &Item, side: usize) -> Cause {
        let own = &item.sides[side];
        let contents = &self.programs[side].all[own.program].contents;
        let symbol = &contents.symbols[own.symbol as usize];
        let is_prebuilt =
            symbol.origin.is_some_and(|origin| contents.origins[origin as usize].is_prebuilt);
        let arrived = self.arrived(name);
        if self.is_needed(name, 1 - side)
            && !matches!(arrived, Arrived::Never | Arrived::InOneBuild)
        {
            // The other build has inlined it everywhere.
            return self.changed_function(name, item);
        }
        if item.is_code && self.has_generic(&symbol.name, 1 - side) {
            return self.instance(name, item, side);
        }
        let is_new_source = match arrived {
            Arrived::InOneBuild => true,
            Arrived::Never => !item.is_code && !is_prebuilt,
            _ => false,
        };
        if is_new_source && !self.inputs.has_same_source(&item.group) {
            return self.source(item);
        }
        // A pass may have made the symbol, as a clone or a lookup table.
        let unit = self.unit(name);
        if arrived == Arrived::Never && unit.has_other_optimizer && !is_prebuilt {
            let made = self.arrivals[side]
                .copies(name)
                .iter()
                .find(|copy| !copy.has_arrived && copy.phase != Phase::Machine);
            if let Some(pass) = made.and_then(|copy| self.arrivals[side].history(copy).first_pass())
            {
                return Cause::new(CauseKind::Pass, &**pass);
            }
        }
        self.linking(item, side)
    }

    pub fn cause(&self, name: &str, item: &Item) -> Cause {
        match (item.made_by, item.only_side()) {
            (Some(pass), _) if self.inputs.has_other_optimizer() => {
                Cause::new(CauseKind::MachinePass, pass)
            }
            (Some(_), _) => Cause::new(CauseKind::Unknown, ""),
            (None, Some(side)) => self.one_sided(name, item, side),
            (None, None) if item.is_code => self.changed_function(name, item),
            (None, None) => {
                let unit = self.inputs.unit(crate::model::bytes::sources::source_name(&item.group));
                let has_other_source = !self.inputs.has_same_source(&item.group);
                if has_other_source || !unit.setup.is_empty() {
                    self.source_or_front_end(
                        &UnitChange { has_other_source, ..unit },
                        self.source(item),
                    )
                } else {
                    Cause::new(CauseKind::Unknown, "")
                }
            }
        }
    }
}
