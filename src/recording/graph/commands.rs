//! The parts of a build graph, as a recording stores them. Fields are only ever added.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};

use super::content::{Content, Stamp};
use super::renumbering::Renumbering;
use crate::recording::secret::Sealed;
use crate::support::stored_path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId(u32);

/// A command's place in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CommandId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OutputId {
    pub command: CommandId,
    pub index: usize,
}

/// One version of what was at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    /// The path with links resolved. A pipe has a name that is not absolute.
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    /// `None` if only the path is known.
    pub content: Option<Content>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandKind {
    /// A compiler, linker, archiver or other tool for object code. Its command line is recorded.
    #[default]
    Recorded,
    /// Any other program that made a file, such as `sed` or a script. The command has one output,
    /// and reads all the code that may have flowed into that output.
    Other,
    /// Stands for a cargo unit that was built. Its output is the unit's fingerprint.
    Fingerprint,
}

/// A command that the build itself started, with all that it started in turn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildCommand {
    pub kind: CommandKind,
    /// The id of the command's process in the recording's times.
    pub process: u64,
    pub name: String,
    pub cpu: u64,
    /// When the command started, by the calendar clock, since an update may follow a reboot.
    pub start: u64,
    /// When the command's run began, by the clock of file times. Any newer source was written by
    /// the build.
    pub build_start: Option<i64>,
    /// The command line, as in a trace. Shared, since an update copies thousands of commands.
    pub facts: Arc<[(String, String)]>,
    /// An index into the graph's `environments`. For a fingerprint, that entry holds the whole
    /// start of the cargo that built the unit: see `cargo::Start`.
    pub environment: Option<usize>,
    pub reads: Vec<FileId>,
    /// The executables that the command's processes ran.
    pub programs: Vec<FileId>,
    pub outputs: Vec<Output>,
    /// The files behind the command's standard streams, if it read its source from one or wrote its
    /// result to one. They are also among its reads and outputs.
    pub standard_input: Option<FileId>,
    pub standard_output: Option<FileId>,
    /// Why the command cannot be rerun.
    pub obstacle: Option<String>,
    /// The command's files were not all observed, so some are taken from its command line.
    pub is_guessed: bool,
    /// The [`fact::PART_OF`](passdelta::engine::module_info::fact::PART_OF) of each of its traces.
    pub traces: Vec<String>,
    /// The command compiled something that only the build runs.
    pub is_build_tool: bool,
    pub is_in_build_script: bool,
    /// The command may have optimized code without being observed.
    pub was_skipped: bool,
    /// The command's outputs were written again behind passdelta's back, and its traces are gone.
    pub is_stale: bool,
    /// The fingerprint of the cargo unit that the command belongs to.
    pub cargo_unit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A file that was written beside the result, such as a list of dependencies or a map.
    Side,
    /// The result of a command whose arguments are not understood, such as `objcopy`.
    Derived,
    /// A file that the command was told to write.
    Declared,
    /// A program or shared library that a linker made.
    Linked,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub file: FileId,
    pub role: Role,
    /// The other names that the build gave this content, by renaming, linking or copying.
    pub copies: Vec<FileId>,
    /// Those of `file` and `copies` that the build left on disk. The first is the main one.
    pub left: Vec<FileId>,
    /// The copy that the build tool publishes for the user.
    pub published: Option<FileId>,
    /// The recording's artifact that has this output's bytes, by its name as a part of its run.
    pub artifact: Option<String>,
}

impl Output {
    pub fn new(file: FileId, role: Role) -> Self {
        Self { file, role, copies: Vec::new(), left: Vec::new(), published: None, artifact: None }
    }

    pub fn files(&self) -> impl Iterator<Item = FileId> {
        [self.file].into_iter().chain(self.copies.iter().copied())
    }

    /// The file by which the user knows this output.
    pub fn known_as(&self) -> FileId {
        self.published.or(self.left.first().copied()).unwrap_or(self.file)
    }
}

impl BuildCommand {
    fn file_ids_mut(&mut self) -> impl Iterator<Item = &mut FileId> {
        let in_outputs = self.outputs.iter_mut().flat_map(|output| {
            let lists = output.copies.iter_mut().chain(&mut output.left);
            lists.chain(&mut output.published).chain([&mut output.file])
        });
        let streams = self.standard_input.iter_mut().chain(&mut self.standard_output);
        self.reads.iter_mut().chain(&mut self.programs).chain(streams).chain(in_outputs)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildGraph {
    pub files: Vec<File>,
    pub commands: Vec<BuildCommand>,
    pub environments: Vec<Sealed>,
    /// An index of `files`, so that none is added twice. Each look-up first adds what it lacks.
    #[serde(skip)]
    known: HashTable<FileId>,
}

/// A stamp nearly always tells files apart, and is quicker to hash than a path.
fn hash_key(path: &Path, stamp: Option<Stamp>) -> u64 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);
    HASHER.hash_one((path.file_name(), stamp, stamp.is_none().then_some(path)))
}

impl BuildGraph {
    /// Makes the index of the files, which the first look-up does otherwise.
    pub fn index_files(&mut self) {
        let Self { files, known, .. } = self;
        let hash = |id: &FileId| hash_key(&files[id.index()].path, files[id.index()].stamp());
        for id in (known.len() as u32..files.len() as u32).map(FileId) {
            known.insert_unique(hash(&id), id, hash);
        }
    }

    pub fn find_file(&mut self, path: &Path, stamp: Option<Stamp>) -> Option<FileId> {
        self.index_files();
        let is_it = |&id: &FileId| self[id].stamp() == stamp && self[id].path == path;
        self.known.find(hash_key(path, stamp), is_it).copied()
    }

    pub fn add_file(&mut self, file: File) -> FileId {
        if let Some(id) = self.find_file(&file.path, file.stamp()) {
            let known = &mut self.files[id.index()].content;
            if known.is_some_and(|content| content.checksum.is_none()) {
                *known = file.content;
            }
            return id;
        }
        self.files.push(file);
        FileId(self.files.len() as u32 - 1)
    }

    /// Leaves out the files and environments that no command uses.
    pub fn compact(&mut self) {
        let ids = self.commands.iter_mut().flat_map(BuildCommand::file_ids_mut);
        let mut files = Renumbering::of(std::mem::take(&mut self.files));
        ids.for_each(|id| *id = FileId(files.keep(id.index()) as u32));
        let mut environments = Renumbering::of(std::mem::take(&mut self.environments));
        for index in self.commands.iter_mut().flat_map(|command| &mut command.environment) {
            *index = environments.keep(*index);
        }
        (self.files, self.environments) = (files.kept, environments.kept);
        self.known.clear();
    }

    /// Adds the commands of another graph, and only the files and environments that they use.
    pub fn append(&mut self, other: &Self) {
        let mut new_ids = vec![None; other.files.len()];
        let mut environments = HashMap::default();
        for command in &other.commands {
            let mut command = command.clone();
            for id in command.file_ids_mut() {
                *id = *new_ids[id.index()].get_or_insert_with(|| self.add_file(other[*id].clone()));
            }
            command.environment = command.environment.map(|index| {
                *environments.entry(index).or_insert_with(|| {
                    self.environments.push(other.environments[index].clone());
                    self.environments.len() - 1
                })
            });
            self.commands.push(command);
        }
    }

    /// Whether every id is in range, which it may not be in a damaged recording.
    pub(super) fn is_consistent(&mut self) -> bool {
        self.commands.iter_mut().all(|command| {
            command.environment.is_none_or(|index| index < self.environments.len())
                && command.file_ids_mut().all(|id| id.index() < self.files.len())
        })
    }

    pub fn command_ids(&self) -> impl DoubleEndedIterator<Item = CommandId> + use<> {
        (0..self.commands.len()).map(CommandId)
    }

    pub fn outputs_of(&self, command: CommandId) -> impl Iterator<Item = OutputId> + use<> {
        (0..self[command].outputs.len()).map(move |index| OutputId { command, index })
    }

    pub fn output_ids(&self) -> impl Iterator<Item = OutputId> {
        self.command_ids().flat_map(|command| self.outputs_of(command))
    }

    /// The path at which the command wrote the output.
    pub fn written_path(&self, output: OutputId) -> &Path {
        &self[self[output].file].path
    }

    /// A path that has the output's content now.
    pub fn find_on_disk(&self, output: OutputId) -> Option<&Path> {
        let mut files = self[output].left.iter().map(|&file| &self[file]);
        files.find(|file| file.is_unchanged()).map(|file| &*file.path)
    }

    pub fn writes(&self, command: CommandId, path: &Path) -> bool {
        self.outputs_of(command).any(|output| self.written_path(output) == path)
    }
}

impl FileId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl File {
    pub fn stamp(&self) -> Option<Stamp> {
        self.content.map(|content| content.stamp)
    }

    pub fn is_unchanged(&self) -> bool {
        self.content.is_some_and(|content| content.is_in(&self.path))
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.content.zip(other.content).is_some_and(|(own, its)| own.is_same(&its))
    }

    pub fn has_ending(&self, ending: &str) -> bool {
        self.path.extension().is_some_and(|own| own == ending)
    }
}

impl Index<FileId> for BuildGraph {
    type Output = File;

    fn index(&self, id: FileId) -> &File {
        &self.files[id.index()]
    }
}

impl Index<CommandId> for BuildGraph {
    type Output = BuildCommand;

    fn index(&self, id: CommandId) -> &BuildCommand {
        &self.commands[id.0]
    }
}

impl IndexMut<CommandId> for BuildGraph {
    fn index_mut(&mut self, id: CommandId) -> &mut BuildCommand {
        &mut self.commands[id.0]
    }
}

impl Index<OutputId> for BuildGraph {
    type Output = Output;

    fn index(&self, id: OutputId) -> &Output {
        &self[id.command].outputs[id.index]
    }
}

impl IndexMut<OutputId> for BuildGraph {
    fn index_mut(&mut self, id: OutputId) -> &mut Output {
        &mut self[id.command].outputs[id.index]
    }
}
