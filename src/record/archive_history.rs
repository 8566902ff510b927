//! Shortens the history of archives. `ar r` builds on the archive that is there, so each update
//! would add to that history. The only commands needed are those whose members the archive still
//! has.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use foldhash::HashSet;

use crate::artifacts::file;
use crate::recording::graph::{BuildGraph, CommandId, Edges, FileId, Input, OutputId};

/// The commands of earlier runs that built up the archives which a new run has added to.
#[derive(Default)]
pub struct History {
    pub kept: BTreeSet<CommandId>,
    pub needless: BTreeSet<CommandId>,
}

struct Walk<'g, F> {
    graph: &'g mut BuildGraph,
    edges: Edges,
    is_earlier: F,
    history: History,
}

pub fn shorten(graph: &mut BuildGraph, is_earlier: impl Fn(CommandId) -> bool) -> History {
    let is_new_archive = |&id: &OutputId| {
        !is_earlier(id.command)
            && graph[id].left.first().is_some_and(|&file| graph[file].has_ending("a"))
    };
    let archives: Vec<_> = graph.output_ids().filter(is_new_archive).collect();
    if archives.is_empty() {
        return History::default();
    }
    let edges = Edges::new(graph);
    let mut walk = Walk { graph, edges, is_earlier, history: History::default() };
    for archive in archives {
        walk.go_back_from(archive);
    }
    walk.history
}

impl<F: Fn(CommandId) -> bool> Walk<'_, F> {
    fn go_back_from(&mut self, archive: OutputId) {
        let graph = &mut *self.graph;
        let path = graph[graph[archive].left[0]].path.clone();
        let names = file::member_names(&path);
        let members: HashSet<OsString> =
            names.iter().filter_map(|name| Path::new(name).file_name()).map(Into::into).collect();
        let is_member = |path: &Path| path.file_name().is_some_and(|name| members.contains(name));

        let (mut given, mut seen, mut kept) = (HashSet::default(), HashSet::default(), Vec::new());
        let mut was_written_unobserved = false;
        let mut next = Some(archive.command);
        while let Some(command) = next.filter(|&command| seen.insert(command)) {
            let inputs = self.edges.inputs(command).iter();
            let (base, added): (Vec<&Input>, Vec<&Input>) =
                inputs.partition(|input| graph[input.file].path == path);
            let mut is_needed = false;
            for input in added {
                let member = &graph[input.file].path;
                is_needed |= is_member(member) && given.insert(member.clone());
            }
            if (self.is_earlier)(command) && is_needed {
                let is_removed =
                    |file: FileId| graph[file].has_ending("o") && !is_member(&graph[file].path);
                let reads = graph[command].reads.iter().copied();
                graph[command].reads = reads.filter(|&file| !is_removed(file)).collect();
                kept.push(command);
            } else if (self.is_earlier)(command) {
                self.history.needless.insert(command);
            }
            was_written_unobserved |= graph[command].is_stale
                || base.first().is_some_and(|input| {
                    let made = graph[graph[input.producer].file].content;
                    made.zip(graph[input.file].content)
                        .is_some_and(|(made, read)| made.differs_from(&read))
                });
            next = base.first().map(|input| input.producer.command);
        }
        // An unobserved `ar` does no harm if each member is an object of the graph, whose own
        // freshness is checked.
        let given_names: HashSet<_> = given.iter().filter_map(|path| path.file_name()).collect();
        let has_strangers = members.iter().any(|name| !given_names.contains(&**name));
        for &command in &kept {
            graph[command].is_stale = was_written_unobserved && has_strangers;
        }
        self.history.kept.extend(kept);
    }
}
