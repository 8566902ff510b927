//! The CSV of a whole recording.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};

use anyhow::{Result, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{Route, fact};
use passdelta::engine::rows::{
    CsvWriter, Opcodes, RowMaker, RowOptions, SPREADSHEET_ROWS, Selection, swift,
};
use tempfile::SpooledTempFile;

use super::byte_rows;
use super::row_traps::{self, RowTraps};
use crate::compilers::compiler::RouteSupport;
use crate::compilers::family::UnitName;
use crate::compilers::registry;
use crate::model::bytes::program::Programs;
use crate::model::filter_matches::FilterMatches;
use crate::recording::{Module, Recording};
use crate::support::message::{self, printable};
use crate::support::{demangle, figures, suggest};

/// A module's rows wait in memory up to this size, and in a temporary file beyond it.
const ROWS_IN_MEMORY: usize = 4 << 20;

struct ModuleRows {
    text: SpooledTempFile,
    count: u64,
    /// Some of its rows give the sizes before the first pass.
    has_baseline: bool,
    /// Changes in instructions that the thresholds kept from being rows.
    left_out: u64,
    opcodes: Vec<String>,
    matches: FilterMatches,
}

pub struct RowRequest<'a> {
    pub options: &'a RowOptions,
    pub with_bytes: bool,
    pub only_unit: Option<&'static UnitName>,
}

pub fn write(recording: &Recording, request: &RowRequest, out: &mut dyn Write) -> Result<()> {
    let RowRequest { options, with_bytes, only_unit } = *request;
    check_captures(recording, options)?;
    let is_wanted =
        |module: &Module| only_unit.is_none_or(|unit| unit.kind == module.info.ir_kind());
    if let Some(unit) = only_unit.filter(|_| !recording.modules().iter().any(is_wanted)) {
        message::warn(row_traps::no_such_unit(recording, unit));
    }
    let programs = with_bytes.then(|| Programs::require(recording));
    // Other rows are not given up for these.
    let programs = match programs.transpose() {
        Err(why) if options.selects_rows() => {
            message::warn(why);
            None
        }
        programs => programs?,
    };
    let mut header = CsvWriter::new(&mut *out, options);
    header.header()?;
    header.finish()?;

    let (mut count, mut left_out, mut opcodes) = (0, 0, BTreeSet::new());
    let mut matches = FilterMatches::default();
    let mut traps = RowTraps::default();
    recording.for_each_module(
        |module| is_wanted(module).then(|| module_rows(module, options)).transpose(),
        |module, rows| {
            let Some(mut rows) = rows else { return Ok(()) };
            traps.add(module, rows.count, rows.has_baseline);
            rows.text.rewind()?;
            io::copy(&mut rows.text, out)?;
            count += rows.count;
            left_out += rows.left_out;
            opcodes.extend(rows.opcodes);
            matches.add(rows.matches);
            Ok(())
        },
    )?;
    if let Some(programs) = programs {
        let mut csv = CsvWriter::new(&mut *out, options);
        byte_rows::for_each(&programs, &options.filter, |artifact, row| {
            count += 1;
            matches.add(FilterMatches::hit());
            Ok(csv.row(artifact, row)?)
        })?;
        csv.finish()?;
    }
    out.flush()?;

    note_omissions(recording, options);
    traps.note(recording)?.into_iter().for_each(message::note);
    if left_out > 0 {
        message::note(format_args!(
            "the thresholds left out {}, so the rows do not add up; --stats-dump-all writes all",
            figures::counted(left_out, "smaller change")
        ));
    }
    matches.warning(&options.filter).into_iter().for_each(message::warn);
    if let Opcodes::Named(names) = &options.opcodes
        && first_fact(recording, swift::SOME_OPCODES).is_none()
    {
        for name in names.iter().filter(|name| !opcodes.contains(*name)) {
            let hint = suggest::did_you_mean(name, opcodes.iter().map(String::as_str));
            message::warn(format_args!("no instruction in this recording is a `{name}`.{hint}"));
        }
    }
    if count >= SPREADSHEET_ROWS {
        message::warn(format_args!(
            "{count} rows were written, and spreadsheets drop all past line 1,048,576; narrow \
             them with a name filter or thresholds, or use `passdelta export`"
        ));
    }
    Ok(())
}

/// What was not measured must not read as zero.
pub fn check_captures(recording: &Recording, options: &RowOptions) -> Result<()> {
    ensure!(
        options.opcodes == Opcodes::None || recording.captured(Capture::Opcodes),
        "this input has no counts by opcode, which --stats-only-instructions needs"
    );
    if options.stack {
        super::availability::require_stack(recording)?;
    }
    if options.lost_variables {
        super::counters::require_variables(recording)?;
    }
    Ok(())
}

fn first_fact<'a>(recording: &'a Recording, key: &'a str) -> Option<&'a str> {
    recording.modules().iter().find_map(|module| module.info.get(key))
}

/// Rows that were asked for, but that the recording can give only in part.
fn note_omissions(recording: &Recording, options: &RowOptions) {
    let needs_swifts_rows = options.lost_variables || (options.swift_compat && options.functions);
    for (key, matters) in [
        (fact::FILTERED, true),
        (swift::SOME_OPCODES, options.opcodes != Opcodes::None),
        (swift::SOME_FUNCTIONS, needs_swifts_rows),
    ] {
        if let Some(missing) = first_fact(recording, key).filter(|_| matters) {
            message::warn(format_args!("rows may be missing: {}", printable(missing, 1000)));
        }
    }
    let could_have_churn = |module: &Module| {
        let is_its_route = |route: &&RouteSupport| {
            route.route == Route::Probe && route.unit == module.info.ir_kind()
        };
        module.info.route() == Some(Route::Probe)
            && registry::routes()
                .find(is_its_route)
                .is_some_and(|route| route.captures.contains(&Capture::Churn))
    };
    if options.dump_all
        && !recording.captured(Capture::Churn)
        && recording.modules().iter().any(could_have_churn)
    {
        message::note(
            "created_inst and deleted_inst were not measured, so they have no rows; record with \
             --stats-dump-all to get them",
        );
    }
}

fn module_rows(module: &Module, options: &RowOptions) -> Result<ModuleRows> {
    let mut csv = CsvWriter::new(SpooledTempFile::new(ROWS_IN_MEMORY), options);
    let mut maker = RowMaker::new(options.clone(), demangle::function);
    let (mut count, mut changes, mut written) = (0, 0, 0);
    let mut selection = Selection::new(options.filter.clone(), demangle::function);
    let mut has_baseline = false;
    let is_filtered = !options.dump_all && !options.swift_compat && !options.history;
    let tracker = module.try_replay(|finished| {
        if is_filtered && !finished.is_baseline {
            let resized =
                finished.changes.iter().filter(|change| options.functions && change.growth() != 0);
            changes += resized
                .filter(|at| {
                    selection.is_everything() || selection.look_up(finished.names, at.function).1
                })
                .count() as u64;
            changes += u64::from(
                options.modules && finished.old.instructions != finished.new.instructions,
            );
        }
        Ok(maker.rows(finished, |row| {
            count += 1;
            has_baseline |= finished.is_baseline;
            written += u64::from(row.counter == "inst" && !finished.is_baseline);
            csv.row(&module.label, row)
        })?)
    })?;
    Ok(ModuleRows {
        text: csv.finish()?,
        count,
        has_baseline,
        left_out: changes.saturating_sub(written),
        opcodes: tracker.names().opcodes().to_vec(),
        matches: FilterMatches::in_module(tracker.names(), &options.filter),
    })
}
