//! What one folder of `compilers` gives to the registry.

use std::path::Path;

use super::compiler::{Compiler, Driver, RouteSupport};
use super::importer::Importer;
use super::source::SourceCommand;

pub struct Family {
    /// In the order in which `doctor` lists them.
    pub compilers: &'static [&'static dyn Compiler],
    /// What an executable is that the user has named with `--compiler`, if it is of this family.
    pub unlisted: fn(&Path) -> Option<&'static dyn Compiler>,
    /// The best one first.
    /// Programs that start its compilers, and hold no optimizer.
    pub drivers: &'static [&'static dyn Driver],
    pub routes: &'static [RouteSupport],
    pub importers: &'static [&'static dyn Importer],
    /// How to compile a lone source file. The first that is installed is taken.
    pub source_commands: &'static [SourceCommand],
    /// Every name of an opcode, with spaces between them.
    pub opcodes: &'static str,
}
