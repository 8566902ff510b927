//! A recording: a folder of traces, one for each pipeline run, and of the bytes of what was built.

mod archive;
mod artifact;
mod destination;
mod folder;
pub mod graph;
mod in_progress;
mod labels;
mod manifest;
mod module;
mod packed;
pub mod parts;
pub mod secret;
pub mod times;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{ModuleInfo, fact};

use crate::artifacts::measure::{self, Thoroughness};
use crate::support::message::printable;
use crate::support::parallel;
use crate::support::scratch::Scratch;

pub use archive::Archive;
pub use artifact::{Artifact, Measurement};
pub use destination::{Destination, copy_files};
pub use folder::{is_trace_file, list};
use graph::{BuildGraph, Edges, Role};
pub use in_progress::{DONE, PART, TraceInProgress, TraceOutput};
use manifest::Manifest;
pub use manifest::{RunWriter, STOPPED_AT_OVERFLOW, WrittenTrace};
pub use module::{FACTS_FOR_RERUNS, Module, Outcome};
pub use update::Update;

/// The modules in a folder, in no order and without labels.
pub fn modules_in(folder: &Path) -> Result<Vec<Module>> {
    let opened = parallel::map(&folder::list(folder)?.traces, |trace| Module::open(trace))?;
    Ok(opened.into_iter().flatten().collect())
}

/// Modules in an order, and with labels, that do not depend on how the build was scheduled.
#[derive(Default)]
pub struct Recording {
    modules: Vec<Module>,
    /// When comparing what an update changed, the modules that it left alone. They are not
    /// replayed.
    unchanged: Arc<[Module]>,
    /// When comparing what an update changed, the graph of the whole build.
    whole_graph: Option<Arc<BuildGraph>>,
    /// The edges of that graph, which the update has found already.
    whole_edges: Option<Arc<Edges>>,
    artifacts: Vec<Artifact>,
    manifests: Vec<Manifest>,
    times: Vec<times::Times>,
    graph_files: Vec<PathBuf>,
    /// The names of the `graph_files` as parts of their runs.
    graph_parts: Vec<String>,
    /// Why modules may be missing.
    gaps: Vec<String>,
    files: Vec<PathBuf>,
    /// The temporary folders that hold traces, kept here so that they are not removed yet.
    scratch: Vec<Scratch>,
}

impl Recording {
    /// Reads the headers in these folders or trace files, which together are one recording.
    pub fn open(paths: &[PathBuf], scratch: Vec<Scratch>) -> Result<Self> {
        let mut recording = Self { scratch, ..Self::default() };
        for path in paths {
            recording.add(path)?;
        }
        recording.apply_manifests();
        if recording.modules.is_empty() && recording.artifacts.is_empty() {
            bail!("the recording has no module that can be read: {}", recording.gaps.join("; "));
        }
        labels::sort_and_label(&mut recording.modules)?;
        let unlinked = artifact::drop_linked_objects(&mut recording.artifacts);
        for module in recording.modules.iter_mut().filter(|_| !unlinked.is_empty()) {
            module.is_left_unlinked = unlinked.contains(&*module.object().to_string_lossy());
        }
        artifact::sort_and_label(&mut recording.artifacts);
        Ok(recording)
    }

    /// Replaces the recording's artifacts by `binaries`. Each is either a recorded artifact, or a
    /// file that is measured now with the given `thoroughness`.
    pub fn choose(&mut self, binaries: &[PathBuf], thoroughness: Thoroughness) -> Result<()> {
        let (mut stored, mut seen) = (std::mem::take(&mut self.artifacts), HashSet::default());
        for binary in binaries {
            let real = binary.canonicalize().or_else(|_| std::path::absolute(binary))?;
            let hash = measure::code_hash(&real).ok();
            let has_hash = |artifact: &Artifact| Some(&artifact.header.code_hash) == hash.as_ref();
            let is_there = |artifact: &Artifact| Path::new(&artifact.header.path) == real;
            let position =
                stored.iter().position(|artifact| is_there(artifact) && has_hash(artifact));
            let position = position.or_else(|| stored.iter().position(is_there));
            let position = position.or_else(|| stored.iter().position(has_hash));
            let position = position.or_else(|| {
                stored
                    .iter()
                    .position(|artifact| !real.exists() && Path::new(&artifact.label) == binary)
            });
            if !seen.insert(real.clone()) {
                continue;
            }
            let artifact = match position {
                Some(position) => stored.remove(position),
                None => self.measure(&real, thoroughness)?,
            };
            self.artifacts.push(Artifact { chosen_path: hash.map(|_| real), ..artifact });
        }
        let left_out: HashSet<_> = stored.iter().map(|artifact| &artifact.file).collect();
        self.files.retain(|file| !left_out.contains(file));
        artifact::sort_and_label(&mut self.artifacts);
        let scratch = Scratch::new()?;
        let mut note = RunWriter::new(scratch.path());
        note.manifest.left_out = stored.into_iter().filter_map(|at| at.header.part_of).collect();
        self.files.push(note.finish(&[])?);
        self.scratch.push(scratch);
        Ok(())
    }

    fn measure(&mut self, binary: &Path, thoroughness: Thoroughness) -> Result<Artifact> {
        let scratch = Scratch::new()?;
        let file =
            Measurement::take(binary, None, thoroughness, scratch.path())?.keep(scratch.path())?;
        self.files.push(file.clone());
        self.scratch.push(scratch);
        Artifact::open(&file)?.map_err(anyhow::Error::msg)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let listing = folder::list(path)?;
        if listing.files().next().is_none() {
            bail!("{} holds no recording; make one with --record DIR", path.display());
        }
        for opened in parallel::map(&listing.traces, |trace| Module::open(trace))? {
            match opened {
                Ok(module) => self.modules.push(module),
                Err(damage) => self.gaps.push(damage),
            }
        }
        for opened in parallel::map(&listing.artifacts, |file| Artifact::open(file))? {
            match opened {
                Ok(artifact) => self.artifacts.push(artifact),
                Err(damage) => self.gaps.push(damage),
            }
        }
        for file in &listing.times {
            match times::FORMAT.read(file)? {
                Ok(times) => self.times.push(times),
                Err(damage) => self.gaps.push(damage),
            }
        }
        for file in &listing.graphs {
            match graph::read_part(file)? {
                Ok(part) => {
                    self.graph_files.push(file.clone());
                    self.graph_parts.extend(part);
                }
                Err(damage) => self.gaps.push(damage),
            }
        }
        for marker in &listing.incomplete {
            self.gaps.extend(folder::read_reasons(marker)?);
        }
        for file in &listing.manifests {
            self.add_manifest(file)?;
        }
        self.files.extend(listing.files().cloned());
        // A trace that is named alone is whole if it was the only one of its run.
        let part = self.modules.last().and_then(|module| module.info.get(fact::PART_OF));
        let run = part.filter(|_| path.is_file()).map(|part| manifest::run_of(part).to_owned());
        if let Some(run) = run.filter(|run| self.manifests.iter().all(|known| known.run != *run))
            && let file = path.with_file_name(manifest::file_name(&run))
            && file.is_file()
        {
            self.add_manifest(&file)?.into_iter().for_each(Manifest::keep_only_traces);
            self.files.push(file);
        }
        Ok(())
    }

    fn add_manifest(&mut self, file: &Path) -> Result<Option<&mut Manifest>> {
        let read = manifest::FORMAT.read(file)?.map_err(|damage| self.gaps.push(damage));
        Ok(read.ok().map(|manifest| self.manifests.push_mut(manifest)))
    }

    /// Finds the files that the manifests list but that are missing, and gives modules the facts
    /// that they share.
    fn apply_manifests(&mut self) {
        let of_modules = self.modules.iter().filter_map(|module| module.info.get(fact::PART_OF));
        let of_artifacts = self.artifacts.iter().filter_map(|at| at.header.part_of.as_deref());
        let of_times = self.times.iter().filter_map(|at| at.part_of.as_deref());
        let mut present: HashSet<_> = of_modules.chain(of_artifacts).chain(of_times).collect();
        present.extend(self.graph_parts.iter().map(String::as_str));
        let runs: HashSet<_> = self.manifests.iter().map(|manifest| &*manifest.run).collect();
        if present.iter().any(|part| !runs.contains(manifest::run_of(part))) {
            let gap = "a manifest is missing: passdelta was killed, or not all files were copied";
            self.gaps.push(gap.to_owned());
        }
        present.extend(self.manifests.iter().flat_map(|at| &at.left_out).map(String::as_str));
        for manifest in &self.manifests {
            self.gaps.extend(manifest.gaps.iter().cloned().chain(manifest.missing(&present)));
        }
        let mut seen = HashSet::default();
        self.gaps.retain(|gap| seen.insert(gap.clone()));

        let mut commands = HashMap::default();
        for Manifest { run, commands: of_run, .. } in &mut self.manifests {
            for (index, facts) in of_run.drain(..).enumerate() {
                let info = ModuleInfo { facts };
                commands.insert((&**run, index), (module::command_hash(&info), Arc::new(info)));
            }
        }
        for module in &mut self.modules {
            let run = module.info.get(fact::PART_OF).map(manifest::run_of);
            let key = run.zip(module.info.get(fact::COMMAND).and_then(|at| at.parse().ok()));
            if let Some((hash, facts)) = key.and_then(|key| commands.get(&key)).cloned() {
                (module.command_hash, module.shared_facts) = (hash, Some(facts));
            }
        }
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// All modules whose code may be in the recording's artifacts.
    pub fn source_modules(&self) -> impl Iterator<Item = &Module> + Clone {
        self.modules.iter().chain(&*self.unchanged)
    }

    /// Some artifacts may have a `problem` instead of bytes.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// The times of each run that was timed.
    pub fn times(&self) -> &[times::Times] {
        &self.times
    }

    /// One graph with the commands of all the recording's runs.
    pub fn graph(&self) -> Result<BuildGraph> {
        let mut graphs = self.graph_files.iter().map(|file| graph::read(file));
        let mut whole = graphs.next().transpose()?.unwrap_or_default();
        for graph in graphs {
            whole.append(&graph?);
        }
        self.attach_artifacts_by_path(&mut whole);
        Ok(whole)
    }

    /// The same for those who only read it. For a side of an update, it also has the commands of
    /// the modules that stayed.
    pub fn whole_graph(&self) -> Result<Arc<BuildGraph>> {
        self.whole_graph.clone().map_or_else(|| self.graph().map(Arc::new), Ok)
    }

    /// The edges of `graph`, which [`Self::whole_graph`] has returned.
    pub fn whole_edges(&self, graph: &BuildGraph) -> Arc<Edges> {
        self.whole_edges.clone().unwrap_or_else(|| Edges::new(graph).into())
    }

    /// Whether one run may have linked what another has compiled.
    pub fn has_several_runs(&self) -> bool {
        self.times.len() > 1 || self.whole_graph.is_some()
    }

    /// Matches artifacts to outputs by path, since version 1 of the graph's format does not say
    /// which output an artifact was measured from.
    fn attach_artifacts_by_path(&self, graph: &mut BuildGraph) {
        let mut outputs: Vec<_> = graph.output_ids().collect();
        let attached: HashSet<_> =
            outputs.iter().filter_map(|&output| graph[output].artifact.clone()).collect();
        outputs.retain(|output| graph[output.command].is_guessed);
        outputs.sort_by_key(|output| graph[output.command].start);
        let mut last_writers = HashMap::default();
        for output in outputs {
            for file in graph[output].files() {
                last_writers.insert(graph[file].path.clone(), output);
            }
        }
        for Artifact { header, .. } in &self.artifacts {
            if header.part_of.as_ref().is_some_and(|part| !attached.contains(part))
                && let Some(&output) = last_writers.get(Path::new(&header.path))
            {
                graph[output].artifact.clone_from(&header.part_of);
                graph[output].role = if header.is_linked { Role::Linked } else { Role::Declared };
            }
        }
    }

    /// Fails if the recording has only artifacts. Views that need passes call this.
    pub fn require_modules(&self) -> Result<()> {
        if self.modules.is_empty() {
            bail!(
                "this input has bytes but no passes; `passdelta size` lists them. For the passes, \
                 record its build: passdelta --record DIR -- COMMAND"
            );
        }
        Ok(())
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Why modules may be missing: the build failed, or a trace was lost or cannot be opened.
    pub fn gaps(&self) -> &[String] {
        &self.gaps
    }

    /// Whether any of the traces will be removed when passdelta ends.
    pub fn has_temporary_files(&self) -> bool {
        self.modules.iter().any(|module| self.is_temporary(module))
    }

    /// Whether this run has just made the module's trace.
    pub fn is_temporary(&self, module: &Module) -> bool {
        self.scratch.iter().any(|folder| module.path.starts_with(folder.path()))
    }

    /// Whether nothing is missing, cut off or damaged. Replays the modules that have not been
    /// replayed yet.
    pub fn is_complete(&self) -> Result<bool> {
        for module in &self.modules {
            if *module.outcome()? != Outcome::Finished {
                return Ok(false);
            }
        }
        Ok(self.gaps.is_empty())
    }

    /// Refuses a source that was filtered before passdelta saw it, whose totals would be wrong.
    pub fn require_every_change(&self) -> Result<()> {
        match self.modules.iter().find_map(|module| module.info.get(fact::FILTERED)) {
            Some(missing) => {
                bail!("this view needs every change, but {}", printable(missing, 1000))
            }
            None => Ok(()),
        }
    }

    /// Whether any module has this measurement.
    pub fn captured(&self, capture: Capture) -> bool {
        self.modules.iter().any(|module| module.info.captured(capture))
    }

    /// Runs `work` on all cores, and gives its results to `take` in the order of the modules.
    /// Only a few results are held at a time.
    pub fn for_each_module<'a, T: Send>(
        &'a self,
        work: impl Fn(&'a Module) -> Result<T> + Sync,
        take: impl FnMut(&'a Module, T) -> Result<()>,
    ) -> Result<()> {
        parallel::map_in_order(&self.modules, work, take)
    }
}
