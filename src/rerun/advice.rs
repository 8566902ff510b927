//! Spends a budget of time on finding a patch, and on measuring settings, for `advise`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::candidates::{self, Candidate};
use super::edits::Sources;
use super::rebuild::{Rebuilder, TaskFailed, Variation};
use super::schedule;
use super::search::{Search, Trial};
use super::sizes::{self, Sizes};
use super::survey::Survey;
use crate::compilers::arguments::is_listed;
use crate::compilers::dialect::Setting;
use crate::model::lookup;
use crate::record::progress::StatusLine;
use crate::support::figures::{count, counted};
use crate::support::status::{Failure, Interrupted};
use crate::support::{interrupt, message};

/// A trial is given up once it has taken this long, and some times as long as the whole build.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_FACTOR: u32 = 4;

pub struct AdviceOptions {
    pub budget: Duration,
    /// Functions to leave alone.
    pub keep: Vec<String>,
    pub with_settings: bool,
    /// Only files below it are edited.
    pub root: PathBuf,
    /// The passes that added code.
    pub growers: Vec<String>,
}

pub struct AdvisedEdit {
    pub candidate: Candidate,
    /// In bytes, when it was tried.
    pub saving: i64,
    /// The most that it added to any one stack frame.
    pub frame_growth: i64,
}

pub struct MeasuredSetting {
    pub setting: &'static Setting,
    /// With it and without the patch. `None` if it was not measured.
    pub bytes: Option<u64>,
}

pub struct Advice {
    pub before: Sizes,
    pub after: Sizes,
    /// The one that saved most comes first.
    pub edits: Vec<AdvisedEdit>,
    pub patch: Vec<u8>,
    pub settings: Vec<MeasuredSetting>,
    /// How many edits were tried, and how many could have been.
    pub tried: usize,
    pub candidates: usize,
    pub left_alone: usize,
    /// How many edits were left out because they made a stack frame much larger.
    pub too_deep: usize,
    /// The steps that some change did not get through. With any, the sizes are not exact.
    pub unfollowed: BTreeSet<String>,
}

struct Adviser<'a> {
    rebuilder: &'a Rebuilder<'a>,
    deadline: Instant,
    /// How long the unchanged build took.
    whole_build: Duration,
    status: Option<StatusLine>,
    unfollowed: Mutex<BTreeSet<String>>,
}

fn system_folders(rebuilder: &Rebuilder) -> Vec<PathBuf> {
    let named = rebuilder.plan.tasks.iter().flat_map(|task| {
        task.arguments.values("-isystem").map(|folder| task.invocation.directory.join(folder))
    });
    let folders: BTreeSet<_> = named.chain(["/usr/include".into(), "/usr/lib".into()]).collect();
    folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}

pub fn find(rebuilder: &Rebuilder, options: &AdviceOptions) -> Result<Advice> {
    let (plan, start) = (rebuilder.plan, Instant::now());
    let mut adviser = Adviser {
        rebuilder,
        deadline: start + options.budget,
        whole_build: Duration::ZERO,
        status: StatusLine::for_terminal(),
        unfollowed: plan.describe_objects_from_before().into(),
    };
    let system_folders = system_folders(rebuilder);
    let is_own = |file: &Path| candidates::is_own(file, &options.root, &system_folders);

    adviser.show("checking the unchanged build");
    let (_, before) = sizes::baseline(rebuilder, plan.tasks_where(|_| true))?;
    adviser.whole_build = start.elapsed();
    let survey = adviser.survey(&options.root, &is_own)?;
    let mut kept: HashSet<&str> = survey.hot.iter().map(String::as_str).collect();
    for name in &options.keep {
        let symbols = survey.graph.definitions.values().flatten().chain(before.functions.keys());
        let found = lookup::all_fits(name, symbols);
        ensure!(!found.is_empty(), "no function matches --keep {name}");
        kept.extend(found.into_iter().map(String::as_str));
    }
    let (mut sources, left_alone) = (Sources::default(), kept.len());
    let candidates = candidates::gather(&survey, &before, &mut sources, &is_own);
    let mut search = Search::new(&candidates, &survey, kept, before.clone());

    let is_relevant = |setting: &&Setting| {
        let is_grower = |pass: &String| is_listed(setting.passes, pass);
        options.with_settings
            && (setting.passes.is_empty() || options.growers.iter().any(is_grower))
    };
    let settings: Vec<_> = plan.dialect().settings.iter().filter(is_relevant).collect();
    let for_settings = (adviser.whole_build * settings.len() as u32)
        .min(adviser.deadline.saturating_duration_since(Instant::now()) / 3);
    adviser.search(&mut search, &sources, adviser.deadline - for_settings)?;

    adviser.show("building with the patch");
    let accepted = search.accepted.iter();
    let mut edits: Vec<_> = accepted
        .map(|edit| AdvisedEdit {
            candidate: candidates[edit.candidate].clone(),
            saving: edit.saving,
            frame_growth: edit.frame_growth,
        })
        .collect();
    edits.sort_by_key(|edit| -edit.saving);
    let patched = sources.apply(edits.iter().map(|edit| &edit.candidate.edit));
    // Ctrl-C ends the search, and what it has found is still worth checking.
    rebuilder.runner.resume();
    let mut after = adviser.measure(Variation { sources: patched, ..Variation::default() })?;
    if after.bytes.total() >= before.bytes.total() {
        edits.clear();
        after = before.clone();
    }
    let measure = |setting| MeasuredSetting { setting, bytes: adviser.measure_setting(setting) };
    Ok(Advice {
        settings: settings.into_iter().map(measure).collect(),
        patch: sources.patch(edits.iter().map(|edit| &edit.candidate.edit), &options.root)?,
        tried: search.tried(),
        candidates: candidates.len(),
        before: before.clone(),
        after,
        edits,
        left_alone,
        too_deep: search.too_deep.len(),
        unfollowed: adviser.unfollowed.into_inner().expect("no holder panics"),
    })
}

impl Adviser<'_> {
    fn show(&mut self, text: &str) {
        let left = self.deadline.saturating_duration_since(Instant::now()).as_secs();
        if let Some(line) = &mut self.status {
            line.show(&format!("passdelta: {text}; {left} s left"));
        }
    }

    fn survey(&mut self, root: &Path, is_own: &dyn Fn(&Path) -> bool) -> Result<Survey> {
        let own_files = self.rebuilder.files_read(|file| is_own(file) && file.is_file());
        let readers: BTreeSet<_> = own_files.into_values().flatten().collect();
        let tasks = &readers & &self.rebuilder.plan.tasks_where(|task| !task.modules.is_empty());
        if tasks.is_empty() {
            message::warn(format_args!(
                "no source of this build is below {}, so there is no patch; run advise in the \
                 project's folder",
                root.display()
            ));
            return Ok(Survey::default());
        }
        self.show("finding where the code is from");
        let mut survey = Survey::build(self.rebuilder, tasks)?;
        survey.add_written_calls(is_own);
        Ok(survey)
    }

    /// When a trial that starts now is given up, so that one that hangs cannot hold up the rest.
    fn end_of_patience(&self) -> Instant {
        Instant::now() + LEAST_PATIENCE + self.whole_build * PATIENCE_FACTOR
    }

    fn measure(&self, variation: Variation) -> Result<Sizes> {
        let built = self.rebuilder.build(&variation)?;
        self.unfollowed.lock().expect("no holder panics").extend(built.unfollowed.iter().cloned());
        Sizes::measure(&built, self.rebuilder.plan)
    }

    fn measure_setting(&mut self, setting: &Setting) -> Option<u64> {
        if interrupt::received().is_some() || Instant::now() + self.whole_build / 2 > self.deadline
        {
            return None;
        }
        self.show(&format!("building with {}", setting.title));
        let sizes = self.measure(Variation {
            flags: setting.flags.split(' ').map(str::to_owned).collect(),
            tasks: self.rebuilder.plan.tasks_where(|_| true),
            deadline: Some(self.end_of_patience()),
            ..Variation::default()
        });
        Some(sizes.ok()?.bytes.total())
    }

    /// Where a round has fewer compiles than there are cores, several run at once.
    fn next_rounds<'s>(&self, search: &mut Search<'s>) -> Vec<Vec<Trial<'s>>> {
        let (mut rounds, mut compiles) = (Vec::new(), 0);
        while compiles < schedule::cores()
            && let round = search.next_round()
            && !round.is_empty()
        {
            let files = round.iter().map(|trial| &search.candidates[trial.candidate].edit.file);
            let readers: BTreeSet<_> =
                files.flat_map(|file| self.rebuilder.readers(file)).collect();
            compiles += readers.len().max(1);
            rounds.push(round);
        }
        rounds
    }

    fn build_rounds(
        &self,
        rounds: &[Vec<Trial>],
        search: &Search,
        sources: &Sources,
    ) -> Vec<Result<Sizes>> {
        let (candidates, accepted) = (search.candidates, &search.accepted);
        let build = |round: &[Trial]| {
            let earlier = accepted.iter().map(|edit| edit.candidate);
            let edits = earlier.chain(round.iter().map(|trial| trial.candidate));
            let sources = sources.apply(edits.map(|index| &candidates[index].edit));
            self.measure(Variation {
                sources,
                deadline: Some(self.end_of_patience()),
                ..Variation::default()
            })
        };
        thread::scope(|scope| {
            let builds: Vec<_> = rounds.iter().map(|round| scope.spawn(|| build(round))).collect();
            builds.into_iter().map(|build| build.join().expect("building does not panic")).collect()
        })
    }

    fn search(&mut self, search: &mut Search, sources: &Sources, until: Instant) -> Result<()> {
        let mut last = Duration::ZERO;
        // The patched build has to fit in too.
        while Instant::now() + last * 3 / 2 < until && interrupt::received().is_none() {
            let (start, rounds) = (Instant::now(), self.next_rounds(search));
            if rounds.is_empty() {
                break;
            }
            let saved = search.accepted.iter().map(|edit| edit.saving.unsigned_abs()).sum();
            self.show(&format!(
                "{} of {} tried, {} bytes saved",
                search.tried(),
                counted(search.candidates.len() as u64, "edit"),
                count(saved)
            ));
            let results = self.build_rounds(&rounds, search, sources);
            let mut measured = Vec::new();
            for (round, result) in rounds.into_iter().zip(results) {
                match result.map_err(anyhow::Error::downcast::<TaskFailed>) {
                    Ok(sizes) => measured.push((round, sizes)),
                    Err(Ok(failed)) => search.fail(&round, |candidate| {
                        self.rebuilder.readers(&candidate.edit.file).contains(&failed.task)
                    }),
                    Err(Err(error)) if error.is::<Interrupted>() => {}
                    // It has timed out.
                    Err(Err(error)) if error.is::<Failure>() => search.fail(&round, |_| true),
                    Err(Err(error)) => return Err(error),
                }
            }
            search.judge(measured);
            last = start.elapsed();
        }
        Ok(())
    }
}
