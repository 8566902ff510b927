//! Finds which command made each file that another command read.

use std::ffi::OsStr;

use foldhash::HashMap;

use super::commands::{BuildGraph, CommandId, File, FileId, OutputId};
use super::content::Stamp;

/// A file that a command read, and that another command of the graph made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub file: FileId,
    pub producer: OutputId,
}

#[derive(Clone, Default)]
pub struct Edges {
    inputs: Vec<Vec<Input>>,
    readers: HashMap<OutputId, Vec<CommandId>>,
}

/// The graph's outputs, indexed in several ways. Each list is in the order in which the commands
/// started.
#[derive(Default)]
struct Producers<'g> {
    by_stamp: HashMap<Stamp, Vec<OutputId>>,
    by_checksum: HashMap<(u64, u32), Vec<OutputId>>,
    by_path: HashMap<&'g OsStr, Vec<OutputId>>,
}

/// A file's length and checksum. `None` for an empty file, since all empty files are alike.
fn checksum_key(file: &File) -> Option<(u64, u32)> {
    let content = file.content.filter(|content| content.stamp.length > 0)?;
    Some((content.stamp.length, content.checksum?))
}

impl<'g> Producers<'g> {
    fn new(graph: &'g BuildGraph) -> Self {
        let mut producers = Self::default();
        let mut outputs: Vec<_> = graph.output_ids().collect();
        outputs.sort_by_key(|output| graph[output.command].start);
        for output in outputs {
            for id in graph[output].files() {
                let file = &graph[id];
                producers.by_path.entry(file.path.as_os_str()).or_default().push(output);
                if let Some(stamp) = file.stamp() {
                    producers.by_stamp.entry(stamp).or_default().push(output);
                }
                if let Some(key) = checksum_key(file) {
                    producers.by_checksum.entry(key).or_default().push(output);
                }
            }
        }
        producers
    }

    /// A quick test of whether any command may have made `file`. Most files are sources and
    /// headers, which are read many times and made by nothing.
    fn may_have(&self, file: &File) -> bool {
        self.by_path.contains_key(file.path.as_os_str())
            || file.stamp().is_some_and(|stamp| self.by_stamp.contains_key(&stamp))
            || checksum_key(file).is_some_and(|key| self.by_checksum.contains_key(&key))
    }

    /// Finds the output that `reader` read as the file `id`: the output with that content, or else
    /// the output that has since taken its place.
    fn find(&self, graph: &BuildGraph, id: FileId, reader: CommandId) -> Option<OutputId> {
        let file = &graph[id];
        let others = |list: Option<&Vec<OutputId>>| -> Vec<OutputId> {
            list.into_iter().flatten().copied().filter(|output| output.command != reader).collect()
        };
        let last_before = |list: &[OutputId]| {
            list.iter().copied().rfind(|output| graph[output.command].start <= graph[reader].start)
        };
        let same_stamp = others(file.stamp().and_then(|stamp| self.by_stamp.get(&stamp)));
        let mut same_file = same_stamp.clone();
        same_file.retain(|&output| graph[output].files().any(|own| own == id));
        for list in [same_file, same_stamp] {
            if let Some(output) = last_before(&list).or(list.first().copied()) {
                return Some(output);
            }
        }
        let at_path = others(self.by_path.get(file.path.as_os_str()));
        if file.content.is_none() || graph.writes(reader, &file.path) {
            let is_in_place = graph.writes(reader, &file.path);
            return last_before(&at_path).or(at_path.last().copied().filter(|_| !is_in_place));
        }
        let is_left_there = |output: &OutputId| {
            graph[*output].left.iter().any(|&left| graph[left].path == file.path)
        };
        let same_bytes = checksum_key(file).and_then(|key| self.by_checksum.get(&key));
        let successor = at_path.iter().copied().rfind(is_left_there);
        successor.or_else(|| last_before(&others(same_bytes)))
    }
}

impl Edges {
    pub fn new(graph: &BuildGraph) -> Self {
        let producers = Producers::new(graph);
        let may_be_made: Vec<_> = graph.files.iter().map(|file| producers.may_have(file)).collect();
        let mut edges = Self::default();
        for reader in graph.command_ids() {
            let mut inputs = Vec::new();
            for &file in graph[reader].reads.iter().filter(|file| may_be_made[file.index()]) {
                if let Some(producer) = producers.find(graph, file, reader) {
                    inputs.push(Input { file, producer });
                    edges.readers.entry(producer).or_default().push(reader);
                }
            }
            edges.inputs.push(inputs);
        }
        edges
    }

    pub fn inputs(&self, command: CommandId) -> &[Input] {
        &self.inputs[command.0]
    }

    pub fn readers(&self, output: OutputId) -> &[CommandId] {
        self.readers.get(&output).map_or(&[], Vec::as_slice)
    }

    /// The files that a command read, and that no command of the graph made.
    pub fn sources(&self, graph: &BuildGraph, command: CommandId) -> Vec<FileId> {
        // The inputs are in the order of the reads.
        let mut made = self.inputs(command).iter().map(|input| input.file).peekable();
        let reads = graph[command].reads.iter().copied();
        reads.filter(|file| made.next_if_eq(file).is_none()).collect()
    }

    /// The `roots` and all the commands that they need. Each command comes after those that it
    /// needs, except where a build goes in a circle.
    pub fn leading_to(&self, roots: impl IntoIterator<Item = CommandId>) -> Vec<CommandId> {
        let mut is_seen = vec![false; self.inputs.len()];
        let mut order = Vec::new();
        for root in roots {
            let mut open = Vec::new();
            if !std::mem::replace(&mut is_seen[root.0], true) {
                open.push((root, self.inputs(root).iter()));
            }
            while let Some((command, inputs)) = open.last_mut() {
                let Some(need) = inputs.next().map(|input| input.producer.command) else {
                    order.push(*command);
                    open.pop();
                    continue;
                };
                if !std::mem::replace(&mut is_seen[need.0], true) {
                    open.push((need, self.inputs(need).iter()));
                }
            }
        }
        order
    }

    /// The output itself, or what it became when later commands rewrote it at the same path, as
    /// `ranlib` and `strip` do.
    pub fn last_version(&self, graph: &BuildGraph, mut output: OutputId) -> OutputId {
        let next_version = |output: OutputId| {
            let is_later =
                |reader: &&CommandId| graph[**reader].start > graph[output.command].start;
            let later = self.readers(output).iter().filter(is_later);
            later.flat_map(|&reader| graph.outputs_of(reader)).find(|&next| {
                graph[output].files().any(|file| graph[file].path == graph.written_path(next))
            })
        };
        while graph[output].left.is_empty()
            && let Some(next) = next_version(output)
        {
            output = next;
        }
        output
    }
}
