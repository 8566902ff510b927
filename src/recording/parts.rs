//! A recording taken apart, so that some of its files can go into another.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::fact;

use super::graph::{BuildCommand, BuildGraph, Edges};
use super::times::{self, Times};
use super::{Artifact, Module, Recording, labels, manifest};

pub struct Parts {
    folder: PathBuf,
    recording: Recording,
    pub graph: BuildGraph,
}

/// What is to be left out of the new recording.
#[derive(Default)]
pub struct Dropped {
    /// Traces and artifacts, by their names as parts of their runs.
    pub parts: HashSet<String>,
    /// The process ids of commands.
    pub processes: HashSet<u64>,
}

impl Dropped {
    pub fn add_command(&mut self, command: &BuildCommand) {
        self.processes.insert(command.process);
        self.parts.extend(command.traces.iter().cloned());
        self.parts.extend(command.outputs.iter().filter_map(|output| output.artifact.clone()));
    }

    fn has(&self, part: Option<&str>) -> bool {
        part.is_some_and(|part| self.parts.contains(part))
    }

    pub fn has_module(&self, module: &Module) -> bool {
        self.has(module.info.get(fact::PART_OF))
    }
}

/// Links `file` into `folder`, or else copies it. A recording's files are never changed in place,
/// so two recordings may share them.
fn link(file: &Path, folder: &Path) -> io::Result<PathBuf> {
    let to = folder.join(file.file_name().unwrap_or_default());
    if fs::hard_link(file, &to).is_err_and(|error| error.kind() != io::ErrorKind::AlreadyExists) {
        fs::copy(file, &to)?;
    }
    Ok(to)
}

impl Parts {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut recording = Recording::default();
        recording.add(folder)?;
        Ok(Self { folder: folder.to_owned(), graph: recording.graph()?, recording })
    }

    pub fn modules(&self) -> &[Module] {
        &self.recording.modules
    }

    pub fn artifacts(&self) -> &[Artifact] {
        &self.recording.artifacts
    }

    /// Why the recording's runs were incomplete.
    pub fn gaps(&self) -> impl Iterator<Item = &String> {
        self.recording.manifests.iter().flat_map(|manifest| &manifest.gaps)
    }

    /// The files of the traces and artifacts, each with whether it is dropped.
    fn files<'p>(&'p self, dropped: &'p Dropped) -> impl Iterator<Item = (&'p PathBuf, bool)> {
        let traces = self.modules().iter().map(|at| (&at.path, dropped.has_module(at)));
        traces.chain(
            self.artifacts().iter().map(|at| (&at.file, dropped.has(at.header.part_of.as_deref()))),
        )
    }

    pub fn link_into(&self, folder: &Path) -> io::Result<()> {
        self.files(&Dropped::default()).try_for_each(|(file, _)| link(file, folder).map(drop))
    }

    /// Completes a folder that [`Self::link_into`] has filled: removes the dropped files, and
    /// writes the times and manifests of the rest. Neither the graph nor the gaps are written.
    pub fn finish_in(&self, folder: &Path, dropped: &Dropped) -> io::Result<()> {
        for (file, _) in self.files(dropped).filter(|(_, is_dropped)| *is_dropped) {
            fs::remove_file(folder.join(file.file_name().unwrap_or_default()))?;
        }
        let mut gone: HashSet<&str> = dropped.parts.iter().map(String::as_str).collect();
        gone.extend(self.recording.graph_parts.iter().map(String::as_str));
        for times in &self.recording.times {
            let part = times.part_of.as_deref().unwrap_or_default();
            let name = Path::new(&manifest::file_name(manifest::run_of(part)))
                .with_extension(times::FORMAT.name);
            let is_whole = !times.processes.is_empty()
                && times.processes.iter().all(|process| !dropped.processes.contains(&process.id));
            if is_whole && link(&self.folder.join(&name), folder).is_ok() {
                continue;
            }
            match without(times, &dropped.processes) {
                Some(rest) => _ = times::FORMAT.create(&folder.join(name), &rest)?,
                None => _ = gone.insert(part),
            }
        }
        for rest in self.recording.manifests.iter().filter_map(|manifest| manifest.without(&gone)) {
            manifest::FORMAT.create(&folder.join(manifest::file_name(&rest.run)), &rest)?;
        }
        Ok(())
    }

    /// Returns what an update has taken out of this recording, and what it has put in from the
    /// `later` runs. The files that were taken out are linked into `aside`, so that they can be
    /// read after this recording's folder has gone. The graph and the modules that stay move from
    /// `self` into the results. The `edges` are those of the old graph and of the new one.
    pub fn take_changes(
        &mut self,
        later: &[Self],
        new_graph: BuildGraph,
        edges: [Edges; 2],
        dropped: &Dropped,
        aside: &Path,
    ) -> Result<[Recording; 2]> {
        let mut old = Vec::new();
        for (file, _) in self.files(dropped).filter(|(_, is_dropped)| *is_dropped) {
            old.push(link(file, aside)?);
        }
        let new =
            later.iter().flat_map(|run| run.files(dropped)).filter(|(_, is_dropped)| !is_dropped);
        let new = recording_of(new.map(|(file, _)| file))?;
        let (old_graph, [old_edges, new_edges]) = (std::mem::take(&mut self.graph), edges);
        let sides = [(recording_of(&old)?, old_graph, old_edges), (new, new_graph, new_edges)];
        let kept = self.recording.modules.extract_if(.., |module| !dropped.has_module(module));
        let unchanged: Arc<[_]> = kept.collect();
        Ok(sides.map(|(side, graph, edges)| Recording {
            unchanged: unchanged.clone(),
            whole_graph: Some(graph.into()),
            whole_edges: Some(edges.into()),
            ..side
        }))
    }

    /// A recording of only the traces and artifacts.
    pub fn contents(&self) -> Result<Recording> {
        recording_of(self.files(&Dropped::default()).map(|(file, _)| file))
    }
}

fn recording_of<'f>(files: impl IntoIterator<Item = &'f PathBuf>) -> Result<Recording> {
    let mut recording = Recording::default();
    for file in files {
        match super::is_trace_file(file) {
            true => recording.modules.extend(Module::open(file)?),
            false => recording.artifacts.extend(Artifact::open(file)?),
        }
    }
    labels::sort_and_label(&mut recording.modules)?;
    super::artifact::drop_linked_objects(&mut recording.artifacts);
    super::artifact::sort_and_label(&mut recording.artifacts);
    Ok(recording)
}

/// The times without these commands and the processes under them. `None` if no process is left.
fn without(times: &Times, commands: &HashSet<u64>) -> Option<Times> {
    let parents: HashMap<_, _> =
        times.processes.iter().map(|process| (process.id, process.parent)).collect();
    let is_dropped = |id| {
        std::iter::successors(Some(id), |id| *parents.get(id)?)
            .take(parents.len())
            .any(|id| commands.contains(&id))
    };
    let mut rest = times.clone();
    rest.processes.retain(|process| !is_dropped(process.id));
    let dropped: u64 =
        times.processes.iter().filter(|at| commands.contains(&at.id)).map(|at| at.cpu).sum();
    rest.cpu = times.cpu.saturating_sub(dropped);
    rest.wall = (times.wall as f64 * rest.cpu as f64 / times.cpu.max(1) as f64) as u64;
    (!rest.processes.is_empty()).then_some(rest)
}
