//! `size`: what the bytes of a program are, and what it takes of RAM, stack and disk.

mod csv;
mod file;
mod options;
mod ram;
mod stack;

use std::io::Write;

use anyhow::Result;
pub use options::{By, Figure, Options};

use super::{byte_tables, regions, retained, why};
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{self, Key};
use crate::model::bytes::{debug_rows, source_rows};
use crate::model::read;
use crate::recording::Recording;
use crate::support::figures::count;
use crate::support::message;

fn read_programs<'r>(recording: &'r Recording, options: &Options) -> Result<Programs<'r>> {
    let mut programs = match options.by {
        By::Recorded(Key::Section) | By::InlinedFunction | By::Line if options.only.is_none() => {
            Programs::require(recording)?
        }
        By::Retained => why::programs_with_files(recording)?,
        _ => read::joined_programs(recording)?,
    };
    if !options.figure.needs_frames() {
        // Stack frames take about as much memory as symbols, so they are freed before rows are made.
        for program in &mut programs.all {
            program.contents.frames = None;
        }
    }
    if options.by == By::Recorded(Key::File) {
        source_rows::find_compiled_files(&mut programs);
    }
    if let Some(text) = &options.only {
        programs.narrow(text);
    }
    Ok(programs)
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let programs = read_programs(recording, options)?;
    if !options.csv {
        out.write_all(regions::text(recording).as_bytes())?;
    }
    let (title, mut rows) = match options.by {
        By::Recorded(key) if options.figure == Figure::Stack => {
            return stack::print(&programs, key, options, out);
        }
        By::Retained => {
            return retained::print_tree(&programs, options.top, options.csv, options.relink, out);
        }
        By::Recorded(key) => (byte_tables::title(key), programs.rows(key)),
        By::Source => ("Source file", source_rows::by_source(&programs)?),
        By::InlinedFunction => ("Innermost function", debug_rows::by_inlined_function(&programs)?),
        By::Line => ("Line", debug_rows::by_line(&programs)?),
    };
    match options.figure {
        Figure::File => return file::print(&programs, title, &rows, options, out),
        Figure::Ram => rows::keep_only_ram(&mut rows),
        Figure::Bytes | Figure::Stack => {}
    }
    let top = options.lines();
    let (listed, rest) = rows.split_at(top.min(rows.len()));
    if let Some(text) = options.only.as_ref().filter(|_| rows.is_empty()) {
        message::warn(format_args!(
            "no name, crate or file has `{}`",
            message::printable(text, 300)
        ));
    }
    if options.csv {
        return csv::write_rows(&programs, listed, rest, out);
    }
    if options.figure == Figure::Ram {
        return Ok(out.write_all(ram::text(&programs, title, listed, rest).as_bytes())?);
    }
    let mut text = byte_tables::headline(&programs, top);
    if let Some(only) = &options.only {
        let bytes = rows.iter().map(|row| row.bytes.total()).sum();
        text += &format!("  {} of them match `{}`\n", count(bytes), message::printable(only, 300));
    }
    text += &format!("\n{}", byte_tables::table(&programs, title, listed.iter()));
    text += &byte_tables::rest_line(rest.iter().map(|row| row.bytes.total()));
    Ok(out.write_all(text.as_bytes())?)
}
