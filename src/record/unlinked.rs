//! Finds the objects and libraries that a build leaves as results, since nothing took them in.

use std::collections::BTreeSet;
use std::path::Path;

use crate::artifacts::file;
use crate::recording::graph::{BuildGraph, CommandId, CommandKind, Edges, File, OutputId, Role};

/// A file with one of these endings ought to be object code.
const OBJECT_ENDINGS: [&str; 4] = ["o", "obj", "a", "rlib"];

fn has_object_ending(file: &File) -> bool {
    OBJECT_ENDINGS.iter().any(|ending| file.has_ending(ending))
}

pub fn is_object_code(file: &File) -> bool {
    has_object_ending(file) || file::holds_object_code(&file.path)
}

/// Whether a tool such as `objcopy` made the output from objects of this build, and not from a
/// program.
fn is_derived_from_objects(graph: &BuildGraph, edges: &Edges, output: OutputId) -> bool {
    let (mut seen, mut open) = (BTreeSet::from([output.command]), vec![output.command]);
    while let Some(command) = open.pop() {
        for input in edges.inputs(command) {
            match graph[input.producer].role {
                Role::Declared => return true,
                Role::Derived if seen.insert(input.producer.command) => {
                    open.push(input.producer.command);
                }
                Role::Derived | Role::Side | Role::Linked => {}
            }
        }
    }
    false
}

/// Whether the code of `taken` went into some other object code. A crate does not go into the rlib
/// of a crate that uses it.
pub fn is_taken_in(graph: &BuildGraph, edges: &Edges, taken: OutputId) -> bool {
    let is_rlib = graph[graph[taken].file].has_ending("rlib");
    let holds_it = |output: OutputId| {
        let file = &graph[graph[output].known_as()];
        let is_crate = file.has_ending("rlib") || file.has_ending("rmeta");
        match graph[output].role {
            Role::Side => false,
            Role::Linked => true,
            Role::Declared => !(is_rlib && is_crate),
            Role::Derived => graph[output].left.is_empty() || is_object_code(file),
        }
    };
    let mut readers = edges.readers(taken).iter().filter(|&&reader| !graph[reader].is_build_tool);
    readers.any(|&reader| graph.outputs_of(reader).any(holds_it))
}

/// Whether the build has overwritten an object with something that no recorded command made.
/// Measuring that file tells the user what is wrong with it.
fn is_damaged(graph: &BuildGraph, output: OutputId) -> bool {
    let file = &graph[graph[output].file];
    let is_left_there = |other: OutputId| {
        graph[other.command].kind == CommandKind::Recorded
            && graph[other].left.iter().any(|&left| graph[left].path == file.path)
    };
    has_object_ending(file) && file.path.exists() && !graph.output_ids().any(is_left_there)
}

/// The outputs of one command that nothing took in, each in its last version.
pub fn results_of(graph: &BuildGraph, edges: &Edges, id: CommandId) -> Vec<OutputId> {
    let command = &graph[id];
    // One compile may give the same code as a program or library of each kind.
    let is_linked = command.outputs.iter().any(|output| output.role == Role::Linked);
    if command.kind != CommandKind::Recorded
        || command.is_build_tool
        || command.is_in_build_script
        || is_linked
    {
        return Vec::new();
    }
    let is_candidate = |&output: &OutputId| match graph[output].role {
        Role::Declared => true,
        Role::Derived => is_derived_from_objects(graph, edges, output),
        Role::Side | Role::Linked => false,
    };
    let mut outputs: Vec<_> = graph.outputs_of(id).filter(is_candidate).collect();
    let is_archive = |&output: &OutputId| graph[graph[output].file].has_ending("a");
    if outputs.iter().any(is_archive) {
        outputs.retain(is_archive);
    }
    let is_result = |&output: &OutputId| {
        let is_there = || match graph[output].left.first() {
            Some(&file) => is_object_code(&graph[file]),
            None => is_damaged(graph, output),
        };
        !is_taken_in(graph, edges, output) && is_there()
    };
    outputs.into_iter().map(|output| edges.last_version(graph, output)).filter(is_result).collect()
}

/// The paths of the object code that a command read, and that earlier commands had put into the
/// archive that it rewrote.
pub fn code_read_by<'g>(graph: &'g BuildGraph, edges: &Edges, id: CommandId) -> BTreeSet<&'g Path> {
    let mut paths = BTreeSet::new();
    let (mut seen, mut open) = (BTreeSet::from([id]), vec![id]);
    while let Some(command) = open.pop() {
        let is_code = |file: &&File| has_object_ending(file) && !graph.writes(command, &file.path);
        let reads = graph[command].reads.iter().map(|&file| &graph[file]);
        paths.extend(reads.filter(is_code).map(|file| &*file.path));
        for input in edges.inputs(command) {
            if !graph.writes(command, &graph[input.file].path) {
                paths.extend(graph[input.producer].files().map(|file| &*graph[file].path));
            } else if seen.insert(input.producer.command) {
                open.push(input.producer.command);
            }
        }
    }
    paths
}
