//! `passdelta [FLAGS] -- COMMAND` and `passdelta [FLAGS] INPUT...`: rows, or else the summary.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::rows::{Opcodes, RowOptions};

use super::inputs::{Gathered, RecordOptions};
use super::opcodes;
use crate::compilers::registry;
use crate::recording::{Destination, Recording};
use crate::support::message;
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::status::{self, WrongUsage};
use crate::views;

pub struct MainJob {
    /// Empty if there are inputs.
    pub command: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub options: RecordOptions,
    pub rows: RowOptions,
    /// `--stats-bytes`.
    pub with_bytes: bool,
    pub output: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub verify: bool,
}

pub fn run(job: &MainJob) -> Result<u8> {
    let file = job.output.as_deref().filter(|path| *path != Path::new("-"));
    let file = file.map(|path| check_output(path, job)).transpose()?;
    let destination = job.record.as_deref().map(Destination::check).transpose()?;

    let mut gathered = Gathered::default();
    if !job.command.is_empty() {
        opcodes::check(&job.rows.opcodes, None)?;
        gathered.add_command(&job.command, &job.options)?;
    }
    for input in &job.inputs {
        gathered.add_input(input, &job.options)?;
    }
    let (failure, lost_traces) = (gathered.status, gathered.lost_traces);
    let policy = match (gathered.was_interrupted, failure != status::SUCCESS || lost_traces) {
        (true, _) => OverwritePolicy::MoveEarlierAside,
        (false, true) => OverwritePolicy::KeepEarlier,
        (false, false) => OverwritePolicy::Replace,
    };
    let finished = gathered.open(&job.options).and_then(|recording| match recording {
        Some(recording) => {
            // Neither result is given up because the other cannot be written.
            let answered = answer(job, &recording, file.as_ref(), policy);
            let problems = views::problems::print(&recording);
            let kept = destination.map_or(Ok(()), |folder| folder.keep(recording.files(), policy));
            kept.and(answered).and(problems)?;
            if job.verify { views::verify::check(&recording) } else { Ok(()) }
        }
        None => Ok(()),
    });
    let own_status = finished.map_or_else(|error| status::report(&error), |()| status::SUCCESS);
    let lost_status = if lost_traces { status::FAILURE } else { status::SUCCESS };
    let statuses = [failure, own_status, lost_status];
    Ok(statuses.into_iter().find(|&code| code != status::SUCCESS).unwrap_or(status::SUCCESS))
}

fn check_output(path: &Path, job: &MainJob) -> Result<OutputFile> {
    let real = |path: &Path| std::fs::canonicalize(path).ok().filter(|path| path.is_file());
    let is_input = real(path).is_some() && job.inputs.iter().any(|input| real(input) == real(path));
    ensure!(
        !is_input,
        WrongUsage(format!("{} is an input; write to another file", path.display()))
    );
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
    let is_inside = |folder: &PathBuf| absolute(path).starts_with(absolute(folder));
    ensure!(
        !job.record.as_ref().is_some_and(is_inside),
        WrongUsage("a recording holds only traces; put --stats-output-file outside it".into())
    );
    OutputFile::check(path)
}

fn answer(
    job: &MainJob,
    recording: &Recording,
    file: Option<&OutputFile>,
    policy: OverwritePolicy,
) -> Result<()> {
    opcodes::check(&job.rows.opcodes, Some(recording))?;
    // A wrapped command's standard output stays its own, unless `-` asks for it.
    let terminal = |is_asked_for: bool| -> Box<dyn Write> {
        match job.command.is_empty() || is_asked_for {
            true => Box::new(io::stdout().lock()),
            false => Box::new(io::stderr()),
        }
    };
    let mut rows = job.rows.clone();
    if rows.selects_rows() && !job.with_bytes {
        recording.require_modules()?;
    }
    // A file that was already filtered has no summary, but all its rows convert.
    if !rows.selects_rows() && !rows.swift_compat && recording.require_every_change().is_err() {
        rows = rows.with_every_change();
        rows.lost_variables = recording.captured(Capture::Variables);
        rows.opcodes =
            if recording.captured(Capture::Opcodes) { Opcodes::All } else { Opcodes::None };
    }
    let selects_rows = rows.selects_rows() || job.with_bytes;
    // Tables must not end up among rows.
    let has_rows_on_stdout = file.is_none() && (job.output.is_some() || selects_rows);
    let tables = &mut if has_rows_on_stdout { Box::new(io::stderr()) } else { terminal(false) };
    if job.options.settings.wants(Capture::Backend) {
        warn_if_no_machine_code(recording);
    }
    let captures = &job.options.settings.captures;
    views::counters::print_captured(recording, captures, &rows.filter, tables)?;
    if !selects_rows {
        if job.output.is_none() || file.is_some() {
            let options = views::summary::Options::default();
            views::summary::print(recording, &options, &mut terminal(false))?;
        }
        if job.output.is_none() {
            return Ok(());
        }
        // Naming a file asks for something to be in it.
        (rows.modules, rows.functions) = (!rows.swift_compat, !rows.swift_compat);
    }
    match file {
        Some(file) => {
            file.write(policy, |out| views::rows::write(recording, &rows, job.with_bytes, out))
        }
        None => views::rows::write(
            recording,
            &rows,
            job.with_bytes,
            &mut terminal(job.output.is_some()),
        ),
    }
}

fn warn_if_no_machine_code(recording: &Recording) {
    let is_machine_code = |unit| registry::routes().any(|route| route.backend_unit == Some(unit));
    if !recording.modules().iter().any(|module| is_machine_code(module.info.unit())) {
        message::warn(
            "no machine pass was recorded: --backend needs the LLVM probe, a command that \
             generates code and, for rustc, LLVM 21 or later",
        );
    }
}
