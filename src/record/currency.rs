//! Decides which steps of several runs, the oldest first, describe the build as it is now.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use passdelta::engine::module_info::fact;

use crate::artifacts::file;
use crate::compilers::registry::CargoBuild;
use crate::recording::parts::{Dropped, Parts};
use crate::recording::steps::Step;

#[derive(Default)]
pub struct Current {
    pub steps: Vec<Step>,
    pub dropped: Dropped,
    /// Files of the build that no trace is known to be of.
    pub untraced: BTreeSet<String>,
}

fn has_ending(path: &str, ending: &str) -> bool {
    Path::new(path).extension().is_some_and(|own| own == ending)
}

impl Current {
    /// Only the first run is checked against the disk, and only if it `is_update`.
    pub fn of(runs: &[Parts], is_update: bool, cargo: &[CargoBuild]) -> Self {
        let mut current = Self::default();
        let earlier: &[Step] = if is_update { &runs[0].steps } else { &[] };
        let old_ids: HashSet<_> = earlier.iter().map(|step| step.id).collect();
        runs.iter().for_each(|run| current.add_run(run, runs));
        if is_update {
            current.drop_unused(earlier, &runs[0], cargo);
            for step in current.steps.iter_mut().filter(|step| old_ids.contains(&step.id)) {
                step.is_stale |= step
                    .outputs
                    .iter()
                    .any(|at| !at.is_unchanged() && Path::new(&at.path).exists());
                if step.is_stale {
                    current.dropped.parts.extend(step.traces.drain(..));
                    current.dropped.processes.insert(step.id);
                    let is_code = !step.facts.is_empty() && !step.is_build_tool;
                    current
                        .untraced
                        .extend(step.outputs.iter().filter(|_| is_code).map(|at| at.path.clone()));
                }
            }
        }
        current.drop_artifacts(runs, &old_ids);
        current
    }

    fn drop_step(&mut self, step: Step) {
        self.dropped.processes.insert(step.id);
        self.dropped.parts.extend(step.traces);
    }

    /// Its steps replace those that wrote the same files.
    fn add_run(&mut self, run: &Parts, runs: &[Parts]) {
        let mut new = run.steps.clone();
        let writers: HashMap<_, _> = (0..)
            .zip(&run.steps)
            .flat_map(|(at, step)| {
                step.outputs.iter().flat_map(|output| output.names()).map(move |name| (name, at))
            })
            .collect();
        for mut step in std::mem::take(&mut self.steps) {
            let all = step.outputs.len();
            let replaced: Vec<_> = step
                .outputs
                .extract_if(.., |output| output.names().any(|name| writers.contains_key(name)))
                .collect();
            // `ar r` names only the members that it replaces.
            for archive in replaced
                .iter()
                .filter(|at| has_ending(&at.path, "a") && writers.contains_key(&at.path))
            {
                let (members, writer): (_, &mut Step) = (
                    file::member_names(Path::new(&archive.path)),
                    &mut new[writers[&archive.path]],
                );
                let is_member = |input: &&String| {
                    members.contains(input.rsplit('/').next().unwrap_or_default())
                };
                let name = |path: &str| Path::new(path).file_name().map(ToOwned::to_owned);
                let given: HashSet<_> = writer.inputs.iter().map(|input| name(input)).collect();
                writer.inputs.extend(
                    step.inputs
                        .iter()
                        .filter(is_member)
                        .filter(|input| !given.contains(&name(input)))
                        .cloned(),
                );
            }
            if step.outputs.len() == all {
                self.steps.push(step);
            } else if !step.outputs.is_empty()
                && step.outputs.iter().all(|at| has_ending(&at.path, "o"))
            {
                // `cc -c a.c b.c`, of which one has been compiled again.
                let modules = runs.iter().flat_map(Parts::modules).filter(|module| {
                    replaced.iter().any(|at| module.object() == Path::new(&at.path))
                });
                let gone: HashSet<_> =
                    modules.filter_map(|module| module.info.get(fact::PART_OF)).collect();
                self.dropped
                    .parts
                    .extend(step.traces.extract_if(.., |part| gone.contains(&**part)));
                self.steps.push(step);
            } else {
                self.drop_step(step);
            }
        }
        self.steps.extend(new);
    }

    /// An earlier step stays if it made an end product that is still there, or an input of one that stays.
    fn drop_unused(&mut self, earlier: &[Step], parts: &Parts, cargo: &[CargoBuild]) {
        let consumed: HashSet<_> = earlier.iter().flat_map(|step| &step.inputs).collect();
        let old_ids: HashSet<_> = earlier.iter().map(|step| step.id).collect();
        let units: HashSet<_> =
            cargo.iter().flat_map(|build| &build.units).map(|unit| &unit.fingerprint).collect();
        let is_root = |step: &Step| match &step.unit {
            _ if !old_ids.contains(&step.id) => true,
            Some(unit) if cargo.iter().any(|build| Path::new(unit).starts_with(&build.folder)) => {
                units.contains(unit)
            }
            _ => {
                let names = || step.outputs.iter().flat_map(|output| output.names());
                names().all(|name| !consumed.contains(name))
                    && names().any(|name| Path::new(name).exists())
            }
        };
        let by_part: HashMap<_, _> = parts
            .modules()
            .iter()
            .filter_map(|at| Some((at.info.get(fact::PART_OF)?, at)))
            .collect();
        let has_source = |step: &Step| {
            let module = step
                .traces
                .first()
                .and_then(|part| by_part.get(&**part))
                .filter(|at| at.info.name() == step.name);
            module.is_none_or(|module| module.in_directory(&step.name).exists())
        };
        let writers: HashMap<_, _> = self
            .steps
            .iter()
            .enumerate()
            .flat_map(|(at, step)| {
                step.outputs.iter().flat_map(|output| output.names()).map(move |name| (name, at))
            })
            .collect();
        let mut is_used: Vec<_> =
            self.steps.iter().map(|step| is_root(step) && has_source(step)).collect();
        let mut open: Vec<_> = (0..is_used.len()).filter(|&at| is_used[at]).collect();
        while let Some(at) = open.pop() {
            let needs =
                self.steps[at].inputs.iter().filter_map(|input| writers.get(input).copied());
            open.extend(needs.filter(|&need| !std::mem::replace(&mut is_used[need], true)));
        }
        for (step, is_used) in std::mem::take(&mut self.steps).into_iter().zip(is_used) {
            if is_used { self.steps.push(step) } else { self.drop_step(step) }
        }
    }

    /// One stays if the step that wrote its file does, and is of its run.
    fn drop_artifacts(&mut self, runs: &[Parts], old_ids: &HashSet<u64>) {
        let kept: HashSet<_> = self
            .steps
            .iter()
            .filter(|step| !step.is_stale)
            .flat_map(|step| step.outputs.iter().map(|at| (step.id, &at.path)))
            .collect();
        for run in runs {
            let outputs = run
                .steps
                .iter()
                .flat_map(|step| step.outputs.iter().map(move |output| (step.id, output)));
            let writers: HashMap<_, _> = outputs
                .flat_map(|(id, output)| output.names().map(move |name| (name, (id, &output.path))))
                .collect();
            let is_old = run.steps.first().is_some_and(|step| old_ids.contains(&step.id));
            let artifacts = run.artifacts().iter().filter(|at| {
                writers.get(&at.header.path).map_or(is_old, |writer| !kept.contains(writer))
            });
            self.dropped
                .parts
                .extend(artifacts.filter_map(|artifact| artifact.header.part_of.clone()));
        }
    }

    /// Adds the objects that are linked, lie among the build's own, and were never seen being made.
    pub fn add_unknown_objects(&mut self) {
        let outputs: HashSet<_> = self
            .steps
            .iter()
            .flat_map(|step| &step.outputs)
            .map(|at| Path::new(&at.path))
            .collect();
        let folders: HashSet<_> = outputs.iter().filter_map(|path| path.parent()).collect();
        let is_unknown = |path: &Path| {
            !outputs.contains(path)
                && path.parent().is_some_and(|folder| folders.contains(folder))
                && path.exists()
        };
        let inputs = self.steps.iter().flat_map(|step| &step.inputs);
        self.untraced.extend(
            inputs.filter(|input| has_ending(input, "o") && is_unknown(Path::new(input))).cloned(),
        );
    }

    /// The hashes of the units whose steps are all here, and current.
    pub fn recorded_units<'b>(&self, build: &'b CargoBuild) -> HashSet<&'b str> {
        // A crate that only the build used has no traces, and may ship now.
        let shipped: HashSet<_> = self
            .steps
            .iter()
            .filter(|step| !step.is_build_tool)
            .flat_map(|step| &step.inputs)
            .filter(|at| has_ending(at, "rlib"))
            .collect();
        let mut is_current: HashMap<&str, bool> = HashMap::new();
        for (step, unit) in self.steps.iter().filter_map(|step| Some((step, step.unit.as_deref()?)))
        {
            let lacks_traces =
                step.is_build_tool && step.outputs.iter().any(|at| shipped.contains(&at.path));
            *is_current.entry(unit).or_insert(true) &= !step.is_stale && !lacks_traces;
        }
        build
            .units
            .iter()
            .filter(|unit| is_current.get(&*unit.fingerprint) == Some(&true))
            .map(|unit| &*unit.hash)
            .collect()
    }
}
