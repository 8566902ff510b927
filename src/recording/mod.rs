//! A recording: a folder of traces, one for each pipeline run.

mod destination;
mod folder;
mod in_progress;
mod labels;
mod module;
mod parallel;
pub mod signature;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::fact;

use crate::support::message::printable;
use crate::support::scratch::Scratch;

pub use destination::Destination;
pub use folder::{is_trace_file, mark_incomplete};
pub use in_progress::{DONE, PART, TraceInProgress, TraceOutput, compress_trace};
pub use module::{Module, Outcome};

/// Modules in an order, and with labels, that do not depend on how the build was scheduled.
pub struct Recording {
    modules: Vec<Module>,
    /// Why modules may be missing.
    gaps: Vec<String>,
    files: Vec<PathBuf>,
    /// Keeps temporary traces in place.
    scratch: Vec<Scratch>,
}

impl Recording {
    /// Reads the headers in these folders or trace files, which together are one recording.
    pub fn open(paths: &[PathBuf], scratch: Vec<Scratch>) -> Result<Self> {
        let mut recording =
            Self { modules: Vec::new(), gaps: Vec::new(), files: Vec::new(), scratch };
        for path in paths {
            recording.add(path)?;
        }
        if recording.modules.is_empty() {
            bail!("the recording has no module that can be read: {}", recording.gaps.join("; "));
        }
        labels::sort_and_label(&mut recording.modules)?;
        Ok(recording)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let listing = folder::list(path)?;
        if listing.traces.is_empty() && listing.incomplete.is_empty() {
            bail!("{} holds no recording; make one with --record DIR", path.display());
        }
        for opened in parallel::map(&listing.traces, |trace| Module::open(trace))? {
            match opened {
                Ok(module) => self.modules.push(module),
                Err(damage) => self.gaps.push(damage),
            }
        }
        for marker in &listing.incomplete {
            self.gaps.extend(folder::read_reasons(marker)?);
        }
        self.files.extend(listing.traces.into_iter().chain(listing.incomplete));
        Ok(())
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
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
