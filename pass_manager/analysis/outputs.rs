//! Hands each event to the recording, the rows and the tables.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::row_file::{RowFile, cannot_write};
use crate::engine::event::{Event, EventSink};
use crate::engine::module_info::ModuleInfo;
use crate::engine::names::{Names, as_given};
use crate::engine::rows::{CsvWriter, Opcodes, RowMaker, RowOptions, SPREADSHEET_ROWS};
use crate::engine::tables::{Collector, Topic};
use crate::engine::trace::{TraceWriter, trace_file_name};
use crate::engine::tracker::Tracker;
use crate::options::Options;
use crate::report::Report;

pub struct Outputs {
    module: String,
    options: RowOptions,
    topics: Vec<Topic>,
    tracker: Tracker,
    tables: Collector,
    rows: Option<(RowMaker, CsvWriter<RowFile>)>,
    row_count: u64,
    trace: Option<(PathBuf, TraceWriter<BufWriter<File>>)>,
}

fn create_trace(folder: &Path, info: &ModuleInfo) -> io::Result<TraceWriter<BufWriter<File>>> {
    fs::create_dir_all(folder)?;
    let file = File::create_new(folder.join(trace_file_name(info.name())))?;
    TraceWriter::new(BufWriter::new(file), info)
}

impl Outputs {
    pub fn open(options: &Options, info: &ModuleInfo) -> io::Result<Self> {
        let mut rows = None;
        if let Some(selected) = options.selected_rows() {
            let mut csv = CsvWriter::new(RowFile::open(&options.destination)?, &selected);
            csv.header()?;
            rows = Some((RowMaker::new(selected, as_given), csv));
        }
        let mut trace = None;
        if let Some(folder) = &options.recording {
            trace =
                Some((folder.clone(), create_trace(folder, info).map_err(cannot_write(folder))?));
        }
        let is_wanted = |topic: &Topic| {
            topic.capture().map_or(options.counters, |capture| options.captures(capture))
        };
        Ok(Self {
            module: info.name().to_owned(),
            options: options.rows.clone(),
            topics: Topic::ALL.into_iter().filter(is_wanted).collect(),
            tracker: Tracker::default(),
            tables: Collector::new(
                info.name(),
                info.ir_kind(),
                options.rows.filter.clone(),
                as_given,
            ),
            rows,
            row_count: 0,
            trace,
        })
    }

    /// Only a compilation that `is_whole` replaces an earlier file of rows.
    pub fn finish(self, is_whole: bool) -> io::Result<Report> {
        if let Some((folder, trace)) = self.trace {
            trace.finish().map_err(cannot_write(&folder))?;
        }
        let rows = self.rows.map(|(_, csv)| csv.finish()?.finish(is_whole)).transpose()?;
        Ok(Report {
            rows: rows.unwrap_or_default(),
            warnings: warnings(&self.options, self.tracker.names(), self.row_count),
            tally: self.tables.finish(&self.tracker),
            topics: self.topics,
        })
    }
}

impl EventSink for Outputs {
    fn accept(&mut self, event: Event) -> io::Result<()> {
        if let Some((folder, trace)) = &mut self.trace {
            trace.accept(event.clone()).map_err(cannot_write(folder))?;
        }
        let Some(finished) = self.tracker.apply(event) else { return Ok(()) };
        self.tables.add_pass(&finished);
        let Some((maker, csv)) = &mut self.rows else { return Ok(()) };
        maker.rows(&finished, |row| {
            self.row_count += 1;
            csv.row(&self.module, row)
        })
    }
}

fn warnings(options: &RowOptions, names: &Names, rows: u64) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_selected = |id| options.filter.selects(names.symbol(id), &as_given(names, id));
    if let Some(wanted) = options.filter.wanted()
        && !names.functions().any(is_selected)
    {
        warnings.push(format!("no function matches `{wanted}`"));
    }
    if let Opcodes::Named(wanted) = &options.opcodes {
        let unseen = wanted.iter().filter(|name| !names.opcodes().contains(name));
        warnings.extend(unseen.map(|name| format!("no instruction in this module is a `{name}`")));
    }
    if rows >= SPREADSHEET_ROWS {
        warnings
            .push(format!("{rows} rows were written; spreadsheets drop all past line 1,048,576"));
    }
    warnings
}
