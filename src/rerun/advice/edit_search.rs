//! A greedy search for the edits that make a program smaller.
//!
//! One build tries many edits, as long as no two can change the same function. The bytes of the
//! functions that each has changed then say whether it stays.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::candidates::{Candidate, EditKind};
use crate::rerun::edits::edit::Inlining;
use crate::rerun::sizes::{Resized, Sizes};
use crate::rerun::survey::Survey;
use crate::support::figures::difference;

/// An edit that costs less than this may save once its neighbours have changed.
const NEAR_MISS: i64 = 48;
/// No edit may leave a stack frame larger by more than this than it was at first.
pub const MOST_FRAME_GROWTH: i64 = 64;
const SMALL_BYTES: u64 = 400;
const FEW_CALLERS: usize = 3;

/// How many calls away from its own functions an edit is still blamed for a change.
const MOST_HOPS: usize = 4;

/// Here and below, a candidate is known by its index.
pub struct Tried<'a> {
    pub candidate: usize,
    /// The functions that it may change.
    reach: BTreeSet<&'a str>,
}

pub struct Accepted {
    pub candidate: usize,
    pub saving: i64,
    /// The most that it added to any one stack frame.
    pub frame_growth: i64,
}

/// An edit that saved nothing, and that gets a second try if its functions change.
struct NearMiss {
    candidate: usize,
    saving: i64,
    /// How many edits had been accepted when it was tried.
    accepted_before: usize,
}

struct FileInRound {
    edits: usize,
    most_edits: usize,
}

/// What one trial did in the build of its round.
struct Effect<'t, 'a> {
    trial: &'t Tried<'a>,
    changes: Vec<Resized<'t>>,
    /// Of that build.
    sizes: &'t Sizes,
}

impl Effect<'_, '_> {
    fn saving(&self) -> i64 {
        let tables = self.sizes.unwind_bytes_per_function;
        let whole = |bytes: u64| if bytes == 0 { 0 } else { bytes + tables };
        self.changes.iter().map(|change| difference(whole(change.new), whole(change.old))).sum()
    }

    fn changes_exports(&self, before: &Sizes) -> bool {
        let mut changed = before.exports.differences(&self.sizes.exports);
        changed.any(|export| self.changes.iter().any(|change| change.symbol == export))
    }

    /// The most that it has added to one of these frames.
    fn frame_growth(&self, before: &HashMap<String, u64>) -> i64 {
        let growth =
            |symbol: &str| Some(difference(*before.get(symbol)?, *self.sizes.frames.get(symbol)?));
        let touched =
            self.changes.iter().map(|change| change.symbol).chain(self.trial.reach.iter().copied());
        touched.filter_map(growth).max().unwrap_or(0)
    }
}

pub struct Search<'a> {
    pub candidates: &'a [Candidate],
    survey: &'a Survey,
    callees: HashMap<&'a str, Vec<&'a str>>,
    /// The functions that may not change.
    kept: HashSet<&'a str>,
    waiting: Vec<usize>,
    near_misses: Vec<NearMiss>,
    was_tried: HashSet<usize>,
    /// The candidates that were among the edits of a compile that failed, each with how many edits
    /// its file may have when it is tried again. That halves with each failure.
    suspects: HashMap<usize, usize>,
    pub accepted: Vec<Accepted>,
    inlining: HashMap<&'a str, Inlining>,
    /// The program with the accepted edits. Only its functions and frames are kept up to date.
    sizes: Sizes,
    first_frames: HashMap<String, u64>,
    /// The candidates that saved bytes, but made a frame too large.
    pub too_deep: HashSet<usize>,
    /// Those that saved bytes, but changed what a library exports.
    pub change_exports: HashSet<usize>,
    /// A smaller saving is not worth a line of a patch.
    least_saving: i64,
    /// The accepted edit that changed each function last, counted from 1.
    changed_by: HashMap<String, usize>,
    /// The last size of each function that changed when no edit was expected to change it.
    surprises: HashMap<String, u64>,
}

impl<'a> Search<'a> {
    pub fn new(
        candidates: &'a [Candidate],
        survey: &'a Survey,
        kept: HashSet<&'a str>,
        sizes: Sizes,
        least_saving: i64,
    ) -> Self {
        let mut callees: HashMap<_, Vec<_>> = HashMap::default();
        for (callee, callers) in &survey.graph.uses {
            for caller in callers.keys() {
                callees.entry(&**caller).or_default().push(&**callee);
            }
        }
        Self {
            candidates,
            survey,
            callees,
            kept,
            waiting: (0..candidates.len()).collect(),
            near_misses: Vec::new(),
            was_tried: HashSet::default(),
            suspects: HashMap::default(),
            accepted: Vec::new(),
            inlining: HashMap::default(),
            first_frames: sizes.frames.clone(),
            too_deep: HashSet::default(),
            change_exports: HashSet::default(),
            least_saving,
            sizes,
            changed_by: HashMap::default(),
            surprises: HashMap::default(),
        }
    }

    pub fn tried(&self) -> usize {
        self.was_tried.len()
    }

    /// How many candidates would change a function that is kept.
    pub fn held_back(&self) -> usize {
        let is_held =
            |index: &&usize| self.reach(**index).iter().any(|symbol| self.kept.contains(symbol));
        self.waiting.iter().filter(is_held).count()
    }

    /// Whether its function has been given an attribute. A static function may share its symbol
    /// with one in another file.
    fn is_settled(&self, candidate: &Candidate) -> bool {
        let place = |candidate: &'_ Candidate| {
            matches!(candidate.kind, EditKind::Inlining(_)).then_some(candidate.edit.line)
        };
        let mut accepted = self.accepted.iter().map(|edit| &self.candidates[edit.candidate]);
        place(candidate).is_some()
            && accepted.any(|other| {
                place(other) == place(candidate) && other.edit.file == candidate.edit.file
            })
    }

    /// The candidate's function, and all that may hold a copy of that function.
    fn reach(&self, index: usize) -> BTreeSet<&'a str> {
        let candidate = &self.candidates[index];
        let mut reached: BTreeSet<&str> = candidate.symbols.iter().map(String::as_str).collect();
        let mut open: Vec<_> = reached
            .iter()
            .map(|&symbol| (symbol, candidate.kind == EditKind::Inlining(Inlining::Always)))
            .collect();
        while let Some((symbol, is_forced)) = open.pop() {
            let is_namesake = matches!(candidate.kind, EditKind::Inlining(_))
                && candidate.symbols.contains(symbol);
            let inlining = self.inlining.get(symbol).filter(|_| !is_namesake);
            let has_no_calls = is_forced
                || inlining == Some(&Inlining::Always)
                || !self.sizes.functions.contains_key(symbol);
            for (caller, uses) in self.survey.graph.uses.get(symbol).into_iter().flatten() {
                if inlining != Some(&Inlining::Never)
                    && (uses.copies > 0 || has_no_calls)
                    && reached.insert(caller)
                {
                    open.push((caller, false));
                }
            }
        }
        // What shrinks may be inlined in turn.
        let is_small = |symbol: &&str| {
            self.sizes.functions.get(*symbol).is_some_and(|&bytes| bytes < SMALL_BYTES)
                && !self.inlining.contains_key(symbol)
        };
        let callers = reached
            .iter()
            .copied()
            .filter(is_small)
            .filter_map(|symbol| self.survey.graph.uses.get(symbol));
        let callers: Vec<_> =
            callers.filter(|all| all.len() <= FEW_CALLERS).flat_map(|all| all.keys()).collect();
        reached.extend(callers.into_iter().map(String::as_str));
        reached
    }

    /// The edits for one build. Empty if none is left.
    pub fn next_round(&mut self) -> Vec<Tried<'a>> {
        let (mut round, mut taken) = (Vec::new(), HashSet::default());
        let mut files: HashMap<&Path, FileInRound> = HashMap::default();
        self.near_misses.sort_by_key(|miss| -miss.saving);
        let is_stale = |miss: &&NearMiss| {
            let has_changed =
                |symbol: &&str| self.changed_by.get(*symbol) > Some(&miss.accepted_before);
            self.reach(miss.candidate).iter().any(has_changed)
        };
        let again = self.near_misses.iter().filter(is_stale).map(|miss| miss.candidate);
        for index in self.waiting.iter().copied().chain(again) {
            let (candidate, reach) = (&self.candidates[index], self.reach(index));
            let is_free =
                reach.iter().all(|symbol| !taken.contains(symbol) && !self.kept.contains(symbol));
            let empty = FileInRound { edits: 0, most_edits: usize::MAX };
            let file = files.entry(&candidate.edit.file).or_insert(empty);
            let most_edits = file.most_edits.min(*self.suspects.get(&index).unwrap_or(&usize::MAX));
            if is_free && !self.is_settled(candidate) && file.edits < most_edits {
                *file = FileInRound { edits: file.edits + 1, most_edits };
                taken.extend(reach.iter().copied());
                round.push(Tried { candidate: index, reach });
            }
        }
        let chosen: HashSet<_> = round.iter().map(|trial| trial.candidate).collect();
        self.waiting.retain(|index| !chosen.contains(index));
        self.near_misses.retain(|miss| !chosen.contains(&miss.candidate));
        round
    }

    fn put_back(&mut self, index: usize) {
        self.waiting.insert(self.waiting.partition_point(|&other| other < index), index);
    }

    /// For a round whose build failed through the `guilty` edits. The others are tried again.
    pub fn give_up(&mut self, round: &[Tried], guilty: &[usize]) {
        for trial in round.iter().filter(|trial| !guilty.contains(&trial.candidate)) {
            self.put_back(trial.candidate);
        }
        self.was_tried.extend(guilty);
    }

    /// For a round whose build failed for no known edit. The suspects are tried again in smaller
    /// groups. One is given up only once it is alone in its file. Returns those that are given up.
    pub fn fail(&mut self, round: &[Tried], is_suspect: impl Fn(&Candidate) -> bool) -> Vec<usize> {
        let all = round.iter().map(|trial| trial.candidate);
        let mut suspects: Vec<_> =
            all.clone().filter(|&index| is_suspect(&self.candidates[index])).collect();
        if suspects.is_empty() {
            suspects.extend(all);
        }
        let mut guilty = suspects.clone();
        guilty.retain(|index| suspects.len() == 1 || self.suspects.get(index) == Some(&1));
        for &index in &suspects {
            let most_edits = self.suspects.entry(index).or_insert(usize::MAX);
            *most_edits = ((*most_edits).min(suspects.len()) / 2).max(1);
        }
        self.give_up(round, &guilty);
        guilty
    }

    /// The trial whose functions are nearest to this one. `owners` has the trial of each function.
    fn nearest(&self, symbol: &str, owners: &HashMap<&str, usize>) -> Option<usize> {
        let (mut seen, mut level) = (HashSet::from_iter([symbol]), vec![symbol]);
        for _ in 0..MOST_HOPS {
            if let Some(owner) = level.iter().find_map(|symbol| owners.get(symbol)) {
                return Some(*owner);
            }
            let mut neighbours = Vec::new();
            for symbol in level {
                let callers =
                    self.survey.graph.uses.get(symbol).into_iter().flat_map(|uses| uses.keys());
                neighbours.extend(callers.map(String::as_str));
                neighbours.extend(self.callees.get(symbol).into_iter().flatten());
            }
            // Functions that have not been compiled here connect everything.
            neighbours.retain(|next| self.callees.contains_key(next) && seen.insert(next));
            level = neighbours;
        }
        None
    }

    /// Shares out the functions that a round's build has changed among its trials.
    fn effects<'t>(
        &mut self,
        round: &'t [Tried<'a>],
        changes: Vec<Resized<'t>>,
        sizes: &'t Sizes,
    ) -> Vec<Effect<'t, 'a>> {
        let mut owners = HashMap::default();
        for (place, trial) in round.iter().enumerate() {
            owners.extend(trial.reach.iter().map(|&symbol| (symbol, place)));
        }
        let mut effects: Vec<_> =
            round.iter().map(|trial| Effect { trial, changes: Vec::new(), sizes }).collect();
        for change in changes {
            let Resized { symbol, new, .. } = change;
            let is_surprise = !owners.contains_key(symbol);
            // The same surprise twice comes from an edit that was accepted before.
            if is_surprise && self.surprises.insert(symbol.to_owned(), new) == Some(new) {
                self.resize(symbol, new);
            } else if let Some(owner) = self.nearest(symbol, &owners) {
                effects[owner].changes.push(change);
            }
        }
        effects
    }

    /// Takes the builds of rounds that all started from the present edits.
    pub fn judge(&mut self, rounds: Vec<(Vec<Tried<'a>>, Sizes)>) {
        let (start, accepted_before) = (self.sizes.clone(), self.accepted.len());
        let mut effects = Vec::new();
        for (round, sizes) in &rounds {
            effects.extend(self.effects(round, start.changes(sizes), sizes));
        }
        effects.sort_by_key(|effect| -effect.saving());
        for effect in effects {
            let (candidate, saving) = (effect.trial.candidate, effect.saving());
            let changed = || effect.changes.iter().map(|change| change.symbol);
            let mut touched = effect.trial.reach.iter().copied().chain(changed());
            let is_first_try = self.was_tried.insert(candidate);
            if saving < self.least_saving || changed().any(|symbol| self.kept.contains(symbol)) {
                if is_first_try && saving > -NEAR_MISS {
                    self.near_misses.push(NearMiss { candidate, saving, accepted_before });
                }
            } else if effect.changes_exports(&start) {
                self.change_exports.insert(candidate);
            } else if effect.frame_growth(&self.first_frames) > MOST_FRAME_GROWTH {
                self.too_deep.insert(candidate);
            } else if touched.any(|symbol| self.changed_by.get(symbol) > Some(&accepted_before)) {
                self.put_back(candidate);
            } else {
                self.accept(&effect);
            }
        }
    }

    fn accept(&mut self, effect: &Effect) {
        let index = effect.trial.candidate;
        let frame_growth = effect.frame_growth(&self.sizes.frames);
        self.accepted.push(Accepted { candidate: index, saving: effect.saving(), frame_growth });
        let candidate = &self.candidates[index];
        if let EditKind::Inlining(inlining) = candidate.kind {
            self.inlining.extend(candidate.symbols.iter().map(|symbol| (&**symbol, inlining)));
        }
        for change in &effect.changes {
            self.changed_by.insert(change.symbol.to_owned(), self.accepted.len());
            self.resize(change.symbol, change.new);
            let frame = effect.sizes.frames.get_key_value(change.symbol);
            self.sizes.frames.extend(frame.map(|(symbol, &bytes)| (symbol.clone(), bytes)));
        }
    }

    fn resize(&mut self, symbol: &str, bytes: u64) {
        match bytes {
            0 => self.sizes.functions.remove(symbol),
            _ => self.sizes.functions.insert(symbol.to_owned(), bytes),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifacts::debug_calls::Uses;
    use crate::compilers::dialect::Directive;
    use crate::rerun::edits::sources::Sources;

    /// `f` and `g` are inlined into `both`, and `h` into `alone`. Each has a file and a candidate.
    struct Program {
        candidates: Vec<Candidate>,
        survey: Survey,
    }

    impl Program {
        fn new() -> Self {
            let (folder, mut sources) = (tempfile::tempdir().unwrap(), Sources::default());
            let mut program = Self { candidates: Vec::new(), survey: Survey::default() };
            for (callee, caller) in [("f", "both"), ("g", "both"), ("h", "alone")] {
                let file = folder.path().join(callee);
                std::fs::write(&file, "void f() {\nfor (;;) {} }").unwrap();
                program.candidates.push(Candidate {
                    edit: sources
                        .above_loop(&file, 2, &Directive { guard: "#if 1", text: "#pragma" })
                        .unwrap(),
                    kind: EditKind::Inlining(Inlining::Never),
                    symbols: [callee.to_owned()].into(),
                    estimated_saving: 0,
                });
                let uses = Uses { copies: 2, bytes: 100, calls: 0 };
                program.survey.graph.uses.insert(callee.into(), [(caller.into(), uses)].into());
            }
            program
        }

        fn search<'a>(&'a self, kept: &[&'a str]) -> Search<'a> {
            Search::new(
                &self.candidates,
                &self.survey,
                kept.iter().copied().collect(),
                sizes(1000, 1000),
                8,
            )
        }
    }

    fn sizes(both: u64, alone: u64) -> Sizes {
        let functions =
            HashMap::from_iter([("both".to_owned(), both), ("alone".to_owned(), alone)]);
        Sizes { functions, ..Sizes::default() }
    }

    fn candidates(round: &[Tried]) -> Vec<usize> {
        round.iter().map(|trial| trial.candidate).collect()
    }

    #[test]
    fn edits_that_can_change_one_function_are_tried_apart_and_judged_by_it() {
        let program = Program::new();
        let mut search = program.search(&[]);
        let first = search.next_round();
        assert_eq!(candidates(&first), [0, 2]);
        search.judge(vec![(first, sizes(900, 1200))]);
        let second = search.next_round();
        assert_eq!(candidates(&second), [1]);
        search.judge(vec![(second, sizes(870, 1000))]);
        let accepted: Vec<_> =
            search.accepted.iter().map(|edit| (edit.candidate, edit.saving)).collect();
        assert_eq!(accepted, [(0, 100), (1, 30)]);
        assert!(search.next_round().is_empty() && search.tried() == 3);
    }

    #[test]
    fn of_two_rounds_that_shrink_one_function_the_lesser_is_tried_again() {
        let program = Program::new();
        let mut search = program.search(&[]);
        let (first, second) = (search.next_round(), search.next_round());
        search.judge(vec![(first, sizes(950, 1000)), (second, sizes(800, 1000))]);
        assert_eq!(search.accepted.iter().map(|edit| edit.candidate).collect::<Vec<_>>(), [1]);
        assert_eq!(candidates(&search.next_round()), [0]);
    }

    #[test]
    fn a_near_miss_is_tried_again_once_its_function_has_changed() {
        let program = Program::new();
        let mut search = program.search(&["alone"]);
        let first = search.next_round();
        assert_eq!(candidates(&first), [0]);
        search.judge(vec![(first, sizes(1010, 1000))]);
        let second = search.next_round();
        search.judge(vec![(second, sizes(900, 1000))]);
        assert_eq!(candidates(&search.next_round()), [0]);
    }

    #[test]
    fn a_failed_build_gives_up_only_the_edit_in_the_failed_compile() {
        let program = Program::new();
        let mut search = program.search(&[]);
        let first = search.next_round();
        search.fail(&first, |candidate| candidate.symbols.contains("h"));
        assert_eq!(search.tried(), 1);
        assert_eq!(candidates(&search.next_round()), [0]);
    }

    #[test]
    fn of_many_edits_in_one_file_only_the_one_that_fails_is_given_up() {
        let mut program = Program::new();
        let like = |at: usize| Candidate {
            symbols: [format!("f{at}")].into(),
            ..program.candidates[0].clone()
        };
        program.candidates = (0..16).map(like).collect();
        for bad in 0..16 {
            let (mut search, mut given_up, mut builds) = (program.search(&[]), Vec::new(), 0);
            while let round = search.next_round()
                && !round.is_empty()
            {
                builds += 1;
                if candidates(&round).contains(&bad) {
                    given_up.extend(search.fail(&round, |_| true));
                } else {
                    search.judge(vec![(round, sizes(1000, 1000))]);
                }
            }
            assert_eq!((given_up, search.tried()), (vec![bad], 16));
            assert!(builds <= 9, "{builds}");
        }
    }
}
