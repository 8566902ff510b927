//! Feeds one of passdelta's parsers, chosen by `PARSER`, and replays what it gives. scripts/fuzz
//! builds this beside links to the command's modules.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only the parsers of these modules are used")]

mod artifacts;
mod compilers;
mod native;
mod recording;
mod session;
mod support;

use std::{env, fs, io};

use artifacts::measure::{self, Link};
use compilers::importer::Saved;
use passdelta::engine::rows::{CsvWriter, Opcodes, RowMaker, RowOptions};
use passdelta::engine::trace::{TraceError, TraceReader};
use passdelta::engine::tracker::Tracker;
use recording::TraceOutput;
use support::demangle;

fn replay(trace: &[u8]) -> Result<(), TraceError> {
    let options = RowOptions {
        modules: true,
        functions: true,
        history: true,
        lost_variables: true,
        dump_all: true,
        opcodes: Opcodes::All,
        swift_compat: trace.len() % 2 == 0,
        ..RowOptions::default()
    };
    let mut csv = CsvWriter::new(io::sink(), &options);
    let mut maker = RowMaker::new(options, demangle::function);
    let mut tracker = Tracker::default();
    let (_, mut reader) = TraceReader::open(trace)?;
    while let Some(event) = reader.next_event()? {
        if let Some(step) = tracker.apply(event) {
            maker.rows(&step, |row| csv.row("module", row)).unwrap();
        }
    }
    Ok(())
}

/// `parser` is the compiler's name in its importer's description.
fn import(parser: &str, saved: Saved, traces: &TraceOutput) -> anyhow::Result<()> {
    let mut importers = compilers::registry::importers();
    let named = importers.find(|importer| importer.description().to_lowercase().contains(parser));
    named.unwrap().import(saved, traces)
}

/// The input is file names and contents, with a NUL after each.
fn import_mir(input: &[u8], traces: &TraceOutput) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut pieces = input.split(|&byte| byte == 0);
    while let (Some(name), Some(content)) = (pieces.next(), pieces.next()) {
        fs::write(folder.path().join(str::from_utf8(name)?.replace('/', "_")), content)?;
    }
    import("mir", Saved::Folder(folder.path()), traces)
}

/// The input is a link's map, a NUL, and its output.
fn measure_link(input: &[u8], folder: &std::path::Path) {
    let Some(end) = input.iter().position(|&byte| byte == 0) else { return };
    let (map, program) = (String::from_utf8_lossy(&input[..end]), folder.join("program"));
    fs::write(&program, &input[end + 1..]).unwrap();
    let link = Link { map: &map, inputs: &[], build_start: std::time::UNIX_EPOCH, rescued: folder };
    let _ = measure::file(&program, Some(&link));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parser = env::var("PARSER").unwrap();
    if parser == "trace" {
        let _ = replay(input);
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    if parser == "link" {
        return measure_link(input, folder.path());
    }
    let traces = TraceOutput::new(folder.path().join("import"));
    let imported = match parser.as_str() {
        "mir" => import_mir(input, &traces),
        other => import(other, Saved::Stream(&mut { input }, "input"), &traces),
    };
    // What a reader accepts, it must write as a sound trace, which at worst stops early.
    for trace in fs::read_dir(folder.path()).unwrap().filter(|_| imported.is_ok()) {
        match replay(&fs::read(trace.unwrap().path()).unwrap()) {
            Err(TraceError::Damaged { found, .. }) if found == "the end of the file" => {}
            result => result.unwrap(),
        }
    }
});
