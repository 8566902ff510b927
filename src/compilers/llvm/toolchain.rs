//! Identifies a compiler built on LLVM, and finds a way to get the probe into it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use memchr::memmem;
use passdelta::engine::module_info::Route;

use super::headers;
use super::options::for_clang_itself;
use super::tool::Tool;
use crate::artifacts::file;
use crate::compilers::call::Call;
use crate::compilers::compiler::Diagnosis;
use crate::compilers::executable;
use crate::native::cache::Cache;
use crate::native::probe_build::{ProbeBuild, cxx_compiler, unobserved, writes_a_trace};
use crate::session::environment;
use crate::session::toolchain::{Attach, Probe, Toolchain};

struct Identity {
    description: String,
    major: u32,
}

fn command_for(tool: Tool, program: &Path) -> Command {
    let mut command = unobserved(program);
    if tool == Tool::Lld {
        command.arg0("ld.lld");
    }
    command
}

/// Another program may be called `opt`, or be a wrapper, and must not be run to ask it.
pub fn mentions_llvm(program: &Path) -> bool {
    let finds = |data: &[u8]| {
        ["LLVM", "rustc_driver"].iter().any(|word| memmem::find(data, word.as_bytes()).is_some())
    };
    !executable::is_real(program) || file::map(program).map_or(true, |data| finds(&data))
}

fn identify(tool: Tool, program: &Path) -> Result<Identity> {
    ensure!(mentions_llvm(program), "{} has no LLVM in it", program.display());
    let (flag, before_version) = match tool {
        Tool::Rustc => ("-vV", "LLVM version: "),
        Tool::Clang => ("--version", "clang version "),
        Tool::Lld => ("--version", "LLD "),
        Tool::Opt => ("--version", "LLVM version "),
    };
    let output = command_for(tool, program).arg(flag).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let word_after = |start: &str| text.split_once(start)?.1.split_whitespace().next();
    let version = word_after(before_version).unwrap_or_default();
    let major = version.split('.').next().and_then(|major| major.parse().ok());
    let major = major.with_context(|| format!("{} names no LLVM version", program.display()))?;
    let description = match (tool, word_after("release: ")) {
        (Tool::Rustc, Some(release)) => format!("rustc {release} (LLVM {version})"),
        _ => format!("{} {version}", tool.name()),
    };
    Ok(Identity { description, major })
}

/// Builds the probe if it is not cached, unless the route is `Dump`.
pub fn prepare(
    tool: Tool,
    program: &Path,
    route: Option<Route>,
    cache: &Cache,
) -> Result<Toolchain> {
    let with_probe = |probe: &dyn Fn(u32) -> Result<Probe>| {
        let Identity { description, major } = identify(tool, program)?;
        let probe = probe(major).map_err(|error| format!("{error:#}"));
        Ok(Toolchain { description, major, probe })
    };
    if route == Some(Route::Dump) {
        return with_probe(&|_| Err(anyhow!("--route dump was given")));
    }
    cache.toolchain(program, || with_probe(&|major| working_probe(tool, program, major, cache)))
}

pub fn diagnose(tool: Tool, program: &Path) -> Result<Diagnosis> {
    let Identity { description, major } = identify(tool, program)?;
    let commands = match has_probe(tool, major) {
        true => headers::install_commands(major).to_vec(),
        false => Vec::new(),
    };
    let missing = probe_requirements(tool, program, major).err().map(|error| (error, commands));
    Ok(Diagnosis::of_probe(description, missing, Some(Route::Dump)))
}

fn has_probe(tool: Tool, major: u32) -> bool {
    major >= if tool == Tool::Lld { 15 } else { 14 }
}

/// The headers to build a probe with, if all that a build needs is here.
fn probe_requirements(tool: Tool, program: &Path, major: u32) -> Result<headers::Headers> {
    ensure!(has_probe(tool, major), "the probe needs LLVM 14 or later, and lld 15 or later");
    let headers = headers::find(major, program)?;
    cxx_compiler()?;
    Ok(headers)
}

fn working_probe(tool: Tool, program: &Path, major: u32, cache: &Cache) -> Result<Probe> {
    let headers = probe_requirements(tool, program, major)?;
    let build = ProbeBuild {
        kind: "llvm",
        target: &format!("LLVM {major}"),
        include: &[headers.include],
        version: &headers.version,
    };
    let library = build.run(cache)?.into_os_string();
    let ways: &[Attach] = match tool {
        // Its flag for plugins is unstable, and using it changes symbols and metadata.
        Tool::Rustc => &[Attach::Interposer],
        // It builds its pipeline inside LLVM, where the interposer is not called.
        Tool::Lld => &[Attach::Flag],
        Tool::Clang | Tool::Opt => &[Attach::Interposer, Attach::Flag],
    };
    for &attach in ways {
        let probe = Probe { library: library.clone(), attach };
        if loads(tool, program, &probe, cache)? {
            return Ok(probe);
        }
    }
    Err(anyhow!(
        "it does not load a probe built with the headers in {}",
        build.include[0].display()
    ))
}

/// Makes a command, which was made from `call`, load the probe. The interposer must be preloaded.
pub fn attach(tool: Tool, probe: &Probe, call: &Call, command: &mut Command) {
    let flag = |name: &str| OsString::from_iter([OsStr::new(name), &probe.library]);
    match tool {
        _ if probe.attach == Attach::Interposer => {
            command.env(environment::PROBE_VARIABLE, &probe.library);
        }
        Tool::Clang => {
            call.add_options(command, for_clang_itself(call, &[&flag("-fpass-plugin=")]))
        }
        Tool::Opt | Tool::Lld | Tool::Rustc => {
            call.add_options(command, vec![flag("--load-pass-plugin=")]);
        }
    }
}

/// Tries the probe on a tiny input first, so that one that does not fit never meets a real compile.
fn loads(tool: Tool, program: &Path, probe: &Probe, cache: &Cache) -> Result<bool> {
    if tool == Tool::Lld {
        let mut command = command_for(tool, program);
        // There is no bitcode to link here, but binding every symbol shows as much.
        let library = Path::new(&probe.library);
        command.current_dir(cache.folder()).arg("--version").env("LD_BIND_NOW", "1");
        command.env("LD_PRELOAD", Path::new(".").join(library.file_name().unwrap_or_default()));
        return Ok(command.output()?.status.success());
    }
    let work = tempfile::tempdir_in(cache.scratch())?;
    let (name, text, flags): (_, _, &[&str]) = match tool {
        Tool::Rustc => ("f.rs", "#[no_mangle] pub fn f() {}", &["--crate-type=lib", "--emit=obj"]),
        Tool::Clang => ("f.c", "void f(void) {}", &["-O2", "-S", "-emit-llvm"]),
        Tool::Opt | Tool::Lld => {
            ("f.ll", "define void @f() { ret void }", &["-O2", "-disable-output"])
        }
    };
    fs::write(work.path().join(name), text)?;
    let words = flags.iter().chain([&name]).map(OsString::from).collect();
    let call = Call::new(program.to_owned(), program.into(), words).with_syntax(tool.syntax());
    let mut command = call.command();
    attach(tool, probe, &call, &mut command);
    command.env("LD_PRELOAD", cache.interposer()?).env(environment::SHIM_VARIABLE, "");
    writes_a_trace(&mut command, work.path())
}
