//! Tells which tool, and which LLVM, an executable is.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use regex::bytes::Regex;

use super::tool::Tool;
use crate::artifacts::file;
use crate::compilers::executable;
use crate::native::probe_build::unobserved;

pub struct Identity {
    pub description: String,
    pub major: u32,
}

fn contains(data: &[u8], word: &str) -> bool {
    memmem::find(data, word.as_bytes()).is_some()
}

/// Another program may be called `opt`, or be a wrapper, and must not be run to ask it.
pub fn mentions_llvm(program: &Path) -> bool {
    let finds = |data: &[u8]| contains(data, "LLVM") || contains(data, "rustc_driver");
    !executable::is_real(program) || file::map(program).map_or(true, |data| finds(&data))
}

/// For `--compiler`: by texts that only that tool has.
pub fn tool_in(program: &Path) -> Option<&'static Tool> {
    let data = file::map(program).ok()?;
    let marks = [
        (&Tool::Rustc, "librustc_driver"),
        (&Tool::Flang, "Valid tools include '-fc1'"),
        (&Tool::Clang, "-cc1gen-reproducer"),
        (&Tool::Lld, "lld is a generic driver"),
        (&Tool::Opt, "modular optimizer and analysis printer"),
        (&Tool::Llc, "llvm system compiler"),
    ];
    let found = marks.into_iter().find(|(_, mark)| contains(&data, mark));
    Some(found.map_or(&Tool::Other, |(tool, _)| tool))
}

/// The libLLVM that it loads, as the dynamic loader tells without running it.
pub fn shared_llvm(program: &Path) -> Option<PathBuf> {
    // A static program would run.
    file::map(program).ok().filter(|data| contains(&data[..data.len().min(4096)], "/ld-"))?;
    let listing = unobserved(program).env("LD_TRACE_LOADED_OBJECTS", "1").output().ok()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let line = listing.lines().find(|line| line.trim_start().starts_with("libLLVM"))?;
    Path::new(line.split_once("=> ")?.1.rsplit_once(" (")?.0).canonicalize().ok()
}

/// A home-built tool may take `--version` for anything. Its LLVM has the version in it, to sign
/// bitcode with.
fn embedded_version(program: &Path) -> Result<String> {
    let data = file::map(&shared_llvm(program).unwrap_or(program.to_owned()))?;
    let found = Regex::new(r"LLVM(?: version )?(\d\d\.\d+\.\d+)")?.captures(&data);
    Ok(found.map(|found| String::from_utf8_lossy(&found[1]).into_owned()).unwrap_or_default())
}

pub fn of(tool: Tool, program: &Path) -> Result<Identity> {
    ensure!(mentions_llvm(program), "{} has no LLVM in it", program.display());
    let printed = |flag: &str| {
        let mut command = unobserved(program);
        if tool == Tool::Lld {
            command.arg0("ld.lld");
        }
        let output = command.arg(flag).output();
        let output = output.with_context(|| format!("cannot run {}", program.display()))?;
        anyhow::Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let (text, before_version) = match tool {
        Tool::Rustc => (printed("-vV")?, "LLVM version: "),
        Tool::Clang | Tool::Flang | Tool::Opt | Tool::Llc => (printed("--version")?, " version "),
        Tool::Lld => (printed("--version")?, "LLD "),
        Tool::Other => (embedded_version(program)?, ""),
    };
    let word_after = |start: &str| text.split_once(start)?.1.split_whitespace().next();
    let version = word_after(before_version).unwrap_or_default();
    let major = version.split('.').next().and_then(|major| major.parse().ok());
    let major = major.with_context(|| format!("{} names no LLVM version", program.display()))?;
    let description = match (tool, word_after("release: ")) {
        (Tool::Rustc, Some(release)) => format!("rustc {release} (LLVM {version})"),
        (Tool::Other, _) => {
            format!("{} (LLVM {version})", program.file_name().unwrap_or_default().display())
        }
        _ => format!("{} {version}", tool.name()),
    };
    Ok(Identity { description, major })
}
