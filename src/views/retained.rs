//! `size --by retained`, and the summary's references that keep most foreign code.

use std::io::{BufWriter, Write};

use anyhow::Result;
use passdelta::engine::rows::{CsvWriter, RowOptions};
use serde_json::{Value, json};

use super::byte_tables;
use super::text_table::TextTable;
use super::why::{self, Homes};
use crate::artifacts::contents::Kind;
use crate::artifacts::references::PieceId;
use crate::model::bytes::program::Programs;
use crate::model::retained::graph::Graph;
use crate::rerun::relink::RelinkOptions;
use crate::support::figures::{count, counted};
use crate::support::shorten;

const TOP: usize = 30;
/// Deeper rows are indented no further, and say their depth.
const MOST_INDENT: usize = 16;
const KEEPER_CHARS: usize = 44;
const COLUMNS: [&str; 8] =
    ["artifact", "name", "symbol", "kind", "bytes", "retained", "depth", "parent"];

fn is_selected(graph: &Graph, piece: PieceId) -> bool {
    graph.program.only.is_none() || graph.program.selects(graph.owner(piece), &graph.name(piece))
}

pub fn print_tree(
    programs: &Programs,
    top: Option<usize>,
    csv: bool,
    relink: RelinkOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let graphs = why::graphs(programs, relink)?;
    if csv {
        return write_csv(&graphs, top.unwrap_or(usize::MAX), out);
    }
    let top = top.unwrap_or(TOP);
    let mut text = byte_tables::headline(programs, top);
    for graph in &graphs {
        let homes = Homes::new(programs, graph);
        let title = if programs.all.len() > 1 {
            format!("Kept in {}", graph.program.artifact.label)
        } else {
            "Kept".into()
        };
        let mut table = TextTable::new(&[&title, ">retained", ">share", ">own", "from"]);
        let whole = graph.program.contents.bytes().total().max(1) as f64;
        for branch in graph.tree(top, |piece| is_selected(graph, piece)) {
            let (piece, mut indent) = (branch.piece, " ".repeat(branch.depth.min(MOST_INDENT)));
            indent.extend((branch.depth > MOST_INDENT).then(|| format!("[{}] ", branch.depth)));
            table.row([
                indent.clone() + &shorten::fitted(&graph.name(piece), 60 - indent.len()),
                count(graph.retained(piece)),
                format!("{:.1}%", 100.0 * graph.retained(piece) as f64 / whole),
                count(graph.piece(piece).size()),
                homes.home(piece).unwrap_or_default(),
            ]);
        }
        text += &format!("\n{}", table.text());
    }
    text += "\nEach row would go with the one that it is indented under. A row that is not indented is a root, or\n\
             several roots keep it. `why NAME` gives a row's chain, and --top N or --csv lists more.\n";
    let reason = graphs.iter().find_map(why::text::why_an_estimate);
    text.extend(reason.map(|reason| format!("These are estimates: {reason}.\n")));
    Ok(out.write_all(text.as_bytes())?)
}

/// What is in no row is summed, so that the column `bytes` adds up to the program.
fn write_csv(graphs: &[Graph], top: usize, out: &mut dyn Write) -> Result<()> {
    let mut csv = CsvWriter::new(BufWriter::new(out), &RowOptions::default());
    COLUMNS.iter().try_for_each(|column| csv.text(column))?;
    csv.end_record()?;
    for graph in graphs {
        let mut write = |texts: [&str; 3], numbers: [u64; 3], parent: &str| {
            csv.text(&graph.program.artifact.label)?;
            texts.iter().try_for_each(|text| csv.text(text))?;
            numbers.iter().try_for_each(|number| csv.number(number))?;
            csv.text(parent)?;
            csv.end_record()
        };
        let mut rest = graph.program.contents.bytes().total();
        for branch in graph.tree(top, |piece| is_selected(graph, piece)) {
            let (id, piece) = (branch.piece, graph.piece(branch.piece));
            let texts =
                [&*graph.name(id), graph.symbol_name(id).unwrap_or_default(), piece.kind.name()];
            let parent = branch.parent.map(|parent| graph.name(parent)).unwrap_or_default();
            write(texts, [piece.size(), graph.retained(id), branch.depth as u64], &parent)?;
            rest = rest.saturating_sub(piece.size());
        }
        if rest > 0 && graph.program.only.is_none() {
            write(["(others)", "", Kind::Rodata.name()], [rest, rest, 0], "")?;
        }
    }
    Ok(csv.finish()?.flush()?)
}

pub struct NamedKeeper {
    artifact: String,
    pub from: String,
    pub to: String,
    pub bytes: u64,
    pub is_estimate: bool,
}

/// Of the programs whose references are in the recording.
pub fn keepers(programs: &Programs, top: usize) -> Vec<NamedKeeper> {
    let mut all = Vec::new();
    for program in programs.all.iter().filter(|program| program.artifact.header.is_linked) {
        let Ok(Some(references)) = program.artifact.references(&program.contents) else { continue };
        let graph = Graph::new(programs, program, references);
        all.extend(graph.keepers(top).into_iter().map(|keeper| NamedKeeper {
            artifact: program.artifact.label.clone(),
            from: graph.name(keeper.from).into_owned(),
            to: graph.name(keeper.to).into_owned(),
            bytes: keeper.bytes,
            is_estimate: graph.has_lto(),
        }));
    }
    all.sort_by_key(|keeper| std::cmp::Reverse(keeper.bytes));
    all.truncate(top);
    all
}

pub fn keepers_as_text(programs: &Programs, top: usize) -> String {
    let line = |keeper: &NamedKeeper| {
        let [from, to] = [&keeper.from, &keeper.to].map(|name| shorten::fitted(name, KEEPER_CHARS));
        let about = if keeper.is_estimate { "about " } else { "" };
        let mut line = format!("  {from} → {to}, {about}{}", counted(keeper.bytes, "byte"));
        line.extend(
            (programs.all.len() > 1)
                .then(|| format!(" in {}", shorten::fitted(&keeper.artifact, KEEPER_CHARS))),
        );
        line + "\n"
    };
    let lines: String = keepers(programs, top).iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("References from your code that keep most foreign code (see `why`)\n{lines}")
    }
}

pub fn keepers_as_json(keepers: Vec<NamedKeeper>) -> Value {
    let fields = |keeper: NamedKeeper| {
        let NamedKeeper { artifact, from, to, bytes, is_estimate } = keeper;
        json!({ "artifact": artifact, "from": from, "to": to, "retained": bytes, "estimate": is_estimate })
    };
    keepers.into_iter().map(fields).collect()
}
