//! Has rustc dump its MIR, and consumes the files as they appear.

use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::Route;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tempfile::TempDir;

use super::{filter, long_names, unstable};
use crate::compilers::call::Call;
use crate::compilers::compiler::RouteSupport;
use crate::compilers::mir::reader::{self, Dumps, Origin};
use crate::recording::TraceOutput;
use crate::session::client::Session;

pub const ROUTE: RouteSupport = RouteSupport {
    title: "--mir",
    route: Route::Dump,
    unit: reader::UNIT,
    backend_unit: None,
    has_linker_symbols: false,
    captures: &[Capture::Opcodes, Capture::Variables],
};

/// How long to wait for more files once all have been read.
const PAUSE: Duration = Duration::from_millis(10);

pub struct Watcher {
    folder: TempDir,
    crate_name: String,
    root_file: Option<PathBuf>,
    /// What rustc looks for in the path of each body, or `None` to dump all.
    texts: Option<Vec<String>>,
    has_variables: bool,
}

/// Whether the crate is from outside the workspace. cargo marks the packages that it was asked for,
/// and names the sources of the workspace's other members by relative paths.
fn is_dependency(root_file: Option<&Path>, session: &Session) -> bool {
    !session.is_wrapped_command()
        && env::var_os("CARGO_CRATE_NAME").is_some()
        && env::var_os("CARGO_PRIMARY_PACKAGE").is_none()
        && root_file.is_none_or(Path::is_absolute)
}

impl Watcher {
    /// Adds the flags for dumping to `command`. Returns `None` if this crate is not to be dumped.
    pub fn start(call: &Call, command: &mut Command, session: &Session) -> Result<Option<Self>> {
        let is_source = |input: &&Path| input.extension().is_some_and(|ending| ending == "rs");
        let root_file = call.arguments.inputs().find(is_source).map(PathBuf::from);
        if is_dependency(root_file.as_deref(), session) {
            return Ok(None);
        }
        if call
            .arguments
            .values("-Z")
            .any(|option| option.replace('_', "-").starts_with("dump-mir"))
        {
            session.note(
                "warning: --mir leaves alone a compile that has -Zdump-mir flags of its own; \
                 give passdelta the folder that it writes",
            );
            return Ok(None);
        }
        let folder = tempfile::tempdir_in(session.folder())?;
        if !unstable::allow_flags(call, command, session, folder.path())? {
            return Ok(None);
        }

        let stem = root_file.as_deref().and_then(Path::file_stem).and_then(OsStr::to_str);
        let crate_name =
            call.arguments.value("--crate-name").or(stem).unwrap_or("rust_out").replace('-', "_");
        let texts = filter::texts(&session.settings, &crate_name);
        command.arg(format!(
            "-Zdump-mir={}",
            texts.as_ref().map_or("all".into(), |texts| texts.join("|"))
        ));
        let watcher = Self {
            folder,
            crate_name,
            root_file,
            texts,
            has_variables: session.settings.wants(Capture::Variables),
        };
        fs::create_dir(watcher.dump_folder())?;
        command.arg(OsString::from_iter([
            "-Zdump-mir-dir=".as_ref(),
            watcher.dump_folder().as_os_str(),
        ]));
        if watcher.has_variables {
            // Spans tell where a variable is declared, and which scopes still have code.
            command.arg("-Zmir-include-spans=yes");
        }
        Ok(Some(watcher))
    }

    fn dump_folder(&self) -> PathBuf {
        self.folder.path().join("dumps")
    }

    /// Calls `run`, which runs the compiler, and reads the dumps meanwhile. Fails only if `run`
    /// does.
    pub fn watch(
        self,
        traces: &TraceOutput,
        session: &Session,
        run: impl FnOnce() -> Result<ExitStatus>,
    ) -> Result<ExitStatus> {
        let mut dumps = Dumps::new(self.dump_folder(), true, self.has_variables);
        let has_ended = AtomicBool::new(false);
        let status = thread::scope(|scope| {
            // Without a watch or a thread, the files wait until the compiler has ended.
            if let Ok(closings) = watch_closings(&self.dump_folder()) {
                let consume = || consume(closings, &mut dumps, &has_ended);
                let _ = thread::Builder::new().spawn_scoped(scope, consume);
            }
            let status = run();
            has_ended.store(true, Ordering::Release);
            status
        })?;
        if let Err(error) = self.finish(dumps, status.success(), traces, session) {
            session
                .lost(format!("the MIR of {} was not recorded whole: {error:#}", self.crate_name));
        }
        Ok(status)
    }

    fn finish(
        &self,
        mut dumps: Dumps,
        succeeded: bool,
        traces: &TraceOutput,
        session: &Session,
    ) -> Result<()> {
        dumps.take_all()?;
        if let Some(texts) = &self.texts {
            dumps.retain(texts);
            session.note("MIR is dumped only for bodies that may match the name filter, so its module totals count those alone");
        }
        let too_long =
            self.root_file.as_deref().and_then(|root| long_names::warning(root, &self.crate_name));
        for warning in dumps.warnings().into_iter().chain(too_long) {
            session.note(format!("warning: {warning}"));
        }
        reader::write(
            &dumps,
            &Origin::Live { name: &self.crate_name, succeeded },
            Path::new(""),
            traces,
        )?;
        // A compiler that was killed has had no time to finish its last file.
        dumps.damage().filter(|_| succeeded).map_or(Ok(()), |damage| Err(anyhow::anyhow!(damage)))
    }
}

fn watch_closings(folder: &Path) -> rustix::io::Result<OwnedFd> {
    let closings = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    inotify::add_watch(&closings, folder, WatchFlags::CLOSE_WRITE)?;
    Ok(closings)
}

/// Reads each dump as rustc closes it. Files whose events the kernel has dropped stay for later.
fn consume(closings: OwnedFd, dumps: &mut Dumps, has_ended: &AtomicBool) {
    let mut buffer = vec![MaybeUninit::uninit(); 1 << 16];
    let mut events = inotify::Reader::new(closings, &mut buffer);
    loop {
        let is_last_round = has_ended.load(Ordering::Acquire);
        while let Ok(event) = events.next() {
            if let Some(name) = event.file_name() {
                dumps.take(Path::new(OsStr::from_bytes(name.to_bytes())));
            }
        }
        if is_last_round {
            return;
        }
        thread::sleep(PAUSE);
    }
}
