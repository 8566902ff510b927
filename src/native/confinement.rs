//! Has the kernel refuse any write that gets past the overlay, as one from a static program would.

use std::io;
use std::path::PathBuf;

/// From now on this thread, and all that it starts, can write only to devices and in these folders.
/// Kernels before 5.19, and those without Landlock, leave the overlay on its own.
#[cfg(target_os = "linux")]
pub fn confine_this_thread(writable: &[PathBuf]) -> io::Result<()> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };

    const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/pts"];
    // The first version of Landlock forbids every rename from one folder to another.
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let Ok(ruleset) = required.handle_access(AccessFs::from_write(ABI::V2)) else { return Ok(()) };
    let writing = AccessFs::from_write(ABI::V3);
    let restrict = || {
        let ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(writing)?;
        let ruleset = ruleset.create()?.add_rules(path_beneath_rules(writable, writing))?;
        ruleset.add_rules(path_beneath_rules(DEVICES, AccessFs::WriteFile))?.restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
pub fn confine_this_thread(_: &[PathBuf]) -> io::Result<()> {
    Ok(())
}
