//! `explain`: runs one compile again, to show the IR on both sides of one pass.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use passdelta::engine::event::FunctionId;

use passdelta::engine::module_info::fact;

use super::explain_by_compiler;
use crate::compilers::rerun::Excerpt;
use crate::model::{change, lookup};
use crate::native::cache::Cache;
use crate::recording::secret::Secret;
use crate::recording::{Module, Recording};
use crate::rerun::excerpt::{self, Compile, RunOptions};
use crate::support::line_diff;
use crate::support::message::{self, printable};
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::scratch::Scratch;
use crate::support::{demangle, figures, shorten};

const NAME_CHARS: usize = 300;
const PLACE_CHARS: usize = 60;
const PLACES_NAMED: usize = 4;
const DIFF_LINES: usize = 80;

pub struct Options {
    pub function: String,
    pub module: Option<String>,
    pub pass_number: Option<u64>,
    pub pass: Option<String>,
    pub save_before: Option<PathBuf>,
    /// Save only the function, not its module.
    pub extracts: bool,
    /// Print all of a long diff.
    pub full: bool,
    pub run: RunOptions,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let reproducer = options.save_before.as_deref().map(OutputFile::check).transpose()?;
    let found = lookup::find(recording, &options.function, options.module.as_deref())?;
    if let Some(name) = &options.pass
        && let Some(pass) = change::idle_pass(&found, name)?
    {
        return explain_by_compiler::why_left_alone(recording, &found, &pass, &options.run, out);
    }
    if print_from_dumps(recording, &found, options, out)? {
        return Ok(());
    }
    let chosen = change::choose(&with_ir(&found)?, options.pass_number, options.pass.as_deref())?;
    let info = chosen.module.whole_info()?;
    let cache = Cache::open()?;
    let plan = excerpt::plan_for(recording, chosen.module, &Secret::load(cache.folder())?)?;
    let compile = Compile::prepare(&info, &plan, &cache, &options.run)?;
    let Compile { compiler, rerunner, invocation, changed, .. } = &compile;
    if let Some(text) = changed.text() {
        message::warn(text);
    }

    let toolchain = compiler.prepare(&invocation.program, &options.run.settings, &cache)?;
    let recorded = &chosen.change;
    let excerpt =
        compile.excerpt(&chosen, &toolchain, reproducer.is_some())?.with_context(|| {
            let pass = printable(&recorded.pass, NAME_CHARS);
            format!("{pass} no longer changes this function; record again")
        })?;
    let Excerpt { pass, sizes: (old, new), .. } = &excerpt;
    if chosen.wanted.distance(excerpt.sizes) > 0 {
        message::warn(format_args!(
            "the recording has {} → {} instructions here; this is the nearest change of today's compile",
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
    if let Some(places) = compile.growth_by_place(&chosen, &excerpt) {
        let sign = if new < old { -1 } else { 1 };
        for (heading, sums) in [("source lines", &places.lines), ("inlined", &places.callees)] {
            leading(sums, sign).map_or(Ok(()), |text| line(out, heading, &text))?;
        }
    }
    line(out, "bisect", &rerunner.bisect_advice(&excerpt))?;
    if let (Some(file), Some(path)) = (reproducer, &options.save_before) {
        ensure!(
            !excerpt.module.is_empty(),
            "only the probe can save a module that lacks the function"
        );
        let symbol = &chosen.wanted.symbol;
        let mut module = excerpt.module.clone().into_bytes();
        if options.extracts {
            let scratch = Scratch::new()?;
            let whole = scratch.path().join("whole.ll");
            fs::write(&whole, module)?;
            let extracted = rerunner.extract(invocation, toolchain.major, &excerpt, symbol, &whole);
            module = extracted.context("cannot extract the function")?;
        }
        file.write(OverwritePolicy::Replace, |saved| Ok(saved.write_all(&module)?))?;
        let found = rerunner.reproduce(invocation, toolchain.major, &excerpt, symbol, path);
        writeln!(out, "{:<13} {}", "reproduce", printable(&found.line, usize::MAX))?;
        line(out, "checked", &found.verdict)?;
    } else {
        line(
            out,
            "for a report",
            "--save-before FILE saves the module, and --save-function FILE the function alone",
        )?;
    }
    writeln!(out)?;
    Ok(write_diff(rerunner.comparable(&excerpt), options.full, out)?)
}

/// Returns false unless the function's compiler is one that is explained from its dumps.
fn print_from_dumps(
    recording: &Recording,
    found: &[(&Module, FunctionId)],
    options: &Options,
    out: &mut dyn Write,
) -> Result<bool> {
    if with_ir(found).is_ok() {
        return Ok(false);
    }
    // Machine code is shown only if a pass is asked for.
    let is_asked = options.pass.is_some();
    let places: Vec<_> = found
        .iter()
        .copied()
        .filter(|(module, _)| is_asked || module.info.get(fact::PART).is_none())
        .collect();
    let Ok(chosen) = change::choose(&places, options.pass_number, options.pass.as_deref()) else {
        return Ok(false);
    };
    let cache = Cache::open()?;
    let plan = excerpt::plan_for(recording, chosen.module, &Secret::load(cache.folder())?)?;
    let Some(task) = plan.task_ids().next_back() else { return Ok(false) };
    let dialect = plan[task].dialect;
    let Some(pass_dumps) = dialect.pass_dumps else { return Ok(false) };
    ensure!(options.save_before.is_none(), "only LLVM's IR can be saved as a reproducer");
    let dumped =
        explain_by_compiler::from_dumps(&plan, task, pass_dumps, &chosen, &cache, &options.run)?;
    let change = &chosen.change;
    let mut settings = dialect.settings.iter();
    let off =
        match settings.find(|setting| setting.passes.split(' ').any(|pass| pass == change.pass)) {
            Some(setting) => format!(
                "{}; or {} for this pass alone, which later passes may not survive",
                setting.flags, dumped.off_flag
            ),
            None => format!("{}, which later passes may not survive", dumped.off_flag),
        };
    for (heading, text) in [
        ("function", chosen.name.clone()),
        ("module", chosen.module.label.clone()),
        ("pass", format!("{} (number {}, {})", change.pass, change.number, change.stage)),
        ("instructions", format!("{} → {}", change.old, change.new)),
        ("turn it off", off),
    ] {
        writeln!(out, "{heading:<13} {}", printable(&text, NAME_CHARS))?;
    }
    writeln!(out)?;
    write_diff((dumped.before, dumped.after), options.full, out)?;
    Ok(true)
}

/// The few that changed most in the direction of `sign`.
fn leading(sums: &BTreeMap<String, i64>, sign: i64) -> Option<String> {
    let mut all: Vec<_> = sums.iter().filter(|(_, sum)| sign * **sum > 0).collect();
    all.sort_by_key(|(_, sum)| -sum.abs());
    let describe = |(name, sum): &(&String, &i64)| {
        format!(
            "{} {}",
            shorten::fitted(&demangle::short(name), PLACE_CHARS),
            figures::change(**sum)
        )
    };
    let described: Vec<_> = all.iter().take(PLACES_NAMED).map(describe).collect();
    (!described.is_empty()).then(|| described.join(", "))
}

/// The places where the function is in IR that a compiler can show. `found` is not empty.
fn with_ir<'a>(found: &[(&'a Module, FunctionId)]) -> Result<Vec<(&'a Module, FunctionId)>> {
    let scopes = excerpt::scopes();
    let mut places = found.to_vec();
    places.retain(|(module, _)| scopes.iter().any(|scope| scope.unit == module.info.ir_kind()));
    let shown: Vec<_> =
        scopes.iter().map(|scope| format!("{} from {}", scope.ir, scope.tools)).collect();
    ensure!(
        !places.is_empty(),
        "explain shows {}, but this function is counted in {}; `passdelta show` lists its changes",
        shown.join(", and "),
        found[0].0.info.ir_kind()
    );
    Ok(places)
}

fn write_diff(
    (before, after): (String, String),
    is_full: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    if before == after {
        return writeln!(out, "The pass left this function's instructions as they were.");
    }
    let hunks = line_diff::unified(before.as_bytes(), after.as_bytes());
    let text = format!("--- before\n+++ after\n{}", String::from_utf8_lossy(&hunks));
    let all = text.lines().count();
    let shown = if is_full || all <= DIFF_LINES * 3 / 2 { all } else { DIFF_LINES };
    text.lines().take(shown).try_for_each(|line| writeln!(out, "{line}"))?;
    if shown < all {
        writeln!(
            out,
            "and {} more lines; --full prints them",
            figures::count((all - shown) as u64)
        )?;
    }
    Ok(())
}
