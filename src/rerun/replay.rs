//! Runs a plan's tasks on all cores, in a temporary folder.
//!
//! Each build has a folder that mirrors the root of the file system. Outputs and edited sources go
//! there, and native/overlay.c has later tasks read them in place of the user's files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use anyhow::{Context, Result};

use super::plan::{Plan, Task};
use crate::compilers::arguments::Arguments;
use crate::native::cache::{self, Cache};
use crate::record::bare_session::BareSession;
use crate::support::scratch::Scratch;
use crate::support::{clock, message};

/// How a build differs from the recorded one.
#[derive(Clone, Default)]
pub struct Variation {
    /// By real path.
    pub sources: BTreeMap<PathBuf, Vec<u8>>,
    /// For the plan's main dialect.
    pub flags: Vec<String>,
    /// For the probes.
    pub variables: Vec<(&'static str, OsString)>,
    pub is_survey: bool,
    /// The tasks that get all but the sources, and that run even if nothing differs.
    pub tasks: Vec<bool>,
}

/// One run of a task.
pub struct Ran {
    pub cpu: u64,
    pub stderr: String,
    /// A mirror that holds its outputs, unless it is a product that nothing else takes in.
    kept: Option<PathBuf>,
}

pub struct Built {
    folder: Scratch,
    /// `None` for a task whose recorded outputs were used.
    pub ran: Vec<Option<Arc<Ran>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} failed:\n{}", stderr.trim_end())]
pub struct TaskFailed {
    pub task: usize,
    name: String,
    stderr: String,
}

pub struct Replayer<'a> {
    pub plan: &'a Plan<'a>,
    pub session: Option<BareSession>,
    overlay: PathBuf,
    kept: Scratch,
    /// By all that decides a task's outputs.
    known: Mutex<HashMap<String, Arc<Ran>>>,
    /// The files that each task has been seen to read.
    reads: Mutex<Vec<BTreeSet<PathBuf>>>,
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// No path leads out of `root`.
fn mirrored(root: &Path, path: &Path) -> PathBuf {
    let real = path.parent().and_then(|folder| folder.canonicalize().ok()).zip(path.file_name());
    let path = real.map_or(path.to_owned(), |(folder, name)| folder.join(name));
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let path: PathBuf = root.components().chain(parts).collect();
    let _ = fs::create_dir_all(path.parent().unwrap_or(root));
    path
}

impl Built {
    /// Where this build has a file.
    pub fn file(&self, path: &Path) -> PathBuf {
        Some(mirrored(self.folder.path(), path))
            .filter(|copy| copy.exists())
            .unwrap_or(path.to_owned())
    }
}

struct Progress {
    waiting: Vec<usize>,
    is_done: Vec<bool>,
    ran: Vec<Option<Arc<Ran>>>,
    error: Option<anyhow::Error>,
}

impl<'a> Replayer<'a> {
    pub fn new(plan: &'a Plan<'a>, cache: &Cache) -> Result<Self> {
        let (overlay, kept, reads) =
            (cache.overlay()?, Scratch::new()?, vec![BTreeSet::new(); plan.tasks.len()]);
        Ok(Self {
            plan,
            session: None,
            overlay,
            kept,
            known: Mutex::default(),
            reads: reads.into(),
        })
    }

    /// The tasks that have read this file.
    pub fn readers(&self, file: &Path) -> Vec<usize> {
        let reads = self.reads.lock().expect("no holder panics");
        (0..reads.len()).filter(|&task| reads[task].contains(file)).collect()
    }

    /// Whether each task has read a source that is wanted.
    pub fn tasks_reading(&self, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<bool> {
        let reads = self.reads.lock().expect("no holder panics");
        let compiles = |(task, files): (&Task, &BTreeSet<PathBuf>)| {
            !task.modules.is_empty() && files.iter().any(|file| is_wanted(file) && file.is_file())
        };
        self.plan.tasks.iter().zip(reads.iter()).map(compiles).collect()
    }

    /// For each task: `None` if its recorded outputs will do.
    fn keys(&self, variation: &Variation) -> Vec<Option<String>> {
        let (reads, tasks) = (self.reads.lock().expect("no holder panics"), &self.plan.tasks);
        let hashes: Vec<_> =
            variation.sources.iter().map(|(path, text)| (path, cache::key(text))).collect();
        let (mut keys, mut must_run): (Vec<String>, Vec<bool>) = Default::default();
        for (index, task) in tasks.iter().enumerate() {
            let sources: Vec<_> =
                hashes.iter().filter(|(path, _)| reads[index].contains(*path)).collect();
            let is_chosen = variation.tasks.get(index) == Some(&true);
            let Variation { flags, variables, is_survey, .. } = variation;
            let change = (is_chosen && (*is_survey || flags.len() + variables.len() > 0))
                .then_some((flags, variables, is_survey));
            let needs: Vec<_> = task.needs.iter().map(|&need| &keys[need]).collect();
            keys.push(cache::key((index, &sources, change, needs)));
            must_run.push(
                is_chosen || !sources.is_empty() || task.needs.iter().any(|&need| must_run[need]),
            );
        }
        // What is gone is made again, if something needs it.
        self.plan.products.iter().for_each(|at| must_run[at.task] |= !tasks[at.task].is_on_disk);
        for (index, task) in tasks.iter().enumerate().rev() {
            task.needs
                .iter()
                .for_each(|&need| must_run[need] |= must_run[index] && !tasks[need].is_on_disk);
        }
        keys.into_iter().zip(must_run).map(|(key, runs)| runs.then_some(key)).collect()
    }

    pub fn build(&self, variation: &Variation) -> Result<Built> {
        let (folder, keys, tasks) = (Scratch::new()?, self.keys(variation), &self.plan.tasks);
        for (path, text) in &variation.sources {
            fs::write(mirrored(folder.path(), path), text)?;
        }
        let mut waiting: Vec<_> = (0..tasks.len()).filter(|&task| keys[task].is_some()).collect();
        waiting.sort_by_key(|&task| Reverse(tasks[task].cpu));
        let is_done = keys.iter().map(Option::is_none).collect();
        let progress =
            Mutex::new(Progress { waiting, is_done, ran: vec![None; tasks.len()], error: None });
        let changed = Condvar::new();
        let work = || {
            let mut state = progress.lock().expect("no holder panics");
            while !state.waiting.is_empty() && state.error.is_none() {
                let is_ready =
                    |&task: &usize| tasks[task].needs.iter().all(|&need| state.is_done[need]);
                let Some(place) = state.waiting.iter().position(is_ready) else {
                    state = changed.wait(state).expect("no holder panics");
                    continue;
                };
                let task = state.waiting.remove(place);
                drop(state);
                let ran = self.obtain(
                    task,
                    keys[task].as_deref().unwrap_or_default(),
                    variation,
                    folder.path(),
                );
                state = progress.lock().expect("no holder panics");
                match ran {
                    Ok(ran) => (state.ran[task], state.is_done[task]) = (Some(ran), true),
                    Err(error) => _ = state.error.get_or_insert(error),
                }
                changed.notify_all();
            }
        };
        thread::scope(|scope| (0..cores()).for_each(|_| _ = scope.spawn(work)));
        let Progress { ran, error, .. } = progress.into_inner().expect("no holder panics");
        error.map_or(Ok(Built { folder, ran }), Err)
    }

    /// Puts a task's outputs into a build's folder.
    fn obtain(
        &self,
        index: usize,
        key: &str,
        variation: &Variation,
        root: &Path,
    ) -> Result<Arc<Ran>> {
        let task = &self.plan.tasks[index];
        let link = |from: &Path, to: &Path| {
            task.outputs
                .iter()
                .try_for_each(|path| fs::hard_link(mirrored(from, path), mirrored(to, path)))
        };
        let known = self.known.lock().expect("no holder panics").get(key).cloned();
        if let Some(ran) =
            known.filter(|ran| ran.kept.as_ref().is_some_and(|kept| link(kept, root).is_ok()))
        {
            return Ok(ran);
        }
        let (cpu, stderr) = self.run(index, variation, root)?;
        let is_needed = self.plan.tasks[index..].iter().any(|later| later.needs.contains(&index));
        let kept = Some(self.kept.path().join(key))
            .filter(|kept| (is_needed || self.plan.products.len() > 1) && link(root, kept).is_ok());
        let ran = Arc::new(Ran { cpu, stderr, kept });
        self.known.lock().expect("no holder panics").entry(key.to_owned()).or_insert(ran.clone());
        Ok(ran)
    }

    fn run(&self, index: usize, variation: &Variation, root: &Path) -> Result<(u64, String)> {
        let task = &self.plan.tasks[index];
        let own = tempfile::tempdir_in(self.kept.path())?;
        let (log, errors) = (own.path().join("log"), own.path().join("stderr"));
        File::create(&log)?;
        let command = self.command(
            task,
            variation.tasks.get(index).filter(|&&is| is).map(|_| variation),
            root,
        );
        let mut command = command.with_context(|| format!("{} cannot be run again", task.name))?;
        command
            .env("PASSDELTA_OVERLAY_LOG", &log)
            .env("TMPDIR", own.path())
            .stderr(File::create(&errors)?);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {}", task.compile.program.display()))?;
        let (status, cpu) = clock::wait_for(child)?;
        let stderr = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
        if !status.success() {
            let lines = stderr.lines().take(20).map(|line| message::printable(line, 300) + "\n");
            return Err(TaskFailed {
                task: index,
                name: task.name.clone(),
                stderr: lines.collect(),
            }
            .into());
        }
        let read = fs::read(log)?;
        anyhow::ensure!(
            !read.is_empty(),
            "{} is linked statically, so it cannot be given changed copies of its inputs",
            task.compile.program.display()
        );
        let read = read.split(|&byte| byte == 0).map(|path| PathBuf::from(OsStr::from_bytes(path)));
        self.reads.lock().expect("no holder panics")[index].extend(read);
        Ok((cpu, stderr))
    }

    fn command(&self, task: &Task, variation: Option<&Variation>, root: &Path) -> Result<Command> {
        let (mut compile, dialect) = (task.compile.clone(), task.dialect);
        let mirror = |path: &Path| mirrored(root, &task.compile.directory.join(path));
        let mut words = (dialect.redirect)(task.arguments.clone(), &mut compile, &mirror)?;
        let mut flags = Vec::new();
        if let Some(variation) = variation {
            flags.extend(
                variation
                    .flags
                    .iter()
                    .filter(|_| dialect.name == self.plan.dialect.name)
                    .map(Into::into),
            );
            if variation.is_survey {
                words = Arguments::parse(words, dialect.syntax)
                    .words_where(|at| !at.is("-s -Wl,-s -Wl,-S -Wl,--strip-* --strip-* -Werror"));
                flags.extend(
                    (dialect.survey)(&task.arguments).split_whitespace().map(OsString::from),
                );
            }
        }
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, flags);
        let mut command = match &self.session {
            Some(session) => {
                session.command(&compile.program, &[compile.words.clone(), words].concat())?
            }
            None => {
                let mut command = Command::new(&compile.program);
                command.arg0(&compile.words[0]).args(words);
                command
            }
        };
        compile.set_up(&mut command);
        let preloaded =
            command.get_envs().find_map(|(name, value)| value.filter(|_| name == "LD_PRELOAD"));
        let preloaded =
            preloaded.map(OsString::from).or(std::env::var_os("LD_PRELOAD")).unwrap_or_default();
        command.env("LD_PRELOAD", [self.overlay.as_os_str(), &preloaded].join(OsStr::new(":")));
        command
            .env("PASSDELTA_OVERLAY", root)
            .env_remove("MAKEFLAGS")
            .env_remove("CARGO_MAKEFLAGS");
        command.envs(variation.iter().flat_map(|variation| variation.variables.clone()));
        Ok(command)
    }
}
