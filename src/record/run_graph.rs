//! Puts together the build graph of one run, from what its shims and the interposer have reported.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::command_files::{CommandFiles, Stream};
use super::copies;
use super::other_programs::{OtherPrograms, Outputs, has_code_ending};
use super::server::ShimReports;
use crate::compilers::registry::cargo::{self, CargoBuild};
use crate::recording::graph::{
    BuildCommand, BuildGraph, CommandId, CommandKind, Content, Edges, File, Output, OutputId, Role,
};
use crate::recording::secret::Secret;
use crate::session::layout;
use crate::session::protocol::{Ended, FolderAlias, GivenCommand, Linked};
use crate::support::clock;

pub struct RunGraph {
    /// The graph has the paths that the build used, until [`Self::finish`] applies the alias.
    pub graph: BuildGraph,
    pub edges: Edges,
    /// The command that each timed process belongs to.
    owners: HashMap<u64, CommandId>,
    /// The commands in which a compiler was observed, even if that gave no trace.
    pub observed: HashSet<CommandId>,
    /// When the build began, by the clock of file times.
    pub build_start: i64,
    /// False if the interposer could not log some process's files.
    pub are_logs_whole: bool,
    pub alias: Option<FolderAlias>,
}

/// A command's own process, and all the timed processes below it.
struct Processes<'r> {
    own: &'r Ended,
    given: &'r GivenCommand,
    all: Vec<&'r Ended>,
}

fn group_by_command(ended: &[Ended]) -> Vec<Processes<'_>> {
    let mut below: HashMap<Option<u64>, Vec<&Ended>> = HashMap::default();
    let mut commands = Vec::new();
    // A process ends after those that it has started.
    for own in ended {
        let mut all = below.remove(&Some(own.process.id)).unwrap_or_default();
        all.push(own);
        match &own.command {
            Some(given) => commands.push(Processes { own, given, all }),
            None => below.entry(own.process.parent).or_default().extend(all),
        }
    }
    commands
}

struct Builder {
    files: CommandFiles,
    outputs: Outputs,
    /// The pipe that each command took its source from, if it did.
    input_pipes: HashMap<CommandId, u64>,
    are_logs_whole: bool,
}

impl Builder {
    fn add_files(&mut self, command: &mut BuildCommand, processes: &Processes) {
        let used = self.files.commands.remove(&command.process).unwrap_or_default();
        let declared = processes.all.iter().flat_map(|ended| &ended.outputs);
        let declared: HashSet<_> = declared.map(Path::new).collect();
        let is_declared = |file: &File| declared.contains(&*file.path);
        let has_result = used.standard_output.is_some()
            || used.writes.iter().any(|&file| is_declared(&self.files.graph[file]));
        for file in used.writes {
            let other_role = if has_result { Role::Side } else { Role::Derived };
            let role =
                if is_declared(&self.files.graph[file]) { Role::Declared } else { other_role };
            command.outputs.push(Output::new(file, role));
        }
        command.reads = used.reads;
        command.programs = used.programs;
        match used.standard_input {
            Some(Stream::File(file)) => command.standard_input = Some(file),
            Some(Stream::Pipe(pipe)) => {
                self.input_pipes.insert(CommandId(self.files.graph.commands.len()), pipe);
            }
            None => {}
        }
        if processes.given.reads_standard_input && command.standard_input.is_none() {
            command.obstacle = Some("it read its standard input, which was not recorded".into());
        }
        command.reads.extend(command.standard_input);
        command.standard_output = used.standard_output.map(|stream| match stream {
            Stream::File(file) => file,
            Stream::Pipe(pipe) => {
                let path = format!("the output of process {}", command.process).into();
                let file = self.files.graph.add_file(File { path, content: None });
                self.outputs.by_pipe.entry(pipe).or_default().push(file);
                file
            }
        });
        command
            .outputs
            .extend(command.standard_output.map(|file| Output::new(file, Role::Derived)));
    }

    /// Takes from the command line what the interposer has not seen.
    fn add_unobserved_files(&mut self, command: &mut BuildCommand, processes: &Processes) {
        for inputs in processes.all.iter().filter_map(|ended| ended.unobserved_inputs.as_ref()) {
            let files = inputs.iter().map(|path| File { path: path.into(), content: None });
            command.reads.extend(files.map(|file| self.files.graph.add_file(file)));
            command.is_guessed = true;
        }
        let streams = usize::from(command.standard_output.is_some());
        for path in processes.own.outputs.iter().map(Path::new) {
            let graph = &self.files.graph;
            if command.outputs.iter().any(|output| graph[output.file].path == path) {
                continue;
            }
            // An output that another command wrote earlier in the build looks new too.
            let is_new = |file: &_| !self.outputs.files.contains(file);
            if let Some(file) = self.files.file_as_it_is(path).filter(is_new)
                && (command.is_guessed || command.outputs.len() == streams)
                && processes.own.status == 0
            {
                command.outputs.push(Output::new(file, Role::Declared));
                command.is_guessed = true;
            }
        }
        if command.is_guessed && self.are_logs_whole {
            let reason = "one of its programs is linked statically or with another C library, so \
                          its writes cannot be kept away from your files";
            command.obstacle = Some(reason.into());
        }
    }

    fn add_command(&mut self, mut command: BuildCommand, processes: &Processes) {
        self.add_files(&mut command, processes);
        self.add_unobserved_files(&mut command, processes);
        for output in &command.outputs {
            self.outputs.files.insert(output.file);
            if let Some(stamp) = self.files.graph[output.file].stamp() {
                self.outputs.by_stamp.insert(stamp, output.clone());
            }
        }
        self.files.graph.commands.push(command);
    }

    /// Adds an output for each link that overflowed a memory region. Such a link leaves no file, so
    /// the output counts as gone, and a rerun makes it again.
    fn add_overflowed_images(&mut self, links: &[Linked], owners: &HashMap<u64, CommandId>) {
        let graph = &mut self.files.graph;
        for link in links.iter().filter(|link| link.measurement.header.overflows()) {
            let owner = link.process.and_then(|process| owners.get(&process));
            if let Some(&command) =
                owner.filter(|&&command| !graph.writes(command, link.path.as_ref()))
            {
                let file = graph.add_file(File { path: link.path.clone().into(), content: None });
                for output in &mut graph[command].outputs {
                    output.role = Role::Side;
                }
                graph[command].outputs.push(Output::new(file, Role::Linked));
            }
        }
    }

    fn add_other_programs(&mut self) {
        let log = fs::read(layout::file_log(&self.files.session, None)).unwrap_or_default();
        let mut others = OtherPrograms::new(&log, &self.outputs);
        for (&command, &pipe) in &self.input_pipes {
            self.files.graph[command].reads.extend(others.code_in_pipe(pipe));
        }
        let commands = others.commands(&mut self.files);
        self.files.graph.commands.extend(commands);
    }
}

/// Marks the outputs that are still where they were written.
fn mark_left(graph: &mut BuildGraph) {
    let mut outputs: Vec<_> = graph.output_ids().collect();
    outputs.sort_by_key(|output| graph[output.command].start);
    let paths = outputs.into_iter().map(|output| (graph.written_path(output).to_owned(), output));
    for output in paths.collect::<HashMap<PathBuf, OutputId>>().into_values() {
        let file = graph[output].file;
        if graph[file].is_unchanged() {
            graph[output].left.push(file);
        }
    }
}

fn add_published_links(graph: &mut BuildGraph) {
    for output in graph.output_ids().collect::<Vec<_>>() {
        if graph[output].published.is_none()
            && let Some(path) = cargo::find_published(graph.written_path(output))
        {
            let file = graph.add_file(File { path, content: graph[graph[output].file].content });
            let output = &mut graph[output];
            output.published = Some(file);
            output.copies.push(file);
            output.left.push(file);
        }
    }
}

/// Removes each output to standard output that nothing read. Most commands just share the build's
/// standard output, which is no result of theirs.
fn remove_unread_streams(graph: &mut BuildGraph) {
    let read: HashSet<_> =
        graph.commands.iter().flat_map(|command| &command.reads).copied().collect();
    for command in &mut graph.commands {
        let is_unread = |output: &Output| {
            Some(output.file) == command.standard_output
                && output.files().all(|file| !read.contains(&file))
        };
        if let Some(index) = command.outputs.iter().position(is_unread) {
            command.outputs.remove(index);
            command.standard_output = None;
        }
    }
}

/// Forgets a linker's reads of its own output path. lld opens the earlier output only to remove it
/// in the background, and takes nothing from it.
fn forget_replaced_programs(graph: &mut BuildGraph) {
    for output in graph.output_ids().collect::<Vec<_>>() {
        if graph[output].role == Role::Linked {
            let reads = graph[output.command].reads.iter().copied();
            let others = reads.filter(|&file| graph[file].path != graph.written_path(output));
            graph[output.command].reads = others.collect();
        }
    }
}

impl RunGraph {
    /// `traces` has the traces of each job.
    pub fn new(
        reports: &ShimReports,
        files: CommandFiles,
        traces: &HashMap<usize, Vec<String>>,
        secret: Option<&Secret>,
    ) -> Self {
        let are_logs_whole = layout::whole_logs_marker(&files.session).exists();
        let mut builder = Builder {
            files,
            outputs: Outputs::default(),
            input_pipes: HashMap::default(),
            are_logs_whole,
        };
        let is_host_only = cargo::host_only_jobs(&reports.jobs);
        let (mut owners, mut observed) = (HashMap::default(), HashSet::default());
        let mut environments = HashMap::default();
        for (index, processes) in group_by_command(&reports.ended).iter().enumerate() {
            let Processes { own, given, all } = processes;
            let jobs = || all.iter().filter_map(|ended| ended.job);
            owners.extend(all.iter().map(|ended| (ended.process.id, CommandId(index))));
            observed.extend(jobs().map(|_| CommandId(index)));
            let sealed = &mut builder.files.graph.environments;
            let environment = *environments.entry(&given.environment).or_insert_with(|| {
                sealed.push(secret?.seal(&given.environment)?);
                Some(sealed.len() - 1)
            });
            let command = BuildCommand {
                process: own.process.id,
                name: own.process.name.clone(),
                cpu: own.process.cpu,
                start: own.process.start.saturating_add(clock::calendar_offset()),
                build_start: Some(builder.files.build_start),
                facts: given.facts.clone().into(),
                environment,
                traces: jobs().filter_map(|job| traces.get(&job)).flatten().cloned().collect(),
                is_build_tool: jobs().any(|job| is_host_only[job]),
                is_in_build_script: given.is_in_build_script,
                was_skipped: all.iter().any(|ended| ended.was_skipped),
                ..BuildCommand::default()
            };
            builder.add_command(command, processes);
        }
        builder.add_overflowed_images(&reports.links, &owners);
        builder.add_other_programs();
        let CommandFiles { mut graph, build_start, .. } = builder.files;
        mark_left(&mut graph);
        // Folding removes only commands that come after all the recorded ones, so the ids of the
        // recorded commands stay valid.
        copies::fold(&mut graph);
        add_published_links(&mut graph);
        remove_unread_streams(&mut graph);
        let alias = reports.ended.iter().find_map(|ended| ended.alias.clone());
        Self {
            edges: Edges::new(&graph),
            graph,
            owners,
            observed,
            build_start,
            are_logs_whole,
            alias,
        }
    }

    /// The output that a timed process has written at this path.
    pub fn output_of(&self, process: u64, path: &Path) -> Option<OutputId> {
        let mut outputs = self.graph.outputs_of(*self.owners.get(&process)?);
        outputs.find(|&output| self.graph.written_path(output) == path)
    }

    pub fn command_of(&self, process: u64) -> Option<CommandId> {
        self.owners.get(&process).copied()
    }

    /// Whether some commands have failed, and each of them only in a link that overflowed.
    pub fn has_only_overflowed(&self, reports: &ShimReports) -> bool {
        let links = reports.links.iter().filter(|link| link.measurement.header.overflows());
        let overflowed: HashSet<_> =
            links.filter_map(|link| self.command_of(link.process?)).collect();
        let failed = reports.ended.iter().filter(|ended| ended.status != 0);
        let failed: HashSet<_> =
            failed.filter_map(|ended| self.command_of(ended.process.id)).collect();
        !failed.is_empty() && failed == overflowed
    }

    /// The graph as the recording keeps it.
    pub fn finish(self, cargo_builds: &[CargoBuild], secret: Option<&Secret>) -> BuildGraph {
        let Self { mut graph, edges, alias, .. } = self;
        for command in graph.command_ids() {
            if graph[command].kind == CommandKind::Other {
                let mut sources = edges.sources(&graph, command);
                // Keep the reads of object code, which an earlier run may have made.
                sources.retain(|&file| !has_code_ending(&graph[file]));
                graph[command].reads.retain(|file| sources.binary_search(file).is_err());
            }
        }
        forget_replaced_programs(&mut graph);
        if let Some(alias) = &alias {
            apply_alias(&mut graph, alias);
        }
        // An alias may have given two files one name, which copying joins.
        let mut finished = BuildGraph::default();
        finished.append(&graph);
        cargo::add_units(&mut finished, cargo_builds, secret);
        finished
    }
}

/// The files in the real folder take the place of those in the stand-in, which will be removed.
fn apply_alias(graph: &mut BuildGraph, alias: &FolderAlias) {
    let published = graph.output_ids().filter_map(|output| graph[output].published);
    let published: HashSet<_> = published.map(|file| file.index()).collect();
    for (index, file) in graph.files.iter_mut().enumerate() {
        if file.path.starts_with(&alias.stand_in) {
            file.path = if published.contains(&index) {
                alias.apply_to_published(&file.path)
            } else {
                alias.apply_to_path(&file.path)
            };
            file.content = Content::read(&file.path);
        }
    }
}
