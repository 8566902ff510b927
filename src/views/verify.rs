//! `--verify`: fails if a full recount ever disagreed with the cache.

use anyhow::{Result, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::counter_kind::CounterKind;

use crate::recording::Recording;
use crate::support::message::{self, printable};

const SHOWN: usize = 10;

pub fn check(recording: &Recording) -> Result<()> {
    let modules = recording.modules();
    let verified: Vec<_> =
        modules.iter().filter(|module| module.info.captured(Capture::Verify)).collect();
    ensure!(
        !verified.is_empty(),
        "nothing was verified: --verify must be given when recording, and needs a probe"
    );
    let (mut runs, mut differences) = (0, 0);
    for module in &verified {
        module.replay(|finished| {
            runs += u64::from(!finished.is_baseline);
            let names = finished.names;
            for mismatch in finished.counters_of(CounterKind::VerifyMismatch) {
                differences += 1;
                if differences <= SHOWN {
                    let value = |index| mismatch.values.get(index).copied().unwrap_or_default();
                    let text = format!(
                        "{} (pass {} of {}) changed the {} of {} without reporting it: \
                         cached {}, recounted {}",
                        names.pass(finished.run.pass),
                        finished.run.number,
                        module.label,
                        mismatch.keys.first().map_or("size", |&key| names.text(key)),
                        mismatch.function.map_or("the module", |function| names.symbol(function)),
                        value(0),
                        value(1),
                    );
                    message::note(format_args!("verify: {}", printable(&text, 1000)));
                }
            }
        })?;
    }
    ensure!(differences == 0, "--verify found {differences} difference(s) from a full recount");
    message::note(format_args!(
        "verified {runs} pass runs in {} of {} module(s) against a full recount",
        verified.len(),
        modules.len()
    ));
    Ok(())
}
