//! Reads version 1 of the format, whose inputs and outputs were taken from command lines.

use std::path::PathBuf;

use serde::Deserialize;

use super::commands::{BuildCommand, BuildGraph, CommandKind, File, Output, Role};
use super::content::{Content, Stamp, nanoseconds};

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredCommand {
    id: u64,
    name: String,
    cpu: u64,
    start: u64,
    facts: Vec<(String, String)>,
    inputs: Vec<PathBuf>,
    outputs: Vec<StoredOutput>,
    traces: Vec<String>,
    is_build_tool: bool,
    was_skipped: bool,
    is_stale: bool,
    unit: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredOutput {
    path: PathBuf,
    published: Option<PathBuf>,
    /// The content at the end of the run. `None` if the file was gone by then.
    content: Option<StoredContent>,
}

#[derive(Deserialize)]
struct StoredContent {
    length: u64,
    checksum: u32,
    /// The inode, and the seconds and nanoseconds of its last change.
    stamp: (u64, i64, i64),
}

fn add_output(stored: StoredOutput, graph: &mut BuildGraph) -> Output {
    let content = stored.content.map(|StoredContent { length, checksum, stamp }| {
        let (inode, seconds, fraction) = stamp;
        let stamp = Stamp { inode, length, modified: 0 };
        Content { stamp, checksum: Some(checksum), changed: nanoseconds(seconds, fraction) }
    });
    let file = graph.add_file(File { path: stored.path, content });
    let mut output = Output::new(file, Role::Declared);
    output.published = stored.published.map(|path| graph.add_file(File { path, content }));
    output.copies.extend(output.published);
    output.left = output.files().filter(|_| content.is_some()).collect();
    output
}

pub fn parse(text: &str) -> serde_json::Result<BuildGraph> {
    let mut graph = BuildGraph::default();
    for mut stored in serde_json::from_str::<Vec<StoredCommand>>(text)? {
        // A link with GCC's LTO listed the objects that it read as its outputs too.
        if stored.outputs.len() > 1 {
            stored.outputs.retain(|output| !stored.inputs.contains(&output.path));
        }
        let reads = stored.inputs.into_iter().map(|path| File { path, content: None });
        let reads = reads.map(|file| graph.add_file(file)).collect();
        let outputs = stored.outputs.into_iter().map(|output| add_output(output, &mut graph));
        let outputs = outputs.collect();
        let has_command = !stored.facts.is_empty();
        graph.commands.push(BuildCommand {
            kind: if has_command { CommandKind::Recorded } else { CommandKind::Fingerprint },
            process: stored.id,
            name: stored.name,
            cpu: stored.cpu,
            start: stored.start,
            facts: stored.facts.into(),
            reads,
            outputs,
            is_guessed: true,
            traces: stored.traces,
            is_build_tool: stored.is_build_tool,
            was_skipped: stored.was_skipped,
            is_stale: stored.is_stale,
            cargo_unit: stored.unit,
            ..BuildCommand::default()
        });
    }
    Ok(graph)
}
