//! Turns whatever the user gave into a recording.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use passdelta::engine::module_info::ModuleInfo;

use crate::record::settings::Settings;
use crate::record::source::Language;
use crate::record::{self, Build, Recorded};
use crate::recording::{self, DONE, Draft, Recording};
use crate::scratch::Scratch;
use crate::{import, message, status};

/// How much of a file is looked at to tell what it is.
const SNIFFED_BYTES: u64 = 1 << 20;

/// How to record, if a compiler has to run.
#[derive(Clone, Default)]
pub struct Capture {
    pub settings: Settings,
    pub timeout: Option<Duration>,
}

/// The input of a view.
pub struct Request {
    pub path: PathBuf,
    pub capture: Capture,
}

/// Parts of a recording, as they are gathered.
#[derive(Default)]
pub struct Gathered {
    paths: Vec<PathBuf>,
    scratch: Vec<Scratch>,
    /// Of the first command that failed.
    pub status: u8,
    pub was_interrupted: bool,
    pub lost_traces: bool,
}

pub fn open_one(request: &Request) -> Result<Recording> {
    let mut gathered = Gathered::default();
    gathered.add_input(&request.path, &request.capture)?;
    gathered.open()?.with_context(|| format!("{} did not compile", request.path.display()))
}

impl Gathered {
    /// `None` if a command failed before any optimizer ran.
    pub fn open(&mut self) -> Result<Option<Recording>> {
        if self.paths.is_empty() {
            return Ok(None);
        }
        Recording::open(&self.paths, std::mem::take(&mut self.scratch)).map(Some)
    }

    pub fn add_command(&mut self, command: &[OsString], capture: &Capture) -> Result<()> {
        self.record(command, capture, &|_| {})
    }

    pub fn add_input(&mut self, path: &Path, capture: &Capture) -> Result<()> {
        let name = path.display().to_string();
        if path == Path::new("-") {
            return self.import(|draft| import_stream(io::stdin().lock(), "stdin", draft));
        }
        let metadata = fs::metadata(path).with_context(|| match which::which(path) {
            Ok(_) => format!("cannot read {name}; to run a command, put `--` before it"),
            Err(_) => format!("cannot read {name}"),
        })?;
        if metadata.is_dir() && import::mir::recognizes(path) {
            self.import(|draft| import::mir::import(path, draft))
        } else if metadata.is_dir() || recording::is_trace_file(path) {
            self.paths.push(path.to_owned());
            Ok(())
        } else if let Some(language) = Language::of(path) {
            self.compile(language, path, capture)
        } else {
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            self.import(|draft| import_stream(file, &name, draft))
        }
    }

    fn compile(&mut self, language: Language, source: &Path, capture: &Capture) -> Result<()> {
        let objects = Scratch::new()?;
        let needs_debug_info =
            capture.settings.is_on(passdelta::engine::module_info::capture::VARIABLES);
        let mut command = language.compile_command(source, objects.path())?;
        if needs_debug_info && !matches!(language, Language::LlvmIr) {
            command.insert(1, "-g".into());
        }
        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        message::note(format_args!("running {}", message::shell_line(words.iter().map(|w| &**w))));
        // Standard output is for passdelta's answer.
        self.record(&command, capture, &|command| {
            command.stdout(io::stderr());
        })
    }

    fn record(
        &mut self,
        command: &[OsString],
        capture: &Capture,
        adjust: &dyn Fn(&mut Command),
    ) -> Result<()> {
        let Capture { settings, timeout } = capture;
        let recorded =
            record::record(&Build { program: None, command, settings, timeout: *timeout, adjust })?;
        if self.status == status::SUCCESS {
            self.status = recorded.status;
        }
        self.was_interrupted |= recorded.was_interrupted;
        self.lost_traces |= !recorded.losses.is_empty();
        if recorded.modules == 0 {
            return explain_emptiness(&recorded);
        }
        self.paths.push(recorded.folder);
        self.scratch.push(recorded.scratch);
        Ok(())
    }

    fn import(&mut self, read: impl FnOnce(&Draft) -> Result<()>) -> Result<()> {
        let scratch = Scratch::new()?;
        let (drafts, folder) = (scratch.path().join("drafts"), scratch.path().join("recording"));
        fs::create_dir(&drafts)?;
        fs::create_dir(&folder)?;
        read(&Draft::new(drafts.join("import")))?;
        for draft in fs::read_dir(drafts)? {
            let draft = draft?.path();
            if draft.extension().is_some_and(|own| own == DONE) {
                let trace = BufReader::new(File::open(&draft)?);
                recording::seal(trace, &ModuleInfo::default(), &folder)?;
                fs::remove_file(draft)?;
            }
        }
        self.paths.push(folder);
        self.scratch.push(scratch);
        Ok(())
    }
}

fn import_stream(mut stream: impl Read, name: &str, draft: &Draft) -> Result<()> {
    let mut start = Vec::new();
    let read = stream.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start);
    read.with_context(|| format!("cannot read {name}"))?;
    let packers: [(&[u8], _); 3] =
        [(b"\x1f\x8b", "zcat"), (b"\xfd7zXZ", "xzcat"), (b"\x28\xb5\x2f\xfd", "zstdcat")];
    if let Some((_, tool)) = packers.iter().find(|(signature, _)| start.starts_with(signature)) {
        bail!("{name} is compressed; pipe it in: {tool} FILE | passdelta -");
    }
    let is_swift = import::swift::recognizes(&start);
    let whole = BufReader::with_capacity(1 << 18, Cursor::new(start).chain(stream));
    match is_swift {
        true => import::swift::import(whole, name, draft),
        false => import::llvm_dump::import(whole, name, draft),
    }
}

/// A command that failed has said why itself. For one that succeeded, this is an error.
fn explain_emptiness(recorded: &Recorded) -> Result<()> {
    let failed = recorded.status != status::SUCCESS;
    let cause = if !recorded.losses.is_empty() {
        format!("the recording is incomplete, and holds no module: {}", recorded.losses.join("; "))
    } else if recorded.status == status::TIMED_OUT {
        "the command timed out before any optimizer ran".to_owned()
    } else if failed {
        "the command failed before any optimizer ran, so nothing was written".to_owned()
    } else if recorded.skipped_compiler {
        "no optimizer ran in a compiler that can be observed; see the warning above".to_owned()
    } else if recorded.compiles > 0 {
        "no optimizer ran: the compiler was started, but only checked, preprocessed or linked, or \
         had no code to generate"
            .to_owned()
    } else {
        "no optimizer ran. Likely the build was already up to date: clean it, or touch a source \
         file. Or it only checks or links, clears its environment, or compiles in a container or \
         a daemon. `passdelta doctor` lists the compilers that can be observed"
            .to_owned()
    };
    if !failed {
        bail!(cause);
    }
    message::note(cause);
    Ok(())
}
