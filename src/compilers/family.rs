//! What one folder of `compilers` gives to the registry.

use std::path::Path;

use passdelta::engine::module_info::IrKind;

use super::compiler::{Compiler, Driver, RouteSupport};
use super::importer::Importer;
use super::source::SourceCommand;

pub struct Family {
    pub units: &'static [UnitName],
    /// Lines of the form `PASS: what it does`.
    pub pass_lines: &'static str,
    /// In the order in which `doctor` lists them.
    pub compilers: &'static [&'static dyn Compiler],
    /// What an executable is that the user has named with `--compiler`, if it is of this family.
    pub unlisted: fn(&Path) -> Option<&'static dyn Compiler>,
    /// Programs that start its compilers, and hold no optimizer.
    pub drivers: &'static [&'static dyn Driver],
    /// The best one first.
    pub routes: &'static [RouteSupport],
    pub importers: &'static [&'static dyn Importer],
    /// How to compile a lone source file. The first that is installed is taken.
    pub source_commands: &'static [SourceCommand],
    /// Every name of an opcode, with spaces between them.
    pub opcodes: &'static str,
    /// Passes that only put code into a form that later ones need, and undo.
    pub scaffolding: &'static [&'static str],
    /// Earlier names of passes, with their present ones, where more than the spelling has changed.
    pub renamed: &'static [(&'static str, &'static str)],
}

impl Family {
    pub const EMPTY: Self = Self {
        units: &[],
        pass_lines: "",
        compilers: &[],
        unlisted: |_| None,
        drivers: &[],
        routes: &[],
        importers: &[],
        source_commands: &[],
        opcodes: "",
        scaffolding: &[],
        renamed: &[],
    };
}

/// A kind of instruction that a compiler's modules count.
pub struct UnitName {
    /// As `--stats-only-unit` takes it.
    pub name: &'static str,
    pub kind: IrKind<'static>,
    /// Its passes belong to code generation.
    pub is_machine_code: bool,
}

impl UnitName {
    pub const fn new(name: &'static str, kind: IrKind<'static>) -> Self {
        Self { name, kind, is_machine_code: false }
    }

    pub const fn for_machine_code(name: &'static str, kind: IrKind<'static>) -> Self {
        Self { name, kind, is_machine_code: true }
    }
}
