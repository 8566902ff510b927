//! What was not measured must not read as an empty table.

use anyhow::{Result, ensure};
use foldhash::HashSet;
use passdelta::engine::capture::Capture;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Topic;

use crate::compilers::registry;
use crate::recording::{Module, Recording};
use crate::support::{figures, message};
use passdelta::engine::module_info::{LtoPhase, ModuleInfo, Route, fact};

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
    topic.capture().map_or(Ok(()), |capture| require(recording, capture))
}

/// Warns if only some modules have the counter.
pub fn require_stack(recording: &Recording) -> Result<()> {
    require(recording, Capture::Stack)?;
    warn_if_some_lack(recording, Capture::Stack);
    Ok(())
}

fn require(recording: &Recording, capture: Capture) -> Result<()> {
    let (name, flag) = (capture.name(), capture.long_flag().unwrap_or_default());
    let sources = registry::sources_of(capture);
    ensure!(
        recording.captured(capture),
        "this input has no counters of {name}; record with {flag}, which needs {}",
        message::alternatives(&sources)
    );
    Ok(())
}

pub fn require_debug_variables(recording: &Recording) -> Result<()> {
    let has_variables = |module: &Module| {
        module.info.captured(Capture::Variables) && module.info.get(NO_DEBUG_VARIABLES).is_none()
    };
    ensure!(
        recording.modules().iter().any(has_variables),
        "the code has no debug variables to lose; compile with -g (for cargo, set \
         CARGO_PROFILE_RELEASE_DEBUG=true)"
    );
    Ok(())
}

/// Modules of another unit, such as machine code, are not expected to have the capture.
fn warn_if_some_lack(recording: &Recording, capture: Capture) {
    let infos = || recording.modules().iter().map(|module| &module.info);
    let units: HashSet<_> =
        infos().filter(|info| info.captured(capture)).map(|info| info.ir_kind()).collect();
    let missing =
        infos().filter(|info| units.contains(&info.ir_kind()) && !info.captured(capture)).count();
    if missing > 0 {
        message::warn(format_args!("{missing} module(s) have no counters of {}", capture.name()));
    }
}

pub fn warn_if_partial(recording: &Recording, topic: Topic) {
    let Some(capture) = topic.capture() else { return };
    let infos = || recording.modules().iter().map(|module| &module.info);
    let is_unchecked = |info: &&ModuleInfo| {
        topic == Topic::Variables
            && info.route() == Some(Route::Probe)
            && info.captured(capture)
            && info.lto_phase() != LtoPhase::PreLink
            && [NO_DEBUG_VARIABLES, fact::CHECKED_VARIABLES]
                .iter()
                .all(|key| info.get(key).is_none())
    };
    if let unchecked @ 1.. = infos().filter(is_unchecked).count() {
        message::note(format_args!(
            "not measured: what code generation lost in {}, for which no DWARF was read",
            figures::counted(unchecked as u64, "module")
        ));
    }
    warn_if_some_lack(recording, capture);
}
