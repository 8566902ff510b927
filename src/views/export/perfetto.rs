//! Chrome trace events: each module is a process, with its passes as spans and its size as a track.
//!
//! A trace holds durations but no clock, so each module starts at 0 and its passes follow one
//! another without gaps.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use passdelta::engine::capture::Capture;
use passdelta::engine::event::TextId;
use passdelta::engine::names::Names;
use passdelta::engine::rows::{RowOptions, Selection};
use passdelta::engine::tracker::Step;
use serde_json::{Value, json};

use super::contents;
use crate::model::bytes::program::Programs;
use crate::model::read;
use crate::recording::{Module, Recording};
use crate::support::{demangle, figures};
use crate::views::byte_tables;

/// The length of each span, in nanoseconds, in a module whose passes were not timed.
const UNTIMED_SPAN: u64 = 1000;
/// Stages have their own track, because a stage is known only after its passes.
const TRACKS: [(usize, &str); 2] = [(STAGES, "stages"), (PASSES, "passes")];
const STAGES: usize = 0;
const PASSES: usize = 1;

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    recording.require_every_change()?;
    let mut events = Events { out: BufWriter::new(out), separator: "" };
    write!(events.out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    for (index, module) in recording.modules().iter().enumerate() {
        // Viewers take thread ids as unique across processes, and 0 as the idle thread.
        let id = 1 + TRACKS.len() * index;
        let selection = Selection::new(options.filter.clone(), demangle::function);
        Process { module, id, selection, now: 0, stage: None }.write(&mut events)?;
    }
    let (_, tables) = contents::read(recording, None, &options.filter)?;
    let mut other = json!({
        "complete": recording.is_complete()?,
        "tables": contents::tables_as_json(&tables, usize::MAX),
    });
    if Programs::read(recording)?.is_some() {
        other["bytes"] = byte_tables::as_json(&read::joined_programs(recording)?, usize::MAX);
    }
    writeln!(events.out, "\n],\"otherData\":{other}}}")?;
    Ok(events.out.flush()?)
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
        let tracker = self.module.try_replay(|step| Ok(self.add_step(step, events)?))?;
        Ok(self.end_stage(tracker.names(), events)?)
    }

    fn add_step(&mut self, step: &Step, events: &mut Events) -> io::Result<()> {
        if !step.is_baseline {
            self.add_run(step, events)?;
        }
        if step.is_baseline || step.old.instructions != step.new.instructions {
            events.add(&self.counter("size", self.module.info.unit().0, step.new.instructions))?;
        }
        step.run.memory.map_or(Ok(()), |bytes| events.add(&self.counter("memory", "bytes", bytes)))
    }

    fn add_run(&mut self, step: &Step, events: &mut Events) -> io::Result<()> {
        let Step { run, names, .. } = step;
        if self.stage.is_none_or(|(stage, _)| stage != run.stage) {
            self.end_stage(names, events)?;
            self.stage = Some((run.stage, self.now));
        }
        let untimed = if self.module.info.captured(Capture::Times) { 0 } else { UNTIMED_SPAN };
        let began = self.now;
        self.now = began.saturating_add(run.duration.unwrap_or(untimed));
        let change = figures::difference(step.old.instructions, step.new.instructions);
        let mut args = json!({ "pass_number": run.number, "change": change });
        if let Some(function) = run.function {
            let (name, true) = self.selection.look_up(names, function) else { return Ok(()) };
            args["function"] = json!(name);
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
