//! What a compiler says about the loops and calls that it did or did not optimize.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimization {
    Vectorized,
    Unrolled,
    Inlined,
}

impl Optimization {
    /// The one that a pass of this name does.
    pub fn of_pass(pass: &str) -> Option<Self> {
        let name = pass.to_lowercase();
        let kinds =
            [("vect", Self::Vectorized), ("unroll", Self::Unrolled), ("inline", Self::Inlined)];
        kinds.into_iter().find(|(part, _)| name.contains(part)).map(|(_, kind)| kind)
    }

    pub fn name(self) -> &'static str {
        ["vectorized", "unrolled", "inlined"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// As the compiler spells it.
    pub file: String,
    pub line: usize,
    pub optimization: Optimization,
    pub was_done: bool,
    /// For a call.
    pub callee: Option<String>,
    /// The compiler's own words.
    pub text: String,
}

/// A machine pass has changed the number of a function's instructions.
pub struct MachineSize {
    pub pass: String,
    pub symbol: String,
    pub instructions: u64,
}

/// How to make a compiler print these, and how to read them.
pub struct Remarks {
    pub flags: &'static str,
    pub read: fn(&str) -> Vec<Remark>,
    /// Empty for a compiler whose probe counts machine passes anyway.
    pub machine_flags: &'static str,
    pub read_machine_sizes: fn(&str) -> Vec<MachineSize>,
}

/// How a compiler writes a function's text after one of its passes.
pub struct PassDumps {
    /// The flag that writes the dump of a pass into a file.
    pub dump_flag: fn(&DumpedPass, &str) -> String,
    /// The flag that turns the pass off.
    pub off_flag: fn(&DumpedPass) -> String,
    /// The part of a dump that is about the function with this symbol.
    pub function_text: fn(&str, &str) -> String,
}

pub struct DumpedPass {
    pub name: String,
    pub stage: String,
    /// It ran on one function.
    pub is_on_function: bool,
    pub is_machine_pass: bool,
}
