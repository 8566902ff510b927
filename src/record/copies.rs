//! Folds renames, links and copies into the outputs that they came from, so that a file keeps its
//! history.

use foldhash::{HashMap, HashSet};

use crate::compilers::registry::cargo;
use crate::recording::graph::{BuildGraph, CommandId, CommandKind, OutputId, Stamp};

/// The output that a command has only renamed, linked or copied.
fn original(
    graph: &BuildGraph,
    command: CommandId,
    by_stamp: &HashMap<Stamp, OutputId>,
) -> Option<OutputId> {
    let copy = &graph[graph[command].outputs.first()?.file];
    let reads = graph[command].reads.iter().map(|&file| &graph[file]);
    let mut same = [copy].into_iter().chain(reads.filter(|file| file.has_same_content(copy)));
    same.find_map(|file| by_stamp.get(&file.stamp()?).copied())
}

/// Removes each command that only renamed, linked or copied an output, and adds its file to the
/// copies of that output.
pub fn fold(graph: &mut BuildGraph) {
    if graph.commands.iter().all(|command| command.kind != CommandKind::Other) {
        return;
    }
    let mut order: Vec<_> = graph.command_ids().collect();
    order.sort_by_key(|&id| (graph[id].kind == CommandKind::Other, graph[id].start));
    let (mut by_stamp, mut folded) = (HashMap::default(), HashSet::default());
    for command in order {
        let is_other = graph[command].kind == CommandKind::Other;
        let mut outputs: Vec<_> = graph.outputs_of(command).collect();
        if let Some(original) = is_other.then(|| original(graph, command, &by_stamp)).flatten() {
            add_copy(graph, original, outputs[0]);
            folded.insert(command);
            outputs = vec![original];
        }
        for output in outputs {
            let stamps = graph[output].files().filter_map(|file| graph[file].stamp());
            by_stamp.extend(stamps.map(|stamp| (stamp, output)));
        }
    }
    let mut ids = graph.command_ids();
    graph.commands.retain(|_| ids.next().is_some_and(|id| !folded.contains(&id)));
}

fn add_copy(graph: &mut BuildGraph, original: OutputId, copy: OutputId) {
    let (mut output, added) = (graph[original].clone(), &graph[copy]);
    if output.files().all(|file| file != added.file) {
        output.copies.push(added.file);
    }
    for &file in &added.left {
        match output.left.iter_mut().find(|left| graph[**left].path == graph[file].path) {
            Some(earlier) => *earlier = file,
            None => output.left.push(file),
        }
    }
    if graph[copy.command].name == cargo::EXECUTABLE {
        output.published = Some(added.file);
    }
    graph[original] = output;
}
