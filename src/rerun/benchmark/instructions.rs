//! Counts the instructions that a command executes, where the machine has a counter for that.

#[cfg(target_os = "linux")]
fn count<T>(event: impl perf_event::events::Event, run: impl FnOnce() -> T) -> (T, Option<u64>) {
    // Threads and processes inherit the counter switched off, and `exec` switches it on. So
    // passdelta's own work does not count.
    let mut builder = perf_event::Builder::new(event);
    let counter = builder.inherit(true).enable_on_exec(true).build();
    let result = run();
    let counted = counter.and_then(|mut counter| counter.read_count_and_time()).ok();
    // A counter that had to take turns with others has missed a part.
    let whole = counted.filter(|read| read.count > 0 && read.time_running == read.time_enabled);
    (result, whole.map(|read| read.count))
}

/// Gives the result of `run`, and the instructions of all the programs that it started.
#[cfg(target_os = "linux")]
pub fn counting<T>(run: impl FnOnce() -> T) -> (T, Option<u64>) {
    count(perf_event::events::Hardware::INSTRUCTIONS, run)
}

#[cfg(not(target_os = "linux"))]
pub fn counting<T>(run: impl FnOnce() -> T) -> (T, Option<u64>) {
    (run(), None)
}
