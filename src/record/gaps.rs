//! Checks a recording against what the build has made: code that it compiled must have a trace.
//!
//! An object names its source. It is a gap if, in the build graph, it comes from something that
//! read a file of that name and was not observed, or if nothing was seen to make it. Code that the
//! build only copied, unpacked or assembled has no such reader.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::fact;

use super::products::NewObjects;
use super::run_graph::RunGraph;
use crate::artifacts::contents::Origin;
use crate::compilers::arguments::is_listed;
use crate::recording;
use crate::recording::graph::{CommandId, CommandKind};
use crate::support::figures::count;

const NAMED: usize = 5;
/// The endings of the files that assemblers and linkers name where a compiler names its source.
const NO_SOURCES: &str = "s S sx asm nasm o obj";
/// A codegen unit is not named after a file, so any Rust source stands for it.
const RUST_SOURCE: &str = ".rs";

/// The name of the source that an object's compiler must have read. `None` if no compiler made it.
fn source_name(object: &Origin) -> Option<&OsStr> {
    let source = object.source.as_deref()?;
    if object.member.as_ref().unwrap_or(&object.path).ends_with(".rcgu.o") {
        return source.contains("-cgu.").then_some(RUST_SOURCE.as_ref());
    }
    let (_, ending) = source.rsplit_once('.')?;
    Path::new(source).file_name().filter(|_| !is_listed(NO_SOURCES, ending))
}

struct UnexplainedRead<'a> {
    path: &'a Path,
    reader: CommandId,
}

struct Check<'a> {
    run: &'a RunGraph,
    /// For each file name, the commands that read such a file and had no observed compiler.
    unobserved_readers: HashMap<&'a OsStr, Vec<CommandId>>,
    /// The reads of new files that nothing was seen to make, by file name.
    unexplained: HashMap<&'a OsStr, Vec<UnexplainedRead<'a>>>,
}

impl<'a> Check<'a> {
    fn new(run: &'a RunGraph, folder: &Path) -> Result<Self> {
        let RunGraph { graph, edges, .. } = run;
        let modules = recording::modules_in(folder)?;
        let modules = modules.iter().filter(|module| module.info.get(fact::PART).is_none());
        // A passdelta inside the build has a graph of its own, but its traces are here.
        let traced = modules.map(|module| module.object());
        let traced: HashSet<_> =
            traced.map(|object| object.canonicalize().unwrap_or(object)).collect();
        let mut check =
            Self { run, unobserved_readers: HashMap::default(), unexplained: HashMap::default() };
        for command in graph.command_ids() {
            let is_other = graph[command].kind == CommandKind::Other;
            for file in graph[command].reads.iter().filter(|_| !run.observed.contains(&command)) {
                let is_rust = is_other && graph[*file].has_ending("rs");
                let name = if is_rust {
                    Some(RUST_SOURCE.as_ref())
                } else {
                    graph[*file].path.file_name()
                };
                check.unobserved_readers.entry(name.unwrap_or_default()).or_default().push(command);
            }
            for file in edges.sources(graph, command) {
                let is_new =
                    graph[file].stamp().is_some_and(|stamp| stamp.modified >= run.build_start);
                let path = &*graph[file].path;
                if is_new && run.are_logs_whole && !traced.contains(path) {
                    let reads = check.unexplained.entry(path.file_name().unwrap_or_default());
                    reads.or_default().push(UnexplainedRead { path, reader: command });
                }
            }
        }
        Ok(check)
    }

    /// Whether what `from` wrote reaches `to` without going through an observed compiler.
    fn flows(&self, from: CommandId, to: CommandId) -> bool {
        let RunGraph { graph, edges, observed, .. } = self.run;
        let (mut seen, mut open) = (HashSet::from_iter([from]), vec![from]);
        while let Some(command) = open.pop() {
            if command == to {
                return true;
            }
            let readers = graph.outputs_of(command).flat_map(|output| edges.readers(output));
            open.extend(
                readers.filter(|reader| !observed.contains(reader) && seen.insert(**reader)),
            );
        }
        false
    }

    /// If the object is a gap, the command that is to blame. `producers` has the command that made
    /// each input of the artifact's own command.
    fn culprit(
        &self,
        object: &Origin,
        artifact: CommandId,
        producers: &HashMap<&Path, CommandId>,
    ) -> Option<CommandId> {
        let source = source_name(object)?;
        let path = Path::new(&object.path);
        let producer = producers.get(path).copied().unwrap_or(artifact);
        let mut readers = self.unobserved_readers.get(source).into_iter().flatten().copied();
        let name = object.member.as_ref().map_or(path, Path::new).file_name()?;
        let is_the_object = |read: &&UnexplainedRead| match object.member {
            Some(_) => self.flows(read.reader, producer),
            None => read.path == path,
        };
        let unexplained = || Some(self.unexplained.get(name)?.iter().find(is_the_object)?.reader);
        readers.find(|&reader| self.flows(reader, producer)).or_else(unexplained)
    }
}

/// Describes the objects that have no trace, if there are any. Also marks the commands that are to
/// blame, so that an update remembers the gap.
pub fn find(artifacts: &[NewObjects], run: &mut RunGraph, folder: &Path) -> Result<Option<String>> {
    if artifacts.iter().all(|artifact| artifact.objects.is_empty()) {
        return Ok(None);
    }
    let check = Check::new(run, folder)?;
    let (mut untraced, mut culprits) = (BTreeSet::new(), Vec::new());
    for NewObjects { command, objects } in artifacts {
        let inputs = run.edges.inputs(*command).iter();
        let producers = inputs.map(|input| (&*run.graph[input.file].path, input.producer.command));
        let producers = producers.collect();
        for object in objects {
            if let Some(culprit) = check.culprit(object, *command, &producers) {
                let member = object.member.as_ref().map(|member| format!("({member})"));
                let source = object.source.as_deref().unwrap_or_default();
                untraced.insert(format!(
                    "{}{} from {source}",
                    object.path,
                    member.unwrap_or_default()
                ));
                culprits.push(culprit);
            }
        }
    }
    for culprit in culprits {
        run.graph[culprit].was_skipped = true;
    }
    let more = untraced.len().saturating_sub(NAMED) as u64;
    let mut names: Vec<_> = untraced.into_iter().take(NAMED).collect();
    names.extend((more > 0).then(|| format!("and {} more", count(more))));
    Ok((!names.is_empty()).then(|| {
        format!(
            "no pass was recorded for code that this build compiled: {}. If its compiler is built \
             on LLVM, name it with --compiler",
            names.join(", ")
        )
    }))
}
