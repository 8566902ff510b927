//! The C that runs inside other programs, under ASan and UBSan, and with another C library.

use std::path::Path;

use crate::common::{CommandExt, Sandbox, names_in};

const INTERPOSER: &str = "native/interposer/*.c compilers/*/interposer.c";

fn build(sandbox: &Sandbox, compiler: &str, sources: &str, name: &str) {
    let library = sandbox.path(name).with_extension("so");
    let script = format!("{compiler} -O1 -g -fPIC -shared -D_GNU_SOURCE -I. {sources} -o \"$0\"");
    let mut command = sandbox.command("sh");
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    command.args(["-c", &script]).arg(library).ok();
}

fn build_all(sandbox: &Sandbox, compiler: &str) {
    for (name, sources) in [
        ("interposer", &*format!("{INTERPOSER} compilers/llvm/sampler.c")),
        ("probe", "-fvisibility=hidden compilers/llvm/probe/headerless.c"),
        ("overlay", "-fvisibility=hidden native/overlay/*.c"),
        ("cargo-watch", "compilers/build_tools/cargo/watch.c"),
    ] {
        build(sandbox, compiler, sources, name);
    }
}

#[test]
fn recording_and_rerunning_are_clean_under_sanitizers() {
    let libraries = Sandbox::new();
    let compiler = "gcc-12 -fsanitize=address,undefined -fno-sanitize-recover=all";
    build_all(&libraries, compiler);
    let sandbox = Sandbox::with_real_source("lua");
    let runtime = sandbox.line("gcc-12 -print-file-name=libasan.so").ok().stdout;
    let sanitized = |words: &str| {
        let mut command = sandbox.bare_passdelta(words);
        // For a path with folders, ASan would call the overlay's `mkdir` before it can run such code.
        let log = "log_path=report";
        command.env("PASSDELTA_SANITIZED", libraries.root()).env("LD_PRELOAD", runtime.trim());
        command.env("PASSDELTA_CACHE_DIR", libraries.path("cache"));
        command.env("ASAN_OPTIONS", format!("detect_leaks=0:alloc_dealloc_mismatch=0:{log}"));
        command.env("UBSAN_OPTIONS", log);
        command
    };
    // ASan's runtime has to be the first library, also where the environment is cleared.
    let script = "clang-22 -O2 -fPIC -c lstrlib.c -o new.o && mv new.o lstrlib.o
        env -i PATH=$PATH LD_PRELOAD=$0 ASAN_OPTIONS=$ASAN_OPTIONS clang-22 -O2 -fPIC -flto=thin -c ltablib.c
        llvm-ar-22 rcs own.a lstrlib.o
        clang-22 -O2 -flto=thin -fuse-ld=lld -shared ltablib.o -Wl,-u,luaopen_string own.a -o own.so";
    sanitized("--stats-dump-all --verify --record kept -- sh -ec")
        .args([script, runtime.trim()])
        .ok();
    let tried = sanitized("try kept --json --flags=-Os").ok().json();
    assert_eq!(tried["exact"], true);

    sandbox.write("Cargo.toml", "[package]\nname = 'small'\nversion = '0.1.0'\nedition = '2021'");
    sandbox.write("src/main.rs", "fn main() {}");
    sandbox.line("cargo build --release").ok();
    // rustc brings an allocator of its own, so cargo runs with UBSan alone.
    let plain = Sandbox::new();
    build_all(&plain, &compiler.replace("address,", ""));
    let mut cargo = sanitized("--record warm -- cargo run --release");
    cargo.env("PASSDELTA_SANITIZED", plain.root()).env("PASSDELTA_CACHE_DIR", plain.path("cache"));
    cargo.env_remove("LD_PRELOAD").ok();
    let reports = names_in(sandbox.root()).into_iter().filter(|name| name.starts_with("report."));
    let found: Vec<_> = reports.map(|name| sandbox.read(&name)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_interposer_works_with_musl() {
    let sandbox = Sandbox::new();
    build_all(&sandbox, "musl-gcc");
    let source = "#include <stdio.h>\n#include <stdlib.h>\n\
                  int main(void) { return !fopen(\"a.c\", \"r\") || puts(\"hello\") < 0; }";
    sandbox.write("a.c", source);
    sandbox.write("log", "");
    sandbox.line("musl-gcc a.c -o a").ok();
    let mut command = sandbox.command(sandbox.path("a"));
    command.env("LD_PRELOAD", sandbox.path("interposer.so")).env("PASSDELTA_SHIM", "");
    assert_eq!(command.env("PASSDELTA_FILES", sandbox.path("log")).ok().stdout, "hello\n");
    assert!(String::from_utf8_lossy(&sandbox.bytes("log")).contains("/a.c"));
}
