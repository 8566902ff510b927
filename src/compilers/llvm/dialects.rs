//! How clang's and rustc's commands run again, and what can be tried in them.

use super::{remarks, rustc, self_profile, time_settings, time_trace, tool};
use crate::compilers::arguments::{Arguments, is_listed};
use crate::compilers::dialect::{ColdMarking, Dialect, Directive, FlagChange};
use crate::compilers::setting::{Risk, Setting, has_linker_option, rank_of_level};

const IF_CLANG: &str = "#if defined(__clang__)";
const WHOLE_LOOP: Directive = Directive {
    guard: IF_CLANG,
    text: "#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)",
};

pub const CLANG: Dialect = Dialect {
    name: "clang",
    tolerant_flag: Some("-Qunused-arguments"),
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
        is_done.iter().any(|words| remark.contains(words)).then_some(&WHOLE_LOOP)
    },
    call_attribute: Some(Directive {
        guard: "#if defined(__clang__) && __clang_major__ >= 17",
        text: "[[clang::noinline]]",
    }),
    cold_marking: Some(ColdMarking::Around([
        Directive {
            guard: IF_CLANG,
            text: "#pragma clang attribute push(__attribute__((__minsize__)), apply_to = function)",
        },
        Directive { guard: IF_CLANG, text: "#pragma clang attribute pop" },
    ])),
    settings: &[
        Setting::GC_SECTIONS,
        Setting::at_link("-flto"),
        Setting::PACKED_RELOCATIONS,
        Setting::at_link("-Wl,--icf=safe"),
        Setting::level("-Os"),
        Setting::level("-Oz"),
        Setting::level("-O2"),
        Setting::against("-mllvm -inline-threshold=10", "InlinerPass"),
        Setting::against("-fno-unroll-loops", "LoopUnrollPass LoopFullUnrollPass"),
        Setting::against("-fno-vectorize -fno-slp-vectorize", "LoopVectorizePass"),
        Setting::against("-mllvm -unswitch-threshold=0", "SimpleLoopUnswitchPass"),
        Setting::slower("-mllvm -enable-machine-outliner"),
        Setting::slower("-mllvm -disable-machine-licm"),
        Setting::NO_UNWIND_TABLES,
        Setting::NO_ASSERTIONS,
    ],
    time_settings: time_settings::CLANG,
    timers: Some(&time_trace::TIMERS),
    remarks: Some(&remarks::CLANG),
    ..Dialect::like_gcc(&tool::CLANG)
};

fn rustc_has_flag(arguments: &Arguments, flag: &str) -> bool {
    let (name, value) = flag.trim_start_matches("-C").split_once('=').unwrap_or_default();
    let own = rustc::codegen_option(arguments, name);
    match name {
        // It only makes way for LTO.
        "embed-bitcode" => true,
        "lto" => own.is_some_and(|own| is_listed("fat yes y on true", own)),
        "opt-level" => rank_of_level(own.unwrap_or_default()) >= rank_of_level(value),
        "link-arg" => has_linker_option(arguments, flag),
        _ => own == Some(value),
    }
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
        Setting::at_link("-Clto=fat -Cembed-bitcode=yes").in_profile("lto = \"fat\""),
        Setting::safe("-Ccodegen-units=1").in_profile("codegen-units = 1"),
        Setting::packed_relocations("-Clink-arg=-Wl,-z,pack-relative-relocs"),
        // Rust gives no function an address of its own.
        Setting::at_link("-Clink-arg=-Wl,--icf=all"),
        Setting::level("-Copt-level=z").in_profile("opt-level = \"z\""),
        Setting::level("-Copt-level=s").in_profile("opt-level = \"s\""),
        Setting {
            risk: Risk::Behaviour("a panic ends the program without unwinding"),
            ..Setting::safe("-Cpanic=abort").in_profile("panic = \"abort\"")
        },
    ],
    has_flag: rustc_has_flag,
    keep_symbols: |arguments| {
        let strips = rustc::codegen_option(arguments, "strip") == Some("symbols");
        FlagChange {
            added: Vec::from_iter(strips.then(|| "-Cstrip=debuginfo".into())),
            removed: "",
        }
    },
    time_settings: time_settings::RUSTC,
    timers: Some(&self_profile::TIMERS),
    remarks: Some(&remarks::RUSTC),
    ..Dialect::plain(&tool::RUSTC)
};
