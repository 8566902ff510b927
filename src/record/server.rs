//! Answers the shims of one build.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, thread};

use anyhow::Context;
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::{ModuleInfo, fact};

use super::command_files::CommandFiles;
use crate::compilers::registry;
use crate::native::cache::Cache;
use crate::recording::secret::Secret;
use crate::session::layout;
use crate::session::protocol::{self, CargoCall, Ended, Job, Linked, Request};
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;
use crate::support::{clock, message};

/// What the shims have reported.
#[derive(Default)]
pub struct ShimReports {
    pub jobs: Vec<Job>,
    /// The outputs of compiles that seemed to be trials of the compiler.
    pub doubtful: Vec<PathBuf>,
    pub links: Vec<Linked>,
    pub cargo: Vec<CargoCall>,
    pub ended: Vec<Ended>,
    /// How many of those have failed.
    pub failures: usize,
    /// The wall and CPU time of building and trying probes, which is not the build's.
    pub preparing: (u64, u64),
    /// Why the recording is incomplete, each reason once.
    pub losses: Vec<String>,
    pub refusal: Option<String>,
    /// Why compiles ran unobserved.
    pub skipped: BTreeSet<String>,
    /// Why compilers ran no optimizer.
    pub idle: BTreeSet<String>,
    notes: HashSet<String>,
}

impl ShimReports {
    fn say_once(&mut self, text: String) {
        if self.notes.insert(text.clone()) {
            message::note(text);
        }
    }

    pub fn lose(&mut self, reason: String) {
        if !self.losses.contains(&reason) {
            self.losses.push(reason);
        }
    }
}

pub struct Server {
    session: PathBuf,
    cache: Arc<Cache>,
    pub secret: Option<Secret>,
    pub settings: Settings,
    reports: Mutex<ShimReports>,
    files: Mutex<CommandFiles>,
    toolchains: Mutex<HashMap<OsString, Result<Toolchain, String>>>,
    is_preparing: AtomicBool,
}

/// Stops the server when it is dropped.
pub struct Listening {
    folder: File,
    stopped: Arc<AtomicBool>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = UnixStream::connect(protocol::socket_path(&self.folder));
    }
}

impl Server {
    pub fn start(
        folder: &Path,
        settings: &Settings,
        cache: Arc<Cache>,
    ) -> io::Result<(Arc<Self>, Listening)> {
        let files = Mutex::new(CommandFiles::new(folder, &cache)?);
        let (session, folder) = (folder.to_owned(), File::open(folder)?);
        let listener = UnixListener::bind(protocol::socket_path(&folder))?;
        let server = Arc::new(Self {
            // Without one, a rerun has to ask first, and has only the public variables.
            secret: Secret::load(cache.folder()).ok(),
            session,
            files,
            cache,
            settings: settings.clone(),
            reports: Mutex::default(),
            toolchains: Mutex::default(),
            is_preparing: AtomicBool::new(false),
        });
        let stopped = Arc::new(AtomicBool::new(false));
        let (weak, is_stopped) = (Arc::downgrade(&server), Arc::clone(&stopped));
        // One request at a time: only preparing a compiler is slow, and others would wait for that.
        thread::Builder::new().spawn(move || {
            for stream in listener.incoming().flatten() {
                match weak.upgrade() {
                    Some(server) if !is_stopped.load(Ordering::SeqCst) => {
                        let _ = server.answer(&stream);
                    }
                    _ => break,
                }
            }
        })?;
        Ok((server, Listening { folder, stopped }))
    }

    pub fn reports(&self) -> MutexGuard<'_, ShimReports> {
        self.reports.lock().expect("no holder of the lock panics")
    }

    pub fn files(&self) -> MutexGuard<'_, CommandFiles> {
        self.files.lock().expect("no holder of the lock panics")
    }

    /// Whether the build is waiting for a probe, which is not the build's own time.
    pub fn is_preparing(&self) -> bool {
        self.is_preparing.load(Ordering::Relaxed)
    }

    /// Calls `act` unless this process has children that another thread is waiting for.
    pub fn unless_preparing(&self, act: impl FnOnce()) {
        if let Ok(_held) = self.toolchains.try_lock() {
            act();
        }
    }

    fn answer(&self, stream: &UnixStream) -> io::Result<()> {
        match protocol::receive(stream)? {
            Request::Toolchain(program) => {
                return protocol::send(stream, &self.toolchain(program));
            }
            Request::Job(mut job) => {
                self.sign(&mut job.facts);
                let mut reports = self.reports();
                reports.jobs.push(job);
                return protocol::send(stream, &(reports.jobs.len() - 1));
            }
            Request::Cargo(call) => {
                self.reports().cargo.push(call);
                let watcher = self.cache.cargo_watcher().map(OsString::from);
                return protocol::send(stream, &watcher.map_err(|error| format!("{error:#}")));
            }
            Request::Doubtful(paths) => {
                self.reports().doubtful.extend(paths.into_iter().map(Into::into))
            }
            Request::Linking(old_inputs) => {
                protocol::send(stream, &())?;
                let mut files = self.files();
                old_inputs.iter().for_each(|path| _ = files.file_as_it_is(Path::new(path)));
                return Ok(());
            }
            Request::Linked(link) => self.reports().links.push(link),
            Request::Ended(mut ended) => {
                if let Some(command) = &mut ended.command {
                    self.sign(&mut command.facts);
                    // The shim waits, so the build has not yet moved or changed these files.
                    self.files().add(ended.process.id, command);
                }
                let mut reports = self.reports();
                reports.failures += usize::from(ended.status != 0);
                reports.ended.push(*ended);
            }
            Request::Note(text) => self.reports().say_once(text),
            Request::Idle(reason) => _ = self.reports().idle.insert(reason),
            Request::Skipped(reason) => _ = self.reports().skipped.insert(reason),
            Request::Lost(reason) => self.reports().lose(reason),
            Request::Refuse(reason) => self.reports().refusal = Some(reason),
        }
        protocol::send(stream, &())
    }

    fn sign(&self, facts: &mut Vec<(String, String)>) {
        if let Some(secret) = self.secret.as_ref().filter(|_| !facts.is_empty()) {
            let info = ModuleInfo { facts: std::mem::take(facts) };
            let signature = secret.signature(&info);
            *facts = info.with(fact::SIGNATURE, signature).facts;
        }
    }

    fn toolchain(&self, program: OsString) -> Result<Toolchain, String> {
        let mut known = self.toolchains.lock().expect("preparing does not panic");
        let prepare = |program: &OsString| {
            self.is_preparing.store(true, Ordering::Relaxed);
            let (program, start, (cpu, _)) =
                (Path::new(program), clock::now(), clock::usage_of_children());
            let compiler = registry::compiler_at(program, &self.settings.compilers)
                .context("it is no known compiler");
            let prepared = compiler
                .and_then(|compiler| compiler.prepare(program, &self.settings, &self.cache));
            let spent = &mut self.reports().preparing;
            *spent = (spent.0 + clock::now() - start, spent.1 + clock::usage_of_children().0 - cpu);
            self.is_preparing.store(false, Ordering::Relaxed);
            let prepared = prepared.map_err(|error| format!("{error:#}"));
            // A shim that finds no whole file there only asks again.
            let _ = serde_json::to_vec(&prepared)
                .map(|text| fs::write(layout::toolchain_file(&self.session, program), text));
            prepared
        };
        known.entry(program).or_insert_with_key(prepare).clone()
    }
}
