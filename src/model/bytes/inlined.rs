//! The real bytes of the calls that were inlined into a function, by its debug info.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::debug_reading;
use super::program::{Program, Programs};
use crate::artifacts::contents::{Kind, Symbol};
use crate::artifacts::debug_frames::{self, Frames, Line};
use crate::support::{demangle, library_paths, symbols};

/// All the copies of one callee that the same chain of calls leads to.
#[derive(Default)]
pub struct InlinedCallee {
    pub symbol: String,
    /// With all that was inlined into it.
    pub bytes: u64,
    pub copies: u64,
    /// 0 for a call in the function itself.
    pub depth: usize,
}

impl InlinedCallee {
    pub fn name(&self) -> String {
        demangle::short(&self.symbol)
    }
}

/// Empty if the program has no debug info, or is no longer on disk.
pub fn read_frames(program: &Program, symbols: &[u32]) -> HashMap<u32, Frames> {
    if symbols.is_empty() {
        return HashMap::default();
    }
    let found =
        debug_reading::read(program, |path, contents| debug_frames::read(path, contents, symbols));
    found.unwrap_or_default()
}

/// The innermost of these lines that is the user's own, or else the outermost.
pub fn own_line<'l>(lines: impl Iterator<Item = &'l Line>) -> Option<&'l Line> {
    let mut outermost = None;
    for line in lines {
        outermost = Some(line);
        if !library_paths::is_library(&line.file) {
            break;
        }
    }
    outermost
}

/// For each byte of the symbol, its innermost frame.
fn innermost(frames: &Frames, symbol: &Symbol) -> Vec<usize> {
    let mut by_byte = vec![0; symbol.bytes as usize];
    for (index, frame) in frames.frames.iter().enumerate() {
        for range in &frame.ranges {
            by_byte[(range.start - symbol.address) as usize..(range.end - symbol.address) as usize]
                .fill(index);
        }
    }
    by_byte
}

/// Each callee is followed by its own callees. The largest comes first, and none is without bytes.
pub fn tree(frames: &Frames, symbol: &Symbol) -> Vec<InlinedCallee> {
    let mut bytes = vec![0; frames.frames.len()];
    for frame in innermost(frames, symbol) {
        bytes[frame] += 1;
    }
    for (index, frame) in frames.frames.iter().enumerate().rev() {
        if let Some(parent) = frame.parent {
            bytes[parent] += bytes[index];
        }
    }
    // The first node is the function itself.
    let (mut nodes, mut children) = (vec![InlinedCallee::default()], vec![Vec::new()]);
    let (mut node_of_frame, mut known) = (vec![0; bytes.len()], HashMap::default());
    for (index, frame) in frames.frames.iter().enumerate().filter(|&(index, _)| bytes[index] > 0) {
        let Some(parent) = frame.parent.map(|parent| node_of_frame[parent]) else { continue };
        let node = *known.entry((parent, demangle::short(&frame.name))).or_insert(nodes.len());
        if node == nodes.len() {
            let depth = if parent == 0 { 0 } else { nodes[parent].depth + 1 };
            nodes.push(InlinedCallee {
                symbol: frame.name.clone(),
                depth,
                ..InlinedCallee::default()
            });
            children.push(Vec::new());
            children[parent].push(node);
        }
        nodes[node].bytes += bytes[index];
        nodes[node].copies += 1;
        node_of_frame[index] = node;
    }
    let (mut callees, mut open) = (Vec::new(), vec![0]);
    while let Some(node) = open.pop() {
        children[node].sort_by_key(|&child| (nodes[child].bytes, Reverse(child)));
        open.extend(&children[node]);
        callees.extend((node > 0).then(|| std::mem::take(&mut nodes[node])));
    }
    callees
}

/// The bytes of each of the user's lines, with those of the library code that it has called.
pub fn by_own_line(frames: &Frames, symbol: &Symbol) -> Vec<(Line, u64)> {
    let (mut sums, by_byte) = (HashMap::<&Line, u64>::default(), innermost(frames, symbol));
    let mut starts: Vec<_> =
        frames.lines.iter().flat_map(|(range, _)| [range.start, range.end]).collect();
    let ranges = frames.frames.iter().flat_map(|frame| &frame.ranges);
    starts.extend(ranges.flat_map(|range| [range.start, range.end]));
    starts.sort_unstable();
    starts.dedup();
    for pair in starts.windows(2) {
        let frame = by_byte[(pair[0] - symbol.address) as usize];
        if let Some(line) = own_line(frames.lines_in(pair[0], Some(frame))) {
            *sums.entry(line).or_default() += pair[1] - pair[0];
        }
    }
    let mut sums: Vec<_> = sums.into_iter().map(|(line, bytes)| (line.clone(), bytes)).collect();
    sums.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    sums
}

/// The callees that were inlined straight into each wanted function that has debug info, by its
/// symbol before linking. Its first copy among the programs counts.
pub fn direct_callees(
    programs: &Programs,
    is_wanted: impl Fn(&str) -> bool,
) -> HashMap<String, Vec<InlinedCallee>> {
    let mut all = HashMap::default();
    for program in &programs.all {
        let contents = &program.contents;
        let wanted = (0..).zip(&contents.symbols).filter(|(_, symbol)| {
            contents.kind(symbol.section) == Kind::Code
                && is_wanted(symbols::before_linking(&symbol.name))
        });
        let wanted: Vec<u32> = wanted.map(|(index, _)| index).collect();
        let frames = read_frames(program, &wanted);
        for (index, frames) in wanted.iter().filter_map(|index| frames.get_key_value(index)) {
            let symbol = &contents.symbols[*index as usize];
            let direct =
                || tree(frames, symbol).into_iter().filter(|callee| callee.depth == 0).collect();
            all.entry(symbols::before_linking(&symbol.name).to_owned()).or_insert_with(direct);
        }
    }
    all
}
