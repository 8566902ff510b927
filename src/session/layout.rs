//! The files in a session's folder, by which the processes of one build find each other.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const SETTINGS_FILE: &str = "settings.json";
/// Four bytes that a probe overwrites with the errno that stopped it.
pub const HEALTH_FILE: &str = "health";
/// The file in which the interposer lists the processes that can no longer reach this folder.
pub const OUT_OF_REACH_FILE: &str = "out-of-reach";
/// What passdelta processes inside the build have recorded.
pub const NESTED_FOLDER: &str = "nested";
/// Traces in progress.
pub const TRACES_FOLDER: &str = "traces";
/// The logs of the files that processes use.
pub const FILES_FOLDER: &str = "files";

/// The first argument that makes this executable the shim. The interposer has the same string. The
/// mark is not in `argv[0]`, because valgrind and emulators replace that.
pub const SHIM_FLAG: &str = "--passdelta-shim";

/// The log of the command with this process id, or of all processes that belong to no command.
pub fn file_log(session: &Path, command: Option<u64>) -> PathBuf {
    session.join(FILES_FOLDER).join(command.map_or("other".to_owned(), |id| id.to_string()))
}

/// Where the supervisor leaves its answer about a compiler. Reading that is cheaper than waking it.
pub fn toolchain_file(session: &Path, program: &Path) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    program.hash(&mut hasher);
    session.join(format!("toolchain-{:x}", hasher.finish()))
}

/// The interposer removes this file when it cannot write to a log.
pub fn whole_logs_marker(session: &Path) -> PathBuf {
    session.join(FILES_FOLDER).join("whole")
}

/// When the build began, by the clock that files get their times from. That clock is coarser than
/// the system's.
pub fn start_time(session: &Path) -> io::Result<SystemTime> {
    session.join(SETTINGS_FILE).metadata()?.modified()
}
