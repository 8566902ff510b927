//! `passdelta [FLAGS] -- COMMAND` and `passdelta [FLAGS] INPUT...`: rows, or else the summary.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::rows::{Opcodes, RowOptions};

use super::inputs::{Gathered, RecordOptions};
use super::opcodes;
use super::update::{self, Updated};
use crate::compilers::family::UnitName;
use crate::compilers::registry;
use crate::model::filter_matches;
use crate::recording::{self, Destination, Recording};
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::status::{self, WrongUsage};
use crate::support::{interrupt, message};
use crate::views;
use crate::views::rows::RowRequest;

#[derive(Clone)]
pub struct MainJob {
    /// Empty if there are inputs.
    pub command: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub options: RecordOptions,
    pub rows: RowOptions,
    /// `--stats-bytes`.
    pub with_bytes: bool,
    pub only_unit: Option<&'static UnitName>,
    pub output: Option<PathBuf>,
    pub record: Option<PathBuf>,
    /// Add to that recording, and print nothing else.
    pub append: bool,
    pub update: bool,
    pub verify: bool,
}

pub fn run(job: &MainJob) -> Result<u8> {
    let file = job.output.as_deref().filter(|path| *path != Path::new("-"));
    let file = file.map(|path| check_output(path, job)).transpose()?;
    if let Some(folder) = job.record.as_deref().filter(|_| job.update) {
        opcodes::check(&job.rows.opcodes, None)?;
        let asks_for_more =
            job.output.is_some() || job.rows.selects_rows() || job.with_bytes || job.verify;
        return match update::run(&job.command, &job.options, folder)? {
            Updated::No(status) => Ok(status),
            Updated::Yes if !asks_for_more => Ok(status::SUCCESS),
            Updated::Yes | Updated::First => {
                let mut gathered = Gathered::default();
                gathered.add_input(folder, &job.options)?;
                finish(&MainJob { record: None, ..job.clone() }, gathered, file, None)
            }
        };
    }
    let destination =
        job.record.as_deref().filter(|_| !job.append).map(Destination::check).transpose()?;
    if let Some(folder) = job.record.as_deref().filter(|_| job.append) {
        let writable = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        writable.with_context(|| format!("cannot record into {}", folder.display()))?;
    }

    let mut gathered = Gathered::default();
    gathered.allows_idle_command = job.append || is_compiler_wrapper(job, destination.as_ref());
    if !job.command.is_empty() {
        opcodes::check(&job.rows.opcodes, None)?;
        gathered.add_command(&job.command, &job.options)?;
    }
    for input in job.inputs.iter().take_while(|_| interrupt::received().is_none()) {
        gathered.add_input(input, &job.options)?;
    }
    finish(job, gathered, file, destination)
}

fn finish(
    job: &MainJob,
    mut gathered: Gathered,
    file: Option<OutputFile>,
    destination: Option<Destination>,
) -> Result<u8> {
    let (failure, lost_traces) = (gathered.status, gathered.lost_traces);
    // These failures are what the user has come to see.
    let is_of_interest = gathered.was_interrupted || gathered.has_overflowed;
    let policy = match (is_of_interest, failure != status::SUCCESS || lost_traces) {
        (true, _) => OverwritePolicy::MoveEarlierAside,
        (false, true) => OverwritePolicy::KeepEarlier,
        (false, false) => OverwritePolicy::Replace,
    };
    let results = match gathered.open(&job.options) {
        Ok(Some(recording)) => {
            // No result is given up because another cannot be written.
            let answered =
                if job.append { Ok(()) } else { answer(job, &recording, file.as_ref(), policy) };
            let problems = views::problems::print(&recording);
            let kept = match (&destination, &job.record) {
                (Some(folder), _) => folder.keep(recording.files(), policy),
                (None, Some(folder)) => recording::copy_files(recording.files(), folder)
                    .with_context(|| format!("cannot add to {}", folder.display())),
                (None, None) => Ok(()),
            };
            if is_write_error(if job.record.is_some() { &kept } else { &answered }) {
                rescue(&recording);
            }
            let verified = if job.verify { views::verify::check(&recording) } else { Ok(()) };
            vec![kept, answered, problems, verified]
        }
        opened => vec![opened.map(drop)],
    };
    let own: Vec<_> =
        results.iter().filter_map(|at| at.as_ref().err()).map(status::report).collect();
    let lost = lost_traces.then_some(status::FAILURE);
    let mut statuses = [failure].into_iter().chain(own).chain(lost);
    Ok(statuses.find(|&code| code != status::SUCCESS).unwrap_or(status::SUCCESS))
}

/// `passdelta --record NEW_DIR -- clang ...`, which a build also calls to link or preprocess.
fn is_compiler_wrapper(job: &MainJob, destination: Option<&Destination>) -> bool {
    let name = job.command.first().and_then(|name| Path::new(name).file_name()?.to_str());
    name.is_some_and(registry::is_driver)
        && job.output.is_none()
        && !job.rows.selects_rows()
        && destination.is_some_and(Destination::is_empty)
}

fn is_write_error(result: &Result<()>) -> bool {
    let error = result.as_ref().err().filter(|error| !status::is_closed_pipe(error));
    error.is_some_and(|error| error.chain().any(|cause| cause.is::<io::Error>()))
}

/// A build can take hours, so its recording outlives a destination that is full.
fn rescue(recording: &Recording) {
    let folder = tempfile::Builder::new().prefix("passdelta-recording-").tempdir();
    if let Ok(folder) = folder
        && recording.has_temporary_files()
        && recording::copy_files(recording.files(), folder.path()).is_ok()
    {
        let folder = folder.keep();
        message::note(format_args!(
            "the recording is kept in {0}; `passdelta {0}` reads it",
            folder.display()
        ));
    }
}

fn check_output(path: &Path, job: &MainJob) -> Result<OutputFile> {
    let real = |path: &Path| fs::canonicalize(path).ok().filter(|path| path.is_file());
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
    let mut rows = RowOptions {
        filter: filter_matches::resolve(recording, &job.rows.filter)?,
        ..job.rows.clone()
    };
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
    if job.options.settings.wants(Capture::Backend) && recording.gaps().is_empty() {
        warn_if_no_machine_code(recording);
    }
    let captures = &job.options.settings.captures;
    views::counters::print_captured(recording, captures, &rows.filter, tables)?;
    if !selects_rows {
        if job.output.is_none() && job.only_unit.is_some() {
            message::warn(
                "--stats-only-unit narrows rows, and no flag asks for any, such as --stats-functions",
            );
        }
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
    let request =
        RowRequest { options: &rows, with_bytes: job.with_bytes, only_unit: job.only_unit };
    match file {
        Some(file) => file.write(policy, |out| views::rows::write(recording, &request, out)),
        None => views::rows::write(recording, &request, &mut terminal(job.output.is_some())),
    }
}

fn warn_if_no_machine_code(recording: &Recording) {
    let is_machine_code = |unit| registry::routes().any(|route| route.backend_unit == Some(unit));
    if !recording.modules().iter().any(|module| is_machine_code(module.info.ir_kind())) {
        message::warn(
            "no machine pass was recorded: --backend needs a command that generates code, and \
             LLVM 16 or later for dumps, or 21 or later for the probe in rustc",
        );
    }
}
