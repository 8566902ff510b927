//! Makes build graphs of real files, for the unit tests of the code that reads graphs.

use std::fs;
use std::path::PathBuf;

use passdelta::engine::module_info::fact;

use super::commands::{
    BuildCommand, BuildGraph, CommandId, CommandKind, File, FileId, Output, Role,
};
use super::content::Content;

pub struct Example {
    folder: tempfile::TempDir,
    pub graph: BuildGraph,
    /// A time that keeps counting from one run to the next, as the calendar does.
    clock: u64,
}

impl Example {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), graph: BuildGraph::default(), clock: 0 }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, with content that no file has had before.
    pub fn write(&mut self, name: &str) {
        self.clock += 1;
        fs::write(self.path(name), "x".repeat(self.clock as usize)).unwrap();
    }

    fn file(&mut self, name: &str) -> FileId {
        let path = self.path(name);
        self.graph.add_file(File { content: Content::read(&path), path })
    }

    /// Adds a command from a line of the form `NAME: READS > WRITES`. A file that is read and is
    /// not there is made as a source. The command has one trace, which has the command's name.
    pub fn run(&mut self, line: &str) -> CommandId {
        let (name, files) = line.split_once(": ").unwrap();
        let (reads, writes) = files.split_once('>').unwrap();
        let mut command = BuildCommand {
            name: name.to_owned(),
            traces: vec![name.to_owned()],
            facts: [(fact::PROGRAM, "/bin/sh"), (fact::ARGUMENT, "sh")]
                .map(|(key, text)| (key.to_owned(), text.to_owned()))
                .into(),
            ..BuildCommand::default()
        };
        for name in reads.split_whitespace() {
            if !self.path(name).exists() {
                self.write(name);
            }
            command.reads.push(self.file(name));
        }
        for name in writes.split_whitespace() {
            self.write(name);
            let role = if name.contains('.') { Role::Declared } else { Role::Linked };
            command.outputs.push(Output::new(self.file(name), role));
        }
        self.clock += 1;
        command.start = self.clock;
        command.process = self.clock;
        self.graph.commands.push(command);
        CommandId(self.graph.commands.len() - 1)
    }

    /// Like `run`, for a program that is not a recorded command.
    pub fn run_other(&mut self, line: &str) {
        let command = self.run(line);
        self.graph[command].kind = CommandKind::Other;
        self.graph[command].traces.clear();
    }

    /// Renames an output of this run.
    pub fn rename(&mut self, from: &str, to: &str) {
        let file = self.file(from);
        fs::rename(self.path(from), self.path(to)).unwrap();
        let copy = self.file(to);
        let output = self.graph.output_ids().find(|&id| self.graph[id].file == file).unwrap();
        self.graph[output].copies.push(copy);
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Returns the graph of what has run since the last call.
    pub fn end_run(&mut self) -> BuildGraph {
        let mut graph = std::mem::take(&mut self.graph);
        for id in graph.output_ids().collect::<Vec<_>>() {
            graph[id].left = graph[id].files().filter(|&file| graph[file].is_unchanged()).collect();
        }
        graph
    }
}
