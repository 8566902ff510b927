//! How clang's and rustc's steps run again, and what can be tried in them.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::rustc;
use super::tool::{self, Tool};
use crate::compilers::arguments::{Arguments, as_text};
use crate::compilers::dialect::{self, Dialect, LinkerWords, Mirror, Setting};
use crate::compilers::rerun::Compile;

pub const CLANG: Dialect = Dialect {
    name: "clang",
    redirect: |arguments, _, mirror| {
        // Compiles and their link get the same flags.
        Ok([vec!["-Qunused-arguments".into()], dialect::redirect_output(&arguments, mirror)?]
            .concat())
    },
    is_source: |input| Tool::Clang.is_source(input),
    survey: |arguments| match arguments.value("-fuse-ld").is_some_and(|name| name.contains("lld")) {
        true => {
            "-g -gdwarf-5 -gno-split-dwarf -Rpass=loop-unroll|loop-vectorize -Wl,-z,keep-text-section-prefix"
        }
        false => "-g -gdwarf-5 -gno-split-dwarf -Rpass=loop-unroll|loop-vectorize",
    },
    profiled_loops: |arguments| {
        let profiles = "-fprofile-use -fprofile-instr-use -fprofile-sample-use -fauto-profile";
        arguments.has(profiles).then_some("-fno-unroll-loops -fno-vectorize")
    },
    loop_pragma: |remark| {
        let is_done = ["unrolled loop", "peeled loop", "vectorized loop", "interleaved loop"];
        let pragma = "#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)";
        is_done.iter().any(|words| remark.contains(words)).then_some(pragma)
    },
    settings: &[
        Setting::of("-Oz"),
        Setting::GC_SECTIONS,
        Setting::against("-fno-unroll-loops", "LoopUnrollPass LoopFullUnrollPass"),
        Setting::against("-fno-vectorize -fno-slp-vectorize", "LoopVectorizePass"),
        Setting::against("-mllvm -unswitch-threshold=0", "SimpleLoopUnswitchPass"),
        Setting::of("-Os"),
        Setting::NO_UNWIND_TABLES,
    ],
    ..Dialect::plain(&tool::CLANG)
};

const fn profile(title: &'static str, flags: &'static str) -> Setting {
    Setting { title, ..Setting::of(flags) }
}

pub const RUSTC: Dialect = Dialect {
    name: "rustc",
    redirect: redirect_rustc,
    survey: |arguments| match rustc::codegen_option(arguments, "profile-use") {
        Some(_) => {
            "-Cdebuginfo=1 -Cstrip=none -Csplit-debuginfo=off -Clink-arg=-Wl,-z,keep-text-section-prefix"
        }
        None => "-Cdebuginfo=1 -Cstrip=none -Csplit-debuginfo=off",
    },
    profiled_loops: |arguments| {
        rustc::codegen_option(arguments, "profile-use")
            .map(|_| "-Cno-vectorize-loops -Cllvm-args=-unroll-max-count=1")
    },
    settings: &[
        profile("lto = \"fat\"", "-Clto=fat -Cembed-bitcode=yes"),
        profile("opt-level = \"z\"", "-Copt-level=z"),
        Setting {
            caveat: Some("a panic ends the program at once, without destructors or catch_unwind"),
            ..profile("panic = \"abort\"", "-Cpanic=abort")
        },
        profile("codegen-units = 1", "-Ccodegen-units=1"),
        profile("opt-level = \"s\"", "-Copt-level=s"),
    ],
    ..Dialect::plain(&tool::RUSTC)
};

pub const OPT: Dialect = Dialect::plain(&tool::OPT);

fn redirect_rustc(
    mut arguments: Arguments,
    compile: &mut Compile,
    mirror: Mirror,
) -> Result<Vec<OsString>> {
    rustc::add_variables_read_by_crate(&arguments, compile);
    let mirrored = |path: &str| as_text(mirror(Path::new(path)).as_os_str());
    let folder = arguments.path("--out-dir").unwrap_or(".".into());
    let output = match arguments.path("-o") {
        Some(file) => ["-o".into(), mirror(&file).into()],
        None => ["--out-dir".into(), mirror(&folder.join("file")).with_file_name("").into()],
    };
    let mut linker = LinkerWords::default();
    for argument in &mut arguments.all {
        let value = argument.value.as_deref().unwrap_or_default();
        let kind = |kind: &str| {
            kind.split_once('=')
                .map_or(kind.to_owned(), |(name, path)| format!("{name}={}", mirrored(path)))
        };
        let word = match value.split_once('=').filter(|_| argument.is("-C --codegen")) {
            _ if argument.is("--emit") => {
                format!("--emit={}", value.split(',').map(kind).collect::<Vec<_>>().join(","))
            }
            Some(("incremental", path)) => format!("-Cincremental={}", mirrored(path)),
            Some(("link-arg", word)) => format!("-Clink-arg={}", linker.redirect(word, mirror)),
            Some(("link-args", words)) => {
                let words: Vec<_> =
                    words.split(' ').map(|word| linker.redirect(word, mirror)).collect();
                format!("-Clink-args={}", words.join(" "))
            }
            _ => continue,
        };
        argument.words = vec![word.into()];
    }
    Ok([output.into(), arguments.words_where(|argument| !dialect::writes(argument))].concat())
}
