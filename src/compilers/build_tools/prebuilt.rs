//! Code that was compiled before the build, and that the build copies, unpacks or assembles. Its
//! objects look new, but are no gap in the recording.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::artifacts::{file, measure};
use crate::compilers::call::Call;
use crate::session::client::Session;

/// Each only if an argument has the ending that follows it.
pub const EXECUTABLES: [&str; 7] =
    ["cp?.o", "cp?.a", "install?.o", "cmake?.o", "*objcopy?.o", "*strip?.o", "*as?.s"];

/// The source that a compiler once made this assembly of.
fn file_directive(assembly: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(assembly).ok()?.take(4096).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(&start);
    let mut names = text.lines().filter_map(|line| line.trim().strip_prefix(".file"));
    names.find_map(|name| Some(name.trim().strip_prefix('"')?.strip_suffix('"')?.to_owned()))
}

/// A static library from rustc is new, but most of its members are not.
fn has_rust_runtime(archive: &Path) -> bool {
    file::member_names(archive).iter().any(|member| member.starts_with("compiler_builtins-"))
}

/// With `takes_objects`, the call makes new objects or archives of those that it is given.
pub fn report(call: &Call, takes_objects: bool, session: &Session) {
    let is_old = |file: &Path| {
        let times =
            file.metadata().and_then(|file| file.modified()).ok().zip(session.start_time().ok());
        times.is_some_and(|(time, start)| time < start)
    };
    let mut sources = Vec::new();
    for file in call.arguments.inputs() {
        match file.extension().and_then(|ending| ending.to_str()) {
            Some("s" | "S" | "sx") if file.is_file() => sources.extend(file_directive(file)),
            Some("o" | "obj" | "a")
                if takes_objects && (is_old(file) || has_rust_runtime(file)) =>
            {
                sources.extend(measure::sources(file));
            }
            _ => {}
        }
    }
    if !sources.is_empty() {
        session.prebuilt(sources);
    }
}
