//! Reads LLVM's remarks, as clang, lld and rustc print them.

use std::sync::LazyLock;

use regex::Regex;

use crate::compilers::remarks::{MachineSize, Optimization, Remark, Remarks};

pub const CLANG: Remarks = Remarks {
    flags: "-Rpass=loop-vectorize|loop-unroll|inline -Rpass-missed=loop-vectorize|loop-unroll|inline \
            -Rpass-analysis=loop-vectorize -fno-caret-diagnostics",
    read,
    // Debug values would count as instructions.
    machine_flags: "-g0 -Rpass-analysis=size-info -fno-caret-diagnostics",
    read_machine_sizes,
};

pub const RUSTC: Remarks = Remarks {
    flags: "-Cremark=loop-vectorize -Cremark=loop-unroll -Cremark=inline",
    machine_flags: "-Cdebuginfo=0 -Cremark=size-info",
    ..CLANG
};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

fn read(printed: &str) -> Vec<Remark> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?m)^(?:[\w.-]+: )?(?:remark: )?([^:\n]+):([0-9]+):[0-9]+(?:: remark| [\w-]+ \(\w+\))?: (.*?)(?: \[-R[^\]\n]*\])?$",
        )
    });
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^'?([^' ]+)'? (not |will not be )?inlined into "));
    let remark = |found: regex::Captures| {
        let (_, [file, line, text]) = found.extract();
        let call = CALL.captures(text);
        let says = |words: &[&str]| words.iter().any(|words| text.contains(words));
        let (optimization, was_done) = match &call {
            Some(call) => (Optimization::Inlined, call.get(2).is_none()),
            None if says(&["vectorized loop"]) => (Optimization::Vectorized, true),
            None if says(&["not vectorized", "vectorization is not"]) => {
                (Optimization::Vectorized, false)
            }
            None if says(&["unrolled loop", "peeled loop"]) => (Optimization::Unrolled, true),
            None if says(&["nable to", "not unroll"]) && says(&["unroll"]) => {
                (Optimization::Unrolled, false)
            }
            None => return None,
        };
        let text = text.split(" at callsite ").next().unwrap_or(text).to_owned();
        let callee = call.map(|call| call[1].to_owned());
        Some(Remark {
            file: file.to_owned(),
            line: line.parse().ok()?,
            optimization,
            was_done,
            callee,
            text,
        })
    };
    LINE.captures_iter(printed).filter_map(remark).collect()
}

fn read_machine_sizes(printed: &str) -> Vec<MachineSize> {
    let size = |line: &str| {
        let (start, counts) = line.split_once(": MI Instruction count changed from ")?;
        let (pass, symbol) = start.split_once(": Function: ")?;
        let instructions = counts.split([' ', ';']).nth(2)?.parse().ok()?;
        Some(MachineSize {
            pass: pass.rsplit(": ").next()?.to_owned(),
            symbol: symbol.to_owned(),
            instructions,
        })
    };
    printed.lines().filter_map(size).collect()
}
