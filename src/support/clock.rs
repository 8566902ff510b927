//! The clocks that probes read too. Times are nanoseconds.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

pub fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// Through the C library, as rustix reads the vDSO itself and crashes under Valgrind.
fn read(clock: libc::clockid_t) -> u64 {
    // SAFETY: the struct is only numbers, and the call only fills it.
    let now = unsafe {
        let mut now = std::mem::zeroed::<libc::timespec>();
        libc::clock_gettime(clock, &raw mut now);
        now
    };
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
    (cpu_time(&usage), usage.ru_maxrss as u64 * 1024)
}

pub fn own_cpu() -> u64 {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Its status, and the CPU time of it and of all that it waited for.
pub fn wait_for(child: Child) -> io::Result<(ExitStatus, u64)> {
    // SAFETY: the struct is only numbers, and the call only fills it and the status.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        while libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage) < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok((ExitStatus::from_raw(status), cpu_time(&usage)))
    }
}

fn cpu_time(usage: &libc::rusage) -> u64 {
    let time = |at: libc::timeval| at.tv_sec as u64 * 1_000_000_000 + at.tv_usec as u64 * 1000;
    time(usage.ru_utime) + time(usage.ru_stime)
}

/// What makes a monotonic moment one since 1970.
pub fn calendar_offset() -> u64 {
    read(libc::CLOCK_REALTIME).saturating_sub(now())
}
