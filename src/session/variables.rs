//! Every environment variable of passdelta's. A test checks that the C code uses no other.

use std::ffi::OsStr;

// The user sets these four. docs/reference/flags.md describes them.

pub const CACHE_DIR: &str = "PASSDELTA_CACHE_DIR";
pub const CXX: &str = "PASSDELTA_CXX";
// This is "PASSDELTA_DEBUG_PATH", which a lower layer reads.
pub const DEBUG_PATH: &str = crate::artifacts::debug_files::FOLDERS_VARIABLE;
pub const LLVM_INCLUDE: &str = "PASSDELTA_LLVM_INCLUDE";

/// For the wide tests: a folder with libraries that take the place of the embedded ones.
#[cfg(feature = "wide-tests")]
pub const SANITIZED: &str = "PASSDELTA_SANITIZED";

// These variables are set in every process of a build.

/// The session's folder.
pub const SESSION: &str = "PASSDELTA_SESSION";
/// The path of passdelta's executable. If it is empty, the interposer sends no process through the
/// shim.
pub const SHIM: &str = "PASSDELTA_SHIM";
/// The names of the executables to send through the shim, with a `/` between them.
///
/// - `-FLAG` is a first argument with which they are left alone when they start themselves.
/// - `^NAME` is left alone inside a recorded command.
/// - `*NAME` may have a target's prefix.
/// - `NAME?ENDING` needs an argument with that ending.
pub const EXECUTABLES: &str = "PASSDELTA_EXECUTABLES";
/// The interposer and a spare copy of it, with a colon between them.
pub const PRELOAD: &str = "PASSDELTA_PRELOAD";
/// The log to which the interposer adds each file that the process uses.
pub const FILES: &str = "PASSDELTA_FILES";
/// The id of the timed process that this one runs under.
pub const PARENT: &str = "PASSDELTA_PARENT";
// Only the interposer sets and reads "PASSDELTA_HIDE". It means that passdelta's variables have
// been put back after the build dropped them, and are to be hidden from the program.

// The shim gives these variables to a compiler or linker.

/// The executable that the shim started last, and so the only one that may load the probe.
pub const HOST: &str = "PASSDELTA_HOST";
/// The library that the interposer loads.
pub const PROBE: &str = "PASSDELTA_PROBE";
/// The start of the paths of a probe's traces.
pub const TRACE: &str = "PASSDELTA_TRACE";
/// The names of captures and other switches, with commas between them.
pub const SWITCHES: &str = "PASSDELTA_SWITCHES";
/// If it is set, the interposer times code generation. If it is 1, it also takes samples.
pub const SAMPLES: &str = "PASSDELTA_SAMPLES";
/// The folder in which a linker's temporary objects are kept.
pub const RESCUE: &str = "PASSDELTA_RESCUE";
/// A file descriptor for LLVM's dumps, and the options that turn them on.
pub const LLVM: &str = "PASSDELTA_LLVM";
/// If it is set, the tool may have no pass callbacks, and the probe may bring its own.
pub const OWN_CALLBACKS: &str = "PASSDELTA_OWN_CALLBACKS";
/// The folder in which a probe that is being tried out writes what it has found.
pub const TRIAL: &str = "PASSDELTA_TRIAL";
/// The place of the callbacks in LLVM's pass builder, as the probe's trial found it.
pub const BUILDER_ROW: &str = "PASSDELTA_BUILDER_ROW";

// These variables are for cargo.

/// The file in which cargo's fingerprints are listed.
pub const UNITS: &str = "PASSDELTA_UNITS";
/// The temporary folder that cargo uses in place of its own.
pub const STAND_IN: &str = "PASSDELTA_STAND_IN";
/// The real folder that `STAND_IN` replaces for the files that cargo publishes for the user.
pub const PUBLISHES_FOR: &str = "PASSDELTA_PUBLISHES_FOR";
/// The real folder that `STAND_IN` replaces for all other files.
pub const STANDS_FOR: &str = "PASSDELTA_STANDS_FOR";

// These variables are for a command that is rerun.

/// The folder in which the command's writes land.
pub const OVERLAY: &str = "PASSDELTA_OVERLAY";
/// The folders in which the command may really write, one on each line.
pub const WRITABLE: &str = "PASSDELTA_WRITABLE";
/// The file to which the overlay adds samples of a benchmark.
pub const PROFILE: &str = "PASSDELTA_PROFILE";
/// The passes to skip. Each line has a pass, a tab, and a symbol or nothing.
pub const SKIP: &str = "PASSDELTA_SKIP";
/// The folder in which the probe makes a file for each line of `SKIP` that has had an effect.
pub const SKIPPED: &str = "PASSDELTA_SKIPPED";
/// If it is set, each linker leaves its relocations in its output.
pub const RELOCATIONS: &str = "PASSDELTA_RELOCATIONS";
/// The file to which a linker's memory regions are written. With it, a link that overflows is
/// done again with more room.
pub const REGIONS: &str = "PASSDELTA_REGIONS";
/// The folder in which the probe saves the IR around one pass run. The next four choose that run.
pub const EXCERPT_FOLDER: &str = "PASSDELTA_EXCERPT_FOLDER";
pub const EXCERPT_MODULE: &str = "PASSDELTA_EXCERPT_MODULE";
pub const EXCERPT_LTO: &str = "PASSDELTA_EXCERPT_LTO";
pub const EXCERPT_SYMBOL: &str = "PASSDELTA_EXCERPT_SYMBOL";
pub const EXCERPT_PASS: &str = "PASSDELTA_EXCERPT_PASS";

/// These variables are not passdelta's. They name a job server, which is gone by the time of a
/// rerun.
pub const JOB_SERVERS: [&str; 3] = ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"];

/// Whether passdelta itself sets this variable.
pub fn is_private(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"PASSDELTA_")
        && [CACHE_DIR, CXX, DEBUG_PATH, LLVM_INCLUDE].iter().all(|users| name != *users)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn check_folder(folder: &Path, name: &regex::Regex) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                check_folder(&path, name);
                continue;
            }
            for found in name.captures_iter(&fs::read_to_string(&path).unwrap()) {
                let entry = format!("\"{}\"", &found[1]);
                assert!(include_str!("variables.rs").contains(&entry), "{entry} in {path:?}");
            }
        }
    }

    #[test]
    fn the_table_has_every_variable_that_the_code_names() {
        let name = regex::Regex::new("\"(PASSDELTA_[A-Z_]+)").unwrap();
        check_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &name);
    }
}
