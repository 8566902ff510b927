//! Turns whatever the user gave into a recording.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use passdelta::engine::module_info::ModuleInfo;

use crate::artifacts::{file, measure};
use crate::compilers::importer::{Sample, Saved, Unrecognized};
use crate::compilers::registry;
use crate::record::merge::Merged;
use crate::record::supervisor::{self, Build, Recorded};
use crate::recording::{self, Archive, DONE, Recording, RunWriter, TraceOutput};
use crate::session::client::Session;
use crate::session::settings::Settings;
use crate::support::message;
use crate::support::scratch::Scratch;
use crate::support::status::{self, Failure};
use crate::views::verdict::Verdict;

/// How much of a file is looked at to tell what it is.
const SNIFFED_BYTES: u64 = 1 << 20;

/// How to record, if a compiler has to run.
#[derive(Clone, Default)]
pub struct RecordOptions {
    pub settings: Settings,
    pub timeout: Option<Duration>,
    /// The artifacts to measure, or none for the build's own.
    pub binaries: Vec<PathBuf>,
    /// How much to measure of a binary that is not in the recording.
    pub thoroughness: measure::Thoroughness,
    /// For a lone source file.
    pub needs_debug_info: bool,
}

/// The input of a view.
pub struct Request {
    pub path: PathBuf,
    pub options: RecordOptions,
}

/// Parts of a recording, as they are gathered.
#[derive(Default)]
pub struct Gathered {
    paths: Vec<PathBuf>,
    scratch: Vec<Scratch>,
    /// Inputs that are programs, libraries or objects.
    binaries: Vec<PathBuf>,
    /// Of the first command that failed.
    pub status: u8,
    pub was_interrupted: bool,
    pub has_overflowed: bool,
    pub lost_traces: bool,
    /// A command that ran no optimizer is no error, as for a link in a compiler's wrapper.
    pub allows_idle_command: bool,
    /// Of the sources that did not compile.
    gaps: Vec<String>,
}

/// Also gives the status of a compile that was stopped.
pub fn open_one(request: &Request) -> Result<(Recording, u8)> {
    let mut gathered = Gathered::default();
    gathered.add_input(&request.path, &request.options)?;
    let status = if gathered.was_interrupted { gathered.status } else { status::SUCCESS };
    let failure =
        Failure(format!("{} did not compile", request.path.display()), status.max(status::FAILURE));
    Ok((gathered.open(&request.options)?.ok_or(failure)?, status))
}

impl Gathered {
    /// `None` if a command failed before any optimizer ran.
    pub fn open(&mut self, options: &RecordOptions) -> Result<Option<Recording>> {
        if !self.paths.is_empty() && !self.gaps.is_empty() {
            let scratch = Scratch::new()?;
            RunWriter::new(scratch.path()).finish(&self.gaps)?;
            self.paths.push(scratch.path().to_owned());
            self.scratch.push(scratch);
        }
        let mut recording = match (self.paths.is_empty(), self.binaries.is_empty()) {
            (true, true) => return Ok(None),
            (true, false) => Recording::default(),
            (false, _) => Recording::open(&self.paths, std::mem::take(&mut self.scratch))?,
        };
        // In a `diff` of two programs, each side is its own choice.
        let chosen = if self.binaries.is_empty() { &options.binaries } else { &self.binaries };
        if !chosen.is_empty() {
            recording.choose(chosen, options.thoroughness)?;
        }
        Ok(Some(recording))
    }

    pub fn add_command(&mut self, command: &[OsString], options: &RecordOptions) -> Result<()> {
        self.record(command, options, &|_| {})?;
        // If this process is itself a part of a recorded build, that must not miss the compiles.
        if let (Some(outer), Some(folder)) = (Session::join(), self.paths.last()) {
            let files: Vec<_> = recording::list(folder)?.files().cloned().collect();
            if let Err(error) = recording::copy_files(&files, &outer.nested_folder()) {
                outer.lost(format!("the recording of an inner passdelta was not kept: {error}"));
            }
        }
        Ok(())
    }

    pub fn add_input(&mut self, path: &Path, options: &RecordOptions) -> Result<()> {
        let name = path.display().to_string();
        if path == Path::new("-") {
            return self.read_stream(io::stdin().lock(), "stdin");
        }
        let metadata = fs::metadata(path).with_context(|| match which::which(path) {
            Ok(_) => format!("cannot read {name}; to run a command, put `--` before it"),
            Err(_) => format!("cannot read {name}"),
        })?;
        let of_folder = metadata.is_dir().then(|| registry::importer_of(Sample::Folder(path)));
        if let Some(importer) = of_folder.flatten() {
            self.import(|traces| importer.import(Saved::Folder(path), traces))
        } else if metadata.is_dir() || recording::is_trace_file(path) {
            self.paths.push(path.to_owned());
            Ok(())
        } else if registry::source_commands().any(|command| command.accepts(path)) {
            self.compile(path, options)
        } else if file::holds_object_code(path) {
            measure::code_hash(path)
                .with_context(|| format!("{name} is a damaged program, library or object"))?;
            self.binaries.push(path.to_owned());
            Ok(())
        } else {
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            self.read_stream(file, &name)
        }
    }

    fn compile(&mut self, source: &Path, options: &RecordOptions) -> Result<()> {
        let objects = Scratch::new()?;
        let ways = || registry::source_commands().filter(|way| way.accepts(source));
        let command =
            ways().find_map(|way| way.words(source, objects.path(), options.needs_debug_info));
        let command = command.with_context(|| {
            let compilers =
                message::alternatives(&ways().map(|way| way.compiler).collect::<Vec<_>>());
            format!("compiling {} needs {compilers}; install one", source.display())
        })?;
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        message::note(format_args!("running {}", message::shell_line(words.iter().map(|w| &**w))));
        // Standard output is for passdelta's answer.
        let recorded = self.paths.len();
        self.record(&command, options, &|command| {
            command.stdout(io::stderr());
        })?;
        if self.paths.len() == recorded {
            self.gaps.push(format!("{} did not compile", source.display()));
        }
        // A view may read the object's debug info.
        self.scratch.push(objects);
        Ok(())
    }

    fn record(
        &mut self,
        command: &[OsString],
        options: &RecordOptions,
        adjust: &dyn Fn(&mut Command),
    ) -> Result<()> {
        let RecordOptions { settings, timeout, .. } = options;
        let build = Build { program: None, command, settings, timeout: *timeout, adjust };
        let mut recorded = supervisor::record(&build)?;
        if Merged::is_needed_for(&recorded) {
            let (mut merged, folder) =
                (Merged::new(None, &recorded, &build)?, recorded.scratch.path().join("merged"));
            fs::create_dir(&folder)?;
            merged.write(&folder)?;
            (recorded.modules, recorded.folder) = (merged.modules(), folder);
            for repeat in merged.repeats {
                recorded.was_interrupted |= repeat.was_interrupted;
                recorded.status =
                    recorded.status.max(if repeat.was_interrupted { repeat.status } else { 0 });
                recorded.losses.extend(repeat.losses);
                recorded.idle.extend(repeat.idle);
            }
        }
        if self.status == status::SUCCESS {
            self.status = recorded.status;
        }
        self.was_interrupted |= recorded.was_interrupted;
        self.has_overflowed |= recorded.has_overflowed;
        self.lost_traces |= !recorded.losses.is_empty();
        let is_whole = recorded.losses.is_empty() && recorded.skipped.is_empty();
        match recorded.modules {
            0 if !(self.allows_idle_command && is_whole) => return explain_emptiness(&recorded),
            0 if !recorded.has_artifacts => return Ok(()),
            _ => {}
        }
        self.paths.push(recorded.folder);
        self.scratch.push(recorded.scratch);
        Ok(())
    }

    fn import(&mut self, read: impl FnOnce(&TraceOutput) -> Result<()>) -> Result<()> {
        let scratch = Scratch::new()?;
        let (traces, folder) = (scratch.path().join("traces"), scratch.path().join("recording"));
        fs::create_dir(&traces)?;
        fs::create_dir(&folder)?;
        read(&TraceOutput::new(traces.join("import")))?;
        let mut run = RunWriter::new(&folder);
        for entry in fs::read_dir(traces)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == DONE) {
                let trace = BufReader::new(File::open(&path)?);
                run.add_trace(trace, ModuleInfo::default())?;
                fs::remove_file(path)?;
            }
        }
        run.finish(&[])?;
        self.paths.push(folder);
        self.scratch.push(scratch);
        Ok(())
    }

    fn read_stream(&mut self, mut stream: impl Read, name: &str) -> Result<()> {
        let mut start = Vec::new();
        let read = stream.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start);
        read.with_context(|| format!("cannot read {name}"))?;
        let Some(archive) = Archive::of(&start) else {
            return self.import(|traces| import_stream(start, stream, name, traces));
        };
        let scratch = Scratch::new()?;
        let unpacked = archive.unpack(Cursor::new(start).chain(stream), scratch.path());
        unpacked.with_context(|| format!("cannot read {name}"))?;
        self.paths.push(scratch.path().to_owned());
        self.scratch.push(scratch);
        Ok(())
    }
}

fn import_stream(
    start: Vec<u8>,
    stream: impl Read,
    name: &str,
    traces: &TraceOutput,
) -> Result<()> {
    let packers: [(&[u8], _); 3] =
        [(b"\x1f\x8b", "zcat"), (b"\xfd7zXZ", "xzcat"), (b"\x28\xb5\x2f\xfd", "zstdcat")];
    if let Some((_, tool)) = packers.iter().find(|(signature, _)| start.starts_with(signature)) {
        bail!("{name} is compressed; pipe it in: {tool} FILE | passdelta -");
    }
    let importer = registry::importer_of(Sample::Start(&start));
    let mut whole = BufReader::with_capacity(1 << 18, Cursor::new(start).chain(stream));
    let imported = match importer {
        Some(importer) => importer.import(Saved::Stream(&mut whole, name), traces),
        None => Err(Unrecognized(format!("{name} is no known input")).into()),
    };
    imported.map_err(|error| match error.downcast::<Unrecognized>() {
        Ok(lack) => anyhow!("{lack}. {}", kinds_of_input()),
        Err(other) => other,
    })
}

fn kinds_of_input() -> String {
    let mut extensions: Vec<&str> = Vec::new();
    for extension in registry::source_commands().flat_map(|command| command.extensions) {
        if !extensions.contains(extension) {
            extensions.push(extension);
        }
    }
    let saved: Vec<_> = registry::importers().map(|importer| importer.description()).collect();
    format!(
        "passdelta reads a recording made with --record (also as .zip or .tar.gz), a program, a source file (.{}), {}; to run a \
         command, put `--` before it",
        extensions.join(" ."),
        message::alternatives(&saved)
    )
}

/// A command that failed has said why itself. For one that succeeded, this is an error.
pub fn explain_emptiness(recorded: &Recorded) -> Result<()> {
    let failed = recorded.status != status::SUCCESS;
    let cause = if !recorded.losses.is_empty() {
        format!("the recording is incomplete, and holds no module: {}", recorded.losses.join("; "))
    } else if recorded.status == status::TIMED_OUT {
        "the command timed out before any optimizer ran".to_owned()
    } else if failed {
        "the command failed before any optimizer ran, so nothing was written".to_owned()
    } else if !recorded.skipped.is_empty() {
        format!(
            "no optimizer ran in a compiler that can be observed: {}",
            recorded.skipped.join("; ")
        )
    } else if !recorded.out_of_reach.is_empty() {
        format!("no optimizer was seen to run: {}", recorded.out_of_reach.join("; "))
    } else if !recorded.idle.is_empty() {
        format!("no optimizer ran: {}", recorded.idle.join("; "))
    } else {
        "no optimizer ran, as no compiler was given a source. If the build was up to date, clean it \
         or touch a source file. A compiler in a container, a daemon or under sudo is not seen, and one \
         with an unusual name needs --compiler; `passdelta doctor` lists the others"
            .to_owned()
    };
    if !failed {
        bail!(cause);
    }
    message::note(cause);
    Verdict::outside_passes(&recorded.times).for_each(|verdict| message::note(verdict.text));
    Ok(())
}
