//! Observes Swift by the counters that are built into it, and imports saved files of those
//! counters.

mod observe;
mod reader;

use std::path::Path;

use anyhow::{Context, Result};

use super::arguments::Syntax;
use super::call::Call;
use super::compiler::{Compiler, Diagnosis};
use super::decision::Decision;
use super::family::{Family, UnitName};
use super::importer::{Importer, Recognition, Sample, Saved};
use crate::compilers::source::{self, SourceCommand};
use crate::recording::TraceOutput;
use crate::session::client::Session;
use crate::support::programs;

pub const FAMILY: Family = Family {
    units: &[UnitName::new("sil", reader::UNIT)],
    compilers: &[&Swift],
    routes: &[observe::COUNTERS],
    importers: &[&Swift],
    source_commands: &[SourceCommand {
        extensions: &["swift"],
        compiler: "swiftc",
        flags: |_| source::flags("-O -c"),
        debug_flag: Some("-g"),
    }],
    opcodes: include_str!("opcodes.txt"),
    ..Family::EMPTY
};

struct Swift;

impl Compiler for Swift {
    fn command(&self) -> &'static str {
        "swiftc"
    }

    fn executables(&self) -> &'static [&'static str] {
        &["swift-driver", "swift-frontend"]
    }

    fn syntax(&self) -> &'static Syntax {
        &observe::SYNTAX
    }

    fn observe(&self, call: &Call, session: &Session) -> Result<Decision> {
        observe::observe(call, session)
    }

    fn diagnose(&self, program: &Path) -> Result<Diagnosis> {
        let version = programs::first_line(&program.with_file_name("swiftc"), "--version");
        let description = version.context("swiftc names no version")?;
        Ok(Diagnosis { description, route: Some("Swift's own counters"), advice: None })
    }
}

impl Importer for Swift {
    fn description(&self) -> &'static str {
        "the CSV of Swift's -sil-stats-output-file"
    }

    fn recognizes(&self, sample: Sample) -> Recognition {
        let is_csv = matches!(sample, Sample::Start(start) if reader::recognizes(start));
        if is_csv { Recognition::Yes } else { Recognition::No }
    }

    fn import(&self, saved: Saved, traces: &TraceOutput) -> Result<()> {
        let (csv, name) = saved.stream()?;
        reader::import(csv, name, traces)
    }
}
