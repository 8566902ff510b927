//! How clang's and rustc's commands run again, and what can be tried in them.

use super::{remarks, rustc, tool};
use crate::compilers::dialect::{AGAINST_SURVEY_IN_C, Dialect, Setting};

pub const CLANG: Dialect = Dialect {
    name: "clang",
    tolerant_flag: Some("-Qunused-arguments"),
    against_survey: AGAINST_SURVEY_IN_C,
    survey: |arguments| {
        if arguments.value("-fuse-ld").is_some_and(|name| name.contains("lld")) {
            "-g -gdwarf-5 -gno-split-dwarf -Rpass=loop-unroll|loop-vectorize -Wl,-z,keep-text-section-prefix"
        } else {
            "-g -gdwarf-5 -gno-split-dwarf -Rpass=loop-unroll|loop-vectorize"
        }
    },
    profiled_loops: |arguments| {
        let profiles = "-fprofile-use -fprofile-instr-use -fprofile-sample-use -fauto-profile";
        arguments.has(profiles).then_some("-fno-unroll-loops -fno-vectorize")
    },
    loop_pragma: |remark| {
        let is_done = ["unrolled loop", "peeled loop", "vectorized loop", "interleaved loop"];
        let pragma = "#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)";
        is_done.iter().any(|words| remark.contains(words)).then_some(pragma)
    },
    settings: &[
        Setting::plain("-Oz"),
        Setting::GC_SECTIONS,
        Setting::against("-fno-unroll-loops", "LoopUnrollPass LoopFullUnrollPass"),
        Setting::against("-fno-vectorize -fno-slp-vectorize", "LoopVectorizePass"),
        Setting::against("-mllvm -unswitch-threshold=0", "SimpleLoopUnswitchPass"),
        Setting::plain("-Os"),
        Setting::NO_UNWIND_TABLES,
    ],
    remarks: Some(&remarks::CLANG),
    ..Dialect::plain(&tool::CLANG)
};

const fn profile(title: &'static str, flags: &'static str) -> Setting {
    Setting { title, ..Setting::plain(flags) }
}

pub const RUSTC: Dialect = Dialect {
    name: "rustc",
    caches: |arguments| {
        rustc::codegen_option(arguments, "incremental").into_iter().map(Into::into).collect()
    },
    listed_variables: rustc::variables_read_by_crate,
    readable_messages: rustc::readable_messages,
    against_survey: "--remap-path-prefix --remap-path-scope",
    survey: |arguments| match rustc::codegen_option(arguments, "profile-use") {
        Some(_) => {
            "-Cdebuginfo=1 -Cstrip=none -Csplit-debuginfo=off -Clink-arg=-Wl,-z,keep-text-section-prefix"
        }
        None => "-Cdebuginfo=1 -Cstrip=none -Csplit-debuginfo=off",
    },
    profiled_loops: |arguments| {
        rustc::codegen_option(arguments, "profile-use")
            .map(|_| "-Cno-vectorize-loops -Cllvm-args=-unroll-max-count=1")
    },
    settings: &[
        profile("lto = \"fat\"", "-Clto=fat -Cembed-bitcode=yes"),
        profile("opt-level = \"z\"", "-Copt-level=z"),
        Setting {
            caveat: Some("a panic ends the program at once, without destructors or catch_unwind"),
            ..profile("panic = \"abort\"", "-Cpanic=abort")
        },
        profile("codegen-units = 1", "-Ccodegen-units=1"),
        profile("opt-level = \"s\"", "-Copt-level=s"),
    ],
    remarks: Some(&remarks::RUSTC),
    ..Dialect::plain(&tool::RUSTC)
};
