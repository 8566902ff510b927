//! Ties cargo's units to the commands of a build graph.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::start::Start;
use super::units::CargoBuild;
use crate::recording::graph::{
    BuildCommand, BuildGraph, CommandKind, Content, Edges, File, Output, OutputId, Role,
};
use crate::recording::secret::Secret;
use crate::support::clock;

/// Gives each command its unit, and adds the fingerprint of each unit that was built.
pub fn add_units(graph: &mut BuildGraph, builds: &[CargoBuild], secret: Option<&Secret>) {
    let units = builds.iter().flat_map(|build| &build.units);
    let units: Vec<_> = units.filter(|unit| unit.was_built).collect();
    for command in graph.command_ids().filter(|_| !units.is_empty()) {
        let paths = || graph.outputs_of(command).map(|output| graph.written_path(output));
        let by_hash = units
            .iter()
            .find(|unit| paths().any(|path| path.to_string_lossy().contains(&unit.hash)));
        let by_name = || units.iter().find(|unit| paths().any(|path| unit.is_named_after(path)));
        graph[command].cargo_unit = by_hash.or_else(by_name).map(|unit| unit.fingerprint.clone());
    }
    let start = clock::now() + clock::calendar_offset();
    for build in builds.iter().filter(|build| build.units.iter().any(|unit| unit.was_built)) {
        // passdelta's own run in a stand-in folder repeats one of the user's.
        let mut calls = [build].into_iter().chain(builds).map(|other| &other.call);
        let call =
            calls.find(|call| call.alias.is_none() && call.directory == build.call.directory);
        let environment =
            call.and_then(|call| Start::from_call(call).seal(secret?)).map(|sealed| {
                graph.environments.push(sealed);
                graph.environments.len() - 1
            });
        for unit in build.units.iter().filter(|unit| unit.was_built) {
            let path = PathBuf::from(&unit.fingerprint);
            let file = graph.add_file(File { content: Content::read(&path), path });
            graph.commands.push(BuildCommand {
                kind: CommandKind::Fingerprint,
                start,
                environment,
                outputs: vec![Output { left: vec![file], ..Output::new(file, Role::Declared) }],
                cargo_unit: Some(unit.fingerprint.clone()),
                ..BuildCommand::default()
            });
        }
    }
}

/// Whether these runs of cargo still have the command's unit. `None` if they cannot tell, because
/// the command belongs to no unit in their folders.
pub fn is_in_use(command: &BuildCommand, builds: &[CargoBuild]) -> Option<bool> {
    let fingerprint = command.cargo_unit.as_deref()?;
    let mut in_folder =
        builds.iter().filter(|build| Path::new(fingerprint).starts_with(&build.folder)).peekable();
    in_folder.peek()?;
    Some(in_folder.flat_map(|build| &build.units).any(|unit| unit.fingerprint == fingerprint))
}

/// The hashes of the units whose commands are all in the graph, and up to date.
pub fn recorded_units<'b>(graph: &BuildGraph, build: &'b CargoBuild) -> HashSet<&'b str> {
    let edges = Edges::new(graph);
    // A crate that only the build used has no traces, and may ship now.
    let is_shipped = |output: OutputId| {
        let file = &graph[graph[output].file];
        (file.has_ending("rlib") || file.has_ending("rmeta"))
            && edges.readers(output).iter().any(|&reader| {
                graph[reader].kind == CommandKind::Recorded && !graph[reader].is_build_tool
            })
    };
    let mut is_recorded: HashMap<&str, bool> = HashMap::default();
    for id in graph.command_ids() {
        let command = &graph[id];
        if let Some(unit) = &command.cargo_unit {
            let lacks_traces = command.is_build_tool && graph.outputs_of(id).any(is_shipped);
            *is_recorded.entry(unit).or_insert(true) &= !command.is_stale && !lacks_traces;
        }
    }
    let units =
        build.units.iter().filter(|unit| is_recorded.get(&*unit.fingerprint) == Some(&true));
    units.map(|unit| &*unit.hash).collect()
}
