//! Reads the files of clang's `-ftime-trace`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::compilers::timers::{self, Item, ItemKind, Report, Span, Timers, Timings};

pub const TIMERS: Timers = Timers {
    flags: |folder| vec![format!("-ftime-trace={folder}/")],
    variables: &[],
    is_threaded: false,
    read,
};

const HEADER: &str = "Source";

#[derive(Deserialize)]
struct Trace {
    #[serde(rename = "traceEvents")]
    events: Vec<Event>,
}

/// Times are microseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    ph: String,
    ts: u64,
    dur: u64,
    args: EventArguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventArguments {
    detail: String,
}

fn phase_of(event: &Event) -> Option<&'static str> {
    match &*event.name {
        HEADER => Some("parsing headers"),
        "InstantiateFunction" | "InstantiateClass" | "PerformPendingInstantiations" => {
            Some("instantiating templates")
        }
        "CodeGen Function" => Some("making LLVM IR"),
        "Frontend" => Some("the source file itself"),
        _ => None,
    }
}

fn kind_of(event: &Event) -> Option<ItemKind> {
    match &*event.name {
        HEADER => Some(ItemKind::Header),
        "InstantiateFunction" | "InstantiateClass" => Some(ItemKind::Template),
        "ParseFunctionDefinition" | "CodeGen Function" => Some(ItemKind::Function),
        _ => None,
    }
}

/// From clang 19 on, a header is a pair of events, one for its beginning and one for its end.
fn spans(events: Vec<Event>) -> Vec<Span<Event>> {
    let (mut spans, mut begun) = (Vec::new(), Vec::new());
    let mut add = |event: Event, end: u64| {
        spans.push(Span { start: event.ts * 1000, end: end.max(event.ts) * 1000, label: event });
    };
    for event in events {
        let end = event.ts + event.dur;
        match &*event.ph {
            "X" => add(event, end),
            "b" => begun.push(event),
            "e" => begun.pop().into_iter().for_each(|first| add(first, end)),
            _ => {}
        }
    }
    spans
}

fn item(span: &Span<Event>, kind: ItemKind, chain: Vec<String>) -> Item {
    Item { chain, ..Item::new(kind, span.label.args.detail.clone(), span.end - span.start) }
}

fn add_trace(timings: &mut Timings, trace: Trace, directory: &Path) {
    let mut spans = spans(trace.events);
    for span in spans.iter_mut().filter(|span| span.label.name == HEADER) {
        // Each compile may reach one header by another path.
        if let Ok(real) = directory.join(&span.label.args.detail).canonicalize() {
            span.label.args.detail = real.to_string_lossy().into_owned();
        }
    }
    // The parser reads ahead, so a function may end in another file than it began in.
    let functions = spans.iter().filter(|span| kind_of(&span.label) == Some(ItemKind::Function));
    timings.items.extend(functions.map(|span| item(span, ItemKind::Function, Vec::new())));
    spans.retain(|span| phase_of(&span.label).is_some() || span.label.name == "Backend");
    timers::walk_nested(spans, |span, outer, own_time| {
        let Some(phase) = phase_of(&span.label) else { return };
        *timings.phases.entry(phase.to_owned()).or_default() += own_time;
        let is_in_itself =
            outer.iter().any(|outer| outer.label.args.detail == span.label.args.detail);
        let kind = kind_of(&span.label).filter(|&kind| kind != ItemKind::Function && !is_in_itself);
        let includers =
            outer.iter().filter(|outer| outer.label.name == HEADER && span.label.name == HEADER);
        let chain = includers.map(|outer| outer.label.args.detail.clone()).collect();
        timings.items.extend(kind.map(|kind| item(span, kind, chain)));
    });
}

fn read(report: &Report) -> Result<Timings> {
    let mut timings = Timings::default();
    let files = fs::read_dir(report.folder)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!files.is_empty(), "clang wrote no trace");
    for file in files {
        let trace = serde_json::from_slice(&fs::read(file.path())?);
        let earlier_items = timings.items.len();
        add_trace(&mut timings, trace.context("clang's trace cannot be read")?, report.directory);
        for item in &mut timings.items[earlier_items..] {
            item.source = file.file_name().to_string_lossy().into_owned();
        }
    }
    Ok(timings)
}
