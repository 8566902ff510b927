//! Explains the files that no recorded command made, from the log of all the other processes.
//!
//! Each such file that matters gets a command of [`CommandKind::Other`]. That command reads
//! whatever may have flowed into the file, through any number of processes, pipes and temporary
//! files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::command_files::CommandFiles;
use super::file_log::{self, Action, Event};
use crate::artifacts::file;
use crate::compilers::arguments::{as_text, is_listed};
use crate::recording::graph::{
    BuildCommand, CommandKind, Content, File, FileId, Output, Role, Stamp,
};
use crate::support::clock;

/// A file with one of these endings is taken for code even if it is gone.
const CODE_ENDINGS: &str = "o obj lo a rlib s asm";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProcessId(usize);

#[derive(Default)]
struct Process<'log> {
    executable: Option<&'log Path>,
    reads: Vec<Event<'log>>,
}

/// A process has written or named a file.
#[derive(Clone, Copy)]
struct Change<'log> {
    event: Event<'log>,
    process: ProcessId,
}

/// What a process has read, itself or through the processes that feed it.
#[derive(Default)]
struct Upstream<'log> {
    /// The reads of files that none of these processes wrote, by the files' lengths.
    reads: BTreeMap<u64, Vec<Event<'log>>>,
    /// The reads of recorded commands' outputs, and of the pipes that such commands wrote into.
    code: Vec<CodeRead>,
}

struct CodeRead {
    time: u64,
    file: FileId,
}

/// What the recorded commands wrote.
#[derive(Default)]
pub struct Outputs {
    pub files: HashSet<FileId>,
    pub by_stamp: HashMap<Stamp, Output>,
    /// For each pipe, the outputs that stand for what recorded commands wrote into it.
    pub by_pipe: HashMap<u64, Vec<FileId>>,
}

pub struct OtherPrograms<'log> {
    outputs: &'log Outputs,
    processes: Vec<Process<'log>>,
    /// The changes to each inode, in order of time.
    changes: HashMap<u64, Vec<Change<'log>>>,
    pipe_writers: HashMap<u64, Vec<ProcessId>>,
    upstreams: HashMap<ProcessId, Rc<Upstream<'log>>>,
}

pub fn has_code_ending(file: &File) -> bool {
    file.path.extension().is_some_and(|ending| is_listed(CODE_ENDINGS, &as_text(ending)))
}

fn is_code(file: &File) -> bool {
    has_code_ending(file) || file::holds_object_code(&file.path)
}

impl<'log> OtherPrograms<'log> {
    pub fn new(log: &'log [u8], outputs: &'log Outputs) -> Self {
        let mut programs = Self {
            outputs,
            processes: Vec::new(),
            changes: HashMap::default(),
            pipe_writers: HashMap::default(),
            upstreams: HashMap::default(),
        };
        let mut running = HashMap::default();
        for event in file_log::events(log) {
            if event.action == Action::Started {
                running.remove(&event.process);
            }
            let process = *running.entry(event.process).or_insert_with(|| {
                programs.processes.push(Process::default());
                ProcessId(programs.processes.len() - 1)
            });
            let inode = event.stamp.inode;
            match event.action {
                Action::Started => programs.processes[process.0].executable = Some(event.path),
                Action::Read | Action::StandardInput => {
                    programs.processes[process.0].reads.push(event)
                }
                _ if event.is_pipe() => {
                    programs.pipe_writers.entry(inode).or_default().push(process)
                }
                _ => programs.changes.entry(inode).or_default().push(Change { event, process }),
            }
        }
        programs
    }

    /// The changes that made the file what it was at that time, the last first.
    fn history(&self, path: &Path, inode: u64, time: u64) -> Vec<Change<'log>> {
        let all = self.changes.get(&inode).map_or(&[][..], Vec::as_slice);
        let mut history = Vec::new();
        for change in all.iter().rev().skip_while(|change| change.event.time > time) {
            history.push(*change);
            if change.event.action == Action::Written && change.event.stamp.length == 0 {
                break;
            }
        }
        // An inode is reused as soon as its file is gone, so the changes may be another file's.
        if history.iter().all(|change| change.event.path != path) {
            history.clear();
        }
        history
    }

    fn writers(history: &[Change]) -> Vec<ProcessId> {
        let writes = history.iter().filter(|change| change.event.action != Action::Named);
        writes.map(|change| change.process).collect()
    }

    fn upstream(&mut self, process: ProcessId) -> Rc<Upstream<'log>> {
        if let Some(known) = self.upstreams.get(&process) {
            return Rc::clone(known);
        }
        let mut upstream = Upstream::default();
        let (mut seen, mut open) = (HashSet::from_iter([process]), vec![process]);
        while let Some(next) = open.pop() {
            for read in &self.processes[next.0].reads {
                let feeders = self.follow(read, &mut upstream);
                open.extend(feeders.into_iter().filter(|&feeder| seen.insert(feeder)));
            }
        }
        Rc::clone(self.upstreams.entry(process).or_insert(Rc::new(upstream)))
    }

    /// Adds one read to `upstream`, and returns the other processes that wrote what was read.
    fn follow(&self, read: &Event<'log>, upstream: &mut Upstream<'log>) -> Vec<ProcessId> {
        let Event { time, stamp, .. } = *read;
        if read.is_pipe() {
            let piped = self.outputs.by_pipe.get(&stamp.inode).into_iter().flatten();
            upstream.code.extend(piped.map(|&file| CodeRead { time, file }));
            return self.pipe_writers.get(&stamp.inode).cloned().unwrap_or_default();
        }
        let mut writers = Vec::new();
        match self.outputs.by_stamp.get(&stamp) {
            Some(output) if output.role == Role::Side => {}
            Some(output) => upstream.code.push(CodeRead { time, file: output.file }),
            None => writers = Self::writers(&self.history(read.path, stamp.inode, time)),
        }
        if writers.is_empty() {
            upstream.reads.entry(stamp.length).or_default().push(*read);
        }
        writers
    }

    /// The outputs of recorded commands that may have flowed into a pipe.
    pub fn code_in_pipe(&mut self, pipe: u64) -> Vec<FileId> {
        let mut code: BTreeSet<_> =
            self.outputs.by_pipe.get(&pipe).into_iter().flatten().copied().collect();
        for writer in self.pipe_writers.get(&pipe).cloned().unwrap_or_default() {
            code.extend(self.upstream(writer).code.iter().map(|read| read.file));
        }
        code.into_iter().collect()
    }

    /// The file that was read upstream and has the same bytes as `copy`, if there is one.
    fn original(
        &self,
        copy: &File,
        upstream: &Upstream,
        files: &mut CommandFiles,
    ) -> Option<FileId> {
        let content = copy.content?;
        let mut candidates = upstream.reads.get(&content.stamp.length)?.clone();
        // Try files of the same name first, since copying a folder reads many files of one length.
        candidates.sort_by_key(|read| read.path.file_name() != copy.path.file_name());
        candidates.into_iter().find_map(|read| {
            if let Some(output) = self.outputs.by_stamp.get(&read.stamp) {
                return files.graph[output.file].has_same_content(copy).then_some(output.file);
            }
            let original = Content::read(read.path).filter(|now| now.is_same(&content))?;
            Some(files.graph.add_file(File { path: read.path.to_owned(), content: Some(original) }))
        })
    }

    /// What may have flowed into a file. Sources are listed only for code, where they show whether
    /// something was compiled.
    fn reads_of(
        &mut self,
        writers: &[ProcessId],
        file: &File,
        time: u64,
        files: &mut CommandFiles,
    ) -> BTreeSet<FileId> {
        let (mut reads, is_code) = (BTreeSet::new(), is_code(file));
        for &writer in writers {
            let upstream = self.upstream(writer);
            if !is_code && upstream.code.is_empty() {
                continue;
            }
            if let Some(original) = self.original(file, &upstream, files) {
                return BTreeSet::from([original]);
            }
            reads.extend(
                upstream.code.iter().filter(|read| read.time <= time).map(|read| read.file),
            );
            for read in upstream.reads.values().filter(|_| is_code).flatten() {
                if read.time <= time
                    && !self.outputs.by_stamp.contains_key(&read.stamp)
                    && files.belongs_to_build(read.path)
                {
                    let content = Some(read.stamp.into());
                    reads
                        .insert(files.graph.add_file(File { path: read.path.to_owned(), content }));
                }
            }
        }
        reads
    }

    /// The command that made a file as it was at that time. `None` if nothing was seen to make it,
    /// or if it is a generated source that no compiled code went into.
    fn explain(&mut self, id: FileId, time: u64, files: &mut CommandFiles) -> Option<BuildCommand> {
        let file = files.graph[id].clone();
        let stamp = file.stamp().filter(|_| !self.outputs.files.contains(&id))?;
        let history = self.history(&file.path, stamp.inode, time);
        let is_renamed = self.outputs.by_stamp.contains_key(&stamp);
        let is_write = |change: &&Change| change.event.action != Action::Named && !is_renamed;
        let is_here = |change: &&Change| change.event.path == file.path;
        let last = *history.iter().find(is_write).or(history.iter().find(is_here))?;
        let writers = if is_renamed { Vec::new() } else { Self::writers(&history) };
        let reads = self.reads_of(&writers, &file, time, files);
        if reads.is_empty() && !is_renamed && !is_code(&file) {
            return None;
        }
        let name = self.processes[last.process.0].executable.and_then(Path::file_name);
        Some(BuildCommand {
            kind: CommandKind::Other,
            name: name.map_or("a script".to_owned(), as_text),
            start: history[0].event.time + clock::calendar_offset(),
            reads: reads.into_iter().collect(),
            outputs: vec![Output::new(id, Role::Derived)],
            ..BuildCommand::default()
        })
    }

    /// The files that the unrecorded processes left, and that may be code or a copy of an output.
    fn left_files(&self, files: &mut CommandFiles) -> Vec<FileId> {
        let lengths: HashSet<_> = self.outputs.by_stamp.keys().map(|stamp| stamp.length).collect();
        let changes = self.changes.values().flatten();
        let mut paths: BTreeSet<_> = changes.map(|change| change.event.path).collect();
        paths.retain(|path| {
            let length = path.metadata().map_or(0, |file| file.len());
            length > 0
                && files.belongs_to_build(path)
                && (lengths.contains(&length) || file::holds_object_code(path))
        });
        paths.into_iter().filter_map(|path| files.file_as_it_is(path)).collect()
    }

    /// Makes a command for each file of the unrecorded processes that a recorded command read, or
    /// that was left on disk.
    pub fn commands(&mut self, files: &mut CommandFiles) -> Vec<BuildCommand> {
        let read: BTreeMap<_, _> = std::mem::take(&mut files.first_reads).into_iter().collect();
        let mut left = self.left_files(files);
        left.retain(|file| !read.contains_key(file));
        let mut commands: Vec<_> =
            read.into_iter().filter_map(|(file, time)| self.explain(file, time, files)).collect();
        for file in left {
            let Some(command) = self.explain(file, u64::MAX, files) else { continue };
            // Any file may happen to have an output's length, such as a source that cargo unpacks.
            let graph = &files.graph;
            let is_copy =
                command.reads.iter().all(|&read| graph[read].has_same_content(&graph[file]));
            if is_copy || is_code(&graph[file]) {
                commands.push(command);
            }
        }
        commands
    }
}
