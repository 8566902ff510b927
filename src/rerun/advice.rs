//! Spends a budget of time on finding a patch, and on measuring settings, for `advise`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::candidates::{self, Candidate};
use super::edits::Sources;
use super::replay::{self, Replayer, TaskFailed, Variation};
use super::search::{Search, Trial};
use super::sizes::{self, Sizes};
use super::survey::Survey;
use crate::compilers::arguments::is_listed;
use crate::compilers::dialect::Setting;
use crate::model::lookup;
use crate::record::process_tree;
use crate::record::progress::StatusLine;
use crate::support::figures::{count, counted};
use crate::support::interrupt::{self, Caught};
use crate::support::message;

pub struct Wishes {
    pub budget: Duration,
    /// Functions to leave alone.
    pub keep: Vec<String>,
    pub with_settings: bool,
    /// Only files below it are edited.
    pub root: PathBuf,
    /// The passes that added code.
    pub growers: Vec<String>,
}

pub struct Advice {
    pub before: Sizes,
    pub after: Sizes,
    /// Each with what it saved when it was tried, the most first.
    pub edits: Vec<(Candidate, i64)>,
    pub patch: Vec<u8>,
    /// The bytes with each, and without the patch. `None` if it was not measured.
    pub settings: Vec<(&'static Setting, Option<u64>)>,
    /// How many edits were tried, of how many.
    pub tried: [usize; 2],
    pub left_alone: usize,
}

struct Adviser<'a> {
    replayer: &'a Replayer<'a>,
    deadline: Instant,
    status: Option<StatusLine>,
}

pub fn find(replayer: &Replayer, wishes: &Wishes) -> Result<Advice> {
    let (plan, start) = (replayer.plan, Instant::now());
    let mut adviser =
        Adviser { replayer, deadline: start + wishes.budget, status: StatusLine::for_terminal() };
    let system_folders = plan.tasks.iter().flat_map(|task| {
        task.arguments.values("-isystem").map(|at| task.compile.directory.join(at))
    });
    let system_folders: BTreeSet<_> =
        system_folders.chain(["/usr/include".into(), "/usr/lib".into()]).collect();
    let system_folders: Vec<_> =
        system_folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let is_own = |file: &Path| candidates::is_own(file, &wishes.root, &system_folders);

    adviser.show("checking the unchanged build");
    let (built, before) = sizes::baseline(replayer, vec![true; plan.tasks.len()])?;
    let whole_build = start.elapsed();
    drop(built);
    let own_tasks = replayer.tasks_reading(&is_own);
    let mut survey = Survey::default();
    if own_tasks.contains(&true) {
        adviser.show("finding where the code is from");
        survey = Survey::of(replayer, own_tasks)?;
        survey.add_written_calls(&is_own);
    } else {
        message::warn(format_args!(
            "no source of this build is below {}, so there is no patch; run advise in the project's folder",
            wishes.root.display()
        ));
    }
    let mut kept: HashSet<&str> = survey.hot.iter().map(String::as_str).collect();
    for name in &wishes.keep {
        let symbols = survey.graph.definitions.values().flatten().chain(before.functions.keys());
        let found = lookup::all_fits(name, symbols);
        ensure!(!found.is_empty(), "no function matches --keep {name}");
        kept.extend(found.into_iter().map(String::as_str));
    }
    let (mut sources, left_alone) = (Sources::default(), kept.len());
    let candidates = candidates::gather(&survey, &before, &mut sources, &is_own);
    let mut search = Search::new(&candidates, &survey, kept, before.clone());

    let _caught = Caught::by(|_| process_tree::stop_all(|| {}));
    let is_relevant = |at: &&Setting| {
        at.passes.is_empty() || wishes.growers.iter().any(|pass| is_listed(at.passes, pass))
    };
    let settings: Vec<_> =
        plan.dialect.settings.iter().filter(is_relevant).filter(|_| wishes.with_settings).collect();
    let for_settings = (whole_build * settings.len() as u32)
        .min(adviser.deadline.saturating_duration_since(Instant::now()) / 3);
    adviser.search(&mut search, &sources, adviser.deadline - for_settings)?;

    adviser.show("building with the patch");
    let mut edits: Vec<_> = search
        .accepted
        .iter()
        .map(|&(index, saving)| (candidates[index].clone(), saving))
        .collect();
    edits.sort_by_key(|&(_, saving)| -saving);
    let patched = Variation {
        sources: sources.apply(edits.iter().map(|(at, _)| &at.edit)),
        ..Variation::default()
    };
    let mut after = Sizes::of(&replayer.build(&patched)?, plan)?;
    if after.bytes.total() >= before.bytes.total() {
        (edits, after) = (Vec::new(), before.clone());
    }
    let settings = settings
        .into_iter()
        .map(|setting| (setting, adviser.measure(setting, whole_build)))
        .collect();
    let patch = sources.patch(edits.iter().map(|(at, _)| &at.edit), &wishes.root)?;
    let tried = [search.tried(), candidates.len()];
    Ok(Advice { before: before.clone(), after, edits, patch, settings, tried, left_alone })
}

impl Adviser<'_> {
    fn show(&mut self, text: &str) {
        let left = self.deadline.saturating_duration_since(Instant::now()).as_secs();
        self.status
            .iter_mut()
            .for_each(|line| line.show(&format!("passdelta: {text}; {left} s left")));
    }

    fn measure(&mut self, setting: &Setting, takes: Duration) -> Option<u64> {
        if interrupt::received().is_some() || Instant::now() + takes / 2 > self.deadline {
            return None;
        }
        self.show(&format!("building with {}", setting.title));
        let (plan, flags) =
            (self.replayer.plan, setting.flags.split(' ').map(str::to_owned).collect());
        let built = self.replayer.build(&Variation {
            flags,
            tasks: vec![true; plan.tasks.len()],
            ..Variation::default()
        });
        Some(Sizes::of(&built.ok()?, plan).ok()?.bytes.total())
    }

    fn search(&mut self, search: &mut Search, sources: &Sources, until: Instant) -> Result<()> {
        let (replayer, candidates, mut last) = (self.replayer, search.candidates, Duration::ZERO);
        // The patched build has to fit in too.
        while Instant::now() + last * 3 / 2 < until && interrupt::received().is_none() {
            let (start, mut rounds, mut compiles) = (Instant::now(), Vec::new(), 0);
            // Where a round has fewer compiles than there are cores, several run at once.
            while compiles < replay::cores()
                && let round = search.next_round()
                && !round.is_empty()
            {
                let readers = round
                    .iter()
                    .flat_map(|(index, _)| replayer.readers(&candidates[*index].edit.file));
                compiles += readers.collect::<BTreeSet<_>>().len().max(1);
                rounds.push(round);
            }
            if rounds.is_empty() {
                break;
            }
            let saved = search.accepted.iter().map(|(_, saving)| saving.unsigned_abs()).sum();
            self.show(&format!(
                "{} of {} tried, {} bytes saved",
                search.tried(),
                counted(candidates.len() as u64, "edit"),
                count(saved)
            ));
            let accepted = &search.accepted;
            let build = |round: &[Trial]| {
                let edits = accepted.iter().map(|at| at.0).chain(round.iter().map(|at| at.0));
                let sources = sources.apply(edits.map(|index| &candidates[index].edit));
                Sizes::of(
                    &replayer.build(&Variation { sources, ..Variation::default() })?,
                    replayer.plan,
                )
            };
            let results: Vec<_> = thread::scope(|scope| {
                let builds: Vec<_> =
                    rounds.iter().map(|round| scope.spawn(|| build(round))).collect();
                builds
                    .into_iter()
                    .map(|build| build.join().expect("building does not panic"))
                    .collect()
            });
            let mut measured = Vec::new();
            for (round, result) in rounds.into_iter().zip(results) {
                match result.map_err(anyhow::Error::downcast::<TaskFailed>) {
                    Ok(sizes) => measured.push((round, sizes)),
                    Err(_) if interrupt::received().is_some() => {}
                    Err(Ok(failed)) => search
                        .fail(&round, |at| replayer.readers(&at.edit.file).contains(&failed.task)),
                    Err(Err(error)) => return Err(error),
                }
            }
            search.judge(measured);
            last = start.elapsed();
        }
        Ok(())
    }
}
