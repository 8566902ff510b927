//! What one run put into a recording. It is written last, so a run without one is not whole.
//!
//! Each trace and artifact names its run and its number in it, so files may be renamed or moved.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use passdelta::engine::module_info::{ModuleInfo, fact};
use passdelta::engine::trace::trace_file_name;
use serde::{Deserialize, Serialize};

use super::artifact::Measurement;
use super::graph::{self, BuildGraph};
use super::in_progress::compress_trace;
use super::packed::Format;
use super::times::{self, Times};
use crate::support::figures::counted;

/// The extension of a file whose lines say why modules may be missing.
pub const INCOMPLETE: &str = "incomplete";
/// The only gap that still lets a build be rerun, as far as it got.
pub const STOPPED_AT_OVERFLOW: &str = "the build stopped at a link that overflowed";
pub const FORMAT: Format = Format { name: "manifest", version: 1 };

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub run: String,
    /// The names of the modules, the artifacts and the other files, by number.
    traces: BTreeMap<u32, String>,
    artifacts: BTreeMap<u32, String>,
    others: BTreeMap<u32, String>,
    /// Why the run is incomplete.
    pub gaps: Vec<String>,
    /// The facts of commands that are too long to repeat in each of their traces.
    pub commands: Vec<Vec<(String, String)>>,
    /// Artifacts of other runs that `--binary` has left out.
    pub left_out: Vec<String>,
}

pub fn file_name(run: &str) -> String {
    format!("run-{run}.{}", FORMAT.name)
}

/// The id of the run in a [`fact::PART_OF`].
pub fn run_of(part: &str) -> &str {
    part.split(' ').next().unwrap_or(part)
}

impl Manifest {
    pub fn keep_only_traces(&mut self) {
        self.artifacts.clear();
        self.others.clear();
    }

    /// A copy of the manifest without these parts, and without its gaps. `None` if no part is left.
    pub fn without(&self, parts: &HashSet<&str>) -> Option<Self> {
        let mut rest = Self { gaps: Vec::new(), ..self.clone() };
        let own = parts.iter().filter_map(|part| part.strip_prefix(&self.run)?.strip_prefix(' '));
        let numbers: HashSet<u32> = own.filter_map(|number| number.parse().ok()).collect();
        let lists = [&mut rest.traces, &mut rest.artifacts, &mut rest.others];
        let left = lists.map(|list| {
            list.retain(|number, _| !numbers.contains(number));
            list.len()
        });
        (left != [0; 3]).then_some(rest)
    }

    /// A message that names the run's files that are not among `present`, if there are any.
    pub fn missing(&self, present: &HashSet<&str>) -> Option<String> {
        let parts = self.traces.iter().chain(&self.artifacts).chain(&self.others);
        let mut missing =
            parts.filter(|(number, _)| !present.contains(&*format!("{} {number}", self.run)));
        let (_, first) = missing.next()?;
        Some(match missing.count() as u64 {
            0 => format!("its file for {first} is missing"),
            more => format!("its files for {first} and {} are missing", counted(more, "other")),
        })
    }
}

/// Fills a folder with the files of one run.
pub struct RunWriter {
    folder: PathBuf,
    pub manifest: Manifest,
    parts: u32,
}

pub struct WrittenTrace {
    number: u32,
    pub path: PathBuf,
}

impl RunWriter {
    pub fn new(folder: &Path) -> Self {
        // Borrow the random id that ends every generated file name.
        let run = trace_file_name("").trim_start_matches('-').replace(".trace", "");
        Self {
            folder: folder.to_owned(),
            manifest: Manifest { run, ..Manifest::default() },
            parts: 0,
        }
    }

    fn next_part(&mut self) -> String {
        self.parts += 1;
        format!("{} {}", self.manifest.run, self.parts)
    }

    /// Compresses a trace into the folder. Returns `None` if the trace stops within its header.
    pub fn add_trace(
        &mut self,
        trace: impl BufRead,
        more: ModuleInfo,
    ) -> io::Result<Option<WrittenTrace>> {
        let more = more.with(fact::PART_OF, self.next_part());
        Ok(compress_trace(trace, &more, &self.folder)?.map(|(path, name)| {
            self.manifest.traces.insert(self.parts, name);
            WrittenTrace { number: self.parts, path }
        }))
    }

    pub fn remove_trace(&mut self, trace: &WrittenTrace) -> io::Result<()> {
        self.manifest.traces.remove(&trace.number);
        fs::remove_file(&trace.path)
    }

    /// Returns the artifact's name as a part of this run.
    pub fn add_artifact(&mut self, mut measurement: Measurement) -> io::Result<String> {
        let part = self.next_part();
        measurement.header.part_of = Some(part.clone());
        measurement.keep(&self.folder)?;
        self.manifest.artifacts.insert(self.parts, measurement.header.path);
        Ok(part)
    }

    pub fn add_times(&mut self, times: &mut Times) -> io::Result<()> {
        times.part_of = Some(self.next_part());
        self.manifest.others.insert(self.parts, "the build's times".to_owned());
        times::FORMAT.create(&self.own_file(&times::FORMAT), times).map(drop)
    }

    pub fn add_graph(&mut self, graph: &BuildGraph) -> io::Result<()> {
        let part = self.next_part();
        self.manifest.others.insert(self.parts, "the build graph".to_owned());
        graph::write(graph, part, &self.own_file(&graph::FORMAT))
    }

    /// The trace's name as a part of this run, as its header has it.
    pub fn part_of(&self, trace: &WrittenTrace) -> String {
        format!("{} {}", self.manifest.run, trace.number)
    }

    fn own_file(&self, format: &Format) -> PathBuf {
        self.folder.join(file_name(&self.manifest.run)).with_extension(format.name)
    }

    pub fn has_artifacts(&self) -> bool {
        !self.manifest.artifacts.is_empty()
    }

    /// Writes the manifest, and returns its path.
    pub fn finish(mut self, gaps: &[String]) -> io::Result<PathBuf> {
        let path = self.own_file(&FORMAT);
        self.manifest.gaps = gaps.iter().map(|gap| gap.replace('\n', " ")).collect();
        if !gaps.is_empty() {
            fs::write(path.with_extension(INCOMPLETE), self.manifest.gaps.join("\n") + "\n")?;
        }
        FORMAT.create(&path, &self.manifest)?;
        Ok(path)
    }
}
