//! Judges `passdelta size` by llvm-size, llvm-nm and llvm-symbolizer.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use super::{CommandExt, Sandbox, UNATTRIBUTED, parse_csv};

pub const RECORDED_KEYS: [&str; 5] = ["symbol", "section", "crate", "file", "generic"];

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct SizeRow {
    pub artifact: String,
    pub name: String,
    pub symbol: String,
    pub kind: String,
    pub bytes: u64,
    pub copies: u64,
    pub blamed_pass: String,
    pub compiled: String,
    pub aliases: String,
}

pub fn size_rows(sandbox: &Sandbox, input: &str, key: &str) -> Vec<SizeRow> {
    parse_csv(&sandbox.passdelta(&format!("size {input} --by {key} --csv")).ok().stdout)
}

pub fn sum(rows: &[SizeRow], wanted: impl Fn(&SizeRow) -> bool) -> u64 {
    rows.iter().filter(|row| wanted(row)).map(|row| row.bytes).sum()
}

/// `text + data`, and `bss`.
pub fn llvm_size(sandbox: &Sandbox, file: &str) -> (u64, u64) {
    let text = sandbox.line(&format!("llvm-size-22 --totals {file}")).ok().stdout;
    let totals: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
    let [text, data, bss] = [0, 1, 2].map(|column| totals[column].parse::<u64>().unwrap());
    (text + data, bss)
}

/// The name, address and size of each function that has a size.
pub fn llvm_functions(sandbox: &Sandbox, file: &str) -> Vec<(String, u64, u64)> {
    let text = sandbox.line(&format!("llvm-nm-22 -S -t d --defined-only {file}")).ok().stdout;
    let function = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        [address, size, "t" | "T" | "W", name] => {
            Some((name.to_owned(), address.parse().ok()?, size.parse().ok()?))
        }
        _ => None,
    };
    text.lines().filter_map(function).filter(|&(.., size)| size > 0).collect()
}

#[track_caller]
pub fn assert_adds_up(sandbox: &Sandbox, input: &str, file: &str, keys: &[&str]) {
    let expected = llvm_size(sandbox, file);
    for key in keys {
        let rows = size_rows(sandbox, input, key);
        let sums = (sum(&rows, |row| row.kind != "bss"), sum(&rows, |row| row.kind == "bss"));
        assert_eq!(sums, expected, "{file} by {key}");
    }
}

/// `named` is the artifact, or the same unstripped.
#[track_caller]
pub fn assert_function_sizes(sandbox: &Sandbox, input: &str, named: &str) {
    let mut sizes: HashMap<String, Vec<u64>> = HashMap::new();
    for row in size_rows(sandbox, input, "symbol") {
        for name in row.aliases.split(' ').chain([&*row.symbol]) {
            sizes.entry(name.to_owned()).or_default().push(row.bytes);
        }
    }
    let functions = llvm_functions(sandbox, named);
    assert!(!functions.is_empty(), "{named}");
    let wrong = functions.iter().filter(|(name, address, size)| {
        // Assembly may have one function inside another, whose bytes then count once.
        let holds_another = functions
            .iter()
            .any(|(_, start, own)| (*address..address + size).contains(start) && own != size);
        !sizes.get(name).is_some_and(|sizes| sizes.contains(size) || holds_another)
    });
    let wrong: Vec<_> = wrong.map(|function| (function, sizes.get(&function.0))).collect();
    assert!(
        wrong.is_empty(),
        "{} wrong in {named}: {:?}",
        wrong.len(),
        &wrong[..wrong.len().min(5)]
    );
}

#[track_caller]
pub fn assert_matches_llvm(sandbox: &Sandbox, input: &str, file: &str) {
    assert_adds_up(sandbox, input, file, &RECORDED_KEYS);
    assert_function_sizes(sandbox, input, file);
}

/// At most 2% of code and 10% of all bytes.
#[track_caller]
pub fn assert_mostly_attributed(sandbox: &Sandbox, input: &str, key: &str) {
    let rows = size_rows(sandbox, input, key);
    for (kinds, limit) in [(&["code"][..], 2), (&["code", "rodata", "data"], 10)] {
        let counts = |row: &SizeRow| kinds.contains(&&*row.kind);
        let (all, unknown) =
            (sum(&rows, counts), sum(&rows, |row| counts(row) && row.name == UNATTRIBUTED));
        assert!(100 * unknown <= limit * all, "{unknown} of {all} bytes of {kinds:?} by {key}");
    }
}

/// The innermost frame of every byte of every function.
fn symbolize(sandbox: &Sandbox, file: &str) -> Vec<serde_json::Value> {
    let is_thumb = sandbox.bytes(file)[18] == 40;
    let mut symbols = BTreeMap::new();
    for (name, address, size) in llvm_functions(sandbox, file) {
        let start = if is_thumb { address & !1 } else { address };
        symbols.extend((start..start + size).map(|address| (address, name.clone())));
    }
    let lines: String = symbols.keys().map(|address| format!("{address:#x}\n")).collect();
    sandbox.write("addresses", lines);
    let addresses = File::open(sandbox.path("addresses")).unwrap();
    let symbolizer = format!("llvm-symbolizer-22 --functions=short --output-style=JSON -e {file}");
    let frames = sandbox.line(&symbolizer).stdin(addresses).ok().stdout;
    let innermost = |(line, symbol): (&str, String)| {
        let mut frame =
            serde_json::from_str::<serde_json::Value>(line).unwrap()["Symbol"][0].take();
        if frame["FunctionName"] == "" {
            frame["FunctionName"] = symbol.into();
        }
        frame
    };
    frames.lines().zip(symbols.into_values()).map(innermost).collect()
}

/// For a program whose functions have C names. Lines also cover the padding between functions,
/// which the oracle does not ask about.
#[track_caller]
pub fn assert_agrees_with_symbolizer(sandbox: &Sandbox, input: &str, file: &str) {
    assert_adds_up(sandbox, input, file, &["inlined", "line"]);
    let (mut functions, mut lines) = (BTreeMap::new(), BTreeMap::new());
    let last_part = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    for frame in symbolize(sandbox, file) {
        let text = |field: &str| frame[field].as_str().unwrap();
        let name = text("FunctionName").split('.').next().unwrap();
        *functions.entry(name.to_owned()).or_insert(0) += 1;
        if frame["Line"] != 0 {
            *lines
                .entry(format!("{}:{}", last_part(text("FileName")), frame["Line"]))
                .or_insert(0) += 1;
        }
    }
    assert!(lines.len() > 5 && functions.len() > 2, "{file}");
    let code_by = |key| {
        let mut sums = BTreeMap::new();
        for row in size_rows(sandbox, input, key).iter().filter(|row| row.kind == "code") {
            *sums.entry(last_part(&row.name)).or_insert(0) += row.bytes;
        }
        sums
    };
    let mut ours = code_by("inlined");
    let padding = ours.remove(UNATTRIBUTED).unwrap_or(0);
    // The symbolizer may choose another of a function's aliases.
    let only_in = |one: &BTreeMap<String, u64>, other: &BTreeMap<String, u64>| {
        let differing = one.iter().filter(|(name, bytes)| other.get(*name) != Some(bytes));
        differing.map(|(name, bytes)| (name.clone(), *bytes)).collect::<Vec<_>>()
    };
    let (extra, missing) = (only_in(&ours, &functions), only_in(&functions, &ours));
    let total = |list: &[(String, u64)]| list.iter().map(|(_, bytes)| bytes).sum::<u64>();
    let are_aliases = extra.iter().all(|(name, _)| !functions.contains_key(name));
    assert!(are_aliases && total(&extra) == total(&missing), "{file}: {extra:?}, not {missing:?}");
    let (ours, mut surplus) = (code_by("line"), 0);
    for (line, bytes) in lines {
        let found = ours.get(&line).copied().unwrap_or(0);
        assert!(found >= bytes, "{file}: {line} has {found} bytes, not {bytes}");
        surplus += found - bytes;
    }
    assert!(surplus <= padding, "{file}: {surplus} bytes too many");
}

/// Records a shell command as `kept`.
#[track_caller]
pub fn record_script(sandbox: &Sandbox, script: &str) {
    let run = sandbox.passdelta("--record kept -- sh -ec").arg(script).ok();
    assert!(!run.stderr.contains("warning"), "{script}: {}", run.stderr);
}

/// The one row with this name.
#[track_caller]
pub fn only_row<'r>(rows: &'r [SizeRow], name: &str) -> &'r SizeRow {
    match rows.iter().filter(|row| row.name == name).collect::<Vec<_>>()[..] {
        [row] => row,
        _ => panic!("not one {name} in {rows:#?}"),
    }
}

/// The size of each symbol that has one. Namesakes are added.
pub fn llvm_symbol_sizes(sandbox: &Sandbox, file: &str) -> BTreeMap<String, u64> {
    let text = sandbox.line(&format!("llvm-nm-22 -S -t d --defined-only {file}")).ok().stdout;
    let mut sizes = BTreeMap::new();
    for line in text.lines() {
        if let [_, size, _, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            *sizes.entry(name.to_owned()).or_default() += size.parse::<u64>().unwrap();
        }
    }
    sizes
}
