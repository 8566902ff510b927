//! The command that compiles a lone source file with optimization.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::support::programs;

/// One way to compile the files of one language.
pub struct SourceCommand {
    pub extensions: &'static [&'static str],
    /// Its name on the `PATH`, without a version.
    pub compiler: &'static str,
    pub flags: fn(source: &Path) -> Vec<String>,
    /// What adds debug info, unless the source has its own.
    pub debug_flag: Option<&'static str>,
}

pub fn flags(words: &str) -> Vec<String> {
    words.split(' ').map(str::to_owned).collect()
}

impl SourceCommand {
    pub fn accepts(&self, source: &Path) -> bool {
        let extension = source.extension().unwrap_or_default();
        self.extensions.iter().any(|known| *known == extension)
    }

    /// Writes only into `folder`. `None` if the compiler is not installed.
    pub fn words(&self, source: &Path, folder: &Path, debug_info: bool) -> Option<Vec<OsString>> {
        let mut words: Vec<OsString> = vec![programs::newest(self.compiler)?.into()];
        words.extend(self.debug_flag.filter(|_| debug_info).map(OsString::from));
        words.extend((self.flags)(source).into_iter().map(OsString::from));
        let looks_like_flag = source.to_string_lossy().starts_with(['-', '@']);
        let source = if looks_like_flag { Path::new(".").join(source) } else { source.to_owned() };
        words.extend([source.into(), "-o".into(), folder.join("out.o").into()]);
        Some(words)
    }
}

/// For a compiler that takes GCC's flags.
pub const fn c_command(compiler: &'static str) -> SourceCommand {
    SourceCommand {
        extensions: &["c"],
        compiler,
        flags: |_| flags("-O2 -c"),
        debug_flag: Some("-g"),
    }
}

pub const fn cpp_command(compiler: &'static str) -> SourceCommand {
    SourceCommand {
        extensions: &["cc", "cpp", "cxx"],
        flags: |_| flags("-std=c++20 -O2 -c"),
        ..c_command(compiler)
    }
}

/// Where `-c` puts the object of a source if there is no `-o`.
pub fn default_object(source: &Path) -> PathBuf {
    Path::new(source.file_name().unwrap_or_default()).with_extension("o")
}
