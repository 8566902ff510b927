//! Finds the code in a build that was compiled without passdelta, between two updates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::unlinked;
use crate::recording::graph::{BuildGraph, CommandKind, Edges, File, Role};

/// The results that have been written again since a recorded command wrote them.
fn rewritten(graph: &BuildGraph) -> impl Iterator<Item = &File> {
    let commands = graph.commands.iter().filter(|command| {
        command.is_stale && !command.is_build_tool && command.kind != CommandKind::Fingerprint
    });
    let outputs = commands.flat_map(|command| &command.outputs);
    let results = outputs.filter(|output| output.role != Role::Side);
    results.map(|output| &graph[output.left.first().copied().unwrap_or(output.file)])
}

/// The build's own object code that a command read and no command made. A file counts as the
/// build's own, and not as a prebuilt library, if it is an object beside the build's outputs, or if
/// it was written in the build's folders after the oldest command that is still recorded. So a full
/// build empties this list.
fn never_seen_made<'g>(graph: &'g BuildGraph, edges: &Edges, project: &Path) -> Vec<&'g File> {
    let results = graph.output_ids().filter(|&output| graph[output].role != Role::Side);
    let files = results.flat_map(|output| graph[output].left.first().or(Some(&graph[output].file)));
    let folders = files.filter_map(|&file| graph[file].path.parent());
    let folders: HashSet<_> = folders.map(Path::as_os_str).collect();
    let has_outputs = |folder: &Path| folders.contains(folder.as_os_str());
    let oldest = graph.commands.iter().map(|command| command.start).min().unwrap_or(0);
    let is_own = |file: &File| {
        let is_beside = || file.path.parent().is_some_and(has_outputs);
        let is_new = file.stamp().is_some_and(|stamp| stamp.modified > oldest as i64);
        let is_inside = || file.path.starts_with(project) || file.path.ancestors().any(has_outputs);
        ((file.has_ending("o") && is_beside())
            || (is_new && is_inside() && unlinked::is_object_code(file)))
            && file.path.exists()
    };
    let (mut seen, mut found) = (HashSet::default(), Vec::new());
    for command in graph.command_ids().filter(|&command| !graph[command].is_build_tool) {
        for file in edges.sources(graph, command) {
            if seen.insert(file)
                && is_own(&graph[file])
                && !graph.writes(command, &graph[file].path)
            {
                found.push(&graph[file]);
            }
        }
    }
    found
}

/// The files that were compiled without passdelta. `project` is the folder in which the build was
/// started.
pub fn find(graph: &BuildGraph, edges: &Edges, project: &Path) -> BTreeSet<PathBuf> {
    let files = rewritten(graph).chain(never_seen_made(graph, edges, project));
    files.map(|file| file.path.clone()).collect()
}
