//! Reads the CSV of Swift's `-sil-stats-*` counters.

mod module;
mod names;
mod row;
mod runs;
mod survey;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use module::{Ending, ModuleWriter};
use names::ReadableNames;
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{ModuleInfo, Route, fact};
use runs::Runs;
use survey::{ModuleSurvey, Survey};

use crate::recording::TraceOutput;
use crate::support::message;

pub use survey::UNIT;

pub const COMPILER: &str = "Swift";

const BUFFER_BYTES: usize = 1 << 16;
const UTF_16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// Whether a file that starts with these bytes (up to 1 MiB) is Swift's CSV, even a mangled one.
pub fn recognizes(start: &[u8]) -> bool {
    match UTF_16_MARKS.iter().find_map(|mark| start.strip_prefix(*mark)) {
        Some(wide) => row::ROW_START
            .is_match(&wide.iter().copied().filter(|&byte| byte != 0).collect::<Vec<_>>()),
        None => row::ROW_START.is_match(start),
    }
}

/// Reads a saved file, called `name` in messages.
pub fn import(mut csv: impl BufRead, name: &str, traces: &TraceOutput) -> Result<()> {
    let start = csv.fill_buf().with_context(|| format!("cannot read {name}"))?;
    ensure!(
        !UTF_16_MARKS.iter().any(|mark| start.starts_with(mark)),
        "{name} is UTF-16, as spreadsheets and PowerShell save text; convert it to UTF-8"
    );
    // Keep a copy, since the file is read twice and may be a pipe.
    let mut copy = tempfile::tempfile()?;
    let copying = BufReader::with_capacity(BUFFER_BYTES, Copying(csv, &mut copy));
    let survey = Survey::of(copying, name, None)?;
    ensure!(
        survey.modules.iter().any(|module| module.runs > 0),
        "{name} stops before the end of its first pass"
    );
    let file_name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
    let header = |index: usize, module: &ModuleSurvey| {
        let info = module.header(module.swift_module.as_deref().unwrap_or(&file_name), name);
        let info = info.with(fact::COMPILER, COMPILER).with_route(Route::Counters);
        Some(info.with(fact::SEQUENCE, index.to_string()))
    };
    let ending = match survey.torn_at {
        Some(line) => {
            message::warn(format_args!("{name} stops in the middle of a pass, at line {line}"));
            Ending::Torn
        }
        None if let Some(stage) = &survey.early_end => {
            let stage = message::printable(stage, 100);
            message::warn(format_args!(
                "{name} stops in the stage `{stage}`, so it seems to be cut"
            ));
            Ending::Torn
        }
        None => Ending::Finished,
    };
    survey.doubt().into_iter().for_each(message::warn);
    let readable = readable_names(&survey, names::installed_demangler(), &message::warn);
    convert(copy, name, &survey, &readable, header, ending, traces)
}

/// One run of Swift's frontend, which was told to write every row.
pub struct Frontend<'a> {
    /// The modules that the frontend takes through the pipeline, in order.
    pub modules: &'a [String],
    /// The Swift module that those modules belong to.
    pub swift_module: &'a str,
    pub captures: &'a [Capture],
    pub demangler: Option<Command>,
    pub status: ExitStatus,
    pub warn: &'a dyn Fn(String),
}

/// Reads what a frontend has just written.
pub fn import_frontend(csv: File, frontend: Frontend, traces: &TraceOutput) -> Result<()> {
    let name = "Swift's counters file";
    let survey = Survey::of(
        BufReader::with_capacity(BUFFER_BYTES, &csv),
        name,
        Some(frontend.swift_module),
    )?;
    let positions = own_modules(&survey, &frontend);
    let header = |index: usize, module: &ModuleSurvey| {
        let mut info =
            module.header(&frontend.modules[positions.binary_search(&index).ok()?], name);
        for &capture in frontend.captures {
            if !info.captured(capture) {
                info = info.with_captures([capture]);
            }
        }
        Some(info)
    };
    let ending = match survey.torn_at {
        _ if frontend.status.signal().is_some() => Ending::Killed,
        Some(_) => Ending::Torn,
        None => Ending::Finished,
    };
    survey.doubt().into_iter().for_each(frontend.warn);
    let readable = readable_names(&survey, frontend.demangler, frontend.warn);
    convert(csv, name, &survey, &readable, header, ending, traces)
}

/// The positions of the frontend's own modules. The frontend also compiles each import that has
/// only a `.swiftinterface`, before, between or after its own modules, and only the symbols tell
/// the two kinds apart.
fn own_modules(survey: &Survey, frontend: &Frontend) -> Vec<usize> {
    /// A file without functions ranks above an import that names the module by chance.
    const EMPTY_SHARE: f64 = 0.1;
    let share = |index: &usize| survey.modules[*index].own_share.unwrap_or(EMPTY_SHARE);
    // A frontend that failed may have compiled nothing but imports.
    let is_candidate = |index: &usize| frontend.status.success() || share(index) > 0.0;
    let mut positions: Vec<_> = (0..survey.modules.len()).filter(is_candidate).collect();
    positions.sort_by(|a, b| share(b).total_cmp(&share(a)));
    positions.truncate(frontend.modules.len());
    positions.sort_unstable();
    positions
}

fn readable_names(
    survey: &Survey,
    demangler: Option<Command>,
    warn: &dyn Fn(String),
) -> ReadableNames {
    let demangled = demangler.map(|command| names::demangle(command, survey.names.iter()));
    demangled.transpose().map(Option::unwrap_or_default).unwrap_or_else(|error| {
        warn(format!("names stay mangled, because `swift demangle` failed: {error}"));
        ReadableNames::default()
    })
}

/// Writes a trace for each module that `header` describes. `ending` applies to the last module.
fn convert(
    mut csv: File,
    name: &str,
    survey: &Survey,
    readable: &ReadableNames,
    header: impl Fn(usize, &ModuleSurvey) -> Option<ModuleInfo>,
    ending: Ending,
    traces: &TraceOutput,
) -> Result<()> {
    csv.rewind()?;
    let mut runs = Runs::new(BufReader::with_capacity(BUFFER_BYTES, csv), name);
    for (index, module) in survey.modules.iter().enumerate() {
        let begin = |info: ModuleInfo| {
            let is_filtered = info.get(fact::FILTERED).is_some();
            traces.begin(&info).map(|out| ModuleWriter::new(out, readable, is_filtered))
        };
        let mut writer = header(index, module).map(begin).transpose()?;
        for _ in 0..module.runs {
            if let (Some(run), Some(writer)) = (runs.next()?, &mut writer) {
                writer.add(&run)?;
            }
        }
        if let Some(writer) = writer {
            let is_last = index + 1 == survey.modules.len();
            writer.finish(if is_last { ending } else { Ending::Finished })?;
        }
    }
    Ok(())
}

/// A reader that copies all that it reads into a file.
struct Copying<'a, R>(R, &'a mut File);

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.write_all(&buffer[..length]).map(|()| length)
    }
}
