//! What the variables that cargo sets tell a shim about the process that it stands in front of.

use std::env;
use std::path::Path;

use crate::compilers::arguments::{Arguments, is_listed};
use crate::session::protocol::BuildNode;

/// The variables that hold only paths and what Cargo.toml says, and so may be recorded as plain
/// text.
pub const PUBLIC_VARIABLES: &str =
    "OUT_DIR CARGO_BIN_NAME CARGO_CRATE_NAME CARGO_MANIFEST_DIR CARGO_MANIFEST_PATH CARGO_PKG_*";

/// How the name of a build script's compile ends.
pub(super) const BUILD_SCRIPT: &str = "(build script)";

/// The files that the `cc` crate compiles to try out a compiler. Their names have a number in
/// front.
const CC_TRIALS: &str = "flag_check* detect_compiler_family*";

/// Whether this process runs under a build script. What such a script compiles or links ships only
/// inside its crate, if at all.
pub fn is_in_build_script() -> bool {
    env::var_os("CARGO_CFG_TARGET_OS").is_some()
}

pub fn is_trial_of_cc_crate(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    is_listed(CC_TRIALS, name.trim_start_matches(|c: char| c.is_ascii_digit()))
        && env::var_os("OUT_DIR").is_some_and(|folder| file.starts_with(folder))
}

pub fn package_version() -> Option<String> {
    env::var("CARGO_PKG_VERSION").ok()
}

/// The crate that cargo is having rustc compile. Its key is the stem of its files, without `lib`.
pub fn crate_node(rustc: &Arguments, extra_filename: &str) -> Option<BuildNode> {
    env::var_os("CARGO_CRATE_NAME")?;
    let name = rustc.value("--crate-name")?;
    let dependency = |external: &str| {
        let stem = Path::new(external.split_once('=')?.1).file_stem()?.to_str()?;
        Some(stem.strip_prefix("lib").unwrap_or(stem).to_owned())
    };
    let is_build_script =
        name.starts_with("build_script_") && env::var_os("CARGO_BIN_NAME").is_none();
    Some(BuildNode {
        key: format!("{name}{extra_filename}"),
        dependencies: rustc.values("--extern").filter_map(dependency).collect(),
        runs_at_build_time: is_build_script
            || rustc.values("--crate-type").any(|kind| kind == "proc-macro"),
    })
}

/// What to call the compile of a crate. One package may have several crates of one name.
pub fn compile_name(crate_name: &str, rustc: &Arguments) -> String {
    match env::var("CARGO_PKG_NAME") {
        Ok(package) if crate_name.starts_with("build_script_") => {
            format!("{package} {BUILD_SCRIPT}")
        }
        Ok(_) if rustc.has("--test") => format!("{crate_name} (test)"),
        Ok(_) if env::var_os("CARGO_BIN_NAME").is_some() => format!("{crate_name} (bin)"),
        _ => crate_name.to_owned(),
    }
}
