//! Writes the gathered dumps as one module for each crate.
//!
//! rustc optimizes a body when a query first asks for it, in an order that its files do not keep.
//! A module goes phase by phase, and within a phase body by body in the order of their symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use passdelta::engine::capture::Capture;
use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::event::{Counts, Event, FunctionId, INPUT, PassRun};
use passdelta::engine::module_info::{IrKind, ModuleInfo, fact};

use super::body::{Body, History, Run};
use super::dumps::Dumps;
use super::file_name::{promoted_from, split_body};
use super::names::Namer;
use super::text::Size;
use crate::recording::{TraceInProgress, TraceOutput};

pub const UNIT: IrKind = IrKind("MIR statements");
const PROMOTER: &str = "PromoteTemps";

/// What is known of the compile that wrote the dumps.
pub enum Origin<'a> {
    Saved,
    /// The compile has just ended, and `name` is its crate.
    Live {
        name: &'a str,
        succeeded: bool,
    },
}

struct Item<'a> {
    symbol: &'a str,
    body: &'a Body,
    history: History<'a>,
}

/// Writes the traces, and returns how many there are. Paths in the dumps start from `source_root`.
pub fn write(
    dumps: &Dumps,
    origin: &Origin,
    source_root: &Path,
    traces: &TraceOutput,
) -> io::Result<usize> {
    let is_glue = |symbol: &str| split_body(symbol).2.is_some();
    let own_bodies = dumps.bodies.keys().filter(|symbol| !is_glue(symbol));
    let mut crates: BTreeSet<_> = own_bodies.map(|symbol| split_body(symbol).0).collect();
    let mut modules: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if let Origin::Live { name, succeeded } = *origin
        && crates.is_empty()
    {
        crates.insert(name);
        modules.extend(succeeded.then_some((name, Vec::new())));
    }
    // Drop glue is named after `core`, whichever crate it was made for.
    let only_crate = crates.first().filter(|_| crates.len() == 1);
    for (symbol, body) in &dumps.bodies {
        let Some(history) = body.history() else { continue };
        let name = only_crate.copied().unwrap_or(split_body(symbol).0);
        modules.entry(name).or_default().push(Item { symbol, body, history });
    }

    let mut namer = Namer::new(source_root);
    for (name, items) in &modules {
        let mut info = ModuleInfo::new(name, UNIT).with(fact::PART, "MIR");
        let captures =
            [Capture::Opcodes].into_iter().chain(dumps.has_variables.then_some(Capture::Variables));
        info = info.with_captures(captures);
        if dumps.is_filtered {
            info = info.with(fact::SOME_FUNCTIONS, "its MIR was dumped under a name filter");
        }
        let mut out = traces.begin(&info)?;
        for Item { symbol, body, .. } in items {
            let function = out.function(symbol)?;
            out.emit(Event::ReadableName(function, namer.readable(symbol, body)))?;
        }
        write_passes(items, &mut out)?;
        write_ending(items, dumps, origin, &mut out)?;
        out.finish()?;
    }
    Ok(modules.len())
}

fn snapshot(function: FunctionId, size: &Size, out: &mut TraceInProgress) -> io::Result<()> {
    let mut counts = Counts { blocks: size.blocks, ..Counts::default() };
    for &(kind, count) in &size.kinds {
        counts.instructions += count;
        counts.opcodes.push((out.opcode(kind)?, count));
    }
    out.snapshot(function, counts)
}

fn write_passes(items: &[Item], out: &mut TraceInProgress) -> io::Result<()> {
    let promotes = |item: &&Item| item.history.runs.iter().any(|run| run.pass == PROMOTER);
    // For each body's symbol, the constants that its run of the promoter adds.
    let mut promoted: BTreeMap<_, _> =
        items.iter().filter(promotes).map(|item| (item.symbol, Vec::new())).collect();
    let mut runs: Vec<(FunctionId, &Item, &Run)> = Vec::new();
    for item in items {
        let function = out.function(item.symbol)?;
        match promoted_from(item.symbol).and_then(|parent| promoted.get_mut(parent)) {
            Some(constants) => constants.push((function, &item.history.first.size)),
            None => snapshot(function, &item.history.first.size, out)?,
        }
        runs.extend(item.history.runs.iter().map(|run| (function, item, run)));
    }
    let baseline = out.run("Input", INPUT)?;
    out.emit(Event::PassEnd(baseline))?;

    runs.sort_by_key(|(_, _, run)| run.phase);
    for (function, item, run) in runs {
        if run.new.size != run.old.size {
            snapshot(function, &run.new.size, out)?;
        }
        if run.pass == PROMOTER {
            for (constant, size) in promoted.remove(item.symbol).into_iter().flatten() {
                snapshot(constant, size, out)?;
            }
        }
        for lost in item.body.lost_variables(run) {
            let keys = [&lost.name, lost.file_and_line(), "value removed"];
            out.counter(CounterKind::LostVariables, Some(function), &keys, &[1])?;
        }
        let run = out.run(run.phase.name(), run.pass)?;
        out.emit(Event::PassEnd(PassRun { function: Some(function), ..run }))?;
    }
    Ok(())
}

/// A module that gets no ending reads as incomplete.
fn write_ending(
    items: &[Item],
    dumps: &Dumps,
    origin: &Origin,
    out: &mut TraceInProgress,
) -> io::Result<()> {
    // The inliner waits inside its pass while its callees are optimized, so the pass that began
    // last is to blame.
    let unfinished =
        items.iter().filter_map(|item| Some((item.history.unfinished?, item.symbol))).max();
    let may_have_stopped = match origin {
        Origin::Saved => dumps.damaged.is_empty(),
        Origin::Live { succeeded, .. } => !succeeded,
    };
    match unfinished {
        Some((((written, _), position), symbol)) if may_have_stopped => {
            let mut run = out.run(position.phase.name(), &position.pass)?;
            run.function = Some(out.function(symbol)?);
            let time = written.elapsed().ok().filter(|_| matches!(origin, Origin::Live { .. }));
            run.duration = time.map(|time| time.as_nanos() as u64);
            out.emit(Event::Interrupted(run))
        }
        None if dumps.damaged.is_empty() => out.emit(Event::ModuleEnd),
        _ => Ok(()),
    }
}
