//! The command that compiles a lone source file with optimization.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::programs;

#[derive(Clone, Copy)]
pub enum Language {
    Rust,
    C,
    Cpp,
    LlvmIr,
    Swift,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "rs" => Self::Rust,
            "c" => Self::C,
            "cc" | "cpp" | "cxx" => Self::Cpp,
            "ll" | "bc" => Self::LlvmIr,
            "swift" => Self::Swift,
            _ => return None,
        })
    }

    /// The compilers that can do it, best first.
    fn compilers(self) -> &'static [&'static str] {
        match self {
            Self::Rust => &["rustc"],
            Self::C => &["clang", "gcc"],
            Self::Cpp => &["clang++", "g++"],
            Self::LlvmIr => &["opt", "clang"],
            Self::Swift => &["swiftc"],
        }
    }

    /// Writes only into `folder`.
    pub fn compile_command(self, source: &Path, folder: &Path) -> Result<Vec<OsString>> {
        let compilers = self.compilers();
        let compiler =
            compilers.iter().find_map(|name| programs::newest(name)).with_context(|| {
                format!(
                    "compiling {} needs {}; install one",
                    source.display(),
                    compilers.join(" or ")
                )
            })?;
        let flags: &[&str] = match self {
            // As a library, a program would have no public function and so no code.
            Self::Rust if defines_main(source) => &["--crate-type=bin"],
            Self::Rust => &["--crate-type=lib"],
            Self::Cpp => &["-std=c++20", "-O2", "-c"],
            Self::LlvmIr if compiler.starts_with("opt") => &["-O2"],
            Self::C | Self::LlvmIr => &["-O2", "-c"],
            Self::Swift => &["-O", "-c"],
        };
        let mut words: Vec<OsString> = vec![compiler.into()];
        words.extend(flags.iter().map(OsString::from));
        if let Self::Rust = self {
            let stem = source.file_stem().unwrap_or_default().to_string_lossy();
            let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let more = ["--edition=2021", "-Copt-level=3", "-Ccodegen-units=1", "--emit=obj"];
            words.extend(more.map(OsString::from));
            if name != stem {
                words.push(format!("--crate-name={name}").into());
            }
        }
        let looks_like_flag = source.to_string_lossy().starts_with(['-', '@']);
        let source = if looks_like_flag { Path::new(".").join(source) } else { source.to_owned() };
        words.extend([source.into(), "-o".into(), folder.join("out.o").into()]);
        Ok(words)
    }
}

fn defines_main(source: &Path) -> bool {
    let text = fs::read_to_string(source).unwrap_or_default();
    text.lines().any(|line| line.strip_prefix("pub ").unwrap_or(line).starts_with("fn main("))
}
