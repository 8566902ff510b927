//! The Cranelift example, against counts taken from Cranelift's printed IR.

#[allow(dead_code, reason = "its `main` is not called here")]
#[path = "../../examples/cranelift.rs"]
mod example;

use std::collections::BTreeMap;
use std::fs;

use clap::Parser;

use crate::common::Row;
use crate::toy::lines;

const REFERENCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/cranelift/references.clif");

/// Standard output and the tables.
fn run(words: &[&str]) -> Result<(String, String), String> {
    let arguments = example::Arguments::parse_from(["cranelift"].iter().chain(words));
    let mut out = Vec::new();
    let tables = arguments.run(&mut out).map_err(|error| error.to_string())?;
    Ok((String::from_utf8(out).unwrap(), tables))
}

fn rows(input: &[&str], flags: &[&str]) -> Vec<Row> {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(&[input, flags, &["--stats-output-file", file.path().to_str().unwrap()]].concat()).unwrap();
    crate::toy::rows(&fs::read_to_string(file.path()).unwrap())
}

/// Every count that is not zero, by symbol and counter. The module's have no symbol.
type State = BTreeMap<(String, String), u64>;

fn count_text(clif: &str) -> State {
    let mut state = State::new();
    let (mut function, mut is_in_block) = ("", false);
    for line in clif.lines().map(|line| line.split(';').next().unwrap().trim()) {
        let words: Vec<_> = line.split_whitespace().collect();
        let mut counters = Vec::new();
        match words[..] {
            ["function", signature, ..] => {
                function = signature.split('(').next().unwrap().trim_start_matches('%');
                is_in_block = false;
                *state.entry((String::new(), "functions".into())).or_default() += 1;
            }
            [first, ..] if first.starts_with("block") => {
                is_in_block = true;
                counters.push("block".to_owned());
            }
            // `v1 -> v0` is an alias.
            [] | ["}"] | [_, "->", _] => {}
            _ if is_in_block => {
                let instruction = line.split_once(" = ").map_or(line, |(_, rest)| rest);
                let opcode = instruction.split([' ', '.']).next().unwrap();
                counters.extend(["inst".to_owned(), format!("inst_{opcode}")]);
            }
            _ => {}
        }
        for counter in counters {
            for symbol in ["", function] {
                *state.entry((symbol.into(), counter.clone())).or_default() += 1;
            }
        }
    }
    state
}

#[test]
fn counts_equal_those_of_the_printed_ir_after_each_pass() {
    for input in [&[][..], &[REFERENCES]] {
        let rows = rows(input, &["--stats-dump-all", "--stats-only-instructions=all", "--verify"]);
        for pass in ["inline", "remove_dead_functions", "egraph"] {
            assert!(rows.iter().any(|row| row.transform == pass), "{pass} changed nothing");
        }
        let mut state = State::new();
        // Passes after the last row must have changed nothing.
        for number in (0..=rows.last().unwrap().pass_number).chain([u64::MAX]) {
            for row in rows.iter().filter(|row| row.pass_number == number && row.kind != "function")
            {
                state.insert((row.symbol.clone(), row.counter.clone()), row.new as u64);
            }
            state.retain(|_, count| *count > 0);
            let (printed, _) =
                run(&[input, &["--print", "--stop-after", &number.to_string()]].concat()).unwrap();
            assert_eq!(state, count_text(&printed), "after pass {number}:\n{printed}");
        }
    }
}

#[test]
fn only_functions_that_nothing_reaches_are_removed() {
    let rows = rows(&[REFERENCES], &["--stats-dump-all"]);
    let removed =
        rows.iter().filter(|row| row.kind == "function" && row.counter == "inst" && row.new == 0);
    let mut removed: Vec<_> = removed.map(|row| &row.symbol).collect();
    removed.sort();
    assert_eq!(removed, ["dead", "forward", "only_dead_calls", "u0:1"]);
}

#[test]
fn the_flags_choose_rows_and_tables() {
    let followed = rows(&[], &["--stats-only-function", "norm"]);
    let sizes =
        followed.iter().filter(|row| row.counter == "inst").map(|row| (&*row.transform, row.new));
    assert_eq!(
        Vec::from_iter(sizes),
        [("(input)", 4), ("inline", 8), ("remove_dead_functions", 0)]
    );

    let (_, tables) =
        run(&[REFERENCES, "--stats-inlining", "--stats-constants", "--counters"]).unwrap();
    for line in [
        "2 inline Number of calls inlined",
        "1 signatures differ",
        "1 not inlined still indirect",
        "1 pointed_at defined symbol",
    ] {
        assert!(lines(&tables).contains(&line.into()), "{line} is not in\n{tables}");
    }
}

#[test]
fn a_file_that_is_not_valid_clif_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, cause) in [
        ("", "no function"),
        ("function %f( {", "expected"),
        ("function %f() -> i32 {\nblock0:\n return\n}", "f: "),
    ] {
        fs::write(&file, text).unwrap();
        let error = run(&[file.path().to_str().unwrap()]).unwrap_err();
        assert!(error.contains("cannot read") && error.contains(cause), "{error}");
    }
}
