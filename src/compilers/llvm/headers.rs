//! Finds LLVM's headers, and names the packages that hold them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::native::probe_build::unobserved;
use crate::session::variables;

pub struct Headers {
    pub include: PathBuf,
    /// The text of `llvm-config.h`.
    pub version: String,
}

/// The command that installs the headers, for each package manager.
pub fn install_commands(major: u32) -> [(&'static str, String); 4] {
    [
        ("apt", format!("apt install llvm-{major}-dev g++")),
        ("dnf", format!("dnf install 'llvm-devel(major) = {major}' gcc-c++")),
        ("brew", format!("brew install llvm@{major}")),
        ("conda-forge", format!("conda install -c conda-forge llvmdev={major} cxx-compiler")),
    ]
}

pub fn find(major: u32, compiler: &Path) -> Result<Headers> {
    if let Some(chosen) = env::var_os(variables::LLVM_INCLUDE) {
        return in_folder(Path::new(&chosen), major).with_context(|| {
            format!(
                "PASSDELTA_LLVM_INCLUDE ({}) holds no headers of LLVM {major}; unset it, or \
                 install llvm-{major}-dev and name its include folder",
                chosen.display()
            )
        });
    }
    let prefixes = [
        compiler.ancestors().nth(2).map(Path::to_owned),
        env::var_os("CONDA_PREFIX").map(PathBuf::from),
        Some(format!("/usr/lib/llvm-{major}").into()),
        Some(format!("/usr/lib64/llvm{major}").into()),
        Some(format!("/usr/lib/llvm{major}").into()),
        Some(format!("/usr/lib/llvm/{major}").into()),
        Some(format!("/home/linuxbrew/.linuxbrew/opt/llvm@{major}").into()),
        Some("/usr/local".into()),
        Some("/usr".into()),
    ];
    let usual = prefixes.into_iter().flatten().map(|prefix| prefix.join("include"));
    let configs = [format!("llvm-config-{major}"), "llvm-config".to_owned()];
    let configured = configs.into_iter().filter_map(|config| {
        let output = unobserved(config).arg("--includedir").output().ok()?;
        Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim_end()))
    });
    usual.chain(configured).find_map(|folder| in_folder(&folder, major)).with_context(|| {
        format!(
            "the headers of LLVM {major} are missing; install llvm-{major}-dev \
             (`passdelta doctor` names the package on other systems)"
        )
    })
}

fn in_folder(folder: &Path, major: u32) -> Option<Headers> {
    // Fedora's llvm-config.h only includes the one for the word size.
    let read = |name| fs::read_to_string(folder.join("llvm/Config").join(name));
    let version = read("llvm-config-64.h").or_else(|_| read("llvm-config.h")).ok()?;
    let is_wanted =
        version.lines().any(|line| line == format!("#define LLVM_VERSION_MAJOR {major}"));
    let include = fs::canonicalize(folder).ok()?;
    (is_wanted && folder.join("llvm/Passes/PassBuilder.h").is_file())
        .then_some(Headers { include, version })
}
