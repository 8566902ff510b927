//! `--record DIR --update`: runs an incremental build, and brings a recording up to date with it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::inputs::{self, RecordOptions};
use crate::record::merge::{Earlier, Merged};
use crate::record::supervisor::{self, Build};
use crate::recording::parts::Parts;
use crate::recording::{Recording, Update};
use crate::support::figures::counted;
use crate::support::{message, parallel, status};
use crate::views::verdict::Verdict;
use crate::views::{diff, problems};

pub enum Updated {
    /// With the build's exit status.
    No(u8),
    /// There was no recording before.
    First,
    Yes,
}

pub fn run(command: &[OsString], options: &RecordOptions, folder: &Path) -> Result<Updated> {
    let cannot_update = || format!("cannot update {}", folder.display());
    let update = Update::begin(folder).with_context(cannot_update)?;
    let (settings, timeout) = (&options.settings, options.timeout);
    let build = Build { program: None, command, settings, timeout, adjust: &|_| {} };
    let read_earlier = || {
        // The build comes first. Only on Linux does each thread have its own priority.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(10);
        update.has_recording.then(|| Earlier::read(folder, &update.staging)).transpose()
    };
    let (recorded, earlier) = parallel::both(|| supervisor::record(&build), read_earlier);
    let (recorded, earlier) = (recorded?, earlier?);
    let stays = |why: &str, status: u8| {
        message::note(format_args!("{why}, so {} stays as it was", folder.display()));
        Updated::No(status)
    };
    if recorded.status != status::SUCCESS {
        match Parts::read(&recorded.folder).and_then(|parts| parts.contents()) {
            Ok(recording) if recorded.was_interrupted => {
                recording.is_complete().and_then(|_| problems::print(&recording))?
            }
            _ => {}
        }
        Verdict::outside_passes(&recorded.times).for_each(|verdict| message::note(verdict.text));
        return Ok(stays("the build did not succeed", recorded.status));
    }
    if !recorded.losses.is_empty() {
        return Ok(stays(&recorded.losses.join("; "), status::FAILURE));
    }
    let mut merged = Merged::new(earlier, &recorded, &build)?;
    if let Some(repeat) =
        merged.repeats.iter().find(|repeat| repeat.was_interrupted || !repeat.losses.is_empty())
    {
        return Ok(stays(
            "cargo's fresh units were not recorded",
            repeat.status.max(status::FAILURE),
        ));
    }
    if !update.has_recording && merged.modules() == 0 {
        inputs::explain_emptiness(&recorded)?;
    }
    merged.find_untraced()?;
    let has_compiled = merged.has_compiled();
    let aside = update.aside().with_context(cannot_update)?;
    let changes = update.has_recording.then(|| merged.take_changes(aside.path()));
    let write = || {
        let gaps = merged.write(&update.staging).and_then(|gaps| update.commit().map(|()| gaps));
        drop(update);
        gaps
    };
    // The report takes as long as writing the new state and deleting the earlier one.
    let (gaps, report) =
        parallel::both(write, || changes.map(|sides| describe(sides?, has_compiled)));
    let gaps = gaps.with_context(cannot_update)?;
    // A large build's commands take a while to free. Only the repeats have folders to remove.
    merged.repeats.clear();
    std::mem::forget(merged);
    let Some(report) = report else { return Ok(Updated::First) };
    io::stderr().write_all(&report?)?;
    gaps.iter().for_each(|gap| {
        message::warn(format_args!(
            "the recording is incomplete: {}",
            message::printable(gap, 3000)
        ))
    });
    Ok(Updated::Yes)
}

fn describe([old, new]: [Recording; 2], has_compiled: bool) -> Result<Vec<u8>> {
    let [gone, added] = [&old, &new].map(|side| counted(side.modules().len() as u64, "module"));
    if !has_compiled {
        let dropped = if old.modules().is_empty() {
            String::new()
        } else {
            format!("; {gone} left the recording")
        };
        return Ok(format!("passdelta: nothing was compiled{dropped}\n").into());
    }
    let kept = counted((new.source_modules().count() - new.modules().len()) as u64, "module");
    let mut text = format!("passdelta: {added} replaced {gone}, and {kept} stayed, which the instructions below leave out\n\n").into_bytes();
    let options = diff::Options {
        inputs: Default::default(),
        format: diff::Format::Text,
        html: None,
        fail_on_growth: None,
        fail_on_byte_growth: None,
        fail_on_ram_growth: None,
        fail_on_stack_growth: None,
        fail_on_change: false,
        confirm: None,
        top: None,
    };
    diff::print(&old, &new, &options, &mut text)?;
    Ok(text)
}
