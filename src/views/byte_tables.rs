//! Bytes as text and as JSON, for `size`, `summary` and the exports.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde_json::{Value, json};

use super::phrases;
use super::text_table::{Detail, NAME_CHARS, TextTable};
use crate::artifacts::contents::{Bytes, Kind};
use crate::compilers::remarks::Optimization;
use crate::model::bytes::comparison::NOT_COMPILED;
use crate::model::bytes::inlined;
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::{Key, Row};
use crate::model::function::FRONT_END;
use crate::support::figures::{count, counted};
use crate::support::message::printable;
use crate::support::symbols::{before_linking, hint_on_lookalikes};

pub fn title(key: Key) -> &'static str {
    match key {
        Key::Symbol => "Symbol",
        Key::Section => "Section",
        Key::Crate => "Crate",
        Key::File => "File",
        Key::Generic => "Generic or function",
    }
}

/// The one artifact, or how many there are.
pub fn place(programs: &Programs) -> String {
    match &programs.all[..] {
        [only] => printable(&only.artifact.label, NAME_CHARS).into_owned(),
        several => counted(several.len() as u64, "artifact"),
    }
}

/// Empty if there is only one artifact.
pub fn artifact_cell(programs: &Programs, program: &Program) -> String {
    if programs.all.len() > 1 { program.artifact.label.clone() } else { String::new() }
}

pub fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// For the rows that a table leaves out, which have these sizes.
pub fn rest_line(sizes: impl ExactSizeIterator<Item = u64>) -> String {
    match sizes.len() as u64 {
        0 => String::new(),
        more => format!(
            "and {} more with {} bytes; --top N or --csv lists them\n",
            count(more),
            count(sizes.fold(0, u64::saturating_add))
        ),
    }
}

/// The whole size and, if there are several artifacts, the largest `top`.
pub fn headline(programs: &Programs, top: usize) -> String {
    let bytes = programs.bytes();
    let place = place(programs);
    let [code, rodata, data, bss] = Kind::ALL.map(|kind| count(bytes.of(kind)));
    let mut text = format!("{} in {place}\n", counted(bytes.total(), "byte"));
    text += &format!(
        "  code {code}, read-only data {rodata}, data {data}; not counted: {bss} zero-filled\n"
    );
    let mut artifacts = programs.recording.artifacts().iter();
    if let Some(artifact) = artifacts.find(|artifact| artifact.header.awaits_lto) {
        let label = printable(&artifact.label, NAME_CHARS);
        text += &format!(
            "  not measured: objects that get machine code only in a link with LTO, as in {label}\n"
        );
    }
    if let Some(program) = programs.all.iter().find(|program| program.contents.is_stripped) {
        let label = printable(&program.artifact.label, NAME_CHARS);
        text +=
            &format!("  {label} is stripped; to name its bytes, record the build that links it\n");
    }
    if programs.all.len() > 1 {
        let mut sizes: Vec<_> = programs
            .all
            .iter()
            .map(|program| (&program.artifact.label, program.contents.bytes().total()))
            .collect();
        sizes.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let mut table = TextTable::new(&["Artifact", ">bytes"]);
        sizes.iter().take(top).for_each(|&(label, bytes)| table.row([label.clone(), count(bytes)]));
        if sizes.len() > top {
            table.note(format!("and {} more", count((sizes.len() - top) as u64)));
        }
        text += &format!("\n{}", table.text());
    }
    text
}

pub fn table<'r>(
    programs: &Programs,
    title: &str,
    rows: impl Iterator<Item = &'r Row<'r>> + Clone,
) -> String {
    let titles = [
        title,
        ">bytes",
        ">share",
        ">code",
        ">rodata",
        ">data",
        ">bss",
        ">copies",
        "pass that added most",
        "artifact",
    ];
    let (mut table, whole) = (TextTable::new(&titles), programs.bytes().total());
    let is_mixed = rows
        .clone()
        .any(|row| row.bytes.of(Kind::Code) != row.bytes.total() + row.bytes.of(Kind::Bss));
    let has_copies = rows.clone().any(|row| row.all_copies() > 1);
    let shown = |number: u64, is_shown: bool| {
        if is_shown && number > 0 { count(number) } else { String::new() }
    };
    let is_by_inliner = |row: &Row| {
        row.blame
            .as_ref()
            .is_some_and(|blame| Optimization::of_pass(&blame.pass) == Some(Optimization::Inlined))
    };
    let inlining = rows.clone().filter(|row| is_by_inliner(row)).filter_map(Row::symbol);
    let inlining: HashSet<_> = inlining.map(|symbol| before_linking(&symbol.name)).collect();
    let callees = inlined::direct_callees(programs, |symbol| inlining.contains(symbol));
    let named = rows.clone().filter_map(|row| Some((&*row.symbol()?.name, row.name())));
    let hint = hint_on_lookalikes(named);
    for row in rows {
        let bytes = row.bytes.total();
        let blame = match &row.blame {
            Some(blame) if *blame.pass == *FRONT_END => String::new(),
            Some(blame) => format!("{} {}", blame.pass, phrases::instructions(blame.net)),
            None if row.is_foreign => NOT_COMPILED.to_owned(),
            None => row.made_by.unwrap_or_default().to_owned(),
        };
        let artifact = artifact_cell(programs, row.program);
        let first = [row.name().into_owned(), count(bytes), share(bytes, whole)];
        let kinds = Kind::ALL.map(|kind| shown(row.bytes.of(kind), is_mixed));
        table.row(first.into_iter().chain(kinds).chain([
            shown(row.all_copies(), has_copies),
            blame,
            artifact,
        ]));
        let symbol = row.symbol().filter(|_| is_by_inliner(row));
        let callee = symbol.and_then(|symbol| callees.get(before_linking(&symbol.name))?.first());
        if let Some(callee) = callee {
            let name = callee.name().to_string();
            table.detail(Detail { column: titles.len() - 2, words: ", most from ", name });
        }
    }
    if let Some(hint) = hint {
        table.note(hint.to_owned());
    }
    table.text()
}

pub fn bytes_as_json(bytes: Bytes) -> Value {
    let mut fields = json!({ "bytes": bytes.total(), "ram": bytes.ram() });
    Kind::ALL.into_iter().for_each(|kind| fields[kind.name()] = json!(bytes.of(kind)));
    fields
}

fn row_as_json(programs: &Programs, row: &Row) -> Value {
    let mut fields = bytes_as_json(row.bytes);
    fields["artifact"] = json!(row.program.artifact.label);
    fields["name"] = json!(row.name());
    fields["symbol"] = json!(row.symbol().map(|symbol| &symbol.name));
    fields["copies"] = json!(row.all_copies());
    fields["blame"] = json!(row.blame);
    fields["made_by"] = json!(row.made_by);
    fields["compiled"] =
        json!((programs.is_joined && row.copies(Kind::Code) > 0).then_some(!row.is_foreign));
    fields
}

/// With the `top` crates or files, and as many functions. docs/reference/bytes.md lists the fields.
pub fn as_json(programs: &Programs, top: usize) -> Value {
    let (key, mut fields) = (programs.natural_key(), bytes_as_json(programs.bytes()));
    let artifacts = programs.all.iter().map(|program| {
        let mut fields = bytes_as_json(program.contents.bytes());
        fields["name"] = json!(program.artifact.label);
        fields["path"] = json!(program.artifact.header.path);
        fields
    });
    fields["artifacts"] = artifacts.collect();
    fields["by"] = json!(key.name());
    fields["groups"] =
        programs.rows(key).iter().take(top).map(|row| row_as_json(programs, row)).collect();
    let symbols = programs.rows(Key::Symbol);
    for (name, is_function) in [("functions", true), ("other_symbols", false)] {
        let rows = symbols.iter().filter(|row| row.is_function() == is_function);
        fields[name] = rows.take(top).map(|row| row_as_json(programs, row)).collect();
    }
    fields
}
