//! The variables and files by which the processes of one build find each other.

use std::io;
use std::path::Path;
use std::time::SystemTime;

/// The session's folder.
pub const FOLDER_VARIABLE: &str = "PASSDELTA_SESSION";
/// This executable. If it is empty, the interposer leaves every process alone.
pub const SHIM_VARIABLE: &str = "PASSDELTA_SHIM";
/// The names of the executables to send through the shim, with a `/` between them. A name that
/// starts with `-` is a first argument with which they are left alone when they start themselves.
/// One that starts with `*` may have a prefix. `NAME?ENDING` needs an argument with that ending.
pub const EXECUTABLES_VARIABLE: &str = "PASSDELTA_EXECUTABLES";
/// The interposer and a spare copy of it, with a colon between them.
pub const PRELOAD_VARIABLE: &str = "PASSDELTA_PRELOAD";
/// The executable that the shim started last, and so the only one that may load the probe.
pub const HOST_VARIABLE: &str = "PASSDELTA_HOST";
/// The library that the interposer loads.
pub const PROBE_VARIABLE: &str = "PASSDELTA_PROBE";
/// The start of the paths of a probe's traces.
pub const TRACE_VARIABLE: &str = "PASSDELTA_TRACE";
/// The names of captures and other switches, with commas between them.
pub const SWITCHES_VARIABLE: &str = "PASSDELTA_SWITCHES";
/// If it is set, the interposer samples code generation.
pub const SAMPLES_VARIABLE: &str = "PASSDELTA_SAMPLES";
/// The id of the timed process that this one runs under.
pub const PARENT_VARIABLE: &str = "PASSDELTA_PARENT";
/// The folder in which a linker's temporary objects are kept.
pub const RESCUE_VARIABLE: &str = "PASSDELTA_RESCUE";

pub const SETTINGS_FILE: &str = "settings.json";
/// Four bytes that a probe overwrites with the errno that stopped it.
pub const HEALTH_FILE: &str = "health";
/// What passdelta processes inside the build have recorded.
pub const NESTED_FOLDER: &str = "nested";
/// Traces in progress.
pub const TRACES_FOLDER: &str = "traces";

/// The first argument that makes this executable the shim. The interposer has the same. It is not
/// `argv[0]`, which valgrind and emulators replace.
pub const SHIM_FLAG: &str = "--passdelta-shim";

/// By the clock that files get their times from, which is coarser than the system's.
pub fn start_time(session: &Path) -> io::Result<SystemTime> {
    session.join(SETTINGS_FILE).metadata()?.modified()
}
