//! What went wrong in a recording: damage, gaps, and the verdict on each compile that died.

use anyhow::Result;
use passdelta::engine::module_info::fact;

use super::verdict::Verdict;
use crate::recording::{Outcome, Recording};
use crate::support::message::{self, printable};

const NAME_CHARS: usize = 300;

/// Speaks of the modules that a view has replayed.
pub fn print(recording: &Recording) -> Result<()> {
    for gap in recording.gaps() {
        message::warn(format_args!("the recording is incomplete: {}", printable(gap, 1000)));
    }
    for artifact in recording.artifacts() {
        let path = printable(&artifact.header.path, 1000);
        if let Some(problem) = &artifact.header.problem {
            message::warn(format_args!(
                "the bytes of {path} were not measured: {}",
                printable(problem, 1000)
            ));
        }
    }
    // Whoever has just read such a source has said so.
    let mut kept = recording.modules().iter().filter(|module| !recording.is_temporary(module));
    if let Some(why) = kept.find_map(|module| module.info.get(fact::SOME_FUNCTIONS)) {
        let why = printable(why, 1000);
        message::warn(format_args!("the recording's totals cover only some functions: {why}"));
    }
    let mut interrupted: Vec<_> =
        recording.times().iter().flat_map(Verdict::outside_passes).collect();
    for module in recording.modules() {
        match module.known_outcome() {
            // The user has heard why, and the trace is about to be removed.
            Some(Outcome::Damaged(_)) if recording.is_temporary(module) => {
                message::warn(format_args!(
                    "the recording is incomplete: the passes of {} stop early",
                    printable(&module.label, NAME_CHARS)
                ))
            }
            Some(Outcome::Damaged(damage)) => message::warn(format_args!(
                "the recording is incomplete: {}; the passes of {} before that line were read",
                printable(damage, 1000),
                printable(&module.label, NAME_CHARS)
            )),
            Some(Outcome::Interrupted) => interrupted.extend(Verdict::of(module)?),
            Some(Outcome::Finished) | None => {}
        }
    }
    // When a parallel build is stopped, the pass that hung is the one that had run longest.
    interrupted.sort_by_key(|verdict| std::cmp::Reverse(verdict.running_time));
    for verdict in interrupted {
        message::note(verdict.text);
    }
    Ok(())
}
