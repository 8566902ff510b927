//! `size --of ram`: data and zero-filled memory.

use crate::artifacts::contents::Kind;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Row;
use crate::support::figures::{count, counted};
use crate::views::byte_tables;
use crate::views::text_table::TextTable;

pub fn text(programs: &Programs, title: &str, listed: &[Row], rest: &[Row]) -> String {
    let whole = programs.bytes();
    let [data, bss] = Kind::IN_RAM.map(|kind| count(whole.of(kind)));
    let mut text =
        format!("{} of RAM in {}\n", counted(whole.ram(), "byte"), byte_tables::place(programs));
    text += &format!(
        "  data {data}, zero-filled {bss}; a stack or heap counts only if a section reserves it\n\n"
    );
    let mut table = TextTable::new(&[title, ">RAM", ">share", ">data", ">zero-filled", "artifact"]);
    for row in listed {
        let [data, bss] = Kind::IN_RAM.map(|kind| {
            Some(row.bytes.of(kind)).filter(|&bytes| bytes > 0).map(count).unwrap_or_default()
        });
        table.row([
            row.name().into_owned(),
            count(row.bytes.ram()),
            byte_tables::share(row.bytes.ram(), whole.ram()),
            data,
            bss,
            byte_tables::artifact_cell(programs, row.program),
        ]);
    }
    text + &table.text() + &byte_tables::rest_line(rest.iter().map(|row| row.bytes.ram()))
}
