//! Makes one recording of a run, of what cargo had hidden from it, and of an earlier recording.

use std::path::Path;

use anyhow::Result;

use super::currency::Current;
use super::supervisor::{self, Build, Recorded};
use crate::compilers::registry::CargoBuild;
use crate::recording::parts::Parts;
use crate::recording::{Recording, RunWriter};
use crate::support::figures::{count, counted};
use crate::support::scratch::Scratch;
use crate::support::{message, status};

const NAMED: usize = 10;

pub struct Merged {
    /// The earlier recording first, if there is one.
    runs: Vec<Parts>,
    is_update: bool,
    current: Current,
    gaps: Vec<String>,
    /// The further runs of cargo.
    pub repeats: Vec<Recorded>,
}

impl Merged {
    /// Whether cargo found any of a run's units fresh.
    pub fn is_needed_for(recorded: &Recorded) -> bool {
        let is_warm = |build: &CargoBuild| {
            build.units.iter().any(|unit| !unit.was_built) && build.generates_code()
        };
        recorded.cargo.iter().any(is_warm)
    }

    pub fn of(earlier: Option<Parts>, recorded: &Recorded, build: &Build) -> Result<Self> {
        let is_update = earlier.is_some();
        let runs: Vec<_> = earlier.into_iter().chain([Parts::read(&recorded.folder)?]).collect();
        let current = Current::of(&runs, is_update, &recorded.cargo);
        let mut merged = Self { runs, is_update, current, gaps: Vec::new(), repeats: Vec::new() };
        for cargo in &recorded.cargo {
            merged.add_hidden_units(cargo, recorded, build)?;
        }
        Ok(merged)
    }

    fn add_hidden_units(
        &mut self,
        cargo: &CargoBuild,
        recorded: &Recorded,
        build: &Build,
    ) -> Result<()> {
        let known = self.current.recorded_units(cargo);
        let hidden = cargo.units.iter().filter(|unit| !known.contains(&*unit.hash)).count();
        if hidden == 0
            || !cargo.generates_code()
            || self.repeats.iter().any(|at| at.was_interrupted)
        {
            return Ok(());
        }
        let (folder, hidden) = (cargo.folder.display(), counted(hidden as u64, "unit"));
        message::note(format_args!(
            "{folder} is warm: recording {hidden} that cargo found fresh, in a temporary folder"
        ));
        let scratch = Scratch::new()?;
        let stand_in = scratch.path().canonicalize()?;
        cargo.copy_units(&known, &stand_in)?;
        let repeat = supervisor::record(&Build {
            program: Some(Path::new(&cargo.call.program)),
            command: &cargo.words_again(),
            adjust: &|command| cargo.set_up_again(command, &stand_in),
            ..*build
        })?;
        self.runs.push(Parts::read(&repeat.folder)?);
        self.current = Current::of(&self.runs, self.is_update, &recorded.cargo);
        if repeat.status != status::SUCCESS
            || self.current.recorded_units(cargo).len() < cargo.units.len()
        {
            self.gaps.push(format!("cargo did not build all of {folder} again in a temporary folder; `cargo clean`, and record again"));
        }
        self.repeats.push(repeat);
        Ok(())
    }

    /// How many modules it has.
    pub fn modules(&self) -> usize {
        self.runs
            .iter()
            .flat_map(Parts::modules)
            .filter(|module| !self.current.dropped.has_module(module))
            .count()
    }

    pub fn has_compiled(&self) -> bool {
        self.runs[usize::from(self.is_update)..]
            .iter()
            .any(|run| !run.modules().is_empty() || !run.artifacts().is_empty())
    }

    /// What an update has taken out, and what it has put in. The modules that stay go with both.
    pub fn take_changes(&mut self, aside: &Path) -> Result<[Recording; 2]> {
        let (earlier, later) = self.runs.split_at_mut(1);
        earlier[0].take_changes(later, &self.current.dropped, aside)
    }

    pub fn add_unknown_objects(&mut self) {
        self.current.add_unknown_objects();
    }

    /// The earlier recording has been linked into `folder` already. Returns the gaps.
    pub fn write(&self, folder: &Path) -> Result<Vec<String>> {
        let new = &self.runs[usize::from(self.is_update)..];
        new.iter().try_for_each(|run| run.link_into(folder))?;
        self.runs.iter().try_for_each(|run| run.finish_in(folder, &self.current.dropped))?;
        let mut gaps: Vec<_> =
            new.iter().flat_map(Parts::gaps).chain(&self.gaps).cloned().collect();
        let unobserved = self.current.steps.iter().find(|step| step.was_skipped && gaps.is_empty());
        gaps.extend(
            unobserved.map(|step| format!("{} was not observed when it was compiled", step.name)),
        );
        let untraced = &self.current.untraced;
        if !untraced.is_empty() {
            let mut names = message::shell_line(untraced.iter().take(NAMED).map(String::as_str));
            names.extend(
                (untraced.len() > NAMED)
                    .then(|| format!(" and {} more", count((untraced.len() - NAMED) as u64))),
            );
            gaps.push(format!("these were built without passdelta, and have no current trace: {names}. Touch their sources, or clean the build, and update again"));
        }
        let run = RunWriter::new(folder);
        run.add_steps(&self.current.steps)?;
        run.finish(&gaps)?;
        Ok(gaps)
    }
}
