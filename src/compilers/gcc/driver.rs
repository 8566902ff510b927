//! `gcc` and `g++` themselves. They hold no optimizer, but are the commands that a build gives.

use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::dialect::{AGAINST_SURVEY_IN_C, Dialect, Setting};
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
    against_survey: AGAINST_SURVEY_IN_C,
    survey: |arguments| {
        if arguments.has("-fprofile-use -fauto-profile") && arguments.has("-flto") {
            "-g -gno-split-dwarf -fopt-info-loop-vec-optimized -Wl,--unique=.text.hot*"
        } else {
            "-g -gno-split-dwarf -fopt-info-loop-vec-optimized"
        }
    },
    loop_pragma: |remark| {
        // Older versions ignore this one.
        let against_vectors = remark.contains("loop vectorized").then_some("#pragma GCC novector");
        against_vectors.or(remark.contains("unrolled").then_some("#pragma GCC unroll 1"))
    },
    settings: &[
        Setting::plain("-Os"),
        Setting::GC_SECTIONS,
        Setting::against("-fno-unroll-loops -fno-peel-loops", "cunroll cunrolli loop2_unroll"),
        Setting::against("-fno-tree-vectorize", "vect"),
        Setting::against("-fno-unswitch-loops", "unswitch"),
        Setting::against("-fno-inline-functions", "inline"),
        Setting::plain("-flto"),
        Setting::NO_UNWIND_TABLES,
    ],
    remarks: Some(&super::remarks::REMARKS),
    pass_dumps: Some(&super::remarks::DUMPS),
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
