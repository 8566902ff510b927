//! Chrome trace events: each module is a process, with its passes as spans and its size as a track.
//!
//! The compiles of a build are spans on a real clock, and each module starts when its pipeline did.
//! A trace holds durations, so within a module the passes follow one another without gaps.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use passdelta::engine::capture::Capture;
use passdelta::engine::event::{Counter, TextId};
use passdelta::engine::names::Names;
use passdelta::engine::rows::{RowOptions, Selection};
use passdelta::engine::tracker::FinishedPass;
use serde_json::{Value, json};

use super::contents;
use crate::model::bytes::program::Programs;
use crate::model::read;
use crate::model::run_details;
use crate::model::time::build::{BuildTime, Compile, PHASES};
use crate::recording::{Module, Recording};
use crate::support::{demangle, figures};
use crate::views::{byte_tables, regions, stack_frames, time};
use passdelta::engine::counter_kind::CounterKind;

/// The length of each span, in nanoseconds, in a module whose passes were not timed.
const UNTIMED_SPAN: u64 = 1000;
/// Stages have their own track, because a stage is known only after its passes.
const TRACKS: [(usize, &str); 2] = [(STAGES, "stages"), (PASSES, "passes")];
const STAGES: usize = 0;
const PASSES: usize = 1;
const TIME_ROWS: usize = 100;

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    recording.require_every_change()?;
    let mut events = Events { out: BufWriter::new(out), separator: "" };
    write!(events.out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let build = BuildTime::read(recording);
    if let Some(build) = &build {
        write_compiles(build, 1 + TRACKS.len() * recording.modules().len(), &mut events)?;
    }
    for (index, module) in recording.modules().iter().enumerate() {
        // Viewers take thread ids as unique across processes, and 0 as the idle thread.
        let id = 1 + TRACKS.len() * index;
        let selection = Selection::new(options.filter.clone(), demangle::function);
        let now = build.as_ref().map_or(Ok(0), |build| start_of(module, build))?;
        Process { module, id, selection, now, stage: None }.write(&mut events)?;
    }
    let (_, tables) = contents::read(recording, None, &options.filter)?;
    let mut other = json!({
        "complete": recording.is_complete()?,
        "tables": contents::tables_as_json(&tables, usize::MAX),
    });
    if Programs::read(recording)?.is_some() {
        let programs = read::joined_programs(recording)?;
        other["bytes"] = byte_tables::as_json(&programs, usize::MAX);
        other["regions"] = regions::as_json(recording);
        let stacks = stack_frames::read(&programs);
        other["frames"] = stack_frames::by_frame(&stacks)
            .into_iter()
            .map(|function| function.as_json())
            .collect();
    }
    if let Some(time) = time::for_export(recording, TIME_ROWS)? {
        other["time"] = time;
    }
    writeln!(events.out, "\n],\"otherData\":{other}}}")?;
    Ok(events.out.flush()?)
}

fn start_of(module: &Module, build: &BuildTime) -> Result<u64> {
    let tracker = module.replay(|_| {})?;
    let is_clock =
        |counter: &&Counter| tracker.names().kind_of(counter) == Some(CounterKind::Clock);
    let start = tracker.closing_counters().iter().find(is_clock).and_then(|at| at.values.first());
    Ok(start.map_or(0, |start| start.unsigned_abs().saturating_sub(build.start)))
}

/// In as many lanes as ran at once.
fn write_compiles(build: &BuildTime, id: usize, events: &mut Events) -> io::Result<()> {
    events.add(
        &json!({ "ph": "M", "name": "process_name", "pid": id, "args": { "name": "build" } }),
    )?;
    let mut compiles: Vec<_> = build.compiles.iter().collect();
    compiles.sort_by_key(|compile| compile.process.start);
    let mut ends: Vec<u64> = Vec::new();
    for Compile { name, cpu, process, phases, .. } in compiles {
        let lane = ends.iter().position(|&end| end <= process.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(lane + 1), 0);
        ends[lane] = process.start.saturating_add(process.wall);
        let mut args = json!({ "cpu": cpu, "peak_memory": process.peak_memory });
        PHASES.iter().zip(phases).for_each(|((key, _), cpu)| args[key] = json!(cpu));
        events.add(&json!({
            "ph": "X",
            "cat": "compile",
            "name": name,
            "pid": id,
            "tid": id + lane,
            "ts": microseconds(process.start.saturating_sub(build.start)),
            "dur": microseconds(process.wall),
            "args": args,
        }))?;
    }
    Ok(())
}

struct Events<'a> {
    out: BufWriter<&'a mut File>,
    separator: &'static str,
}

impl Events<'_> {
    fn add(&mut self, event: &Value) -> io::Result<()> {
        writeln!(self.out, "{}", std::mem::replace(&mut self.separator, ","))?;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }
}

struct Process<'a> {
    module: &'a Module,
    id: usize,
    selection: Selection,
    /// In nanoseconds.
    now: u64,
    /// The running stage, and when it began.
    stage: Option<(TextId, u64)>,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

impl Process<'_> {
    fn write(mut self, events: &mut Events) -> Result<()> {
        let label = &self.module.label;
        let title = match self.module.info.captured(Capture::Times) {
            true => label.clone(),
            false => format!("{label} (not timed: each pass is drawn as 1 µs)"),
        };
        let naming = |kind, track, name: &str| {
            let (pid, args) = (self.id, json!({ "name": name }));
            json!({ "ph": "M", "name": kind, "pid": pid, "tid": pid + track, "args": args })
        };
        events.add(&naming("process_name", 0, &title))?;
        for (track, name) in TRACKS {
            events.add(&naming("thread_name", track, name))?;
        }
        let tracker = self.module.try_replay(|finished| Ok(self.add_pass(finished, events)?))?;
        Ok(self.end_stage(tracker.names(), events)?)
    }

    fn add_pass(&mut self, finished: &FinishedPass, events: &mut Events) -> io::Result<()> {
        if !finished.is_baseline {
            self.add_run(finished, events)?;
        }
        if finished.is_baseline || finished.old.instructions != finished.new.instructions {
            events.add(&self.counter(
                "size",
                self.module.info.ir_kind().0,
                finished.new.instructions,
            ))?;
        }
        finished
            .run
            .memory
            .map_or(Ok(()), |bytes| events.add(&self.counter("memory", "bytes", bytes)))
    }

    fn add_run(&mut self, finished: &FinishedPass, events: &mut Events) -> io::Result<()> {
        let FinishedPass { run, names, .. } = finished;
        if self.stage.is_none_or(|(stage, _)| stage != run.stage) {
            self.end_stage(names, events)?;
            self.stage = Some((run.stage, self.now));
        }
        let untimed = if self.module.info.captured(Capture::Times) { 0 } else { UNTIMED_SPAN };
        let began = self.now;
        self.now = began.saturating_add(run.duration.unwrap_or(untimed));
        let change = figures::difference(finished.old.instructions, finished.new.instructions);
        let mut args = json!({ "pass_number": run.number, "change": change });
        if let Some(function) = run.function {
            let (name, true) = self.selection.look_up(names, function) else { return Ok(()) };
            args["function"] = json!(name);
            if let cycle @ [_, _, ..] =
                &run_details::functions_of(run, finished.counters, names)[..]
            {
                args["cycle"] =
                    cycle.iter().map(|&id| json!(self.selection.look_up(names, id).0)).collect();
            }
        }
        let mut span = self.span(PASSES, names.pass(run.pass), began);
        span["args"] = args;
        events.add(&span)
    }

    fn end_stage(&self, names: &Names, events: &mut Events) -> io::Result<()> {
        self.stage.map_or(Ok(()), |(stage, began)| {
            events.add(&self.span(STAGES, names.text(stage), began))
        })
    }

    /// Ends now.
    fn span(&self, track: usize, name: &str, began: u64) -> Value {
        json!({
            "ph": "X",
            "cat": if track == STAGES { "stage" } else { "pass" },
            "name": name,
            "pid": self.id,
            "tid": self.id + track,
            "ts": microseconds(began),
            "dur": microseconds(self.now - began),
        })
    }

    fn counter(&self, name: &str, series: &str, value: u64) -> Value {
        let time = microseconds(self.now);
        json!({ "ph": "C", "name": name, "pid": self.id, "ts": time, "args": { series: value } })
    }
}
