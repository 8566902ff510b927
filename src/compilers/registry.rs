//! The list of compilers, and every question that goes to all of them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{IrKind, ModuleInfo, fact};

use super::arguments::Arguments;
pub use super::build_tools::cargo;
pub use super::build_tools::linker::{LinkCommand, MapFile};
use super::build_tools::{linker, object_tools};
use super::call::Call;
use super::compiler::{Compiler, Driver, RouteSupport};
use super::decision::Decision;
use super::dialect::Dialect;
use super::family::{Family, UnitName};
use super::importer::{Importer, Recognition, Sample};
use super::source::SourceCommand;
use super::work::Work;
use super::{build_tools, executable, gcc, llvm, mir, swift, unobservable};
use crate::session::client::Session;

const FAMILIES: &[Family] = &[llvm::FAMILY, gcc::FAMILY, swift::FAMILY, mir::FAMILY];

pub fn compilers() -> impl Iterator<Item = &'static dyn Compiler> {
    FAMILIES.iter().flat_map(|family| family.compilers.iter().copied())
}

fn drivers() -> impl Iterator<Item = &'static dyn Driver> {
    FAMILIES.iter().flat_map(|family| family.drivers.iter().copied())
}

fn driver_at(program: &Path) -> Option<&'static dyn Driver> {
    let named = drivers().find(|driver| executable::is_called(program, driver.executables()));
    named.filter(|_| executable::is_real(program))
}

/// `None` for a program in which nothing can be tried. `program` has its links resolved.
pub fn dialect_at(program: &Path) -> Option<&'static Dialect> {
    let of_compiler = || compiler_at(program, &[program.to_owned()])?.dialect();
    driver_at(program).map(Driver::dialect).or_else(of_compiler)
}

pub fn importers() -> impl DoubleEndedIterator<Item = &'static dyn Importer> {
    FAMILIES.iter().flat_map(|family| family.importers.iter().copied())
}

pub fn source_commands() -> impl Iterator<Item = &'static SourceCommand> {
    FAMILIES.iter().flat_map(|family| family.source_commands)
}

pub fn opcodes() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|family| family.opcodes.split_whitespace())
}

pub fn is_scaffolding(pass: &str) -> bool {
    FAMILIES.iter().any(|family| family.scaffolding.contains(&pass))
}

pub fn present_name(pass: &str) -> &str {
    let mut renamed = FAMILIES.iter().flat_map(|family| family.renamed);
    renamed.find(|(earlier, _)| *earlier == pass).map_or(pass, |(_, present)| present)
}

pub fn routes() -> impl Iterator<Item = &'static RouteSupport> {
    FAMILIES.iter().flat_map(|family| family.routes)
}

pub fn units() -> impl Iterator<Item = &'static UnitName> {
    FAMILIES.iter().flat_map(|family| family.units)
}

pub fn is_machine_code(kind: IrKind) -> bool {
    units().any(|unit| unit.is_machine_code && unit.kind == kind)
}

/// One line on what a pass does. GCC numbers the instances of a pass, and they share a line.
pub fn describe_pass(pass: &str) -> Option<&'static str> {
    let find = |name: &str| {
        let mut lines = FAMILIES.iter().flat_map(|family| family.pass_lines.lines());
        lines.find_map(|line| {
            let (names, text) = line.split_once(": ")?;
            names.split(" | ").any(|known| known == name).then_some(text)
        })
    };
    find(pass).or_else(|| find(pass.trim_end_matches(|c: char| c.is_ascii_digit())))
}

/// The titles of the routes that have this capture.
pub fn sources_of(capture: Capture) -> Vec<&'static str> {
    routes().filter(|route| route.captures.contains(&capture)).map(|route| route.title).collect()
}

/// The value of `PASSDELTA_EXECUTABLES`. `chosen` are the executables of `--compiler`.
pub fn interposed_names(chosen: &[PathBuf]) -> OsString {
    let of_compilers = compilers().flat_map(|compiler| {
        compiler.executables().iter().copied().chain(compiler.inner_process_flag())
    });
    let tools = [
        &build_tools::EXECUTABLES[..],
        &linker::EXECUTABLES,
        &object_tools::EXECUTABLES,
        &unobservable::EXECUTABLES,
    ];
    let of_drivers = drivers().flat_map(|driver| driver.executables().iter().copied());
    let listed = of_compilers.chain(of_drivers).chain(tools.concat()).map(OsStr::new);
    let names: Vec<_> = listed.chain(chosen.iter().filter_map(|path| path.file_name())).collect();
    names.join(OsStr::new("/"))
}

/// `program` and `chosen` have their links resolved.
pub fn compiler_at(program: &Path, chosen: &[PathBuf]) -> Option<&'static dyn Compiler> {
    let named = compilers().find(|compiler| executable::is_called(program, compiler.executables()));
    let unlisted = || FAMILIES.iter().find_map(|family| (family.unlisted)(program));
    let is_chosen = chosen.iter().any(|path| path == program);
    named.or_else(|| is_chosen.then(unlisted)?).filter(|_| executable::is_real(program))
}

/// Whether a command of this name is a compiler or its driver, for any target and version.
pub fn is_driver(name: &str) -> bool {
    let known = compilers().map(Compiler::command).chain(source_commands().map(|way| way.compiler));
    known.chain(["cc", "c++"]).any(|known| name.split('-').any(|part| part == known))
}

/// The one that is surest of the input, and among those the first.
pub fn importer_of(sample: Sample) -> Option<&'static dyn Importer> {
    let answers = importers().rev().map(|importer| (importer.recognizes(sample), importer));
    let (answer, importer) = answers.max_by_key(|&(answer, _)| answer)?;
    (answer != Recognition::No).then_some(importer)
}

/// Whether the command that a trace records leaves code for link-time optimization.
pub fn asks_for_lto(info: &ModuleInfo) -> bool {
    compilers().any(|compiler| {
        compiler.asks_for_lto(&Arguments::parse(info.all(fact::ARGUMENT), compiler.syntax()))
    })
}

/// The link whose output is to be measured as it ends, if the call is one.
pub fn link_of(call: &Call, session: &Session) -> Option<LinkCommand> {
    let call = linker::is_linker(call).then(|| call.clone().with_syntax(&linker::SYNTAX))?;
    if build_tools::is_left_out(&call, session) || cargo::is_in_build_script() {
        return None;
    }
    let link = linker::link_of(&call)?;
    if linker::uses_llvm_plugin(&call, &link) {
        session.skipped(
            "LLVM's LTO inside GNU ld, gold or mold is not observed; link with -fuse-ld=lld",
        );
    }
    (!link.is_partial).then_some(link)
}

/// The link that a call is, whether or not the build's links are measured.
pub fn any_link_of(call: &Call) -> Option<LinkCommand> {
    linker::is_linker(call).then(|| linker::link_of(&call.clone().with_syntax(&linker::SYNTAX)))?
}

pub fn is_linker(program: &Path) -> bool {
    linker::has_linkers_name(program)
}

/// `None` unless the call is of a linker.
pub fn link_with_relocations(call: &Call) -> Option<Call> {
    linker::is_linker(call).then(|| linker::with_relocations(call))
}

/// What the call does, with the call as its program reads it. `None` unless it is a part of the
/// build that compiles, links or archives. `link` is what [`link_of`] gave.
pub fn work_of(call: &Call, link: Option<&LinkCommand>, session: &Session) -> Option<(Call, Work)> {
    if let Some(compile) = build_tools::behind_launcher(call) {
        return work_of(&compile, None, session);
    }
    let compiler = compiler_at(&call.program, &session.settings.compilers);
    let driver = driver_at(&call.program);
    let of_tool = if linker::is_linker(call) { &linker::SYNTAX } else { &linker::ARCHIVER };
    let syntax = compiler
        .map(Compiler::syntax)
        .or(driver.map(|driver| driver.dialect().syntax))
        .unwrap_or(of_tool);
    let call = call.clone().with_syntax(syntax);
    let work = match (link, compiler, driver) {
        (Some(link), ..) => Some(link.work()),
        (None, Some(compiler), _) => compiler.work(&call),
        (None, None, Some(driver)) => driver.work(&call.arguments),
        (None, None, None) => linker::work(&call).or_else(|| object_tools::work(&call)),
    };
    let work = work.filter(|_| !call.arguments.has("--print -### --version"));
    work.filter(|_| !build_tools::is_left_out(&call, session)).map(|work| (call, work))
}

/// Decides what becomes of one start of a program.
pub fn observe(call: Call, session: &Session) -> Decision {
    // A launcher's server would run the compiler out of sight, if it ran it at all.
    if let Some(compile) = build_tools::behind_launcher(&call) {
        return observe(compile, session);
    }
    let decided = match compiler_at(&call.program, &session.settings.compilers) {
        None if driver_at(&call.program).is_some() => Ok(Decision::unobserved(&call)),
        None => {
            unobservable::report(&call, session);
            build_tools::observe(&call, session)
        }
        Some(compiler) => {
            let call = call.clone().with_syntax(compiler.syntax());
            if build_tools::is_left_out(&call, session) {
                build_tools::report_if_doubtful(&call, compiler.outputs(&call.arguments), session);
                Ok(Decision::unobserved(&call))
            } else {
                compiler.observe(&call, session)
            }
        }
    };
    decided.unwrap_or_else(|error| {
        session.skipped(format!("{} was not observed: {error:#}", call.program.display()));
        Decision::unobserved(&call)
    })
}
