//! `size --of file`: the size on disk, with symbol tables and debug info.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::Write;

use anyhow::{Result, ensure};

use super::csv;
use super::options::{By, Options};
use crate::artifacts::file_parts::PartKind;
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::{Key, Row};
use crate::support::figures::{count, counted};
use crate::views::byte_tables;
use crate::views::text_table::TextTable;

struct Line<'p> {
    program: &'p Program<'p>,
    name: Cow<'p, str>,
    symbol: &'p str,
    kind: PartKind,
    bytes: u64,
}

/// What is loaded is in `rows`, unless the key is the section. The rest has no owner but its section.
fn lines<'p>(programs: &'p Programs, rows: &'p [Row], options: &Options) -> Vec<Line<'p>> {
    let is_by_section = options.by == By::Recorded(Key::Section);
    let loaded = rows.iter().filter(|row| !is_by_section && row.bytes.total() > 0);
    let line = |row: &'p Row| Line {
        program: row.program,
        name: row.name(),
        symbol: row.symbol().map_or("", |symbol| &symbol.name),
        kind: PartKind::Loaded,
        bytes: row.bytes.total(),
    };
    let mut lines: Vec<_> = loaded.map(line).collect();
    for program in &programs.all {
        for part in &program.artifact.header.file_parts {
            let is_wanted = options.only.as_ref().is_none_or(|text| part.name.contains(text));
            if is_wanted && (is_by_section || part.kind != PartKind::Loaded) {
                lines.push(Line {
                    program,
                    name: (&*part.name).into(),
                    symbol: "",
                    kind: part.kind,
                    bytes: part.bytes,
                });
            }
        }
    }
    lines.sort_by_key(|line| Reverse(line.bytes));
    lines
}

fn bytes_of(programs: &Programs, is_wanted: impl Fn(&Program, PartKind) -> bool) -> u64 {
    let mut sum = 0_u64;
    for program in &programs.all {
        let parts =
            program.artifact.header.file_parts.iter().filter(|part| is_wanted(program, part.kind));
        sum = parts.map(|part| part.bytes).fold(sum, u64::saturating_add);
    }
    sum
}

fn headline(programs: &Programs, whole: u64) -> String {
    let [loaded, symbols, debug, other] =
        PartKind::ALL.map(|wanted| count(bytes_of(programs, |_, kind| kind == wanted)));
    let mut text =
        format!("{} on disk in {}\n", counted(whole, "byte"), byte_tables::place(programs));
    text +=
        &format!("  loaded {loaded}, symbol tables {symbols}, debug info {debug}, other {other}\n");
    // An object cannot be linked without its symbols.
    let is_strippable = |program: &Program, kind| {
        kind == PartKind::Debug || (kind == PartKind::Symbols && program.artifact.header.is_linked)
    };
    text + &match bytes_of(programs, is_strippable) {
        0 => "  stripping would save next to nothing\n".to_owned(),
        saved => format!(
            "  stripping would save about {} ({})\n",
            counted(saved, "byte"),
            byte_tables::share(saved, whole)
        ),
    }
}

pub fn print(
    programs: &Programs,
    title: &str,
    rows: &[Row],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    for Program { artifact, .. } in &programs.all {
        ensure!(
            !artifact.header.file_parts.is_empty(),
            "this recording does not have the size of the file {}; record the build again, or name that file",
            artifact.label
        );
    }
    let lines = lines(programs, rows, options);
    let (listed, rest) = lines.split_at(options.lines().min(lines.len()));
    if options.csv {
        let mut csv = csv::start(&[], out)?;
        let mut write = |texts: [&str; 4], bytes: u64| {
            texts.iter().try_for_each(|text| csv.text(text))?;
            csv.number(bytes)?;
            csv.end_record()
        };
        for line in listed {
            write(
                [&line.program.artifact.label, &line.name, line.symbol, line.kind.name()],
                line.bytes,
            )?;
        }
        if !rest.is_empty() {
            write(
                ["", "(others)", "", ""],
                rest.iter().map(|line| line.bytes).fold(0, u64::saturating_add),
            )?;
        }
        return Ok(csv.finish()?.flush()?);
    }
    let whole = bytes_of(programs, |_, _| true);
    let mut table = TextTable::new(&[title, ">bytes", ">share", "kind", "artifact"]);
    for line in listed {
        table.row([
            line.name.to_string(),
            count(line.bytes),
            byte_tables::share(line.bytes, whole),
            line.kind.name().to_owned(),
            byte_tables::artifact_cell(programs, line.program),
        ]);
    }
    let rest = byte_tables::rest_line(rest.iter().map(|line| line.bytes));
    Ok(write!(out, "{}\n{}{rest}", headline(programs, whole), table.text())?)
}
