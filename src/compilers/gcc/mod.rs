//! GCC, observed by a plugin in `cc1`, `cc1plus` and `lto1`.

mod driver;
mod observe;
mod remarks;
mod time_report;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::Result;
use passdelta::engine::module_info::IrKind;

use super::arguments::{Arguments, Syntax};
use super::call::Call;
use super::compiler::{Compiler, Diagnosis};
use super::decision::Decision;
use super::family::{Family, UnitName};
use super::work::Work;
use crate::compilers::source;
use crate::native::cache::Cache;
use crate::recording::times::Phase;
use crate::session::client::Session;
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;

pub const FAMILY: Family = Family {
    units: &[
        UnitName::new("gimple", observe::PROBE.unit),
        UnitName::for_machine_code("rtl", IrKind("RTL insns")),
    ],
    pass_lines: include_str!("passes.txt"),
    compilers: &[&Gcc],
    drivers: &[&driver::Driver],
    routes: &[observe::PROBE],
    source_commands: &[source::c_command("gcc"), source::cpp_command("g++")],
    opcodes: "asm assign call cond eh_dispatch goto label nop predict resx return \
        switch transaction omp_atomic_load omp_atomic_store omp_continue omp_for omp_parallel \
        omp_return insn jump_insn call_insn",
    ..Family::EMPTY
};

struct Gcc;

impl Compiler for Gcc {
    fn command(&self) -> &'static str {
        "gcc"
    }

    fn has_cross_compilers(&self) -> bool {
        true
    }

    fn executables(&self) -> &'static [&'static str] {
        &["cc1", "cc1plus", "lto1"]
    }

    fn syntax(&self) -> &'static Syntax {
        &observe::SYNTAX
    }

    fn observe(&self, call: &Call, session: &Session) -> Result<Decision> {
        observe::observe(call, session)
    }

    fn prepare(&self, program: &Path, _: &Settings, cache: &Cache) -> Result<Toolchain> {
        cache.toolchain(program, (), || toolchain::prepare(program, cache))
    }

    fn diagnose(&self, driver: &Path) -> Result<Diagnosis> {
        toolchain::diagnose(driver)
    }

    fn outputs(&self, arguments: &Arguments) -> Vec<PathBuf> {
        observe::outputs(arguments)
    }

    fn work(&self, call: &Call) -> Option<Work> {
        let work = Work::from_arguments(&call.arguments, Vec::new())?;
        Some(if call.program.ends_with("lto1") {
            Work { phase: Phase::Link, ..work }
        } else {
            work
        })
    }

    fn asks_for_lto(&self, arguments: &Arguments) -> bool {
        arguments.is_turned_on("-flto", "-fno-lto")
    }
}
