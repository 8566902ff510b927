//! The clocks that probes read too. Times are nanoseconds.

use rustix::time::{ClockId, clock_gettime};

pub fn now() -> u64 {
    read(ClockId::Monotonic)
}

fn read(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The CPU time of all children that have been waited for, and the most bytes that one had.
pub fn usage_of_children() -> (u64, u64) {
    // SAFETY: the struct is only numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    let time = |at: libc::timeval| at.tv_sec as u64 * 1_000_000_000 + at.tv_usec as u64 * 1000;
    (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * 1024)
}

pub fn own_cpu() -> u64 {
    read(ClockId::ProcessCPUTime)
}
