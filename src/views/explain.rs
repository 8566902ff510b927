//! `explain`: runs one compile again, to show the IR on both sides of one pass.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use passdelta::engine::event::FunctionId;

use crate::compilers::rerun::Excerpt;
use crate::model::{change, lookup};
use crate::native::cache::Cache;
use crate::recording::{Module, Recording};
use crate::rerun::compile::{self, Rerun, RunOptions};
use crate::rerun::{consent, excerpt};
use crate::support::message::{self, printable};
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::scratch::Scratch;

const NAME_CHARS: usize = 300;
/// Past this, the diff is right but may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_secs(5);

pub struct Options {
    pub function: String,
    pub module: Option<String>,
    pub pass_number: Option<u64>,
    pub save_before: Option<PathBuf>,
    pub yes: bool,
    pub run: RunOptions,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let reproducer = options.save_before.as_deref().map(OutputFile::check).transpose()?;
    let found = lookup::find(recording, &options.function, options.module.as_deref())?;
    let chosen = change::choose(&with_ir(&found)?, options.pass_number)?;
    let info = chosen.module.whole_info()?;
    let outputs = Scratch::new()?;
    let rerun = Rerun::of(&info, outputs.path())?;
    let cache = Cache::open()?;
    consent::obtain(&rerun.compile, &info, &cache, options.yes)?;
    compile::changed_sources(&info, &rerun.compile.directory).into_iter().for_each(message::warn);

    let excerpt = excerpt::take(&rerun, &chosen, &options.run, &cache, reproducer.is_some())?;
    let recorded = &chosen.change;
    let excerpt = excerpt.with_context(|| {
        format!(
            "{} no longer changes this function: the source or the compiler has changed since the \
             recording; record again",
            printable(&recorded.pass, NAME_CHARS)
        )
    })?;
    let Excerpt { pass, sizes: (old, new), .. } = &excerpt;
    if chosen.wanted.distance(excerpt.sizes) > 0 {
        message::warn(format_args!(
            "the recording has {} → {} instructions here, so the source, its headers or the \
             compiler may have changed; this is the nearest change of today's compile",
            recorded.old, recorded.new
        ));
    }
    let line = |out: &mut dyn Write, heading: &str, text: &str| {
        writeln!(out, "{heading:<13} {}", printable(text, NAME_CHARS))
    };
    let stage = if recorded.stage.is_empty() { "" } else { &format!(", {}", recorded.stage) };
    line(out, "function", &chosen.name)?;
    line(out, "module", &chosen.module.label)?;
    line(out, "pass", &format!("{pass} (number {}{stage})", recorded.number))?;
    line(out, "instructions", &format!("{old} → {new}"))?;
    line(out, "bisect", &rerun.rerunner.bisect_advice(&excerpt))?;
    if let (Some(file), Some(path)) = (reproducer, &options.save_before) {
        ensure!(
            !excerpt.module.is_empty(),
            "only the probe can save a module that lacks the function"
        );
        file.write(OverwritePolicy::Replace, |saved| {
            Ok(saved.write_all(excerpt.module.as_bytes())?)
        })?;
        line(
            out,
            "reproduce",
            &rerun.rerunner.reproduce_advice(&excerpt, &path.to_string_lossy()),
        )?;
    }
    writeln!(out)?;
    Ok(write_diff(&excerpt, out)?)
}

/// The places where the function is in IR that a compiler can show. `found` is not empty.
fn with_ir<'a>(found: &[(&'a Module, FunctionId)]) -> Result<Vec<(&'a Module, FunctionId)>> {
    let scopes = compile::scopes();
    let mut places = found.to_vec();
    places.retain(|(module, _)| scopes.iter().any(|scope| scope.unit == module.info.unit()));
    let shown: Vec<_> =
        scopes.iter().map(|scope| format!("{} from {}", scope.ir, scope.tools)).collect();
    ensure!(
        !places.is_empty(),
        "explain shows {}, but this function is counted in {}; `passdelta show` lists its changes",
        shown.join(", and "),
        found[0].0.info.unit()
    );
    Ok(places)
}

fn write_diff(excerpt: &Excerpt, out: &mut dyn Write) -> io::Result<()> {
    if excerpt.before == excerpt.after {
        return writeln!(out, "The pass left this function's IR as it was.");
    }
    let mut config = similar::TextDiff::configure();
    let diff = config.timeout(DIFF_TIME).diff_lines(&excerpt.before, &excerpt.after);
    diff.unified_diff().header("before", "after").to_writer(out)
}
