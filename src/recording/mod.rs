//! A recording: a folder of traces, one for each pipeline run, and of the bytes of what was built.

mod artifact;
mod destination;
mod folder;
mod in_progress;
mod labels;
mod module;
mod parallel;
pub mod signature;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::fact;

use crate::artifacts::measure;
use crate::support::message::printable;
use crate::support::scratch::Scratch;

pub use artifact::{Artifact, Measurement};
pub use destination::Destination;
pub use folder::{is_trace_file, mark_incomplete};
pub use in_progress::{DONE, PART, TraceInProgress, TraceOutput, compress_trace};
pub use module::{Module, Outcome};

/// Modules in an order, and with labels, that do not depend on how the build was scheduled.
#[derive(Default)]
pub struct Recording {
    modules: Vec<Module>,
    artifacts: Vec<Artifact>,
    /// Why modules may be missing.
    gaps: Vec<String>,
    files: Vec<PathBuf>,
    /// Keeps temporary traces in place.
    scratch: Vec<Scratch>,
}

impl Recording {
    /// Reads the headers in these folders or trace files, which together are one recording.
    pub fn open(paths: &[PathBuf], scratch: Vec<Scratch>) -> Result<Self> {
        let mut recording = Self { scratch, ..Self::default() };
        for path in paths {
            recording.add(path)?;
        }
        if recording.modules.is_empty() && recording.artifacts.is_empty() {
            bail!("the recording has no module that can be read: {}", recording.gaps.join("; "));
        }
        labels::sort_and_label(&mut recording.modules)?;
        artifact::drop_linked_objects(&mut recording.artifacts);
        artifact::sort_and_label(&mut recording.artifacts);
        Ok(recording)
    }

    /// Puts these in place of its artifacts. Each is one of them, or else a file to measure now.
    pub fn choose(&mut self, binaries: &[PathBuf]) -> Result<()> {
        let (mut stored, mut seen) = (std::mem::take(&mut self.artifacts), HashSet::new());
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
                None => self.measure(&real)?,
            };
            self.artifacts.push(Artifact { chosen_path: hash.map(|_| real), ..artifact });
        }
        self.files.retain(|file| stored.iter().all(|artifact| artifact.file != *file));
        artifact::sort_and_label(&mut self.artifacts);
        Ok(())
    }

    fn measure(&mut self, binary: &Path) -> Result<Artifact> {
        let scratch = Scratch::new()?;
        let file = Measurement::of(binary, None, scratch.path())?.keep(scratch.path())?;
        self.files.push(file.clone());
        self.scratch.push(scratch);
        Artifact::open(&file)?.map_err(anyhow::Error::msg)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let listing = folder::list(path)?;
        if listing.traces.is_empty()
            && listing.artifacts.is_empty()
            && listing.incomplete.is_empty()
        {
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
        for marker in &listing.incomplete {
            self.gaps.extend(folder::read_reasons(marker)?);
        }
        self.files
            .extend(listing.traces.into_iter().chain(listing.artifacts).chain(listing.incomplete));
        Ok(())
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// Some may have a problem instead of bytes.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// For a view that has nothing to say of a program alone.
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

    /// Whether this run has just made the module's trace.
    pub fn is_temporary(&self, module: &Module) -> bool {
        self.scratch.iter().any(|folder| module.path.starts_with(folder.path()))
    }

    /// Whether nothing is missing, cut off or damaged. Replays the modules that are not yet.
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
