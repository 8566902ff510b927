//! The database and the Perfetto trace, and what all formats share.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, fields, recorded};
use crate::common::{CommandExt, Sandbox};

const HOSTILE: &str = "=1+1'); DROP TABLE Counters; </script>";

fn trace() -> Trace {
    Trace::new("a.c", IR, &[("_Z1fi", 30), (HOSTILE, 2)])
        .on("_Z1fi")
        .slow_pass("Unroll", 5000, &[("_Z1fi", 140)])
        .stage("Late")
        .on(HOSTILE)
        .pass("Idle", &[])
        .pass("Clean", &[(HOSTILE, 1)])
}

fn query(sandbox: &Sandbox, sql: &str) -> Value {
    let connection = Connection::open(sandbox.path("out.sqlite")).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| {
        let cell = |at| match row.get_ref_unwrap(at) {
            ValueRef::Integer(number) => json!(number),
            ValueRef::Real(number) => json!(number),
            ValueRef::Null => Value::Null,
            text => json!(text.as_str().unwrap()),
        };
        Ok((0..columns).map(cell).collect::<Value>())
    });
    rows.unwrap().map(Result::unwrap).collect()
}

#[test]
fn the_database_has_swifts_table_and_each_run_once() {
    let sandbox = recorded([trace()]);
    sandbox.passdelta("export r -o out.sqlite").ok();
    let swifts = "SELECT Stage, Transform, Kind, Counter, PassNum, Delta, Old, New, Duration, Symbol, \
        Module, Change, Name FROM Counters WHERE Counter = 'inst' AND PassNum = 1 ORDER BY Id";
    let expected = json!([
        [
            "Main",
            "Unroll",
            "function_history",
            "inst",
            1,
            0.0,
            140,
            140,
            5000,
            "_Z1fi",
            "a.c",
            0,
            "f(int)"
        ],
        [
            "Main", "Unroll", "function", "inst", 1, 366.67, 30, 140, 5000, "_Z1fi", "a.c", 110,
            "f(int)"
        ],
        ["Main", "Unroll", "module", "inst", 1, 343.75, 32, 142, 5000, "", "a.c", 110, ""],
    ]);
    assert_eq!(query(&sandbox, swifts), expected);
    let runs = "SELECT count(*), sum(Duration), sum(Change), max(Symbol = '_Z1fi') FROM PassRuns";
    assert_eq!(query(&sandbox, runs), json!([[3, 7000, 109, 1]]));
    assert_eq!(query(&sandbox, "SELECT start, peak, end FROM totals"), json!([[32, 142, 141]]));
    let functions = query(&sandbox, "SELECT name, blamed_pass FROM functions");
    assert_eq!(functions, json!([["f(int)", "Unroll"], [HOSTILE, null]]));
}

#[test]
fn flags_narrow_the_rows_but_not_the_totals() {
    let sandbox = recorded([trace()
        .fact("capture", "inlining")
        .inlines("_Z1fi", "g", 9)
        .pass("Inline", &[])]);
    sandbox.passdelta("export r -o out.sqlite --stats-functions").ok();
    let rows = query(&sandbox, "SELECT Kind, Transform FROM Counters");
    assert_eq!(rows, json!([["function", "Unroll"]]));
    assert_eq!(query(&sandbox, "SELECT sum(net) FROM passes"), json!([[109]]));
    assert_eq!(query(&sandbox, "SELECT count(*) FROM inlined_callees"), json!([[1]]));
    let run = sandbox.passdelta("export r -o out.sqlite --stats-only-function absent").ok();
    run.assert_says("no function matches");
}

#[test]
fn filtered_input_gives_its_rows_but_no_totals() {
    let sandbox = recorded([trace().fact("filtered", "thresholds hid some")]);
    sandbox.passdelta("export r -o out.sqlite").ok().assert_says("the summary is left out");
    assert_eq!(query(&sandbox, "SELECT name FROM sqlite_master"), json!([["Counters"]]));
    sandbox.passdelta("export r -o out.xlsx").ok();
    for file in ["out.html", "out.json"] {
        sandbox.write(file, "earlier");
        sandbox.passdelta("export r -o").arg(file).exits(1).assert_says("thresholds hid some");
        assert_eq!(sandbox.read(file), "earlier");
    }
}

#[test]
fn perfetto_gets_spans_and_a_size_track() {
    let untimed = Trace::untimed("b.c", IR, &[("g", 1)]).pass("Grow", &[("g", 2)]);
    let sandbox = recorded([trace(), untimed]);
    sandbox.passdelta("export r -o out.json").ok();
    let file: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    let events = |key: &str, value: &str, names: &[&str]| {
        let all = file["traceEvents"].as_array().unwrap().iter();
        fields(&all.filter(|event| event[key] == value).cloned().collect(), names)
    };
    let expected = json!([
        ["Unroll", "X", 0.0, 5.0, "f(int)"],
        ["Idle", "X", 5.0, 1.0, HOSTILE],
        ["Clean", "X", 6.0, 1.0, HOSTILE],
        ["Grow", "X", 0.0, 1.0, null],
    ]);
    assert_eq!(events("cat", "pass", &["name", "ph", "ts", "dur", "args/function"]), expected);
    let stages = json!([["Main", 5.0], ["Late", 2.0], ["Main", 1.0]]);
    assert_eq!(events("cat", "stage", &["name", "dur"]), stages);
    let sizes = json!([[0.0, 32], [5.0, 142], [7.0, 141], [0.0, 1], [1.0, 2]]);
    assert_eq!(events("ph", "C", &["ts", &format!("args/{IR}")]), sizes);
    assert!(events("name", "process_name", &["args/name"])[1].to_string().contains("not timed"));
}

#[test]
fn a_long_curve_is_thinned_without_losing_its_peak() {
    let steps = (0..40_000)
        .map(|at| format!("s 0 1 {}\np 0 1\n", if at == 12_345 { 9999 } else { 5 + at % 7 }));
    let sandbox = recorded([Trace::new("a.c", IR, &[("f", 1)]).lines(&steps.collect::<String>())]);
    sandbox.passdelta("export r -o out.html").ok();
    let page = sandbox.read("out.html");
    let data = page.split("id=\"data\">").nth(1).unwrap().split("</script>").next().unwrap();
    let data: Value = serde_json::from_str(data).unwrap();
    let points = fields(&data["units"][0]["modules"][0]["curve"], &["0", "3"]);
    let points = points.as_array().unwrap();
    assert!(points.len() < 2000, "{}", points.len());
    for kept in [json!([0, 1]), json!([12_346, 9999]), json!([40_000, 6])] {
        assert!(points.contains(&kept), "{kept}");
    }
}

#[test]
fn the_same_recording_gives_the_same_bytes_whatever_its_numbers() {
    let extreme = (0..30).fold(trace().lines("n 999999999999999000\n"), |trace, at| {
        trace.slow_pass("Huge", 10_u64.pow(18) - 1, &[("_Z1fi", u64::from(u32::MAX) * (at % 2))])
    });
    let sandbox = recorded([extreme, Trace::new("empty.c", IR, &[])]);
    for extension in ["html", "XLSX", "sqlite", "json"] {
        let [first, second] = ["first", "second"].map(|name| {
            let file = format!("{name}.{extension}");
            sandbox.passdelta("export r -o").arg(&file).ok();
            sandbox.bytes(file)
        });
        assert!(first == second && !first.is_empty(), "{extension}");
    }
}

#[test]
fn a_wrong_output_is_refused_before_the_input_is_read() {
    let sandbox = Sandbox::new();
    sandbox.passdelta("export absent -o out.pdf").exits(2).assert_says(".html, .xlsx, .sqlite");
    sandbox.passdelta("export absent -o out.xlsx --swift-compat").exits(2);
    sandbox.passdelta("export absent -o no/out.html").exits(1).assert_says("cannot write no/out");
}
