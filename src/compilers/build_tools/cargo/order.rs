//! Where the order in which cargo runs commands differs from what their files show.

use std::path::Path;

use foldhash::HashMap;
use passdelta::engine::module_info::fact;

use super::environment::BUILD_SCRIPT;
use crate::recording::graph::{BuildCommand, BuildGraph, CommandId};

/// Whether an output is a crate's metadata. cargo starts the crate's users as soon as that is
/// written, while the crate still compiles.
pub fn is_used_at_once(output: &Path) -> bool {
    output.extension().is_some_and(|ending| ending == "rmeta")
}

fn package_folder(command: &BuildCommand) -> Option<&str> {
    let variables = command.facts.iter().filter(|(key, _)| key == fact::ENVIRONMENT);
    variables.filter_map(|(_, text)| text.strip_prefix("CARGO_MANIFEST_DIR=")).next()
}

/// For each command of a package with a build script, the commands that it waits for: the script is
/// compiled, then runs its own compilers, and only then are the package's crates compiled.
pub fn waits_for_build_scripts(graph: &BuildGraph) -> HashMap<CommandId, Vec<CommandId>> {
    let stage = |id: CommandId| match &graph[id] {
        command if command.name.ends_with(BUILD_SCRIPT) => 0,
        command if command.is_in_build_script => 1,
        _ => 2,
    };
    let mut packages: HashMap<&str, [Vec<CommandId>; 3]> = HashMap::default();
    for id in graph.command_ids() {
        if let Some(folder) = package_folder(&graph[id]) {
            packages.entry(folder).or_default()[stage(id)].push(id);
        }
    }
    let mut waits = HashMap::default();
    for stages in packages.values() {
        for &id in stages.iter().flatten() {
            let earlier = stages[..stage(id)].iter().flatten().copied();
            waits.insert(id, earlier.filter(|&need| graph[need].start < graph[id].start).collect());
        }
    }
    waits
}
