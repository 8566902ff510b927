//! Reads what the threads of one compile say about their time.
//!
//! Each line is a tag, a thread, and more, with tabs between them:
//!
//! | Tag | Fields | Meaning |
//! |---|---|---|
//! | `a` | Module | A module arrived at the optimizer |
//! | `o` | CPU, the thread's CPU so far, now | An optimizer's pipeline ended |
//! | `b` | Module | Code generation began |
//! | `u` | Module | The same, but it will not be sampled |
//! | `s` | CPU since the last, first seen, now, pass, function | A sample |
//! | `x` | The same | A last one, in a crash or before being stopped |
//! | `e` | As for `o` | Code generation ended. Without this, its samples are all that is known |

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use foldhash::HashMap;

use crate::recording::times::{Phase, Process, Samples, Stop};

pub const PHASES: &str = "phases";
const POSITION: &str = "position";
/// A thread whose last sample is older than this had left code generation.
const FRESH: u64 = 500_000_000;

#[derive(Clone, Default)]
pub struct Sample {
    cpu: u64,
    pub since: u64,
    pub now: u64,
    pub pass: String,
    pub symbol: String,
    is_last: bool,
}

impl Sample {
    fn parse(fields: &[&str]) -> Option<Self> {
        let [tag @ ("s" | "x"), _, cpu, since, now, pass, symbol] = *fields else { return None };
        let [cpu, since, now] = [cpu.parse().ok()?, since.parse().ok()?, now.parse().ok()?];
        Some(Self {
            cpu,
            since,
            now,
            pass: pass.into(),
            symbol: symbol.into(),
            is_last: tag == "x",
        })
    }
}

/// Of the threads that are in a pass, the one that has been there longest.
pub fn longest_running(file: &Path, now: u64) -> Option<Sample> {
    let file = File::open(file).ok()?;
    let length = file.metadata().ok()?.len();
    let mut tail = vec![0; length.min(16 << 10) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start).ok()?;
    let text = String::from_utf8_lossy(&tail);
    let samples =
        text.lines().filter_map(|line| Sample::parse(&line.split('\t').collect::<Vec<_>>()));
    samples.filter(|sample| sample.now + FRESH > now).min_by_key(|sample| sample.since)
}

/// One thread's code generation for one module.
#[derive(Default)]
struct Generating {
    module: String,
    is_sampled: bool,
    sampled: u64,
    last: Option<Sample>,
}

/// What is known of how a compile ended.
pub struct Ending {
    pub succeeded: bool,
    /// It died of a signal, or the build was stopped.
    pub was_stopped: bool,
    pub has_probe: bool,
    /// A trace of it names the running pass.
    pub was_in_pass: bool,
}

/// Fills in the phases, samples and stop of the compile whose traces start with `prefix`. `text` is
/// the content of its file of phases.
pub fn read(text: &str, prefix: &Path, ending: &Ending, process: &mut Process) {
    let (mut optimizer, mut code_generation) = (None::<u64>, 0);
    let (mut threads, mut places) = (HashMap::<&str, Generating>::default(), HashMap::default());
    let mut sums: BTreeMap<[u32; 3], (u64, u64)> = BTreeMap::new();
    for line in text.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        match (&fields[..], Sample::parse(&fields)) {
            (["o", _, cpu, ..], _) => *optimizer.get_or_insert(0) += cpu.parse().unwrap_or(0),
            ([tag @ ("b" | "u"), thread, module], _) => {
                let (module, is_sampled) = ((*module).to_owned(), *tag == "b");
                process.is_unsampled |= !is_sampled;
                let next = Generating { module, is_sampled, ..Generating::default() };
                code_generation += threads.insert(thread, next).map_or(0, |last| last.sampled);
            }
            (["e", thread, cpu, ..], _) => {
                threads.remove(thread);
                code_generation += cpu.parse().unwrap_or(0);
            }
            ([_, thread, ..], Some(sample)) => {
                let thread = threads.entry(thread).or_default();
                let key = [&thread.module, &sample.pass, &sample.symbol].map(|name| {
                    *places.entry(name.clone()).or_insert_with(|| {
                        process.names.push(name.clone());
                        process.names.len() as u32 - 1
                    })
                });
                let (count, cpu) = sums.entry(key).or_default();
                (*count, *cpu) = (*count + 1, *cpu + sample.cpu);
                thread.sampled += sample.cpu;
                // Samples go on between being asked and being stopped.
                let was_last =
                    thread.last.take().is_some_and(|at| at.is_last && at.since == sample.since);
                thread.last = Some(Sample { is_last: sample.is_last || was_last, ..sample });
            }
            _ => {}
        }
    }
    code_generation += threads.values().map(|thread| thread.sampled).sum::<u64>();
    process.samples = sums
        .into_iter()
        .map(|([module, pass, symbol], (count, cpu))| Samples { module, pass, symbol, count, cpu })
        .collect();
    if ending.has_probe && !ending.was_in_pass {
        process.optimizer = Some(optimizer.unwrap_or(0));
        let is_known = threads.values().all(|thread| thread.is_sampled || thread.last.is_some());
        process.code_generation = is_known.then_some(code_generation);
    }
    if !ending.succeeded && !ending.was_in_pass {
        let end = process.start + process.wall;
        let in_back_end = stop_in_back_end(threads.into_values(), ending.was_stopped, end);
        let is_in_front_end = ending.was_stopped
            && ending.has_probe
            && optimizer.is_none()
            && process.phase == Phase::FrontEnd;
        process.stop = in_back_end.or_else(|| is_in_front_end.then(|| position(prefix)));
    }
}

fn stop_in_back_end(
    threads: impl Iterator<Item = Generating>,
    was_stopped: bool,
    end: u64,
) -> Option<Stop> {
    let is_running = |thread: &Generating| match &thread.last {
        Some(sample) => sample.is_last || (was_stopped && sample.now + 6 * FRESH > end),
        None => was_stopped,
    };
    let order =
        |thread: &Generating| thread.last.as_ref().map(|at| (at.is_last, at.now - at.since));
    let Generating { module, last, .. } = threads.filter(is_running).max_by_key(order)?;
    let Sample { since, now, pass, symbol, is_last, .. } = last.unwrap_or_default();
    Some(Stop::BackEnd { module, pass, symbol, running_time: now - since, is_exact: is_last })
}

fn position(prefix: &Path) -> Stop {
    let text = fs::read(prefix.with_extension(POSITION)).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let lines = text.lines().filter(|line| !line.starts_with("Program arguments"));
    Stop::FrontEnd(lines.take(4).map(str::to_owned).collect())
}
