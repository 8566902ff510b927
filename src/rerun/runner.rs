//! The only code that starts a recorded command.
//!
//! A command runs with its own arguments, folder and environment. The overlay is preloaded into it,
//! so its writes land in a temporary folder, and the kernel refuses any that get past that. It runs
//! in a process group of its own, which is killed when it ends, at its deadline, and at Ctrl-C.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::compilers::executable;
use crate::compilers::invocation::Invocation;
use crate::native::cache::Cache;
use crate::native::confinement;
use crate::native::overlay_folder::Overlay;
use crate::record::bare_session::BareSession;
use crate::record::process_tree;
use crate::session::variables;
use crate::support::clock;
use crate::support::interrupt::Caught;
use crate::support::mutex::lock;
use crate::support::scratch::Scratch;
use crate::support::status::{self, Failure, Interrupted};

/// A command that fails with less than this free in the temporary folder has run out of room.
const LEAST_FREE_BYTES: u64 = 1 << 20;

pub type Adjust<'a> = &'a mut dyn FnMut(&mut Command) -> io::Result<()>;

pub struct Request<'a> {
    /// For messages.
    pub name: &'a str,
    pub invocation: &'a Invocation,
    /// It holds the command's changed inputs.
    pub overlay: &'a Overlay,
    /// Gets the probes into the command's compilers.
    pub session: Option<&'a BareSession>,
    pub time_limit: Duration,
    /// Sets further variables, or the streams.
    pub adjust: Adjust<'a>,
}

pub struct Finished {
    pub status: ExitStatus,
    pub cpu: u64,
    pub wall: u64,
    /// Without colours.
    pub stderr: String,
}

#[derive(Default)]
struct Running {
    groups: HashSet<Pid>,
    is_interrupted: bool,
}

pub struct Runner {
    library: PathBuf,
    /// With links resolved.
    folder: PathBuf,
    running: Arc<Mutex<Running>>,
    _caught: Caught,
    _scratch: Scratch,
}

fn kill(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
}

/// The error for a write of passdelta's or of a command's that found no room.
pub fn no_room() -> anyhow::Error {
    let folder = std::env::temp_dir();
    anyhow::anyhow!("there is no room left in {}; free some, or set TMPDIR", folder.display())
}

impl Runner {
    pub fn new(cache: &Cache) -> Result<Self> {
        let scratch = Scratch::new()?;
        let running: Arc<Mutex<Running>> = Arc::default();
        let shared = Arc::clone(&running);
        process_tree::adopt_orphans();
        let caught = Caught::by(move |_| {
            let mut running = lock(&shared);
            running.is_interrupted = true;
            for &group in &running.groups {
                kill(group);
            }
        });
        let folder = scratch.path().canonicalize()?;
        Ok(Self { library: cache.overlay()?, folder, running, _caught: caught, _scratch: scratch })
    }

    /// Commands may write in it, and it is removed with the runner.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The library that makes the overlay.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Lets commands start again after Ctrl-C, until the next one.
    pub fn resume(&self) {
        lock(&self.running).is_interrupted = false;
    }

    fn command(&self, request: &Request, writable: &[PathBuf]) -> Result<Command> {
        let Invocation { program, words, directory, .. } = request.invocation;
        let mut command = match request.session {
            Some(session) => session.command(program, words)?,
            None => {
                let mut command = Command::new(program);
                command.arg0(&words[0]).args(&words[1..]);
                command
            }
        };
        let variables = request.invocation.variables();
        let users = variables.get(OsStr::new("LD_PRELOAD")).map(OsString::as_os_str);
        // The user's libraries come first, as they did in the build. A sanitizer's runtime must.
        let preloaded = [users.unwrap_or_default(), self.library.as_os_str()].join(OsStr::new(":"));
        command.env_clear().envs(&variables).env("LD_PRELOAD", &preloaded);
        if let Some(session) = request.session {
            session.join(&mut command, &preloaded)?;
        }
        let folders: Vec<_> = writable.iter().map(|folder| folder.as_os_str()).collect();
        command.env(variables::WRITABLE, folders.join(OsStr::new("\n")));
        command.env(variables::OVERLAY, request.overlay.folder());
        command.env("TMPDIR", request.overlay.temporary_folder());
        // A build folder that has been removed is made again in the overlay.
        let stand_in = request.overlay.copy_of(directory);
        fs::create_dir_all(&stand_in)?;
        command.current_dir(if directory.is_dir() { directory } else { &stand_in });
        command.stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
        Ok(command)
    }

    /// Runs on a thread of its own, since confinement cannot be undone.
    fn start_and_wait(
        &self,
        mut command: Command,
        writable: &[PathBuf],
        started: &mpsc::Sender<Pid>,
    ) -> io::Result<(ExitStatus, u64)> {
        confinement::confine_this_thread(writable)?;
        let child = command.spawn()?;
        drop(command);
        let group = Pid::from_child(&child);
        {
            let mut running = lock(&self.running);
            running.groups.insert(group);
            if running.is_interrupted {
                kill(group);
            }
        }
        let _ = started.send(group);
        let ended = clock::wait_for(child);
        kill(group);
        lock(&self.running).groups.remove(&group);
        ended
    }

    /// A command that fails by itself is no error here.
    pub fn run(&self, request: Request) -> Result<Finished> {
        let Request { name, invocation, overlay, session, time_limit, .. } = request;
        let program = invocation.program.display();
        ensure!(!lock(&self.running).is_interrupted, Interrupted);
        ensure!(
            !executable::is_static(&invocation.program),
            "{program} is linked statically, so its writes cannot be kept away from your files"
        );
        let session_folder = session.map(|session| session.folder().canonicalize()).transpose()?;
        let writable: Vec<_> = session_folder.into_iter().chain([self.folder.clone()]).collect();
        let mut command = self.command(&request, &writable)?;
        let errors = overlay.folder().join("stderr");
        (request.adjust)(command.stderr(File::create(&errors)?))?;

        let start = clock::now();
        let (started, events) = mpsc::channel();
        let (ended, has_timed_out) = thread::scope(|scope| {
            let writable = &writable;
            let waiter = scope.spawn(move || self.start_and_wait(command, writable, &started));
            let is_late =
                |_: &Pid| events.recv_timeout(time_limit) == Err(mpsc::RecvTimeoutError::Timeout);
            let late = events.recv().ok().filter(is_late).inspect(|&group| kill(group));
            (waiter.join().expect("waiting does not panic"), late.is_some())
        });
        let wall = clock::now() - start;
        let (status, cpu) = ended.with_context(|| format!("cannot run {program}"))?;
        ensure!(!lock(&self.running).is_interrupted, Interrupted);
        if has_timed_out {
            let seconds = time_limit.as_secs_f64();
            let text = format!("{name} timed out after {seconds:.1} s; --timeout sets that limit");
            bail!(Failure(text, status::TIMED_OUT));
        }
        let stderr = strip_ansi_escapes::strip_str(String::from_utf8_lossy(&fs::read(errors)?));
        if !status.success() && self.has_run_out_of_room(&stderr) {
            return Err(no_room());
        }
        Ok(Finished { status, cpu, wall, stderr })
    }

    /// A compiler removes its half-written output, so the room may be back by now.
    fn has_run_out_of_room(&self, stderr: &str) -> bool {
        let free = rustix::fs::statvfs(&self.folder).map(|disk| disk.f_bavail * disk.f_frsize);
        free.is_ok_and(|bytes| bytes < LEAST_FREE_BYTES)
            || ["No space left on device", "Disk quota exceeded"]
                .iter()
                .any(|text| stderr.contains(text))
    }
}

impl Drop for Runner {
    /// A daemon leaves its process group, but not the descendants of passdelta.
    fn drop(&mut self) {
        process_tree::stop_all(|| {});
    }
}
