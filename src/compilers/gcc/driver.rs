//! `gcc` and `g++` themselves. They hold no optimizer, but are the commands that a build gives.

use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::response_file::ResponseFiles;
use crate::compilers::{compiler, source};
use crate::compilers::work::Work;
use crate::recording::times::Phase;

pub const SYNTAX: Syntax = Syntax {
    separate: "-o --output -x -A -B -D -I -L -T -U -e -l -u -z -MF -MQ -MT -Xassembler -Xlinker \
        -Xpreprocessor -aux-info -dumpbase -dumpbase-ext -dumpdir -idirafter -imacros -imultilib \
        -include -iprefix -iquote -isysroot -isystem -iwithprefix -iwithprefixbefore -specs \
        --param --specs --sysroot -wrapper",
    joined: "-o -x -D -I -U -MF -MQ -MT",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

pub struct Driver;

impl compiler::Driver for Driver {
    fn executables(&self) -> &'static [&'static str] {
        &["*gcc", "*g++", "*cc", "*c++"]
    }

    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

fn work(&self, arguments: &Arguments) -> Option<Work> {
    let outputs = match arguments.path("-o --output") {
        _ if arguments.has("-E -M -MM -fsyntax-only") => Vec::new(),
        Some(output) => vec![output],
        None if arguments.has("-c") => arguments.inputs().map(source::default_object).collect(),
        None => Vec::new(),
    };
    let work = Work::of(arguments, outputs)?;
    // What is left after the compiler proper is the assembler.
    Some(if work.phase == Phase::Link { work } else { Work { phase: Phase::CodeGeneration, ..work } })
}
}
