//! Runs tasks side by side, each after those that it needs.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::{Condvar, Mutex};
use std::thread;

use anyhow::Result;
use foldhash::HashMap;

use super::plan::Plan;
use super::task::TaskId;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The one that took longest in the recorded build starts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ready {
    cpu: u64,
    task: TaskId,
}

struct Progress<T> {
    ready: BinaryHeap<Ready>,
    /// For each task that has not started, how many of those that it needs have not ended.
    waiting: HashMap<TaskId, usize>,
    results: BTreeMap<TaskId, T>,
    error: Option<anyhow::Error>,
}

/// `run` gets the results of the tasks that its task needs. The first error stops new tasks.
pub fn run_all<T: Clone + Send>(
    plan: &Plan,
    tasks: &BTreeSet<TaskId>,
    cores: usize,
    run: impl Fn(TaskId, &BTreeMap<TaskId, T>) -> Result<T> + Sync,
) -> Result<BTreeMap<TaskId, T>> {
    let needs = |task: TaskId| &plan.needs(task) & tasks;
    let ready = |task: TaskId| Ready { cpu: plan.graph[plan[task].command].cpu, task };
    let mut users: HashMap<TaskId, Vec<TaskId>> = HashMap::default();
    let mut waiting = HashMap::default();
    for &task in tasks {
        let needs = needs(task);
        waiting.insert(task, needs.len());
        for need in needs {
            users.entry(need).or_default().push(task);
        }
    }
    let first = tasks.iter().copied().filter(|task| waiting[task] == 0).map(ready).collect();
    let progress =
        Mutex::new(Progress { ready: first, waiting, results: BTreeMap::new(), error: None });
    let changed = Condvar::new();
    let work = || {
        let mut state = progress.lock().expect("no holder panics");
        while !state.waiting.is_empty() && state.error.is_none() {
            let Some(Ready { task, .. }) = state.ready.pop() else {
                state = changed.wait(state).expect("no holder panics");
                continue;
            };
            state.waiting.remove(&task);
            let result_of = |need: TaskId| (need, T::clone(&state.results[&need]));
            let inputs = needs(task).into_iter().map(result_of).collect();
            drop(state);
            let result = run(task, &inputs);
            state = progress.lock().expect("no holder panics");
            match result {
                Ok(result) => _ = state.results.insert(task, result),
                Err(error) => _ = state.error.get_or_insert(error),
            }
            for &user in users.get(&task).into_iter().flatten() {
                let left = state.waiting.get_mut(&user).expect("it cannot have started");
                *left -= 1;
                if *left == 0 {
                    state.ready.push(ready(user));
                }
            }
            changed.notify_all();
        }
    };
    thread::scope(|scope| {
        for _ in 0..cores.min(tasks.len()) {
            scope.spawn(work);
        }
    });
    let Progress { results, error, .. } = progress.into_inner().expect("no holder panics");
    error.map_or(Ok(results), Err)
}
