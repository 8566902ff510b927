//! The saved output of Swift's compiler, and a reading of it that shares no code with passdelta.

use crate::common::{Sandbox, unpacked_fixture};

pub const PROGRAMS: [&str; 3] = ["closures", "generics", "loops_g"];

/// A file such as `closures/all.csv`.
pub fn saved(name: &str) -> String {
    unpacked_fixture(&format!("swift/{name}"))
}

/// Holding that file as `in.csv`.
pub fn sandbox_with(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", saved(name));
    sandbox
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SwiftRow {
    pub kind: String,
    pub counter: String,
    pub stage: String,
    pub transform: String,
    pub number: String,
    /// Delta, old and new, or the one value.
    pub figures: Vec<String>,
    pub symbol: String,
}

impl SwiftRow {
    pub fn old_and_new(&self) -> (i64, i64) {
        (self.figures[1].parse().unwrap(), self.figures[2].parse().unwrap())
    }
}

/// Without durations.
pub fn swift_rows(text: &str) -> Vec<SwiftRow> {
    let row = |line: &str| {
        let fields: Vec<_> = line.split(", ").map(str::to_owned).collect();
        let [kind, counter, stage, transform, number, figures @ .., _, symbol] = &fields[..] else {
            panic!("{line}");
        };
        let [kind, counter, stage, transform, number, symbol] =
            [kind, counter, stage, transform, number, symbol].map(String::clone);
        SwiftRow { kind, counter, stage, transform, number, figures: figures.to_vec(), symbol }
    };
    text.lines().filter(|line| !line.is_empty()).map(row).collect()
}

/// A whole compile in Swift's syntax: `f` grows, and `g` is deleted.
pub const SMALL: &str = "\
function_history, block, SILGen Passes, SILGenCleanup, 0, 1, 500, $s4demo1fyyF
function_history, inst, SILGen Passes, SILGenCleanup, 0, 10, 500, $s4demo1fyyF
function_history, block, SILGen Passes, SILGenCleanup, 0, 1, 500, $s4demo1gyyF
function_history, inst, SILGen Passes, SILGenCleanup, 0, 6, 500, $s4demo1gyyF

module, block, SILGen Passes, SILGenCleanup, 0, 0.00000000, 0, 2, 500,\x20
module, inst, SILGen Passes, SILGenCleanup, 0, 0.00000000, 0, 16, 500,\x20
module, functions, SILGen Passes, SILGenCleanup, 0, 0.00000000, 0, 2, 500,\x20
function_history, block, MidLevel,Function, PerfInliner, 7, 1, 900, $s4demo1fyyF
function_history, inst, MidLevel,Function, PerfInliner, 7, 14, 900, $s4demo1fyyF

function, inst, MidLevel,Function, PerfInliner, 7, 40.00000000, 10, 14, 900, $s4demo1fyyF

module, inst, MidLevel,Function, PerfInliner, 7, 25.00000000, 16, 20, 900,\x20
function_history, block, LateLoopOpt, DeadFunctions, 9, 0, 70, $s4demo1gyyF
function_history, inst, LateLoopOpt, DeadFunctions, 9, 0, 70, $s4demo1gyyF

function, block, LateLoopOpt, DeadFunctions, 9, -100.00000000, 1, 0, 70, $s4demo1gyyF
function, inst, LateLoopOpt, DeadFunctions, 9, -100.00000000, 6, 0, 70, $s4demo1gyyF

module, block, LateLoopOpt, DeadFunctions, 9, -50.00000000, 2, 1, 70,\x20
module, inst, LateLoopOpt, DeadFunctions, 9, -30.00000000, 20, 14, 70,\x20
module, functions, LateLoopOpt, DeadFunctions, 9, -50.00000000, 2, 1, 70,\x20
";
