//! `try`: builds again with one change, and prints the bytes and the time before and after.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::text_table::TextTable;
use crate::artifacts::contents::Kind;
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::rerun::consent;
use crate::rerun::experiment::{self, Change, Outcome};
use crate::rerun::plan::Plan;
use crate::rerun::replay::Replayer;
use crate::support::demangle;
use crate::support::figures::{self, change, count, counted, difference};
use crate::support::message::{duration, printable};

const TOP: usize = 20;

pub struct Options {
    pub change: Change,
    pub yes: bool,
    pub json: bool,
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let (plan, cache) = (Plan::of(recording)?, Cache::open()?);
    consent::obtain_for_all(&plan.commands, &cache, options.yes)?;
    let outcome = experiment::run(recording, Replayer::new(&plan, &cache)?, &options.change)?;
    let text = match options.json {
        true => format!("{:#}\n", as_json(&outcome, options.top.unwrap_or(usize::MAX))),
        false => as_text(&outcome, &plan, options.top.unwrap_or(TOP)),
    };
    Ok(out.write_all(text.as_bytes())?)
}

fn name(symbol: &str) -> String {
    demangle::symbol(symbol).map_or_else(|| symbol.to_owned(), |name| name.full)
}

fn as_text(
    Outcome { sizes: [old, new], cpu, tasks, edits }: &Outcome,
    plan: &Plan,
    top: usize,
) -> String {
    let edit = |edit: &crate::rerun::edits::Edit| {
        format!("{}:{}: {}", edit.file.display(), edit.line, edit.added)
    };
    let mut text: String =
        edits.iter().map(|at| format!("With {}\n", printable(&edit(at), 1000))).collect();
    let [before, after] = [old, new].map(|side| side.bytes.total());
    text += &format!(
        "Bytes: {} → {} ({})\n",
        count(before),
        count(after),
        figures::growth(before, after)
    );
    let [code, rodata, data, _] =
        Kind::ALL.map(|kind| change(difference(old.bytes.of(kind), new.bytes.of(kind))));
    text += &format!("  code {code}, read-only data {rodata}, data {data}\n");
    let [first, second] = cpu.map(duration);
    text += &format!(
        "CPU time: {first} → {second}, from one run each of {}\n",
        counted(*tasks as u64, "command")
    );
    let products = plan.products.iter().zip(old.products.iter().zip(&new.products));
    let products = products.filter(|(_, (old, new))| old != new && plan.products.len() > 1);
    let lists: [(_, Vec<_>); 2] = [
        (
            "Artifact",
            products.map(|(product, (&old, &new))| (product.label.clone(), old, new)).collect(),
        ),
        (
            "Function",
            old.changes(new)
                .into_iter()
                .map(|(symbol, old, new)| (name(symbol), old, new))
                .collect(),
        ),
    ];
    for (title, rows) in lists.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        let mut table = TextTable::new(&[title, ">before", ">after", ">change"]);
        for (name, old, new) in rows.iter().take(top).cloned() {
            table.row([name, count(old), count(new), change(difference(old, new))]);
        }
        table.note_if_cut(rows.len());
        text += &format!("\n{}", table.text());
    }
    text
}

fn as_json(Outcome { sizes: [old, new], cpu, .. }: &Outcome, top: usize) -> Value {
    let function = |(symbol, old, new): (&str, u64, u64)| json!({ "name": name(symbol), "symbol": symbol, "old": old, "new": new });
    json!({
        "bytes": { "old": old.bytes.total(), "new": new.bytes.total() },
        "code": { "old": old.bytes.of(Kind::Code), "new": new.bytes.of(Kind::Code) },
        "cpu": { "old": cpu[0], "new": cpu[1] },
        "functions": old.changes(new).into_iter().take(top).map(function).collect::<Value>(),
    })
}
