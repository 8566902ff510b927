//! Reads what GCC prints for `-fopt-info`, and its dumps of single passes.

use std::sync::LazyLock;

use regex::Regex;

use crate::compilers::remarks::{DumpedPass, Optimization, PassDumps, Remark, Remarks};

pub const REMARKS: Remarks = Remarks {
    flags: "-fopt-info-loop-vec-inline-optimized-missed",
    read,
    machine_flags: "",
    read_machine_sizes: |_| Vec::new(),
};

pub const DUMPS: PassDumps = PassDumps {
    dump_flag: |pass, file| format!("-fdump-{}={file}", option_name(pass)),
    off_flag: |pass| format!("-fdisable-{}", option_name(pass)),
    function_text,
};

fn read(printed: &str) -> Vec<Remark> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^([^:\n]+):([0-9]+):[0-9]+: (optimized|missed): +(.*)")
            .expect("it is valid")
    });
    // GCC puts a number after each function's name.
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:Inlin(?:ing|ed) |(?:not inlinable|will not early inline): .*?/[0-9]+ ?-> ?)(.*?)/[0-9]+").expect("it is valid")
    });
    let mut remarks: Vec<Remark> = Vec::new();
    let mut lacks_reason = false;
    for found in LINE.captures_iter(printed) {
        let (_, [file, line, outcome, text]) = found.extract();
        let (was_done, callee) =
            (outcome == "optimized", CALL.captures(text).map(|call| call[1].to_owned()));
        // The reason follows in a remark of its own, at the statement that is in the way.
        if let Some(last) =
            remarks.last_mut().filter(|_| std::mem::take(&mut lacks_reason) && !was_done)
        {
            text.clone_into(&mut last.text);
            continue;
        }
        lacks_reason = text.starts_with("couldn't vectorize loop");
        let optimization = match () {
            () if callee.is_some() => Optimization::Inlined,
            () if lacks_reason || text.starts_with("loop vectorized") => Optimization::Vectorized,
            () if was_done && text.contains("unrolled") => Optimization::Unrolled,
            () => continue,
        };
        let (file, text, line) = (file.to_owned(), text.to_owned(), line.parse().unwrap_or(0));
        remarks.push(Remark { file, line, optimization, was_done, callee, text });
    }
    remarks
}

/// Such as `tree-cunroll` or `ipa-inline`.
fn option_name(pass: &DumpedPass) -> String {
    let kind = if pass.is_machine_pass || pass.name == "expand" {
        "rtl"
    } else if pass.is_on_function && !pass.stage.contains("IPA") {
        "tree"
    } else {
        "ipa"
    };
    format!("{kind}-{}", pass.name.strip_prefix("ipa-").unwrap_or(&pass.name))
}

/// Each function starts with `;; Function NAME (SYMBOL, ...`. The pass's own notes come first, and
/// the body last.
fn function_text(dump: &str, symbol: &str) -> String {
    let is_its = |part: &&str| {
        let header = part.lines().next().unwrap_or_default();
        [format!("({symbol},"), format!("(*{symbol},")].iter().any(|name| header.contains(name))
    };
    let part = dump.split(";; Function ").filter(is_its).last().unwrap_or_default();
    let lines: Vec<_> = part.lines().skip(1).collect();
    let start =
        lines.iter().rposition(|line| *line == "{").map_or(0, |brace| brace.saturating_sub(1));
    lines[start..].join("\n").trim().to_owned() + "\n"
}
