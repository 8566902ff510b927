//! Checks stack frames against `-fstack-usage`, and depths against a run that paints the stack.

use std::collections::{BTreeMap, HashMap};

use super::{CommandExt, Sandbox, names_in};

pub type Line = HashMap<String, String>;

pub fn size_csv(sandbox: &Sandbox, words: &str) -> Vec<Line> {
    let text = sandbox.passdelta(&format!("size {words} --csv")).ok().stdout;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

pub fn number(line: &Line, column: &str) -> u64 {
    line[column].parse().unwrap()
}

/// Compares each object here that has a `.su` file. `return_address` is what that file leaves out.
/// Returns how many functions were compared, and the names of those that differ.
pub fn compare_frames(sandbox: &Sandbox, return_address: u64) -> (usize, Vec<String>) {
    let (mut compared, mut differing) = (0, Vec::new());
    for stem in names_in(sandbox.root()).iter().filter_map(|name| name.strip_suffix(".su")) {
        let text = sandbox.read(format!("{stem}.su"));
        let mut expected: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for line in text.lines() {
            let [place, bytes, kind] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let bytes = bytes.parse::<u64>().unwrap() + return_address;
            // Of a dynamic frame, compilers count different parts.
            let name = place.rsplit(':').next().unwrap();
            expected.entry(name).or_default().push((kind != "dynamic").then_some(bytes));
        }
        for line in size_csv(sandbox, &format!("{stem}.o --of stack")) {
            let symbol = &*line["symbol"];
            let unnumbered =
                symbol.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.');
            let Some(right) =
                expected.get(symbol).or(unnumbered.and_then(|name| expected.get(name)))
            else {
                continue;
            };
            compared += 1;
            if !right.contains(&(line["kind"] == "static").then(|| number(&line, "bytes"))) {
                differing.push(symbol.to_owned());
            }
        }
    }
    (compared, differing)
}

/// `compiler` also links. `runner` starts a program of its target.
pub fn assert_depth_matches_paint(compiler: &str, runner: &str) {
    let sandbox = Sandbox::with_fixture("memory");
    let build = format!("{compiler} -static -nostdlib -fno-stack-protector painted.c -o painted");
    sandbox.line(&build).ok();
    sandbox.line("sh -c").arg(format!("{runner} ./painted >used")).ok();
    let used = u64::from(u32::from_le_bytes(sandbox.bytes("used").try_into().unwrap()));
    let path = size_csv(&sandbox, "painted --of stack --from task");
    let names: Vec<_> = path.iter().map(|line| &*line["name"]).collect();
    assert_eq!(names, ["task", "passes_on", "deep", "leaf"], "{compiler}");
    assert_eq!(path[0]["lower_bound_because"], "", "{compiler}");
    // The last frame may end in padding that nothing writes.
    let depth = number(&path[0], "depth");
    assert!((used..used + 16).contains(&depth), "{compiler}: {depth}, and the run used {used}");
}
