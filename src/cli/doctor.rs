//! `doctor`: which compilers are here, by which route, and what to install. It builds nothing.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use comfy_table::{Table, presets};
use foldhash::HashSet;

use crate::compilers::compiler::{Compiler, Diagnosis, InstallCommands};
use crate::compilers::registry;
use crate::support::programs;

const PLATFORMS: &str = "\
Tested on x86-64 Linux with glibc (Debian 12): LLVM 14 to 23, GCC 11, 12 and 16, Rust 1.95.
Other Linux systems with glibc are expected to work, but are not tested. On macOS passdelta can
only read recordings and logs, which is not tested either. Windows is not supported.";

pub fn print(out: &mut dyn Write) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["command", "compiler", "route", "path"]);
    let mut advice: BTreeMap<(String, InstallCommands), Vec<String>> = BTreeMap::new();
    let mut seen = HashSet::default();
    for compiler in registry::compilers() {
        let cross =
            compiler.has_cross_compilers().then(|| programs::for_targets(compiler.command()));
        for (name, path) in
            programs::installed(compiler.command()).into_iter().chain(cross.into_iter().flatten())
        {
            let program = real_program(compiler, &name, &path);
            if !seen.insert(program.clone()) {
                continue;
            }
            let diagnosis = compiler.diagnose(&program).unwrap_or_else(|error| Diagnosis {
                description: "unknown".into(),
                route: None,
                advice: Some((format!("{error:#}"), Vec::new())),
            });
            table.add_row([
                &name,
                &diagnosis.description,
                diagnosis.route.unwrap_or("none"),
                &path.to_string_lossy(),
            ]);
            if let Some(reason) = diagnosis.advice {
                advice.entry(reason).or_default().push(name);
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
        "\nA probe adds 1 to 2% to a compile. LLVM's needs nothing installed, and is tried out on first\n\
         use. GCC's is built then. The dump route is many times slower, and measures sizes only.\n\n\
         {PLATFORMS}"
    )?;
    Ok(())
}

/// The compiler behind links, rustup's proxies and ccache's.
fn real_program(compiler: &dyn Compiler, name: &str, path: &Path) -> PathBuf {
    let on_path = which::which_all(name).into_iter().flatten();
    let mut real = compiler
        .behind_proxy(path)
        .into_iter()
        .chain(on_path)
        .filter_map(|program| fs::canonicalize(program).ok());
    real.find(|program| !program.ends_with("ccache")).unwrap_or(path.to_owned())
}
