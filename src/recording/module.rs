//! One trace of a recording, and its replay.

use std::cell::RefCell;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use passdelta::engine::module_info::{ModuleInfo, fact};
use passdelta::engine::trace::{MAX_TRACE_BYTES, TraceError, TraceReader, hash_of_sizes};
use passdelta::engine::tracker::{Ending, FinishedPass, Tracker};
use zstd::zstd_safe::DCtx;

use super::folder::has_generated_name;
use super::packed::max_decompressed_bytes;

/// How a module's trace ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    /// The compiler stopped inside a pass, which the tracker's ending names.
    Interrupted,
    /// The trace is torn or corrupt. The text names the file and the line.
    Damaged(String),
}

#[derive(Clone)]
pub struct Module {
    /// A name that is unique in the recording, and the same from run to run.
    pub label: String,
    /// The module's index in its recording.
    pub position: usize,
    /// The header's facts, without the command line and environment, which are large: see
    /// [`Module::whole_info`].
    pub info: ModuleInfo,
    /// The recording has the module's object, or an archive with it, and nothing linked that file.
    pub is_left_unlinked: bool,
    pub(super) command_hash: u64,
    /// The facts that the manifest holds on the module's behalf.
    pub(super) shared_facts: Option<Arc<ModuleInfo>>,
    pub(super) path: PathBuf,
    outcome: OnceLock<Outcome>,
}

pub const FACTS_FOR_RERUNS: [&str; 5] =
    [fact::ARGUMENT, fact::EXACT_BYTES, fact::ENVIRONMENT, fact::SOURCE, fact::SIGNATURE];

type Text<'c> = BufReader<Box<dyn Read + 'c>>;
type Reader<'c> = TraceReader<Text<'c>>;

thread_local! {
    /// A decompressor to reuse. Making one costs more than reading a header: it runs CPUID, which a
    /// virtual machine traps.
    static HEADER_CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// How many compressed bytes are taken at a time, and so decompressed whether needed or not.
#[derive(Clone, Copy)]
enum Extent {
    Header = 1 << 10,
    Whole = 1 << 15,
}

/// Returns a trace's text, and how many bytes of it may be read.
fn open_text<'c>(
    path: &Path,
    extent: Extent,
    context: &'c mut DCtx<'static>,
) -> io::Result<(Text<'c>, u64)> {
    let file = File::open(path)?;
    let (max_bytes, input): (_, Box<dyn Read>) = match is_compressed(path) {
        true => (
            max_decompressed_bytes(file.metadata()?.len()),
            Box::new(zstd::Decoder::with_context(
                BufReader::with_capacity(extent as usize, file),
                context,
            )),
        ),
        false => (MAX_TRACE_BYTES, Box::new(file)),
    };
    Ok((BufReader::with_capacity(1 << 14, input), max_bytes))
}

fn open_trace<'c>(
    path: &Path,
    extent: Extent,
    context: &'c mut DCtx<'static>,
) -> io::Result<Result<(ModuleInfo, Reader<'c>), TraceError>> {
    let (text, max_bytes) = open_text(path, extent, context)?;
    Ok(TraceReader::open_with_limit(text, max_bytes))
}

fn read_header(path: &Path) -> io::Result<Result<ModuleInfo, TraceError>> {
    HEADER_CONTEXT.with_borrow_mut(|context| {
        Ok(open_trace(path, Extent::Header, context)?.map(|(info, _)| info))
    })
}

/// Treats any failure to open a trace as an error, since its header has been read before.
fn reopened<T>(path: &Path, opened: io::Result<Result<T, TraceError>>) -> Result<T> {
    let opened = opened.map_err(anyhow::Error::from).and_then(|opened| Ok(opened?));
    opened.with_context(|| format!("cannot read {}", path.display()))
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zst")
}

/// Describes an error that is mere damage, which costs a part of one module. Any other error is
/// returned, and refuses the whole recording.
fn describe_damage(path: &Path, error: &TraceError) -> Result<String> {
    match error {
        TraceError::Damaged { .. } | TraceError::Unreadable { .. } => {
            Ok(format!("{}, {error}", path.display()))
        }
        _ => bail!("cannot read {}: {error}", path.display()),
    }
}

pub(super) fn command_hash(info: &ModuleInfo) -> u64 {
    let mut hasher = DefaultHasher::new();
    info.all(fact::ARGUMENT).for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

impl Module {
    /// Reads a trace's header. The inner error describes a header that is too damaged to use.
    pub(super) fn open(path: &Path) -> Result<Result<Self, String>> {
        let opened =
            read_header(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut info = match opened {
            Ok(info) => info,
            Err(error) => return describe_damage(path, &error).map(Err),
        };
        let command_hash = command_hash(&info);
        info.facts.retain(|(key, _)| !FACTS_FOR_RERUNS.contains(&key.as_str()));
        info.facts.shrink_to_fit();
        Ok(Ok(Self {
            label: String::new(),
            position: 0,
            info,
            is_left_unlinked: false,
            command_hash,
            shared_facts: None,
            path: path.to_owned(),
            outcome: OnceLock::new(),
        }))
    }

    /// Every fact in the trace's header.
    pub fn whole_info(&self) -> Result<ModuleInfo> {
        let mut info = reopened(&self.path, read_header(&self.path))?;
        info.facts.extend(self.shared_facts.iter().flat_map(|shared| shared.facts.clone()));
        Ok(info)
    }

    pub fn crate_name(&self) -> Option<&str> {
        self.info.get(fact::CRATE_NAME)
    }

    /// The file that the module's compiler was told to write.
    pub fn output(&self) -> Option<PathBuf> {
        Some(self.in_directory(self.info.get(fact::OUTPUT)?))
    }

    /// Makes a path absolute that is relative to the compiler's working directory.
    pub fn in_directory(&self, path: impl AsRef<Path>) -> PathBuf {
        let mut whole = PathBuf::from(self.info.get(fact::DIRECTORY).unwrap_or_default());
        for part in path.as_ref().components().filter(|&part| part != Component::CurDir) {
            if part == Component::ParentDir { _ = whole.pop() } else { whole.push(part) }
        }
        whole
    }

    /// The module's output or, if none was named, the object that `-c` makes of its source.
    pub fn object(&self) -> PathBuf {
        let source = Path::new(Path::new(self.info.name()).file_name().unwrap_or_default());
        self.output().unwrap_or_else(|| self.in_directory(source.with_extension("o")))
    }

    /// A hash of the trace's sizes, which is the same in every run of one compile.
    pub(super) fn content_hash(&self) -> u64 {
        let mut context = DCtx::create();
        let text = open_text(&self.path, Extent::Whole, &mut context);
        text.map_or(0, |(text, max_bytes)| hash_of_sizes(text.take(max_bytes)))
    }

    /// Gives every finished pass to `on_pass`, and returns the module as it ended. A damaged trace
    /// gives what can be read; `views::problems` tells the user afterwards.
    pub fn replay(&self, mut on_pass: impl FnMut(&FinishedPass)) -> Result<Tracker> {
        self.try_replay(|finished| {
            on_pass(finished);
            Ok(())
        })
    }

    /// Like `replay`, but stops when `on_pass` fails.
    pub fn try_replay(
        &self,
        mut on_pass: impl FnMut(&FinishedPass) -> Result<()>,
    ) -> Result<Tracker> {
        let mut context = DCtx::create();
        let (_, mut reader) =
            reopened(&self.path, open_trace(&self.path, Extent::Whole, &mut context))?;
        let mut tracker = Tracker::default();
        let outcome = loop {
            match reader.next_event() {
                Ok(Some(event)) => {
                    if let Some(finished) = tracker.apply(event) {
                        on_pass(&finished)?;
                    }
                }
                Ok(None) if tracker.ending() == Ending::Finished => break Outcome::Finished,
                Ok(None) => break Outcome::Interrupted,
                Err(error) => break Outcome::Damaged(describe_damage(&self.path, &error)?),
            }
        };
        let _ = self.outcome.set(outcome);
        Ok(tracker)
    }

    /// `None` until the module has been replayed.
    pub fn known_outcome(&self) -> Option<&Outcome> {
        self.outcome.get()
    }

    pub fn outcome(&self) -> Result<&Outcome> {
        if self.outcome.get().is_none() {
            self.replay(|_| {})?;
        }
        Ok(self.outcome.wait())
    }
}

/// Whether a file starts as a trace of any version does. Other tools also write `.trace` files.
pub(super) fn has_trace_signature(path: &Path) -> Result<bool> {
    Ok(match read_header(path)? {
        // A small compressed trace that is cut off gives no line at all.
        Err(TraceError::Damaged { line: 1, .. } | TraceError::Unreadable { line: 1, .. }) => {
            has_generated_name(path)
                && open_text(path, Extent::Header, &mut DCtx::create())?
                    .0
                    .read(&mut [0])
                    .unwrap_or(0)
                    == 0
        }
        _ => true,
    })
}
