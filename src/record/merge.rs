//! Makes one recording of a run, of what cargo had hidden from it, and of an earlier recording.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashSet;
use passdelta::engine::module_info::fact;

use super::freshness::{Current, Traces};
use super::supervisor::{self, Build, Recorded};
use super::{unlinked, untraced};
use crate::artifacts::measure::Thoroughness;
use crate::compilers::registry::cargo::{self, CargoBuild, StandIn};
use crate::recording::graph::{CommandKind, Edges, OutputId};
use crate::recording::parts::Parts;
use crate::recording::{Measurement, Recording, RunWriter};
use crate::support::figures::{count, counted};
use crate::support::scratch::Scratch;
use crate::support::{message, status};

const NAMED: usize = 10;

/// The recording to update, with all that can be worked out while the build runs.
pub struct Earlier {
    parts: Parts,
    current: Current,
}

impl Earlier {
    /// Also links its files into `staging`.
    pub fn read(folder: &Path, staging: &Path) -> Result<Self> {
        let parts = Parts::read(folder)?;
        parts.link_into(staging)?;
        Ok(Self { current: Current::of_earlier(parts.graph.clone()), parts })
    }
}

pub struct Merged {
    /// The runs to merge. The earlier recording comes first, if there is one.
    runs: Vec<Parts>,
    is_update: bool,
    earlier_edges: Edges,
    current: Current,
    /// The results that no run has measured.
    unmeasured: BTreeSet<OutputId>,
    /// The build's files that no trace is known to describe.
    untraced: BTreeSet<PathBuf>,
    gaps: Vec<String>,
    /// The further runs of cargo, which compiled the units that it had found fresh.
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

    pub fn new(earlier: Option<Earlier>, recorded: &Recorded, build: &Build) -> Result<Self> {
        let (earlier, mut start) = earlier.map(|earlier| (earlier.parts, earlier.current)).unzip();
        let mut merged = Self {
            is_update: earlier.is_some(),
            runs: earlier.into_iter().chain([Parts::read(&recorded.folder)?]).collect(),
            earlier_edges: start.as_mut().map(|start| take(&mut start.edges)).unwrap_or_default(),
            current: Current::default(),
            unmeasured: BTreeSet::new(),
            untraced: BTreeSet::new(),
            gaps: Vec::new(),
            repeats: Vec::new(),
        };
        merged.find_current(start, &recorded.cargo);
        for cargo in &recorded.cargo {
            merged.add_hidden_units(cargo, recorded, build)?;
        }
        merged.unmeasured = merged.current.reconsider_results();
        merged.drop_stray_artifacts();
        Ok(merged)
    }

    fn find_current(&mut self, earlier: Option<Current>, cargo_builds: &[CargoBuild]) {
        let modules = self.runs.iter().flat_map(Parts::modules);
        let traces: Traces =
            modules.filter_map(|module| Some((module.info.get(fact::PART_OF)?, module))).collect();
        let later = self.runs[usize::from(self.is_update)..].iter().map(|run| &run.graph);
        self.current =
            earlier.unwrap_or_default().with_runs(&Vec::from_iter(later), &traces, cargo_builds);
    }

    /// Drops the earlier artifacts that belong to no command, since nothing tells whether they are
    /// up to date.
    fn drop_stray_artifacts(&mut self) {
        let Current { graph, dropped, .. } = &mut self.current;
        let owned: HashSet<_> =
            graph.output_ids().filter_map(|id| graph[id].artifact.as_ref()).collect();
        let earlier = self.runs[..usize::from(self.is_update)].iter().flat_map(Parts::artifacts);
        let parts = earlier.filter_map(|artifact| artifact.header.part_of.as_ref());
        dropped.parts.extend(parts.filter(|part| !owned.contains(part)).cloned());
    }

    fn add_hidden_units(
        &mut self,
        cargo: &CargoBuild,
        recorded: &Recorded,
        build: &Build,
    ) -> Result<()> {
        let known = cargo::recorded_units(&self.current.graph, cargo);
        let hidden = cargo.units.iter().filter(|unit| !known.contains(&*unit.hash)).count();
        if hidden == 0
            || !cargo.generates_code()
            || self.repeats.iter().any(|repeat| repeat.was_interrupted)
        {
            return Ok(());
        }
        let (folder, hidden) = (cargo.folder.display(), counted(hidden as u64, "unit"));
        message::note(format_args!(
            "{folder} is warm: recording {hidden} that cargo found fresh, in a temporary folder"
        ));
        let scratch = Scratch::new()?;
        let stand_in = StandIn { build: cargo, folder: &scratch.path().canonicalize()? };
        stand_in.copy_units(&known)?;
        let repeat = supervisor::record(&Build {
            program: Some(Path::new(&cargo.call.program)),
            command: &stand_in.words(),
            adjust: &|command| stand_in.set_up(command),
            ..*build
        })?;
        self.runs.push(Parts::read(&repeat.folder)?);
        let start = self.is_update.then(|| Current::of_earlier(self.runs[0].graph.clone()));
        self.find_current(start, &recorded.cargo);
        if repeat.status != status::SUCCESS
            || cargo::recorded_units(&self.current.graph, cargo).len() < cargo.units.len()
        {
            self.gaps.push(format!("cargo did not build all of {folder} again in a temporary folder; `cargo clean`, and record again"));
        }
        self.repeats.push(repeat);
        Ok(())
    }

    /// How many modules the merged recording has.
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
        let Current { graph, edges, dropped, .. } = &self.current;
        let edges = [take(&mut self.earlier_edges), edges.clone()];
        earlier[0].take_changes(later, graph.clone(), edges, dropped, aside)
    }

    /// Looks for code that was compiled without passdelta. This suits a recording that is to
    /// describe the whole build, and not only what one command did.
    pub fn find_untraced(&mut self) -> Result<()> {
        self.untraced =
            untraced::find(&self.current.graph, &self.current.edges, &std::env::current_dir()?);
        Ok(())
    }

    fn measure_new_results(&mut self, run: &mut RunWriter, scratch: &Path) -> Result<()> {
        let Current { graph, edges, .. } = &mut self.current;
        for &output in &self.unmeasured {
            let path = &graph[graph[output].known_as()].path;
            let mut measurement = Measurement::take(path, None, Thoroughness::Everything, scratch)?;
            let inputs = unlinked::code_read_by(graph, edges, output.command);
            measurement.header.inputs =
                inputs.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            graph[output].artifact = Some(run.add_artifact(measurement)?);
        }
        Ok(())
    }

    /// Writes the merged recording into `folder`, where the earlier recording must already be
    /// linked. Returns the gaps.
    pub fn write(&mut self, folder: &Path) -> Result<Vec<String>> {
        let new = &self.runs[usize::from(self.is_update)..];
        for run in new {
            run.link_into(folder)?;
        }
        for run in &self.runs {
            run.finish_in(folder, &self.current.dropped)?;
        }
        let mut gaps: Vec<_> =
            new.iter().flat_map(Parts::gaps).chain(&self.gaps).cloned().collect();
        let graph = &self.current.graph;
        if let Some(command) = graph.commands.iter().find(|command| command.was_skipped)
            && gaps.is_empty()
        {
            let output = command.outputs.first().filter(|_| command.kind == CommandKind::Other);
            let name = output.map(|output| graph[output.file].path.display().to_string());
            let name = name.unwrap_or(command.name.clone());
            gaps.push(format!("{name} was not observed when it was compiled"));
        }
        if !self.untraced.is_empty() {
            let named: Vec<_> =
                self.untraced.iter().take(NAMED).map(|path| path.to_string_lossy()).collect();
            let mut names = message::shell_line(named.iter().map(|name| &**name));
            if self.untraced.len() > NAMED {
                names += &format!(" and {} more", count((self.untraced.len() - NAMED) as u64));
            }
            gaps.push(format!(
                "these were built without passdelta, and have no current trace: {names}. Touch \
                 their sources, or clean the build, and update again"
            ));
        }
        let mut run = RunWriter::new(folder);
        self.measure_new_results(&mut run, folder)?;
        self.current.graph.compact();
        run.add_graph(&self.current.graph)?;
        run.finish(&gaps)?;
        Ok(gaps)
    }
}
