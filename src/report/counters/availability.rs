//! What was not measured must not read as an empty table.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use passdelta::engine::module_info::capture;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Topic;

use crate::message;
use crate::recording::{Module, Recording};

/// The fact of a module that was watched for lost variables, but started with none.
const NO_DEBUG_VARIABLES: &str = "no-debug-variables";

/// Fails with the reason why this recording cannot fill the topic's tables.
pub fn check(recording: &Recording, topic: Topic, filter: &NameFilter) -> Result<()> {
    require_capture(recording, topic)?;
    match topic {
        Topic::Passes => recording.require_every_change(),
        Topic::Variables => require_debug_variables(recording),
        Topic::Attributes | Topic::Inlining => Ok(()),
        Topic::Constants => {
            ensure!(
                filter.wanted().is_none(),
                "the constants table describes whole modules, so it is left out under a name filter"
            );
            Ok(())
        }
    }
}

pub fn require_capture(recording: &Recording, topic: Topic) -> Result<()> {
    let Some(name) = topic.capture() else { return Ok(()) };
    let (flag, others) = match topic {
        Topic::Variables => ("lost-variables", ", Swift or --mir"),
        Topic::Inlining => (name, " or GCC"),
        _ => (name, ""),
    };
    ensure!(
        recording.captured(name),
        "this input has no counters of {name}; record with --stats-{flag}, which needs the LLVM \
         probe{others}"
    );
    Ok(())
}

pub fn require_debug_variables(recording: &Recording) -> Result<()> {
    let has_variables = |module: &Module| {
        module.info.captured(capture::VARIABLES) && module.info.get(NO_DEBUG_VARIABLES).is_none()
    };
    ensure!(
        recording.modules().iter().any(has_variables),
        "the code has no debug variables to lose; compile with -g (for cargo, set \
         CARGO_PROFILE_RELEASE_DEBUG=true)"
    );
    Ok(())
}

/// Modules of another unit, such as machine code, are not expected to have the capture.
pub fn warn_if_partial(recording: &Recording, topic: Topic) {
    let Some(name) = topic.capture() else { return };
    let infos = || recording.modules().iter().map(|module| &module.info);
    let units: HashSet<_> =
        infos().filter(|own| own.captured(name)).map(|own| own.unit()).collect();
    let missing = infos().filter(|own| units.contains(own.unit()) && !own.captured(name)).count();
    if missing > 0 {
        message::warn(format_args!("{missing} module(s) have no counters of {name}"));
    }
}
