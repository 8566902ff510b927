//! Spreads work over the cores. The maps keep their order, and hold few results at a time.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::Result;

/// How far, for each worker, the work may run ahead of a slow item.
const RESULTS_AHEAD: usize = 6;

/// Maps `work` over the items on all cores, for results that are small enough to keep. Items go to
/// the workers in batches, since waking a worker can cost more than an item.
pub fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    let (batches, mut all): (Vec<_>, _) = (items.chunks(16).collect(), Vec::new());
    let work_batch = |batch: &&[I]| batch.iter().map(&work).collect::<Result<Vec<_>>>();
    map_in_order(&batches, work_batch, |_, results| {
        all.extend(results);
        Ok(())
    })?;
    Ok(all)
}

/// Runs `second` on another thread while this one runs `first`.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().expect("a panic ends the process"))
    })
}

pub fn map_in_order<'a, I: Sync, T: Send>(
    items: &'a [I],
    work: impl Fn(&'a I) -> Result<T> + Sync,
    mut take: impl FnMut(&'a I, T) -> Result<()>,
) -> Result<()> {
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let (tasks, queue) = mpsc::channel::<(&I, mpsc::SyncSender<Result<T>>)>();
    let queue = Mutex::new(queue);
    let next_task = || queue.lock().ok()?.recv().ok();
    // Replying fails, and so ends the worker, once an error has ended the loop below.
    let worker =
        || std::iter::from_fn(next_task).all(|(item, reply)| reply.send(work(item)).is_ok());
    thread::scope(|scope| {
        // A build may be at its limit of processes, and that must not fail a link that is measured.
        let spawn = |_: &usize| thread::Builder::new().spawn_scoped(scope, worker).is_ok();
        let workers = if workers < 2 { 0 } else { (0..workers).filter(spawn).count() };
        if workers == 0 {
            return items.iter().try_for_each(|item| take(item, work(item)?));
        }
        let mut started = items.iter().map(move |item| {
            let (reply, result) = mpsc::sync_channel(1);
            let _ = tasks.send((item, reply));
            (item, result)
        });
        let mut waiting: VecDeque<_> = started.by_ref().take(workers * RESULTS_AHEAD).collect();
        while let Some((item, result)) = waiting.pop_front() {
            let result = result.recv()??;
            waiting.extend(started.next());
            take(item, result)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_an_error_ends_the_work() {
        let items: Vec<u32> = (0..500).collect();
        let mut taken = Vec::new();
        let work = |&item: &u32| if item < 300 { Ok(2 * item) } else { anyhow::bail!("at {item}") };
        let outcome = map_in_order(&items, work, |&item, result| {
            taken.push((item, result));
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().to_string(), "at 300");
        assert_eq!(taken, (0..300).map(|item| (item, 2 * item)).collect::<Vec<_>>());
    }
}
