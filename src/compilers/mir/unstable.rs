//! Lets a stable rustc take `-Z` flags, and still compile as a stable one.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::compilers::call::Call;
use crate::compilers::llvm::rustc;
use crate::session::client::Session;

const BOOTSTRAP: &str = "RUSTC_BOOTSTRAP";

/// Lets `command` take `-Z` flags. Returns false if the compile has such flags of its own that
/// rustc would refuse, since it must still refuse them.
pub fn allow_flags(
    call: &Call,
    command: &mut Command,
    session: &Session,
    scratch: &Path,
) -> Result<bool> {
    let crate_name = call.arguments.value("--crate-name");
    let description = session.toolchain(&call.program)?.description;
    let is_unstable = match env::var(BOOTSTRAP).unwrap_or_default().as_str() {
        "1" => true,
        "-1" => false,
        crates => {
            crates.split(',').any(|name| Some(name) == crate_name)
                || ["-nightly", "-dev"].iter().any(|channel| description.contains(channel))
        }
    };
    if is_unstable || call.arguments.has("-Z") {
        return Ok(is_unstable);
    }

    // Naming the crate keeps the variable from affecting any rustc that a proc macro starts.
    command.env(BOOTSTRAP, crate_name.unwrap_or("1")).arg("-Zallow-features=");
    if !chooses_mangling(call) && mangles_the_legacy_way(call, scratch)? {
        command.args(["-Zunstable-options", "-Csymbol-mangling-version=legacy"]);
    }
    Ok(true)
}

/// Whether the command line decides the mangling of symbols. Coverage implies v0.
fn chooses_mangling(call: &Call) -> bool {
    rustc::codegen_option(&call.arguments, "symbol-mangling-version").is_some()
        || rustc::is_turned_on(&call.arguments, "instrument-coverage")
}

/// Asks rustc for its default mangling. An unstable rustc defaults to v0, but a stable one's
/// default depends on its release.
fn mangles_the_legacy_way(call: &Call, scratch: &Path) -> Result<bool> {
    let source = scratch.join("mangling.rs");
    fs::write(&source, "#![no_std] pub static PROBE: u8 = 0;")?;
    let flags = [
        "--crate-type=lib".as_ref(),
        "--emit=llvm-ir".as_ref(),
        "--out-dir".as_ref(),
        scratch,
        &source,
    ];
    let mut rustc = call.with_words(flags).command();
    let output = rustc.stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "it cannot compile a one-line crate");
    Ok(fs::read_to_string(source.with_extension("ll"))?.contains("_ZN8mangling5PROBE"))
}
