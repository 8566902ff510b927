//! clang, flang, opt, llc, lld, rustc and home-built tools, observed by a probe or by their dumps; and saved logs of those dumps.

mod attach;
mod dialects;
mod dump_reader;
mod dump_route;
mod excerpt;
mod headers;
mod identity;
mod ir_diff;
mod lld;
mod observe;
mod options;
mod profile_file;
mod remarks;
mod reproduce;
mod rerun;
mod routes;
pub mod rustc;
mod self_profile;
mod source_lines;
mod time_settings;
mod time_trace;
mod tool;
mod toolchain;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::Result;
use tool::Tool;

use super::arguments::{Arguments, Syntax};
use super::build_tools::linker;
use super::call::Call;
use super::compiler::{Compiler, Diagnosis};
use super::decision::Decision;
use super::dialect::Dialect;
use super::family::{Family, UnitName};
use super::rerun::Rerunner;
use super::work::Work;
use crate::compilers::source::{self, SourceCommand};
use crate::native::cache::Cache;
use crate::session::client::Session;
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;
use crate::support::programs;

const WRITES_NO_OBJECT: &str = "-E -M -MM -S -fsyntax-only -### -cc1 -fc1";

const IR_COMMAND: SourceCommand = SourceCommand {
    extensions: &["ll", "bc"],
    compiler: "opt",
    flags: |_| source::flags("-O2"),
    debug_flag: None,
};

pub const FAMILY: Family = Family {
    units: &[
        UnitName::new("llvm", routes::LLVM_IR),
        UnitName::for_machine_code("machine", routes::MACHINE_CODE),
    ],
    pass_lines: include_str!("passes.txt"),
    compilers: &[&Tool::Rustc, &Tool::Clang, &Tool::Flang, &Tool::Opt, &Tool::Llc, &Tool::Lld],
    unlisted: |program| Some(identity::tool_in(program)?),
    routes: &[routes::HEADERLESS, routes::FROM_HEADERS, routes::DUMP],
    importers: &[&dump_reader::SavedLog],
    source_commands: &[
        SourceCommand {
            extensions: &["rs"],
            compiler: "rustc",
            flags: rustc::source_flags,
            debug_flag: Some("-g"),
        },
        source::c_command("clang"),
        source::cpp_command("clang++"),
        IR_COMMAND,
        SourceCommand { compiler: "clang", flags: |_| source::flags("-O2 -c"), ..IR_COMMAND },
    ],
    opcodes: dump_reader::OPCODES,
    scaffolding: &[
        "LCSSAPass",
        "LoopSimplifyPass",
        "Eliminate PHI nodes for register allocation",
        "Two-Address instruction pass",
    ],
    renamed: &[("Simple Register Coalescing", "Register Coalescer")],
    ..Family::EMPTY
};

impl Compiler for Tool {
    fn command(&self) -> &'static str {
        if *self == Self::Lld { "ld.lld" } else { self.name() }
    }

    fn executables(&self) -> &'static [&'static str] {
        match self {
            Self::Clang => &["clang", "clang++"],
            Self::Flang => &["flang", "flang-new"],
            Self::Opt => &["opt"],
            Self::Llc => &["llc"],
            Self::Other => &[],
            Self::Lld => &linker::LLD,
            Self::Rustc => &["rustc"],
        }
    }

    fn inner_process_flag(&self) -> Option<&'static str> {
        match self {
            Self::Clang => Some("-cc1"),
            Self::Flang => Some("-fc1"),
            _ => None,
        }
    }

    fn syntax(&self) -> &'static Syntax {
        Self::syntax(*self)
    }

    fn observe(&self, call: &Call, session: &Session) -> Result<Decision> {
        observe::observe(*self, call, session)
    }

    fn prepare(&self, program: &Path, settings: &Settings, cache: &Cache) -> Result<Toolchain> {
        toolchain::prepare(*self, program, settings, cache)
    }

    fn behind_proxy(&self, command: &Path) -> Option<PathBuf> {
        let is_rustc = *self == Self::Rustc;
        let sysroot = is_rustc.then(|| programs::first_line(command, "--print=sysroot"))??;
        Some(Path::new(&sysroot).join("bin/rustc"))
    }

    fn diagnose(&self, program: &Path) -> Result<Diagnosis> {
        toolchain::diagnose(*self, program)
    }

    fn asks_for_lto(&self, arguments: &Arguments) -> bool {
        match self {
            Self::Clang | Self::Flang => arguments.is_turned_on("-flto", "-fno-lto"),
            Self::Rustc => {
                ["lto", "linker-plugin-lto"].iter().any(|name| rustc::is_turned_on(arguments, name))
            }
            Self::Opt | Self::Llc | Self::Lld | Self::Other => false,
        }
    }

    fn outputs(&self, arguments: &Arguments) -> Vec<PathBuf> {
        let sources = arguments.inputs().filter(|input| self.is_source(input));
        match (self, arguments.path("-o --output")) {
            (Self::Opt | Self::Lld, _) | (Self::Llc | Self::Other, None) => Vec::new(),
            (Self::Clang | Self::Flang, _) if arguments.has(WRITES_NO_OBJECT) => Vec::new(),
            (Self::Clang | Self::Flang, None) => sources.map(source::default_object).collect(),
            (Self::Rustc, None) => rustc::default_outputs(arguments),
            (_, Some(output)) => vec![output],
        }
    }

    fn work(&self, call: &Call) -> Option<Work> {
        let work = || Work::from_arguments(&call.arguments, self.outputs(&call.arguments));
        match self {
            Self::Lld => linker::work(call),
            Self::Rustc => Some(rustc::refine(work()?, &call.arguments)),
            // `-S` and the like leave no object, but a file that tells whether they are current.
            _ => work().map(|work| Work {
                outputs: call.arguments.path("-o --output").map_or(work.outputs, |path| vec![path]),
                ..work
            }),
        }
    }

    fn dialect(&self) -> Option<&'static Dialect> {
        match self {
            Self::Clang => Some(&dialects::CLANG),
            Self::Rustc => Some(&dialects::RUSTC),
            Self::Flang | Self::Opt | Self::Llc | Self::Lld | Self::Other => None,
        }
    }

    fn rerun(&self) -> Option<&dyn Rerunner> {
        (!matches!(self, Self::Llc | Self::Other)).then_some(self)
    }
}
