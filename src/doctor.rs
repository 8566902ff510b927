//! `doctor`: which compilers are here, by which route, and what to install. It builds nothing.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};

use crate::record::tool::Tool;
use crate::record::{gcc, headers, llvm, programs};

const PLATFORMS: &str = "\
Tested on x86-64 Linux with glibc (Debian 12): LLVM 14, 16, 19 and 22, GCC 11 and 12, Rust 1.95.
Other Linux systems with glibc are expected to work, but are not tested. On macOS passdelta can
only read recordings and logs, which is not tested either. Windows is not supported.";

type Commands = Vec<(&'static str, String)>;

struct Finding {
    description: String,
    route: &'static str,
    /// Why there is no better route, and the commands that would give one.
    advice: Option<(String, Commands)>,
}

pub fn print(out: &mut dyn Write) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["command", "compiler", "route", "path"]);
    let mut advice: BTreeMap<(String, Commands), Vec<String>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for family in ["rustc", "clang", "opt", "ld.lld", "gcc", "swiftc"] {
        for (name, path) in programs::installed(family) {
            let program = real_program(family, &name, &path);
            if !seen.insert(program.clone()) {
                continue;
            }
            let finding = examine(family, &program).unwrap_or_else(|error| Finding {
                description: "unknown".into(),
                route: "none",
                advice: Some((format!("{error:#}"), Vec::new())),
            });
            table.add_row([&name, &finding.description, finding.route, &path.to_string_lossy()]);
            if let Some(own) = finding.advice {
                advice.entry(own).or_default().push(name);
            }
        }
    }
    match seen.is_empty() {
        true => writeln!(out, "No compiler is on the PATH: install rustc, clang, gcc or swiftc.")?,
        false => writeln!(out, "{}", table.trim_fmt())?,
    }
    for ((reason, commands), names) in advice {
        writeln!(out, "\n{}: {reason}", names.join(", "))?;
        for (manager, command) in commands {
            writeln!(out, "  {manager:<12} {command}")?;
        }
    }
    writeln!(
        out,
        "\nThe probe is built on first use and adds 1 to 2% to a compile. The dump route needs no\n\
         setup, but is many times slower and measures sizes only. --mir works with any rustc.\n\n\
         {PLATFORMS}"
    )?;
    Ok(())
}

/// The compiler behind links, rustup's proxies and ccache's.
fn real_program(family: &str, name: &str, path: &Path) -> PathBuf {
    let sysroot = (family == "rustc").then(|| first_line(path, "--print=sysroot")).flatten();
    let rustc = sysroot.map(|folder| Path::new(&folder).join("bin/rustc"));
    let on_path = which::which_all(name).into_iter().flatten();
    let mut real = rustc.into_iter().chain(on_path).filter_map(|own| fs::canonicalize(own).ok());
    real.find(|own| !own.ends_with("ccache")).unwrap_or(path.to_owned())
}

fn first_line(program: &Path, flag: &str) -> Option<String> {
    let output = Command::new(program).arg(flag).output().ok()?;
    String::from_utf8(output.stdout).ok()?.lines().next().map(str::to_owned)
}

fn examine(family: &str, program: &Path) -> Result<Finding> {
    let tool = match family {
        "gcc" => return examine_gcc(program),
        "swiftc" => {
            let version = first_line(&program.with_file_name("swiftc"), "--version");
            let description = version.context("swiftc names no version")?;
            return Ok(Finding { description, route: "Swift's own counters", advice: None });
        }
        "rustc" => Tool::Rustc,
        "clang" => Tool::Clang,
        "opt" => Tool::Opt,
        _ => Tool::Lld,
    };
    let llvm::Identity { description, major } = llvm::identify(tool, program)?;
    let missing = llvm::probe_requirements(tool, program, major).err();
    let commands = match llvm::has_probe(tool, major) {
        true => headers::install_commands(major).to_vec(),
        false => Vec::new(),
    };
    Ok(Finding {
        description,
        route: if missing.is_some() { "dump" } else { "probe" },
        advice: missing.map(|error| (first_clause(&format!("{error:#}")), commands)),
    })
}

fn examine_gcc(driver: &Path) -> Result<Finding> {
    let (description, major, readiness) = gcc::survey(driver)?;
    Ok(Finding {
        description,
        route: if readiness.is_ok() { "probe" } else { "none" },
        advice: readiness.err().map(|why| (first_clause(&why), gcc::install_commands(major))),
    })
}

/// Without the short advice that follows a reason, since the commands say it in full.
fn first_clause(reason: &str) -> String {
    reason.split("; ").next().unwrap_or(reason).to_owned()
}
