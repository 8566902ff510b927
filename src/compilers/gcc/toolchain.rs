//! Identifies a GCC, and builds the plugin for it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::compilers::compiler::{Diagnosis, InstallCommands};
use crate::native::cache::Cache;
use crate::native::probe_build::{ProbeBuild, cxx_compiler, unobserved, writes_a_trace};
use crate::session::toolchain::{Attach, Probe, Toolchain};

const NAME: &str = "GCC ";
const OLDEST: u32 = 11;

/// Debian's package of the plugin headers. A cross compiler has its own, and lies in
/// `gcc-cross/TARGET/VERSION`.
fn package(program: &Path, major: u32) -> String {
    let parts: Vec<_> = program.iter().rev().take(4).map(OsStr::to_string_lossy).collect();
    match &parts[..] {
        [_, _, target, folder] if folder == "gcc-cross" => {
            format!("gcc-{major}-plugin-dev-{}", target.replace('_', "-"))
        }
        _ => format!("gcc-{major}-plugin-dev"),
    }
}

/// The command that installs the plugin headers, for each package manager.
fn install_commands(program: &Path, major: u32) -> InstallCommands {
    vec![
        ("apt", format!("apt install {} libgmp-dev g++", package(program, major))),
        ("dnf", "dnf install gcc-plugin-devel gmp-devel gcc-c++".to_owned()),
        // These two ship the headers with the compiler.
        ("brew", format!("brew install gcc@{major} gmp")),
        ("conda-forge", format!("conda install -c conda-forge gxx={major} gmp")),
    ]
}

pub fn diagnose(driver: &Path) -> Result<Diagnosis> {
    let output = unobserved(driver).arg("-print-prog-name=cc1").output();
    let output = output.with_context(|| format!("cannot run {}", driver.display()))?;
    let program = fs::canonicalize(String::from_utf8_lossy(&output.stdout).trim_end());
    let program = program.with_context(|| format!("{} has no cc1", driver.display()))?;
    let (description, major) = identify(&program)?;
    let missing =
        requirements(&program, major).err().map(|error| (error, install_commands(&program, major)));
    Ok(Diagnosis::of_probe(description, missing, None))
}

/// `program` is `cc1`, `cc1plus` or `lto1`.
pub fn prepare(program: &Path, cache: &Cache) -> Result<Toolchain> {
    let (description, major) = identify(program)?;
    let probe = working_probe(program, major, cache).map_err(|error| format!("{error:#}"));
    Ok(Toolchain { description, major, probe, note: None })
}

/// Makes a command of `cc1`, `cc1plus` or `lto1` load the plugin.
pub fn attach(probe: &Probe, command: &mut Command) {
    command.arg(OsString::from_iter([OsStr::new("-fplugin="), &probe.library]));
}

fn identify(program: &Path) -> Result<(String, u32)> {
    // The first flag prints, and the second stops it from compiling.
    let output = unobserved(program).args(["-version", "--version"]).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    let text = String::from_utf8_lossy(&output.stderr);
    let version = text.split_once(" version ").and_then(|(_, rest)| rest.split(' ').next());
    let major = version.and_then(|version| version.split('.').next()?.parse().ok());
    let major = major.with_context(|| format!("{} names no GCC version", program.display()))?;
    Ok((format!("{NAME}{}", version.unwrap_or_default()), major))
}

/// The folders to build the plugin with, GCC's own first.
fn requirements(program: &Path, major: u32) -> Result<Vec<PathBuf>> {
    ensure!(major >= OLDEST, "the plugin needs GCC {OLDEST} or later");
    let folder = program.parent().unwrap_or(program);
    // PREFIX/libexec/gcc/TARGET/VERSION has its headers under one of PREFIX's library folders.
    let libexec = folder.ancestors().find(|above| above.ends_with("libexec"));
    let prefix = libexec.and_then(Path::parent);
    let libraries = ["lib", "lib64", "lib/gcc/current", &format!("lib/gcc/{major}")]
        .map(|library| Some(prefix?.join(library).join(folder.strip_prefix(libexec?).ok()?)));
    let candidates = [folder.to_owned()].into_iter().chain(libraries.into_iter().flatten());
    let mut candidates = candidates.map(|folder| folder.join("plugin/include"));
    let headers = candidates.find(|folder| folder.join("gcc-plugin.h").is_file());
    let headers = headers.with_context(|| {
        format!(
            "its plugin headers are missing; install {} and libgmp-dev (`passdelta doctor` names \
             the packages on other systems)",
            package(program, major)
        )
    })?;
    cxx_compiler()?;
    // GCC's headers include gmp.h, which conda and Homebrew keep above the compiler.
    let mut above = folder.ancestors().map(|above| above.join("include"));
    let gmp = above.find(|folder| folder.join("gmp.h").is_file());
    Ok([headers].into_iter().chain(gmp).collect())
}

fn working_probe(program: &Path, major: u32, cache: &Cache) -> Result<Probe> {
    let include = requirements(program, major)?;
    let read = |name| fs::read_to_string(include[0].join(name)).unwrap_or_default();
    let version = read("plugin-version.h") + &read("configargs.h");
    let target = format!("{NAME}{major}");
    let build = ProbeBuild { kind: "gcc", target: &target, include: &include, version: &version };
    let probe = Probe {
        library: build.run(cache)?.into_os_string(),
        attach: Attach::Flag,
        findings: Vec::new(),
    };
    ensure!(
        loads(program, &probe, cache)?,
        "it does not load a plugin built with the headers in {}",
        include[0].display()
    );
    Ok(probe)
}

/// Tries the plugin on a tiny input first, so that one that does not fit never meets a real compile.
fn loads(program: &Path, probe: &Probe, cache: &Cache) -> Result<bool> {
    let work = tempfile::tempdir_in(cache.scratch())?;
    let mut command = unobserved(program);
    command.current_dir(work.path());
    attach(probe, &mut command);
    if program.ends_with("lto1") {
        // There is no object to link here, but loading binds every symbol.
        return Ok(command.arg("--version").output()?.status.success());
    }
    fs::write(work.path().join("f.c"), "void f(void) {}")?;
    writes_a_trace(command.args(["-O2", "-nostdinc", "f.c"]), work.path())
}
