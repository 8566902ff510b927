//! `gcc` and `g++` themselves. They hold no optimizer, but are the commands that a build gives.

use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::dialect::{ColdMarking, Dialect, Directive};
use crate::compilers::response_file::ResponseFiles;
use crate::compilers::setting::{Risk, Setting};
use crate::compilers::time_setting::{Reach, TimeSetting, Topic};
use crate::compilers::work::Work;
use crate::compilers::{compiler, source};
use crate::recording::times::Phase;

const SYNTAX: Syntax = Syntax {
    separate: "-o --output -x -A -B -D -I -L -T -U -e -l -u -z -MF -MQ -MT -Xassembler -Xlinker \
        -Xpreprocessor -aux-info -dumpbase -dumpbase-ext -dumpdir -idirafter -imacros -imultilib \
        -include -iprefix -iquote -isysroot -isystem -iwithprefix -iwithprefixbefore -specs \
        --param --specs --sysroot -wrapper",
    joined: "-o -x -D -I -U -MF -MQ -MT",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

const NO_VECTORS: Directive = Directive {
    guard: "#if defined(__GNUC__) && __GNUC__ >= 14 && !defined(__clang__)",
    text: "#pragma GCC novector",
};
const NO_UNROLLING: Directive = Directive {
    guard: "#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)",
    text: "#pragma GCC unroll 1",
};

static DIALECT: Dialect = Dialect {
    name: "gcc",
    survey: |arguments| {
        if arguments.has("-fprofile-use -fauto-profile") && arguments.has("-flto") {
            "-g -gno-split-dwarf -fopt-info-loop-vec-optimized -Wl,--unique=.text.hot*"
        } else {
            "-g -gno-split-dwarf -fopt-info-loop-vec-optimized"
        }
    },
    loop_pragma: |remark| {
        let against_vectors = remark.contains("loop vectorized").then_some(&NO_VECTORS);
        against_vectors.or(remark.contains("unrolled").then_some(&NO_UNROLLING))
    },
    // `#pragma GCC optimize` would do for many functions, but some versions drop other flags with it.
    cold_marking: Some(ColdMarking::Attribute("__attribute__((__cold__))")),
    settings: &[
        Setting::at_link("-flto"),
        Setting::GC_SECTIONS,
        Setting::PACKED_RELOCATIONS,
        Setting::at_link("-Wl,--icf=safe"),
        Setting::level("-Os"),
        Setting::level("-Oz"),
        Setting::level("-O2"),
        Setting::against("-fno-inline-functions", "inline"),
        Setting::against("-fno-unroll-loops -fno-peel-loops", "cunroll cunrolli loop2_unroll"),
        Setting::against("-fno-tree-vectorize", "vect"),
        Setting::against("-fno-unswitch-loops", "unswitch"),
        Setting::slower("-fno-tree-dominator-opts"),
        Setting::slower("-fno-move-loop-invariants"),
        Setting::slower("-fno-tree-ter"),
        Setting::slower("-fno-schedule-insns2"),
        Setting::slower("-fno-gcse"),
        Setting::NO_UNWIND_TABLES,
        Setting::NO_ASSERTIONS,
    ],
    time_settings: &[
        TimeSetting::new(Topic::Lto, "-flto=auto", |arguments| {
            arguments.is_turned_on("-flto", "-fno-lto") && arguments.value("-flto").is_none()
        })
        .with_risk(Risk::None)
        .only_for(Reach::Links),
        TimeSetting::NO_LTO,
        TimeSetting::O2,
        TimeSetting::O1,
        TimeSetting::G1,
        TimeSetting::G0,
        TimeSetting::LLD,
        TimeSetting::MOLD,
    ],
    timers: Some(&super::time_report::TIMERS),
    remarks: Some(&super::remarks::REMARKS),
    pass_dumps: Some(&super::remarks::DUMPS),
    ..Dialect::like_gcc(&SYNTAX)
};

pub struct Driver;

impl compiler::Driver for Driver {
    fn executables(&self) -> &'static [&'static str] {
        &["*gcc", "*g++", "*cc", "*c++"]
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn work(&self, arguments: &Arguments) -> Option<Work> {
        let objects = arguments.inputs().map(source::default_object);
        let outputs = match arguments.path("-o --output") {
            _ if arguments.has("-E -M -MM -fsyntax-only") => Vec::new(),
            Some(output) => vec![output],
            None if arguments.has("-S") => objects.map(|path| path.with_extension("s")).collect(),
            None if arguments.has("-c") => objects.collect(),
            None => vec!["a.out".into()],
        };
        let work = Work::from_arguments(arguments, outputs)?;
        // What is left after the compiler proper is the assembler.
        Some(if work.phase == Phase::Link {
            work
        } else {
            Work { phase: Phase::CodeGeneration, ..work }
        })
    }
}
