//! The programs that are built on LLVM, and how each reads its command line.

use std::ffi::OsStr;
use std::path::Path;

use crate::compilers::arguments::{Syntax, is_listed};
use crate::compilers::response_file::ResponseFiles;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Clang,
    Flang,
    Opt,
    Llc,
    Lld,
    Rustc,
    /// A home-built one, of which nothing is known but that it has LLVM.
    Other,
}

pub const CLANG: Syntax = Syntax {
    separate: "-o --output -x -A -B -D -F -I -L -T -U -e -l -u -z -MF -MJ -MQ -MT -Xanalyzer \
        -J -module-dir -Xflang -Xarch_* -Xassembler -Xclang -Xcuda-* -Xlinker -Xoffload-linker* -Xopenmp-target \
        -Xpreprocessor -mllvm -include -include-pch -imacros -idirafter -iframework -iprefix \
        -iquote -isysroot -isystem -isystem-after -cxx-isystem -objc-isystem -objcxx-isystem \
        -ivfsoverlay -iwithprefix -iwithprefixbefore --sysroot --config --param -arch -target \
        -framework -install_name -rpath -resource-dir -working-directory -dumpdir \
        -serialize-diagnostics --serialize-diagnostics -dependency-file -main-file-name -triple \
        -mlink-bitcode-file -mlink-builtin-bitcode -opt-record-* -mthread-model -meabi -G --include \
        -fdebug-compilation-dir",
    joined: "-o -x -D -I -U -MF -MJ -MQ -MT",
    lookalikes: "-objcmt-* -object -object-file-name -opaque-pointers",
    response_files: ResponseFiles::Words,
    passes_on: false,
};

pub const OPT: Syntax = Syntax {
    separate: "-o -p -passes --passes -mtriple --mtriple -load --load -load-pass-plugin \
        --load-pass-plugin -pass-remarks-output --pass-remarks-output -thin-link-bitcode-file",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

const LLD: Syntax = Syntax {
    separate: "-o --output -flavor -L -R -T -e -h -l -m -u -y -z -mllvm --mllvm -plugin \
        -plugin-opt -soname -rpath -dynamic-linker -Map --Map --dependency-file --reproduce \
        --opt-remarks-filename --thinlto-cache-dir --version-script",
    joined: "-o -L -l",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

pub const RUSTC: Syntax = Syntax {
    separate: "-o -A -C -D -F -L -W -Z -l --allow --cap-lints --cfg --check-cfg --codegen --color \
        --crate-name --crate-type --deny --diagnostic-width --edition --emit --error-format \
        --explain --extern --forbid --force-warn --json --out-dir --print --remap-path-prefix \
        --remap-path-scope --sysroot --target --warn",
    joined: "-o -A -C -D -F -L -W -Z -l",
    response_files: ResponseFiles::Lines,
    ..Syntax::PLAIN
};

const CLANG_SOURCES: &str = "c cc cpp cxx c++ C CC cp CPP CXX C++ i ii m mm M mi mii cu cui hip hipi cl cli \
    clcpp clii hlsl ccm cppm cxxm c++m iim ixx pcm ast ll bc";

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clang => "clang",
            Self::Flang => "flang",
            Self::Opt => "opt",
            Self::Llc => "llc",
            Self::Other => "tool",
            Self::Lld => "lld",
            Self::Rustc => "rustc",
        }
    }

    pub fn syntax(self) -> &'static Syntax {
        match self {
            Self::Clang | Self::Flang => &CLANG,
            Self::Opt | Self::Llc | Self::Other => &OPT,
            Self::Lld => &LLD,
            Self::Rustc => &RUSTC,
        }
    }

    /// Whether it would compile an input of this name.
    pub fn is_source(self, input: &Path) -> bool {
        let extension = input.extension().and_then(OsStr::to_str).unwrap_or_default();
        match self {
            Self::Flang => {
                is_listed("f for fpp f77 f90 f95 f03 f08 cuf ll bc", &extension.to_lowercase())
            }
            Self::Rustc => extension == "rs",
            _ => is_listed(CLANG_SOURCES, extension),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Tool::{Clang, Lld, Opt, Rustc};
    use crate::compilers::arguments::described;

    #[test]
    fn each_tool_reads_its_own_options() {
        for (tool, line, expected) in [
            (Clang, "-mllvm -opt-bisect-limit=500 a.c", "[-mllvm -opt-bisect-limit=500] a.c"),
            (Clang, "-MF /dev/null -MTa.o -MD -oa.o", "[-MF /dev/null] [-MT a.o] [-MD] [-o a.o]"),
            (Clang, "-Xlinker -E -include b.c -xc -", "[-Xlinker -E] [-include b.c] [-x c] -"),
            (Clang, "-DX=1 -object -Wl,-o,a", "[-D X=1] [-object] [-Wl,-o,a]"),
            (Opt, "-opt-bisect-limit=5 -o=a.bc a.ll", "[-opt-bisect-limit 5] [-o a.bc] a.ll"),
            (Lld, "-flavor gnu -oapp -lm a.o", "[-flavor gnu] [-o app] [-l m] a.o"),
            (Lld, "-mllvm -opt-bisect-limit=5", "[-mllvm -opt-bisect-limit=5]"),
            (Rustc, "-Copt-level=3 -C lto -O a.rs", "[-C opt-level=3] [-C lto] [-O] a.rs"),
            (Rustc, "--emit=obj=a.o --extern b=b.rs", "[--emit obj=a.o] [--extern b=b.rs]"),
        ] {
            assert_eq!(described(line, tool.syntax()), expected);
        }
    }
}
