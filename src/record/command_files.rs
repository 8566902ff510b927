//! Turns the log of each command, as that command ends, into the files that it read and wrote.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use foldhash::{HashMap, HashSet};

use super::file_log::{self, Action, Event};
use crate::native::cache::Cache;
use crate::recording::graph::{BuildGraph, Content, File, FileId, Stamp};
use crate::session::layout;
use crate::session::protocol::GivenCommand;

/// A larger file that was there before the build is known only by its length and time. These are
/// mostly a toolchain's libraries, and reading them would cost more than a small build.
const MOST_OLD_BYTES: u64 = 256 << 10;

/// A file, or the inode of a pipe.
#[derive(Clone, Copy)]
pub enum Stream {
    File(FileId),
    Pipe(u64),
}

#[derive(Default)]
pub struct UsedFiles {
    /// Without those that it had written itself.
    pub reads: Vec<FileId>,
    pub programs: Vec<FileId>,
    /// Those that were there when it ended.
    pub writes: Vec<FileId>,
    /// Only if its arguments name that as an input.
    pub standard_input: Option<Stream>,
    /// Only if it wrote no file but a list of dependencies. A file counts if it was empty before.
    pub standard_output: Option<Stream>,
}

#[derive(Default)]
pub struct CommandFiles {
    pub session: PathBuf,
    /// These hold passdelta's own files.
    private_folders: Vec<PathBuf>,
    /// When the build began, as a file's time.
    pub build_start: i64,
    /// So far it has only files.
    pub graph: BuildGraph,
    /// By the id of the command's process.
    pub commands: HashMap<u64, UsedFiles>,
    /// When a command first read each file that is newer than the build's start.
    pub first_reads: HashMap<FileId, u64>,
}

impl CommandFiles {
    pub fn new(session: &Path, cache: &Cache) -> io::Result<Self> {
        let start = layout::start_time(session)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let own = [session, cache.folder(), cache.scratch()].into_iter().flat_map(fs::canonicalize);
        Ok(Self {
            session: session.to_owned(),
            private_folders: own.chain(["/proc".into(), "/sys".into()]).collect(),
            build_start: start.as_nanos() as i64,
            ..Self::default()
        })
    }

    pub fn belongs_to_build(&self, path: &Path) -> bool {
        !self.private_folders.iter().any(|folder| path.starts_with(folder))
    }

    /// The file as it was when it had this stamp. It gets a checksum if it is still that file.
    pub fn file_as_seen(&mut self, path: &Path, stamp: Stamp) -> FileId {
        if let Some(known) = self.graph.find_file(path, Some(stamp)) {
            return known;
        }
        let is_worth_reading = stamp.modified >= self.build_start || stamp.length <= MOST_OLD_BYTES;
        let content = is_worth_reading.then(|| Content::read(path)).flatten();
        let content = content.filter(|content| content.stamp == stamp).unwrap_or(stamp.into());
        self.graph.add_file(File { path: path.to_owned(), content: Some(content) })
    }

    /// `None` unless a regular file is there.
    pub fn file_as_it_is(&mut self, path: &Path) -> Option<FileId> {
        let file = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some(self.file_as_seen(path, Stamp::from(&file)))
    }

    fn read(&mut self, event: &Event) -> FileId {
        let file = self.file_as_seen(event.path, event.stamp);
        if event.stamp.modified >= self.build_start {
            self.first_reads.entry(file).or_insert(event.time);
        }
        file
    }

    pub fn add(&mut self, process: u64, command: &GivenCommand) {
        let log_path = layout::file_log(&self.session, Some(process));
        let log = fs::read(&log_path).unwrap_or_default();
        let _ = fs::remove_file(log_path);
        let (mut reads, mut programs) = (BTreeSet::new(), BTreeSet::new());
        let mut written = BTreeSet::new();
        let expanded: HashSet<_> = command.response_files.iter().map(Path::new).collect();
        for event in file_log::events(&log) {
            match event.action {
                _ if !self.belongs_to_build(event.path) || written.contains(event.path) => {}
                Action::Started => _ = programs.insert(self.file_as_seen(event.path, event.stamp)),
                Action::Read if !expanded.contains(event.path) => {
                    _ = reads.insert(self.read(&event))
                }
                Action::Written | Action::Named => _ = written.insert(event.path),
                Action::Read | Action::StandardInput | Action::StandardOutput => {}
            }
        }
        let mut writes: Vec<_> =
            written.iter().filter_map(|path| self.file_as_it_is(path)).collect();
        // A lock is opened for writing, and stays as it was.
        writes.retain(|&file| {
            self.graph[file].stamp().is_some_and(|stamp| stamp.modified >= self.build_start)
        });

        // The first process's streams are the command's own, and follow its start in the log.
        let streams =
            file_log::events(&log).skip(1).take_while(|next| next.action != Action::Started);
        let stream = |action| streams.clone().find(|event| event.action == action);
        let input = stream(Action::StandardInput).filter(|_| command.reads_standard_input);
        let standard_input = input.map(|event| match event {
            _ if event.is_pipe() => Stream::Pipe(event.stamp.inode),
            _ => Stream::File(self.read(&event)),
        });
        let has_result = |file: &FileId| !self.graph[*file].has_ending("d");
        let output = stream(Action::StandardOutput).filter(|_| !writes.iter().any(has_result));
        let standard_output = output.and_then(|event| match event {
            _ if event.is_pipe() => Some(Stream::Pipe(event.stamp.inode)),
            _ if event.stamp.length == 0 => self.file_as_it_is(event.path).map(Stream::File),
            _ => None,
        });
        let used = UsedFiles {
            reads: reads.into_iter().collect(),
            programs: programs.into_iter().collect(),
            writes,
            standard_input,
            standard_output,
        };
        self.commands.insert(process, used);
    }
}
