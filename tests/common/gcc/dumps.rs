//! Compares a recording with the counts in `-fdump-tree-all` and `-fdump-rtl-all`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;

use passdelta::engine::trace::TraceReader;
use passdelta::engine::tracker::Tracker;

use crate::common::{CommandExt, Sandbox, names_in};

/// The dumps from before the baseline.
const LOWERING: &str = "original gimple omplower lower ehopt eh coro-lower-builtins cfg ompexp";

/// Blocks and instructions.
type Size = (u64, u64);

/// By whether it is RTL, pass and symbol.
fn recorded_sizes(sandbox: &Sandbox) -> HashMap<(bool, String, String), Size> {
    let mut sizes = HashMap::new();
    for name in names_in(sandbox.path("rec")).iter().filter(|name| name.ends_with(".trace.zst")) {
        let input =
            zstd::Decoder::new(File::open(sandbox.path("rec").join(name)).unwrap()).unwrap();
        let (info, mut reader) = TraceReader::open(BufReader::new(input)).unwrap();
        let is_rtl = info.ir_kind().0 == "RTL insns";
        let mut tracker = Tracker::default();
        while let Some(event) = reader.next_event().unwrap() {
            let Some(step) = tracker.apply(event) else { continue };
            let (pass, functions) = match is_rtl && step.is_baseline {
                true => ("expand", step.names.functions().collect()),
                false => (step.names.pass(step.run.pass), Vec::from_iter(step.run.function)),
            };
            for function in functions {
                let counts = step.tracker.counts(function);
                let key = (is_rtl, pass.to_owned(), step.names.symbol(function).to_owned());
                sizes.insert(key, (counts.blocks, counts.instructions));
            }
        }
    }
    sizes
}

/// The last body in one function's part of a dump. `goto <bb N>` and `else` only spell out edges.
fn gimple_size(text: &str) -> Option<Size> {
    let body = text.rsplit_once("\n{\n")?.1.split_once("\n}\n")?.0;
    let lines = body.lines().map(str::trim_start).skip_while(|line| !line.starts_with("<bb "));
    let (blocks, rest): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("<bb "));
    let is_statement = |line: &&&str| {
        !["", "else"].contains(line) && !line.starts_with("# ") && !line.starts_with("goto <bb ")
    };
    Some((blocks.len() as u64, rest.iter().filter(is_statement).count() as u64))
}

/// The last chain of insns in one function's part of a dump. Its first has 0 as the previous one.
fn rtl_size(text: &str) -> Option<Size> {
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with('(')).collect();
    let is_first = |line: &&str| line.starts_with("(note") && line.split(' ').nth(2) == Some("0");
    let chain = &lines[lines.iter().rposition(is_first)?..];
    let is_insn = |line: &&&str| {
        ["insn", "jump_insn", "call_insn"]
            .contains(&line[1..].split([' ', '/', ':']).next().unwrap())
    };
    let blocks = chain.iter().filter(|line| line.ends_with("NOTE_INSN_BASIC_BLOCK)")).count();
    Some((blocks as u64, chain.iter().filter(is_insn).count() as u64))
}

/// Compiles with `command`, and returns how many GIMPLE and RTL bodies were compared.
#[track_caller]
pub fn assert_counts_agree(sandbox: &Sandbox, command: &str) -> (usize, usize) {
    fs::create_dir(sandbox.path("dumps")).unwrap();
    sandbox.passdelta(&format!("--record rec --stats-modules -- {command} -o out")).ok();
    let dump = "-fdump-tree-all -fdump-rtl-all -fdump-ipa-inline -dumpdir dumps/";
    sandbox.line(&format!("{command} {dump} -o out")).ok();
    let recorded = recorded_sizes(sandbox);
    let (mut compared, mut differences) = ([0, 0], Vec::new());
    for file in fs::read_dir(sandbox.path("dumps")).unwrap() {
        let path = file.unwrap().path();
        let [pass, number] =
            [0, 1].map(|part| path.to_str().unwrap().rsplit('.').nth(part).unwrap());
        if LOWERING.split(' ').any(|lowering| lowering == pass) {
            continue;
        }
        let is_rtl = number.ends_with('r');
        let text = fs::read_to_string(&path).unwrap();
        let mut dumped = HashMap::new();
        for part in text.split(";; Function ").skip(1) {
            let before_number = part.split_once(", funcdef_no=").unwrap().0;
            let symbol = before_number.rsplit_once('(').unwrap().1.trim_start_matches('*');
            let size = if is_rtl { rtl_size(part) } else { gimple_size(part) };
            dumped.extend(size.map(|size| (symbol, size)));
        }
        for (symbol, size) in dumped {
            compared[usize::from(is_rtl)] += 1;
            let recorded_size = recorded.get(&(is_rtl, pass.to_owned(), symbol.to_owned()));
            if recorded_size != Some(&size) {
                differences.push(format!(
                    "{number}.{pass} {symbol}: {size:?}, recorded {recorded_size:?}"
                ));
            }
        }
    }
    differences.sort();
    assert!(differences.is_empty(), "of {compared:?}:\n{}", differences.join("\n"));
    compared.into()
}
