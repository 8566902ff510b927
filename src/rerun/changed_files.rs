//! Finds what has changed on disk since a command was recorded, to say why it behaves otherwise.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashSet;
use passdelta::engine::module_info::{ModuleInfo, fact};

use super::plan::Plan;
use super::task::TaskId;
use crate::compilers::provenance::content_hash;
use crate::recording::graph::{File, FileId};
use crate::support::figures::counted;
use crate::support::message::printable;

const NAME_CHARS: usize = 300;
const NAMED: usize = 5;

/// Each is a clause that names one file.
#[derive(Default)]
pub struct ChangedFiles {
    pub clauses: Vec<String>,
    seen: HashSet<PathBuf>,
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), NAME_CHARS).into_owned()
}

impl ChangedFiles {
    /// For a trace, which has the hashes of the sources on its command line.
    pub fn add_sources(&mut self, info: &ModuleInfo, directory: &Path) {
        for (hash, source) in info.all(fact::SOURCE).filter_map(|text| text.split_once(' ')) {
            let path: PathBuf = directory.join(source).components().collect();
            let state = match content_hash(&path) {
                Some(current) if current == hash => continue,
                Some(_) => "has changed",
                // The fact does not hold the bytes of a name that is not UTF-8.
                None if source.contains("\\x") => continue,
                None => "has been removed",
            };
            if self.seen.insert(path.canonicalize().unwrap_or(path)) {
                let source = printable(source, NAME_CHARS);
                self.clauses.push(format!("the source {source} {state} since the recording"));
            }
        }
    }

    fn add_file(&mut self, file: &File, was_missed: bool) {
        let Some(content) = file.content else { return };
        if !self.seen.insert(file.path.clone()) || file.is_unchanged() {
            return;
        }
        let state = match file.path.metadata() {
            Err(_) if was_missed => "has been removed",
            // The command has done without it, as it does without a cache.
            Err(_) => return,
            Ok(now) if content.checksum.is_none() && now.len() == content.stamp.length => {
                "has been written again"
            }
            Ok(_) => "has changed",
        };
        self.clauses.push(format!("{} {state} since the recording", shown(&file.path)));
    }

    /// `traces` are the facts of the task's traces. If it has failed, `missing` has the paths at
    /// which it found nothing.
    pub fn add_task(
        &mut self,
        plan: &Plan,
        id: TaskId,
        traces: &[ModuleInfo],
        missing: Option<&BTreeSet<PathBuf>>,
    ) {
        let (graph, task) = (&plan.graph, &plan[id]);
        let command = &graph[task.command];
        // A source that the build itself made is made again, or is among the inputs below.
        let made: HashSet<_> = task.inputs.iter().map(|input| &graph[input.file].path).collect();
        self.seen.extend(made.into_iter().cloned());
        for info in traces {
            self.add_sources(info, &task.invocation.directory);
        }
        let sources = plan.edges.sources(graph, task.command);
        let is_read_only = |file: &&FileId| !graph.writes(task.command, &graph[**file].path);
        for &file in sources.iter().filter(is_read_only).chain(&command.programs) {
            self.add_file(
                &graph[file],
                missing.is_none_or(|paths| paths.contains(&graph[file].path)),
            );
        }
        for input in task.inputs.iter().filter(|input| is_read_only(&&input.file)) {
            let contents = graph[input.file].content.zip(graph[graph[input.producer].file].content);
            if contents.is_some_and(|(read, made)| read.differs_from(&made)) {
                let path = shown(&graph[input.file].path);
                self.clauses
                    .push(format!("{path} was built again after {} had read it", task.name));
            }
        }
    }

    /// For a file that a task has read now, and of which the recording knows nothing.
    pub fn add_if_newer(&mut self, path: &Path, command_start: u64) {
        let start = UNIX_EPOCH + Duration::from_nanos(command_start);
        let modified = path
            .metadata()
            .ok()
            .filter(|file| file.is_file())
            .and_then(|file| file.modified().ok());
        if modified.is_some_and(|time| time > start) && self.seen.insert(path.to_owned()) {
            self.clauses.push(format!("{} has been written since the recording", shown(path)));
        }
    }

    /// `None` if no file has changed.
    pub fn text(&self) -> Option<String> {
        let mut named = self.clauses.iter().take(NAMED).cloned().collect::<Vec<_>>();
        let more = self.clauses.len() - named.len();
        named.extend(
            (more > 0).then(|| format!("and so for {}", counted(more as u64, "other file"))),
        );
        (!named.is_empty()).then(|| named.join("; "))
    }
}
