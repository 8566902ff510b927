//! The `counters` view, over traces that are written here.

use std::fs::File;

use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::emitter::Emitter;
use passdelta::engine::event::{Counts, Event};
use passdelta::engine::module_info::{IrKind, ModuleInfo, fact};
use passdelta::engine::trace::TraceWriter;

use crate::common::counter_tables::{lines, table};
use crate::common::{CommandExt, Sandbox};

struct Trace(Emitter<TraceWriter<File>>);

impl Trace {
    /// Starts with `f(int)` of 10 instructions and `g` of 50.
    fn new(sandbox: &Sandbox, file: &str, mut info: ModuleInfo) -> Self {
        for name in ["attributes", "inlining", "constants", "variables"] {
            info = info.with(fact::CAPTURE, name);
        }
        let path = format!("rec/{file}.trace");
        sandbox.write(&path, "");
        let writer = TraceWriter::new(File::create(sandbox.path(path)).unwrap(), &info).unwrap();
        Self(Emitter::new(writer)).pass("(input)", None, &[("_Z1fi", 10), ("g", 50)])
    }

    fn pass(mut self, name: &str, on: Option<&str>, sizes: &[(&str, u64)]) -> Self {
        for &(symbol, instructions) in sizes {
            let function = self.0.function(symbol).unwrap();
            self.0.snapshot(function, Counts { blocks: 1, instructions, opcodes: vec![] }).unwrap();
        }
        let mut run = self.0.run("stage", name).unwrap();
        run.function = on.map(|symbol| self.0.function(symbol).unwrap());
        self.0.emit(Event::PassEnd(run)).unwrap();
        self
    }

    fn count(mut self, kind: CounterKind, of: Option<&str>, keys: &[&str], values: &[i64]) -> Self {
        let function = of.map(|symbol| self.0.function(symbol).unwrap());
        self.0.counter(kind, function, keys, values).unwrap();
        self
    }

    fn end(mut self) {
        self.0.emit(Event::ModuleEnd).unwrap();
    }
}

fn plain(sandbox: &Sandbox, name: &str) -> Trace {
    Trace::new(sandbox, name, ModuleInfo::new(name, IrKind("instructions")))
}

#[test]
fn passes_add_up_over_modules_with_their_named_counters() {
    let sandbox = Sandbox::new();
    for (name, depth) in [("a", 3), ("b", 2)] {
        plain(&sandbox, name)
            .pass("unroll", Some("_Z1fi"), &[("_Z1fi", 40)])
            .pass("unroll", Some("g"), &[])
            .pass("merge", None, &[("_Z1fi", 45), ("g", 1)])
            .count(CounterKind::NamedSum, None, &["unroll", "Loops unrolled"], &[depth])
            .count(CounterKind::NamedMaximum, None, &["unroll", "Deepest nest"], &[depth])
            .end();
    }
    assert_eq!(
        sandbox.passdelta("counters rec").ok().stdout,
        "Passes
count  pass    description
    2  merge   Number of runs
    2  merge   Number of runs that changed something
   10  merge   Number of instructions added
   98  merge   Number of instructions removed
   50  merge   Instructions in the largest function seen
    4  unroll  Number of runs
    2  unroll  Number of runs that changed something
   60  unroll  Number of instructions added
   50  unroll  Instructions in the largest function seen
    3  unroll  Deepest nest
    5  unroll  Loops unrolled

"
    );
    assert_eq!(
        lines(&table(&sandbox, "passes --stats-only-function f"), "", "count pass").join(" "),
        "2|merge 2|merge 10|merge 45|merge 2|unroll 2|unroll 60|unroll 40|unroll"
    );
    sandbox
        .passdelta("counters rec --stats-only-function h")
        .ok()
        .assert_says("no function matches");
}

#[test]
fn units_are_never_added_together() {
    let sandbox = Sandbox::new();
    for unit in ["statements", "insns"] {
        Trace::new(&sandbox, unit, ModuleInfo::new("a", IrKind(unit)))
            .pass("dce", Some("g"), &[])
            .end();
    }
    let text = sandbox.passdelta("counters rec").ok().stdout;
    assert!(text.contains("Passes (insns)") && text.contains("Passes (statements)"), "{text}");
    assert_eq!(text.matches("1  dce   Number of runs").count(), 2, "{text}");
}

#[test]
fn a_continued_run_gives_the_start_and_its_continuation_the_end() {
    let sandbox = Sandbox::new();
    let runs = [("a", "pre-link", 7, 9), ("a", "thin", 2, 7), ("alone", "pre-link", 100, 200)];
    for (name, phase, uses, at_start) in runs {
        let info = ModuleInfo::new(name, IrKind("instructions")).with(fact::LTO, phase);
        Trace::new(&sandbox, &format!("{name}-{phase}"), info)
            .count(CounterKind::Constant, None, &["1", "i8"], &[uses, at_start])
            .count(CounterKind::Calls, Some("g"), &["inlined", "direct"], &[1])
            .count(CounterKind::Calls, Some("g"), &["not inlined", "direct"], &[uses])
            .end();
    }
    assert_eq!(lines(&table(&sandbox, "constants"), "", "count count_at_start"), ["102|209"]);
    assert_eq!(lines(&table(&sandbox, "inlining"), "calls", "count"), ["3", "102"]);
}

#[test]
fn text_names_the_callees_that_added_most_and_csv_has_all() {
    let sandbox = Sandbox::new();
    let mut trace = plain(&sandbox, "a");
    for added in 1..=6 {
        trace = trace.count(
            CounterKind::InlinedCallee,
            Some("g"),
            &[&format!("c{added}")],
            &[1, added],
        );
    }
    trace
        .count(CounterKind::InlinedCallee, Some("g"), &["_Z1fi"], &[1, 9, 30, 225])
        .count(CounterKind::InlinedCallee, Some("g"), &["_Z1fi"], &[2, 18, 20, 325])
        .count(CounterKind::NotInlined, Some("g"), &["too costly"], &[2, 1500])
        .end();
    let rows = table(&sandbox, "inlining");
    let callees = lines(&rows, "inlined_callees", "callee count added cost threshold");
    assert_eq!((&*callees[0], &*callees[6]), ("f(int)|3|27|30|225", "c1|1|1||"));
    assert_eq!(lines(&rows, "not_inlined", "count frequency executions"), ["2|1.500|"]);
    let text = sandbox.passdelta("counters rec --table inlining").ok().stdout;
    let (text, _) = text.split_once("added most in all").unwrap();
    assert!(text.contains("c3") && !text.contains("c2") && text.contains("(2 more"), "{text}");
}

#[test]
fn odd_counters_stay_text_and_do_not_overflow() {
    let sandbox = Sandbox::new();
    let mut trace = plain(&sandbox, "a");
    for _ in 0..10 {
        let huge = 999_999_999_999_999_999;
        trace = trace.count(CounterKind::LostVariables, Some("g"), &["=a\x1b\n"], &[huge]);
    }
    for name in [
        CounterKind::Attribute,
        CounterKind::Calls,
        CounterKind::Constant,
        CounterKind::InlinedCallee,
    ] {
        trace = trace.count(name, None, &[], &[]).count(name, None, &[], &[-1]);
    }
    trace.count(CounterKind::LostVariables, Some("_Z1fi"), &[], &[2]).pass("dce", None, &[]).end();
    for name in ["passes", "attributes", "inlining", "constants"] {
        assert!(!table(&sandbox, name).is_empty());
    }
    let text = sandbox.passdelta("counters rec --table variables").ok().stdout;
    assert!(text.contains(r"9223372036854775807  =a\u{1b}\n"), "{text}");
    let csv = sandbox.passdelta("counters rec --table variables --csv").ok().stdout;
    assert!(csv.contains("\"'=a\x1b\n\"") && csv.contains("\"variables\",2,\"\""), "{csv}");
}

#[test]
fn a_table_that_cannot_be_filled_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("rec/a.trace", "passdelta-trace 1\nh name a\ne\n");
    for name in ["attributes", "inlining", "constants"] {
        let run = sandbox.passdelta(&format!("counters rec --table {name}")).exits(1);
        run.assert_says(&format!("record with --stats-{name}"));
    }
    for command in ["counters rec --table variables", "--stats-lost-variables rec"] {
        sandbox.passdelta(command).exits(1).assert_says("record with --stats-lost-variables");
    }
    plain(&sandbox, "b").end();
    let partial = sandbox.passdelta("counters rec --table constants").ok();
    assert_eq!(partial.assert_says("1 module(s) have no counters").stdout, "Constants: none\n\n");
    let mut filtered = sandbox.passdelta("counters rec --table constants --stats-only-function g");
    filtered.exits(1).assert_says("left out under a name filter");
}
