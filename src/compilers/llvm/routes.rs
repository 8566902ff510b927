//! The ways to observe LLVM, in the order in which they are tried, and what each gives.

use passdelta::engine::capture::Capture::{
    Attributes, Backend, Churn, Constants, Inlining, Memory, Opcodes, Stack, Times, Variables,
    Verify,
};
use passdelta::engine::module_info::{IrKind, Route};

use crate::compilers::compiler::RouteSupport;

pub const LLVM_IR: IrKind = IrKind("LLVM IR instructions");
pub const MACHINE_CODE: IrKind = IrKind("machine instructions");
/// From this version on, `-print-changed` shows machine passes.
pub const DUMPS_MACHINE_CODE: u32 = 16;

pub const HEADERLESS: RouteSupport = RouteSupport {
    title: "the probe without headers",
    backend_unit: None,
    captures: &[Opcodes, Times, Memory, Churn, Verify, Stack],
    ..FROM_HEADERS
};

pub const FROM_HEADERS: RouteSupport = RouteSupport {
    title: "the probe built from LLVM's headers",
    route: Route::Probe,
    unit: LLVM_IR,
    backend_unit: Some(MACHINE_CODE),
    has_linker_symbols: true,
    captures: &[
        Opcodes, Times, Memory, Churn, Verify, Stack, Variables, Attributes, Inlining, Constants,
        Backend,
    ],
};

pub const DUMP: RouteSupport = RouteSupport {
    title: "LLVM's dumps",
    route: Route::Dump,
    unit: LLVM_IR,
    backend_unit: Some(MACHINE_CODE),
    has_linker_symbols: true,
    captures: &[Opcodes, Backend],
};
