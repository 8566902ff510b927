//! The settings that may make clang and rustc compile faster. Those that often save most come first.

use super::rustc::{codegen_option, is_turned_on};
use crate::compilers::arguments::{Arguments, is_listed};
use crate::compilers::setting::Risk;
use crate::compilers::time_setting::{
    LINES_ONLY, NO_DEBUG_INFO, Reach, TimeSetting, Topic, lacks_word,
};

pub const CLANG: &[TimeSetting] = &[
    TimeSetting::new(Topic::Lto, "-flto=thin", |arguments| {
        arguments.is_turned_on("-flto", "-fno-lto") && arguments.value("-flto") != Some("thin")
    }),
    TimeSetting::NO_LTO,
    TimeSetting::O2,
    TimeSetting::O1,
    TimeSetting::G1,
    TimeSetting::G0,
    TimeSetting::LLD,
    TimeSetting::MOLD,
];

fn level(arguments: &Arguments) -> &str {
    codegen_option(arguments, "opt-level").unwrap_or(if arguments.has("-O") { "3" } else { "0" })
}

fn has_one_unit(arguments: &Arguments) -> bool {
    codegen_option(arguments, "codegen-units") == Some("1")
}

fn has_fat_lto(arguments: &Arguments) -> bool {
    is_turned_on(arguments, "lto") && codegen_option(arguments, "lto") != Some("thin")
}

/// Unless it is told not to, rustc uses ThinLTO between the units of an optimized crate.
fn has_any_lto(arguments: &Arguments) -> bool {
    let is_local = codegen_option(arguments, "lto").is_none()
        && level(arguments) != "0"
        && !has_one_unit(arguments);
    is_local || is_turned_on(arguments, "lto") || is_turned_on(arguments, "linker-plugin-lto")
}

fn has_full_debug_info(arguments: &Arguments) -> bool {
    codegen_option(arguments, "debuginfo")
        .map_or(arguments.has("-g"), |level| is_listed("2 full", level))
}

pub const RUSTC: &[TimeSetting] = &[
    TimeSetting::new(Topic::Lto, "-Clto=thin", has_fat_lto).in_profile("lto = \"thin\""),
    TimeSetting::new(
        Topic::Lto,
        "-Clto=off -Clinker-plugin-lto=no -Cembed-bitcode=no",
        has_any_lto,
    )
    .in_profile("lto = \"off\""),
    TimeSetting::new(Topic::BuildToolLevel, "-Copt-level=0", |arguments| level(arguments) != "0")
        .in_profile("build-override.opt-level = 0")
        .with_risk(Risk::None)
        .only_for(Reach::BuildTools),
    TimeSetting::new(Topic::CodegenUnits, "-Ccodegen-units=16", has_one_unit)
        .in_profile("codegen-units = 16"),
    TimeSetting::new(Topic::CodegenUnits, "-Ccodegen-units=1", |arguments| {
        level(arguments) != "0" && !has_one_unit(arguments)
    })
    .in_profile("codegen-units = 1")
    .with_risk(Risk::None),
    TimeSetting::new(Topic::Level, "-Copt-level=s", |arguments| is_listed("2 3", level(arguments)))
        .in_profile("opt-level = \"s\""),
    TimeSetting::new(Topic::Level, "-Copt-level=1", |arguments| is_listed("2 3", level(arguments)))
        .in_profile("opt-level = 1"),
    TimeSetting::new(Topic::DependencyLevel, "-Copt-level=0", |arguments| level(arguments) != "0")
        .in_profile("opt-level = 0")
        .only_for(Reach::Dependencies),
    TimeSetting::new(Topic::DebugInfo, "-Cdebuginfo=line-tables-only", has_full_debug_info)
        .in_profile("debug = \"line-tables-only\"")
        .with_risk(LINES_ONLY),
    TimeSetting::new(Topic::DebugInfo, "-Cdebuginfo=0", has_full_debug_info)
        .in_profile("debug = false")
        .with_risk(NO_DEBUG_INFO),
    TimeSetting::linker("-Clink-arg=-fuse-ld=mold", |arguments| {
        lacks_word(arguments, "-fuse-ld=mold")
    }),
];
