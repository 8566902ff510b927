//! Runs two programs at once on one core. They then meet the same slow spells of a busy or virtual
//! machine, which otherwise hide a difference of a few percent.

use std::thread;

/// Keeps this thread, and all that it starts, on one core.
#[cfg(target_os = "linux")]
fn stay_on_this_core() {
    let mut cores = rustix::thread::CpuSet::new();
    cores.set(rustix::thread::sched_getcpu());
    // If this fails, the figures are only less sure, and their interval shows it.
    let _ = rustix::thread::sched_setaffinity(None, &cores);
}

#[cfg(not(target_os = "linux"))]
fn stay_on_this_core() {}

pub fn side_by_side<T: Send>(
    first: impl FnOnce() -> T + Send,
    second: impl FnOnce() -> T + Send,
) -> [T; 2] {
    thread::scope(|scope| {
        let both = scope.spawn(|| {
            stay_on_this_core();
            let first = scope.spawn(first);
            let second = second();
            [first.join().expect("a run does not panic"), second]
        });
        both.join().expect("a run does not panic")
    })
}
