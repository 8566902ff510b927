//! `gcc` and `g++` themselves. They hold no optimizer, but are the commands that a build gives.

use crate::compilers::arguments::{Arguments, Syntax, as_text, is_listed};
use crate::compilers::dialect::{Dialect, Setting};
use crate::compilers::response_file::ResponseFiles;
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

static DIALECT: Dialect = Dialect {
    name: "gcc",
    is_source: |input| {
        is_listed("c cc cpp cxx c++ C i ii", &as_text(input.extension().unwrap_or_default()))
    },
    survey: |arguments| match arguments.has("-fprofile-use -fauto-profile")
        && arguments.has("-flto")
    {
        true => "-g -gno-split-dwarf -fopt-info-loop-vec-optimized -Wl,--unique=.text.hot*",
        false => "-g -gno-split-dwarf -fopt-info-loop-vec-optimized",
    },
    loop_pragma: |remark| match remark.contains("loop vectorized") {
        // Older versions ignore it.
        true => Some("#pragma GCC novector"),
        false => remark.contains("unrolled").then_some("#pragma GCC unroll 1"),
    },
    settings: &[
        Setting::of("-Os"),
        Setting::GC_SECTIONS,
        Setting::against("-fno-unroll-loops -fno-peel-loops", "cunroll cunrolli loop2_unroll"),
        Setting::against("-fno-tree-vectorize", "vect"),
        Setting::against("-fno-unswitch-loops", "unswitch"),
        Setting::against("-fno-inline-functions", "inline"),
        Setting::of("-flto"),
        Setting::NO_UNWIND_TABLES,
    ],
    ..Dialect::plain(&SYNTAX)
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
        let outputs = match arguments.path("-o --output") {
            _ if arguments.has("-E -M -MM -fsyntax-only") => Vec::new(),
            Some(output) => vec![output],
            None if arguments.has("-c") => arguments.inputs().map(source::default_object).collect(),
            None if arguments.has("-S") => Vec::new(),
            None => vec!["a.out".into()],
        };
        let work = Work::of(arguments, outputs)?;
        // What is left after the compiler proper is the assembler.
        Some(if work.phase == Phase::Link {
            work
        } else {
            Work { phase: Phase::CodeGeneration, ..work }
        })
    }
}
