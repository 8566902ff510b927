//! Seeded properties of the tracker and the trace format.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::emitter::Emitter;
use passdelta::engine::event::{Counts, Event, EventSink, FunctionId, OpcodeId};
use passdelta::engine::module_info::{IrKind, ModuleInfo};
use passdelta::engine::trace::{TraceError, TraceReader, TraceWriter};
use passdelta::engine::tracker::{Ending, Totals, Tracker};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;

use crate::common::seeded;

const OPCODES: [&str; 4] = ["add", "br", "call", "load"];

/// Blocks, and instructions by opcode. `None` deletes the function.
type Body = Option<(u64, BTreeMap<usize, u64>)>;

#[derive(Clone, Debug)]
struct Pass {
    name: String,
    stage: String,
    /// Few functions, so that deleting, re-adding and naming one twice all happen.
    edits: Vec<(u32, Body)>,
    counter: Option<(Vec<String>, Vec<i64>)>,
    function: Option<u32>,
    duration: Option<u64>,
    memory: Option<u64>,
    number: Option<u64>,
}

fn text() -> impl Strategy<Value = String> {
    "[a-c \\\\\n\r\t\",=é語\u{0}]{0,6}"
}

/// Numbers of 1 to 18 digits.
fn any_length() -> impl Strategy<Value = u64> {
    (0..1u64 << 59, 0..60u32).prop_map(|(bits, shift)| bits >> shift)
}

prop_compose! {
    fn pass()(
        (name, stage) in (text(), text()),
        edits in vec((0..5u32, option::of((1..9u64, btree_map(0..4usize, 1..50u64, 0..4)))), 0..4),
        counter in option::of((vec(text(), 0..3), vec(-(1i64 << 59)..1 << 59, 0..3))),
        function in option::of(0..5u32),
        (duration, memory) in (option::of(any_length()), option::of(any_length())),
        number in option::weighted(0.1, 0..1000u64),
    ) -> Pass {
        Pass { name, stage, edits, counter, function, duration, memory, number }
    }
}

fn counts(body: &Body) -> Counts {
    body.as_ref().map_or_else(Counts::default, |(blocks, opcodes)| Counts {
        blocks: *blocks,
        instructions: opcodes.values().sum(),
        opcodes: opcodes.iter().map(|(&opcode, &count)| (OpcodeId(opcode as u32), count)).collect(),
    })
}

fn events(passes: &[Pass]) -> Vec<Event> {
    let mut emitter = Emitter::new(Vec::new());
    for index in 0..5 {
        emitter.function(&format!("f\n{index}")).unwrap();
    }
    for opcode in OPCODES {
        emitter.opcode(opcode).unwrap();
    }
    for pass in passes {
        for (function, body) in &pass.edits {
            let function = FunctionId(*function);
            let event = body.as_ref().map(|_| Event::Snapshot(function, counts(body)));
            emitter.emit(event.unwrap_or(Event::Deleted(function))).unwrap();
        }
        let function = pass.function.map(FunctionId);
        if let Some((keys, values)) = &pass.counter {
            let keys: Vec<_> = keys.iter().map(String::as_str).collect();
            emitter.counter(CounterKind::NamedSum, function, &keys, values).unwrap();
            emitter.emit(Event::ReadableName(FunctionId(0), pass.stage.clone())).unwrap();
        }
        let mut run = emitter.run(&pass.stage, &pass.name).unwrap();
        (run.function, run.duration, run.memory) = (function, pass.duration, pass.memory);
        run.number = pass.number.unwrap_or(run.number);
        emitter.emit(Event::PassEnd(run)).unwrap();
    }
    emitter.emit(Event::ModuleEnd).unwrap();
    emitter.into_sink()
}

fn written(info: &ModuleInfo, events: &[Event]) -> Vec<u8> {
    let mut writer = TraceWriter::new(Vec::new(), info).unwrap();
    events.iter().for_each(|event| writer.accept(event.clone()).unwrap());
    writer.finish().unwrap()
}

/// The events before any error, and that error.
fn read(trace: impl BufRead) -> (Vec<Event>, Option<TraceError>) {
    let mut events = Vec::new();
    let read_all = || {
        let (_, mut reader) = TraceReader::open(trace)?;
        while let Some(event) = reader.next_event()? {
            events.push(event);
        }
        Ok(())
    };
    let error = read_all().err();
    (events, error)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn totals_equal_a_full_recount_and_changes_chain(passes in vec(pass(), 1..25)) {
        let mut tracker = Tracker::default();
        let mut module = vec![Counts::default(); 5];
        let mut finished = passes.iter();
        for event in events(&passes) {
            let Some(step) = tracker.apply(event) else { continue };
            let before = module.clone();
            for (function, body) in &finished.next().unwrap().edits {
                module[*function as usize] = counts(body);
            }
            prop_assert_eq!(step.new, Totals {
                functions: module.iter().filter(|counts| counts.blocks > 0).count() as u64,
                blocks: module.iter().map(|counts| counts.blocks).sum(),
                instructions: module.iter().map(|counts| counts.instructions).sum(),
            });
            for opcode in (0..4).map(OpcodeId) {
                let recount: u64 = module.iter().map(|counts| counts.opcode(opcode)).sum();
                prop_assert_eq!(step.tracker.opcode_total(opcode), recount);
            }
            let mut changes: Vec<_> =
                step.changes.iter().map(|change| (change.function.index(), &change.old, &change.new)).collect();
            changes.sort_by_key(|change| change.0);
            let expected = (0..5).map(|index| (index, &before[index], &module[index]));
            prop_assert_eq!(changes, expected.filter(|change| change.1 != change.2).collect::<Vec<_>>());
        }
        prop_assert!(finished.next().is_none() && tracker.ending() == Ending::Finished);
    }

    #[test]
    fn a_trace_reads_back_as_written(passes in vec(pass(), 0..12), name in text(), buffer in 1..300usize) {
        let (info, events) = (ModuleInfo::new(&name, IrKind("things")), events(&passes));
        let trace = written(&info, &events);
        prop_assert_eq!(TraceReader::open(&trace[..]).unwrap().0, info);
        let (again, error) = read(BufReader::with_capacity(buffer, &trace[..]));
        prop_assert!(error.is_none(), "{error:?}");
        prop_assert_eq!(again, events);
    }

    #[test]
    fn corruption_never_panics(
        passes in vec(pass(), 1..8),
        damage in vec((any::<prop::sample::Index>(), prop::sample::select(&b"0123456789 \n-psdcguinmeFPOTN\xff"[..])), 1..5),
    ) {
        let events = events(&passes);
        let mut trace = written(&ModuleInfo::new("m", IrKind("things")), &events);
        let mut first = usize::MAX;
        for (position, byte) in damage {
            let position = position.index(trace.len());
            trace[position] = byte;
            first = first.min(position);
        }
        let (survivors, _) = read(&trace[..]);
        prop_assert!(survivors.starts_with(&read(&trace[..first]).0));
        let mut tracker = Tracker::default();
        for event in survivors {
            tracker.apply(event);
        }
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn truncation_at_any_byte_gives_a_prefix_and_names_the_line(passes in vec(pass(), 1..6)) {
        let events = events(&passes);
        let trace = written(&ModuleInfo::new("m", IrKind("things")), &events);
        for length in 0..trace.len() {
            let (survivors, error) = read(&trace[..length]);
            prop_assert!(events.starts_with(&survivors));
            let torn = 1 + trace[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
            let names_it = matches!(error, Some(TraceError::Damaged { line, .. }) if line == torn);
            prop_assert!(names_it, "{error:?}");
        }
    }
}
