//! lld is five linkers, each with its own options.

use std::ffi::OsString;
use std::path::Path;

use crate::artifacts::file::holds_bitcode;
use crate::compilers::arguments::{Arguments, as_text};
use crate::compilers::build_tools::linker;
use crate::compilers::call::Call;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Elf,
    MinGw,
    Coff,
    MachO,
    Wasm,
}

impl Flavor {
    /// `name` is `argv[0]`.
    pub fn of(name: &str, arguments: &Arguments) -> Self {
        let name = name.rsplit('/').next().unwrap_or(name);
        let mut words = arguments.value("-flavor").unwrap_or(name).split('-');
        let flavor = words.find_map(|word| match word {
            "link" => Some(Self::Coff),
            "ld64" | "ld64.lld" | "darwin" => Some(Self::MachO),
            "wasm" | "ld-wasm" => Some(Self::Wasm),
            _ => None,
        });
        let is_pe = arguments.value("-m").is_some_and(|emulation| emulation.contains("pe"));
        flavor.unwrap_or(if is_pe { Self::MinGw } else { Self::Elf })
    }

    pub fn of_call(call: &Call) -> Self {
        Self::of(&as_text(&call.name), &call.arguments)
    }

    pub fn loads_plugins(self, major: u32) -> bool {
        self == Self::Elf || (self == Self::MachO && major >= 20)
    }

    /// MinGW's linker hands options on to COFF's.
    fn spell(self, usual: &[&str], coff: &[&str]) -> Vec<String> {
        let (start, options) = match self {
            Self::Coff => ("", coff),
            Self::MinGw => ("-Xlink=", coff),
            Self::Elf | Self::MachO | Self::Wasm => ("", usual),
        };
        options.iter().map(|option| format!("{start}{option}")).collect()
    }

    pub fn llvm_option(self, option: &str) -> Vec<String> {
        self.spell(&["-mllvm", option], &[&format!("-mllvm:{option}")])
    }

    pub fn one_thread(self) -> Vec<String> {
        self.spell(&["--threads=1", "--thinlto-jobs=1"], &["-threads:1", "-opt:lldltojobs=1"])
    }

    pub fn announce_passes(self) -> Vec<String> {
        match self {
            Self::MachO => Vec::new(),
            _ => self.spell(&["--lto-debug-pass-manager"], &["-opt:ltodebugpassmanager"]),
        }
    }

    /// The options that replace a ThinLTO cache, if the link has one.
    pub fn other_cache(self, arguments: &Arguments, folder: &Path) -> Vec<OsString> {
        let mut words = arguments.all.iter().flat_map(|argument| &argument.words);
        let names = ["cache-dir", "lldltocache:", "cache_path_lto"];
        if !words.any(|word| names.iter().any(|name| as_text(word).to_lowercase().contains(name))) {
            return Vec::new();
        }
        let joined = |flag: &str| vec![OsString::from_iter([flag.as_ref(), folder.as_os_str()])];
        match self {
            Self::Elf | Self::Wasm | Self::MinGw => joined("--thinlto-cache-dir="),
            Self::Coff => joined("-lldltocache:"),
            Self::MachO => vec!["-cache_path_lto".into(), folder.into()],
        }
    }
}

/// Whether a link has intermediate code to optimize.
pub fn has_bitcode(call: &Call) -> bool {
    let arguments = call.clone().with_syntax(&linker::SYNTAX).arguments;
    arguments.has("--fat-lto-objects")
        || arguments.unread_file().is_some()
        || linker::inputs(&arguments).iter().any(|input| holds_bitcode(input))
}
