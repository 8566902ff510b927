//! Puts the bytes of what a build leaves into the recording: all that it linked, and the objects
//! and libraries that nothing else took in.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::run_graph::RunGraph;
use super::server::ShimReports;
use super::unlinked;
use crate::artifacts::contents::Origin;
use crate::artifacts::file_parts;
use crate::artifacts::measure::{self, Thoroughness};
use crate::recording::graph::{CommandId, CommandKind, OutputId, Role, Stamp};
use crate::recording::{Measurement, RunWriter};
use crate::session::protocol::Linked;

pub struct Products<'a> {
    pub reports: &'a ShimReports,
    pub session: &'a Path,
}

/// The objects in an artifact that are newer than the build's start. The check for gaps needs them.
pub struct NewObjects {
    /// The command that made the artifact.
    pub command: CommandId,
    pub objects: Vec<Origin>,
}

struct Product {
    measurement: Measurement,
    /// The path by which the user knows the product.
    path: PathBuf,
    command: Option<CommandId>,
    /// The version of the file that was measured.
    output: Option<OutputId>,
}

/// The path by which the user knows an output, once the build has ended.
fn final_path(run: &RunGraph, output: OutputId) -> PathBuf {
    let output = &run.graph[run.edges.last_version(&run.graph, output)];
    let path = &run.graph[output.known_as()].path;
    match &run.alias {
        Some(alias) if output.published.is_some() => alias.apply_to_published(path),
        Some(alias) => alias.apply_to_path(path),
        None => path.clone(),
    }
}

impl Products<'_> {
    /// Adds the build's products to the recording. Files that a stopped build left may be
    /// half-written, so then only its links count.
    pub fn keep(
        &self,
        run: &mut RunGraph,
        writer: &mut RunWriter,
        was_stopped: bool,
    ) -> io::Result<Vec<NewObjects>> {
        let mut products = self.linked(run)?;
        for output in if was_stopped { BTreeSet::new() } else { self.unlinked(run) } {
            let left = run.graph[output].left.first();
            let file = &run.graph[left.copied().unwrap_or(run.graph[output].file)];
            products.push(Product {
                measurement: Measurement::take(
                    &file.path,
                    None,
                    Thoroughness::Everything,
                    self.session,
                )?,
                path: final_path(run, output),
                command: Some(output.command),
                output: Some(output),
            });
        }
        let mut new_objects = Vec::new();
        for Product { mut measurement, path, command, output } in products {
            measurement.header.path = path.to_string_lossy().into_owned();
            let objects = std::mem::take(&mut measurement.new_objects);
            if let Some(command) = command {
                list_inputs(&mut measurement.header.inputs, command, run);
                new_objects.push(NewObjects { command, objects });
            }
            let artifact = writer.add_artifact(measurement)?;
            if let Some(output) = output {
                run.graph[output].artifact = Some(artifact);
            }
        }
        Ok(new_objects)
    }

    fn linked(&self, run: &mut RunGraph) -> io::Result<Vec<Product>> {
        let mut last_links = BTreeMap::new();
        for link in &self.reports.links {
            let written = Path::new(&link.path);
            let output = link.process.and_then(|process| run.output_of(process, written));
            if let Some(output) = output {
                run.graph[output].role = Role::Linked;
            }
            let path = output.map_or(written.to_owned(), |output| final_path(run, output));
            // autoconf also links its trials as `a.out`, and deletes that.
            let mut sources = link.measurement.new_objects.iter().flat_map(|object| &object.source);
            if !written.exists() && sources.any(|source| source.starts_with("conftest.")) {
                continue;
            }
            let command = link.process.and_then(|process| run.command_of(process));
            let product = Product { measurement: link.measurement.clone(), path, command, output };
            last_links.insert(product.path.clone(), (link, product));
        }
        let links = last_links.into_values();
        links.map(|(link, product)| self.as_it_is_now(link, product, run)).collect()
    }

    /// Measures a program again if the build has changed it since the link. If it was only
    /// stripped, the link's measurement is kept, since that knows more.
    fn as_it_is_now(
        &self,
        link: &Linked,
        mut linked: Product,
        run: &RunGraph,
    ) -> io::Result<Product> {
        let last = linked.output.map(|output| run.edges.last_version(&run.graph, output));
        let left = last.and_then(|output| run.graph[output].left.first());
        let path = left.map_or(Path::new(&link.path), |&file| &run.graph[file].path);
        let header = &link.measurement.header;
        let is_unchanged = path.metadata().map_or(true, |file| Stamp::from(&file) == link.stamp);
        if is_unchanged || header.overflows() {
            return Ok(linked);
        }
        if measure::code_hash(path).is_ok_and(|hash| hash == header.code_hash) {
            linked.measurement.header.file_parts = file_parts::read(path).unwrap_or_default();
            return Ok(linked);
        }
        let mut measurement =
            Measurement::take(path, None, Thoroughness::Everything, self.session)?;
        measurement.header.inputs.clone_from(&header.inputs);
        measurement.header.regions.clone_from(&header.regions);
        Ok(Product { measurement, output: last, ..linked })
    }

    fn unlinked(&self, run: &RunGraph) -> BTreeSet<OutputId> {
        let RunGraph { graph, edges, .. } = run;
        let results = graph.command_ids().flat_map(|id| unlinked::results_of(graph, edges, id));
        let doubtful: BTreeSet<_> =
            self.reports.doubtful.iter().flat_map(|path| path.canonicalize()).collect();
        let is_surviving_trial = |&output: &OutputId| {
            graph[output.command].kind == CommandKind::Other
                && doubtful.contains(graph.written_path(output))
                && !graph[output].left.is_empty()
                && !unlinked::is_taken_in(graph, edges, output)
        };
        results.chain(graph.output_ids().filter(is_surviving_trial)).collect()
    }
}

/// Replaces the inputs that the command line names by those that the command really read.
fn list_inputs(inputs: &mut Vec<String>, command: CommandId, run: &RunGraph) {
    if !run.graph[command].is_guessed {
        let reads = run.graph[command].reads.iter().map(|&file| run.graph[file].path.as_os_str());
        let reads: BTreeSet<_> = reads.collect();
        inputs.retain(|input| reads.contains(OsStr::new(input)));
    }
    let read = unlinked::code_read_by(&run.graph, &run.edges, command);
    inputs.extend(read.into_iter().map(|path| path.to_string_lossy().into_owned()));
    if let Some(alias) = &run.alias {
        for input in inputs.iter_mut() {
            *input = alias.apply(input);
        }
    }
    inputs.sort();
    inputs.dedup();
}
