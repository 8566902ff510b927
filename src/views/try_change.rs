//! `try`: builds again with one change, and prints the bytes and the time before and after.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::text_table::TextTable;
use super::{each_pass, regions, unfollowed};
use crate::artifacts::contents::Kind;
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::recording::secret::Secret;
use crate::rerun::experiment::{self, Change, Outcome};
use crate::rerun::plan::Plan;
use crate::rerun::rebuild::Rebuilder;
use crate::rerun::sizes::{Resized, Sizes};
use crate::rerun::{ablation, consent};
use crate::support::demangle;
use crate::support::figures::{self, change, count, counted, difference};
use crate::support::message::{duration, note, printable};

const TOP: usize = 20;

pub struct Options {
    pub change: Change,
    /// In place of a change.
    pub each_pass: bool,
    /// For each command.
    pub timeout: Option<Duration>,
    pub yes: bool,
    pub json: bool,
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plan = Plan::for_build(recording, &secret)?;
    consent::obtain_for_all(&plan.tasks, &secret, options.yes)?;
    let rebuilder = Rebuilder::new(&plan, &cache, options.timeout)?;
    if options.each_pass {
        let prices = ablation::each_pass(recording, rebuilder)?;
        unfollowed::warn(&prices.unfollowed);
        let top = options.top.unwrap_or(usize::MAX);
        let text = if options.json {
            format!("{:#}\n", each_pass::as_json(&prices, top))
        } else {
            each_pass::as_text(&prices, top)
        };
        return Ok(out.write_all(text.as_bytes())?);
    }
    let outcome = experiment::run(recording, rebuilder, &secret, &options.change)?;
    unfollowed::warn(&outcome.unfollowed);
    if !options.change.without.is_empty() {
        note(
            "with a body cut off, the result is no working program; only its size means something",
        );
    }
    let text = if options.json {
        format!("{:#}\n", as_json(&outcome, &plan, options.top.unwrap_or(usize::MAX)))
    } else {
        as_text(&outcome, &plan, options.top.unwrap_or(TOP))
    };
    Ok(out.write_all(text.as_bytes())?)
}

fn name(symbol: &str) -> String {
    demangle::symbol(symbol).map_or_else(|| symbol.to_owned(), |name| name.full)
}

fn table(title: &str, rows: &[Resized], name: fn(&str) -> String, top: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = TextTable::new(&[title, ">before", ">after", ">change"]);
    for &Resized { symbol, old, new } in rows.iter().take(top) {
        table.row([name(symbol), count(old), count(new), change(difference(old, new))]);
    }
    table.note_if_cut(rows.len());
    format!("\n{}", table.text())
}

fn largest_frames(old: &Sizes, new: &Sizes) -> String {
    if old.lacks_frames || new.lacks_frames {
        return "Stack frames: not measured, since the code is stripped or of a kind that is not read\n".to_owned();
    }
    let [before, after] = [old, new].map(|side| side.frames.values().copied().max().unwrap_or(0));
    format!(
        "Largest stack frame: {} → {} ({})\n",
        count(before),
        count(after),
        figures::growth(before, after)
    )
}

fn as_text(outcome: &Outcome, plan: &Plan, top: usize) -> String {
    let (old, new) = (&outcome.old.sizes, &outcome.new.sizes);
    let mut text = regions::changes_text(&regions::of_rerun(plan, old, new));
    for edit in &outcome.edits {
        let place = format!("{}:{}: {}", edit.file.display(), edit.line, edit.added);
        text += &format!("With {}\n", printable(&place, 1000));
    }
    let [before, after] = [old, new].map(|side| side.bytes.total());
    text += &format!(
        "Bytes{}: {} → {} ({})\n",
        unfollowed::caveat(&outcome.unfollowed),
        count(before),
        count(after),
        figures::growth(before, after)
    );
    let [code, rodata, data, _] =
        Kind::ALL.map(|kind| change(difference(old.bytes.of(kind), new.bytes.of(kind))));
    text += &format!("  code {code}, read-only data {rodata}, data {data}\n");
    let [before, after] = [old, new].map(|side| side.bytes.ram());
    text += &format!(
        "RAM: {} → {} ({})\n",
        count(before),
        count(after),
        figures::growth(before, after)
    );
    text += &largest_frames(old, new);
    text += &format!(
        "CPU time: {} → {}, from one run each of {}\n",
        duration(outcome.old.cpu),
        duration(outcome.new.cpu),
        counted(outcome.commands as u64, "command")
    );
    let products = plan.products.iter().zip(old.products.iter().zip(&new.products));
    let products =
        products.map(|(product, (&old, &new))| Resized { symbol: &product.label, old, new });
    let products: Vec<_> =
        products.filter(|product| product.old != product.new && plan.products.len() > 1).collect();
    text + &table("Artifact", &products, str::to_owned, top)
        + &table("Function", &old.changes(new), name, top)
        + &table("Stack frame", &old.frame_changes(new), name, top)
}

fn as_json(Outcome { old, new, unfollowed, .. }: &Outcome, plan: &Plan, top: usize) -> Value {
    let function = |Resized { symbol, old, new }| json!({ "name": name(symbol), "symbol": symbol, "old": old, "new": new });
    let [old_bytes, new_bytes] = [old, new].map(|side| &side.sizes.bytes);
    let functions = old.sizes.changes(&new.sizes).into_iter().take(top).map(function);
    let frames = old.sizes.frame_changes(&new.sizes).into_iter().take(top).map(function);
    let has_frames = !old.sizes.lacks_frames && !new.sizes.lacks_frames;
    json!({
        "ram": { "old": old_bytes.ram(), "new": new_bytes.ram() },
        "frames": has_frames.then(|| frames.collect::<Value>()),
        "regions": regions::of_rerun(plan, &old.sizes, &new.sizes),
        "bytes": { "old": old_bytes.total(), "new": new_bytes.total() },
        "code": { "old": old_bytes.of(Kind::Code), "new": new_bytes.of(Kind::Code) },
        "cpu": { "old": old.cpu, "new": new.cpu },
        "functions": functions.collect::<Value>(),
        "exact": unfollowed.is_empty(),
        "unfollowed": unfollowed,
    })
}
