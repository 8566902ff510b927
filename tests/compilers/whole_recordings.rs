//! A recording is complete, or says why not.

use crate::common::{CommandExt, PASSDELTA, Sandbox, names_in, probe_cache, real_source};
use crate::small_build::*;

#[track_caller]
fn assert_big_is_recorded(sandbox: &Sandbox, script: &str) {
    assert_complete(sandbox, &record(sandbox, "", &format!("clang-22 -O2 -c a.c; {script}")));
    let rows = sandbox.passdelta("--stats-dump-all kept").ok().rows();
    let is_grown = |row: &crate::common::Row| row.symbol.contains("big") && row.new > 60;
    assert!(rows.iter().any(is_grown), "{script}");
}

#[test]
fn a_build_may_drop_the_preload_and_the_variables() {
    let sandbox = project();
    sandbox.write(
        "run.c",
        "#include <stdlib.h>\nint main(int n, char **v) { return system(v[1]) != 0; }",
    );
    sandbox.line("gcc run.c -o run").ok();
    for compiler in ["clang-22", "gcc"] {
        let compile = format!("{compiler} -O2 -DGROW -c big.c");
        for script in [
            format!("LD_PRELOAD=/lib/x86_64-linux-gnu/libm.so.6 {compile}"),
            format!("unset LD_PRELOAD; sh -c '{compile}'"),
            format!("env -i PATH=/usr/bin {compile}"),
            format!("env -i PATH=/usr/bin bash -c 'true; ./run \"{compile}\"'"),
            format!("env -i PATH=/usr/bin CCACHE_DIR=cache sh -c 'ccache {compile}'"),
            format!("$P --record inner -- {compile} 2>/dev/null"),
        ] {
            assert_big_is_recorded(&sandbox, &script);
        }
    }
}

#[test]
fn no_spelling_of_a_compile_hides_it() {
    let sandbox = project();
    let clang = "clang-22 -O2 -DGROW";
    for script in [
        format!("(echo 'export module b;'; cat big.c) >big.cxxm; {clang} -std=c++20 -c big.cxxm"),
        format!("cp big.c big.CC; {clang} -shared big.CC -o big.so"),
        format!("{clang} -MD -MF /dev/null -include /dev/null -c big.c"),
        "gcc -O2 -DGROW -MD -MF /dev/null -c big.c".to_owned(),
        format!("cp big.c flag_check.c; {clang} -c flag_check.c"),
        format!(
            "mkdir CompilerIdentity; cp big.c CompilerIdentity; {clang} -c ./CompilerIdentity/big.c"
        ),
        format!("{clang} -shared -Xlinker -E big.c -o big.so"),
        "clang-22 -cc1 -O2 -emit-obj -DGROW big.c -o big.o".to_owned(),
    ] {
        assert_big_is_recorded(&sandbox, &script);
    }
}

#[test]
fn the_c_runtime_in_a_rust_static_library_is_no_gap() {
    let sandbox = Sandbox::new();
    sandbox.write("l.rs", "#[no_mangle] pub extern \"C\" fn f(x: i32) -> i32 { x.pow(x as u32) }");
    let main = "int f(int), __absvsi2(int); int main(int n) { return f(__absvsi2(n)); }";
    sandbox.write("main.c", main);
    let library = "rustc -O --crate-type staticlib l.rs && gcc -O2 -c main.c";
    for last in [
        "gcc main.o libl.a -o app",
        "cp libl.a all.a && ar r all.a main.o",
        "ar x libl.a && ar rc packed.a *.o",
    ] {
        assert_complete(&sandbox, &record(&sandbox, "", &format!("{library} && {last}")));
    }
}

#[test]
fn rustc_compiles_with_a_printed_list_and_with_flags_in_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("l.rs", "pub fn f(x: &[u8]) -> u32 { x.iter().map(|&b| b as u32).sum() }");
    sandbox.write("flags", "--crate-name=l\n--crate-type=lib\n-O\n-Cincremental=inc\nl.rs");
    let printing = "rustc -O --crate-type staticlib --print native-static-libs=libs l.rs";
    assert_complete(&sandbox, &record(&sandbox, "", printing));
    let start = || {
        record(&sandbox, "", "rustc @flags");
        summary(&sandbox, "kept")["units"][0]["start"].clone()
    };
    assert_eq!(start(), start());
}

#[test]
fn lto_is_found_in_archives_behind_caches_and_in_distributed_back_ends() {
    let sandbox = project();
    sandbox.write("link", "a.o m.o -e start -o x --thinlto-cache-dir=thin");
    let compile = "clang-22 -O2 -flto=thin -c a.c m.c";
    sandbox.line("sh -ec").arg(format!("{compile}; ld.lld-22 @link")).ok();
    for link in [
        "ld.lld-22 @link",
        "llvm-ar-22 rcs libl.a a.o m.o; clang-22 -fuse-ld=lld -nostdlib -Wl,-e,start -L. -ll -o x",
        "ld.lld-22 a.o m.o -e start --thinlto-index-only; clang-22 -O2 -c -x ir m.o -fthinlto-index=m.o.thinlto.bc -o n.o",
    ] {
        record(&sandbox, "", &format!("{compile}; {link}"));
        assert!(module_names(&sandbox, "kept").contains(&"m.c (ThinLTO)".to_owned()), "{link}");
    }
    record(&sandbox, "", &format!("{compile}; clang-22 -flto=thin -fuse-ld=gold -shared a.o -o x"));
    assert_incomplete(&sandbox, "kept", "link with -fuse-ld=lld");
}

#[test]
fn a_compiler_without_a_probe_leaves_the_recording_incomplete() {
    let sandbox = project();
    let mut command = sandbox.passdelta("--route dump --record kept -- sh -c");
    command.arg("clang-22 -c a.c; gcc -c big.c").env("PASSDELTA_CXX", "/nonexistent").ok();
    assert_incomplete(&sandbox, "kept", "no probe for GCC");
}

#[test]
fn the_cache_may_be_deleted_during_the_build() {
    let sandbox = project();
    record(&sandbox, "", "clang-22 -c a.c");
    sandbox.line("sh -c").arg("mkdir -m 700 cache; cp \"$0\"/*.so cache").arg(probe_cache()).ok();
    let mut command = sandbox.passdelta("--record kept -- sh -c");
    command.arg("clang-22 -c a.c; rm -r cache; env clang-22 -c m.c");
    let run = command.env("PASSDELTA_CACHE_DIR", sandbox.path("cache")).ok();
    assert!(!run.stderr.contains("ld.so"), "{}", run.stderr);
    assert_complete(&sandbox, &run);
    assert_eq!(module_names(&sandbox, "kept"), ["a.c", "m.c"]);
}

#[test]
fn linked_code_without_a_trace_is_named() {
    let sandbox = project();
    sandbox.line("cp /usr/lib/llvm-22/bin/clang secret").ok();
    sandbox.write("other/a.c", sandbox.read("big.c"));
    sandbox.write("conftest.c", sandbox.read("big.c"));
    for (script, object) in [
        ("./secret -fPIC -c big.c; gcc -shared a.o big.o", "big.o from big.c"),
        ("./secret -fPIC -c other/a.c -o b.o; gcc -shared a.o b.o", "b.o from a.c"),
        (
            "./secret -fPIC -c big.c; ar rc b.a big.o; gcc -shared -s -u big b.a",
            "b.a(big.o) from big.c",
        ),
        ("clang-22 -c conftest.c", "conftest.o from conftest.c"),
    ] {
        record(&sandbox, "", &format!("clang-22 -fPIC -c a.c; {script}")).assert_says(object);
        assert_incomplete(&sandbox, "kept", object);
    }
}

#[test]
fn assembly_and_prebuilt_code_are_no_gaps() {
    let sandbox = project();
    let before = "mkdir old; cd old; gcc -fPIC -c ../big.c; gcc -fPIC -S ../big.c; cp big.s upper.S; ar rc b.a big.o";
    sandbox.line("sh -ec").arg(before).ok();
    for script in [
        "cp old/big.o x.o",
        "objcopy --strip-debug old/big.o x.o",
        "ld -r old/big.o -o x.o",
        "ar x old/b.a; mv big.o x.o",
        "gcc -c old/big.s -o x.o",
        "gcc -c old/upper.S -o x.o",
        "clang-22 -c old/big.s -o x.o",
        "rm x.o; ar rc x.o old/big.o",
        "cat old/b.a >x.o",
        "gcc -fPIC -E big.c -o renamed.i; gcc -fPIC -c renamed.i -o x.o",
        "clang-22 -fPIC -x c -c - -o x.o <big.c",
        "clang-22 -fPIC -c big.c -o y.o; mv y.o x.o",
    ] {
        let run = record(&sandbox, "", &format!("{script}; clang-22 -fPIC -shared -u big a.c x.o"));
        assert!(!run.stderr.contains("warning"), "{script}: {}", run.stderr);
    }
}

#[test]
fn a_lost_file_cannot_read_as_whole() {
    let sandbox = project();
    record(&sandbox, "", "clang-22 -O2 -c a.c m.c");
    let copy = |script: &str| {
        sandbox.line("sh -ec").arg(format!("rm -rf copy; cp -R kept copy; {script}")).ok()
    };
    for (script, reason) in [
        ("rm copy/a_c-*", "its file for a.c is missing"),
        ("rm copy/m_o-*", "m.o is missing"),
        ("rm copy/*.steps", "the build graph is missing"),
        ("rm copy/*.manifest", "a manifest is missing"),
        ("rm copy/a_c-*; cp copy/m_c-* copy/again.trace.zst", "a.c is missing"),
    ] {
        copy(script);
        assert_incomplete(&sandbox, "copy", reason);
    }
    copy(
        "mv copy/a_c-* copy/renamed.trace.zst; $0 --record copy/sub a.c 2>/dev/null"
            .replace("$0", PASSDELTA)
            .as_str(),
    );
    assert_eq!(summary(&sandbox, "copy")["complete"], true);
    sandbox.passdelta("--record chosen --binary a.o kept").ok();
    assert_eq!(summary(&sandbox, "chosen")["complete"], true);

    sandbox.write("broken.c", "int broken(");
    sandbox.passdelta("--record part a.c broken.c").exits(1);
    assert_incomplete(&sandbox, "part", "broken.c did not compile");
}

#[test]
fn each_piece_of_code_counts_once() {
    let sandbox = project();
    let sizes = |flags: &str, script: &str| {
        record(&sandbox, flags, script);
        let unit = &summary(&sandbox, "kept")["units"][0];
        (unit["start"].clone(), unit["end"].clone())
    };
    let plain = sizes("", "clang-22 -O2 -c a.c");
    for route in ["--route probe", "--route dump"] {
        for flag in ["-save-temps", "-fembed-bitcode", "-save-temps=obj -fembed-bitcode=all"] {
            assert_eq!(
                sizes(route, &format!("clang-22 -O2 {flag} -c a.c")),
                plain,
                "{route} {flag}"
            );
        }
    }
    let steps =
        "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -c a.c -o a.bc; clang-22 -O2 -c a.bc";
    assert_eq!(sizes("", steps), plain);
}

#[test]
fn an_lto_library_counts_beside_an_unrelated_link() {
    let sandbox = project();
    sandbox.write("tool.c", "int main(void) { return 0; }");
    for compiler in ["clang-22 -flto -fuse-ld=lld -w", "gcc -flto -ffat-lto-objects"] {
        for (side, flag) in [("old", ""), ("new", "-DGROW")] {
            let script =
                format!("{compiler} -O2 tool.c; {compiler} -O2 {flag} -c big.c; ar rc b.a big.o");
            sandbox.passdelta(&format!("--record {side} -- sh -ec")).arg(script).ok();
        }
        let run = sandbox.passdelta("diff old new --fail-on-growth 2").exits(3);
        assert!(run.stdout.contains(") by more than 2%"), "{}", run.stdout);
    }
}

#[test]
fn a_links_command_is_kept_once() {
    let sandbox = project();
    let padding: String = (0..1000).map(|at| format!(" --defsym=symbol_{at}=0")).collect();
    record(
        &sandbox,
        "",
        &format!("clang-22 -O2 -flto=thin -c a.c m.c; ld.lld-22 -e start a.o m.o {padding}"),
    );
    let texts = names_in(sandbox.path("kept"))
        .into_iter()
        .filter(|name| !name.ends_with(".steps"))
        .map(|name| sandbox.bytes(format!("kept/{name}")));
    let texts = texts.map(|bytes| String::from_utf8(zstd::decode_all(&*bytes).unwrap()).unwrap());
    assert_eq!(texts.filter(|text| text.contains("--defsym=symbol_999")).count(), 1);
    let run = sandbox.passdelta("explain kept start --module ThinLTO").ok();
    assert!(run.stdout.contains("InlinerPass"), "{}", run.stdout);
}

#[test]
fn many_compilers_need_few_descriptors() {
    let sandbox = project();
    let compile = format!("gcc -O1 -c {}", real_source("lua/lfunc.c").display());
    let build = format!("for i in $(seq 16); do {compile} -o $i.o & done; wait");
    let script = format!("ulimit -n 24; exec {PASSDELTA} --record kept -- sh -c '{build}'");
    assert_complete(&sandbox, &sandbox.line("sh -c").arg(script).ok());
    assert_eq!(module_names(&sandbox, "kept").len(), 32);
}

#[test]
fn a_compiler_that_no_library_can_be_preloaded_into_leaves_a_gap() {
    let sandbox = project();
    let copy = "#include <stdio.h>\nint main(void) { FILE *in = fopen(\"old\", \"r\"), *out = fopen(\"big.o\", \"w\");\n\
                for (int c; (c = getc(in)) != EOF;) putc(c, out); return 0; }";
    sandbox.write("hidden.c", copy);
    sandbox.line("sh -ec").arg("gcc -static hidden.c -o hidden; gcc -fPIC -c big.c -o old").ok();
    record(&sandbox, "", "./hidden; gcc -fPIC -shared a.c big.o");
    assert_incomplete(&sandbox, "kept", "big.o from big.c");
}

#[test]
fn a_build_that_goes_out_of_reach_is_told_so() {
    let sandbox = project();
    // It stands for a sandbox: its `chroot` hides the session's folder, and needs no privilege.
    let hide = "#include <stdio.h>\n#include <stdlib.h>\n\
                int chroot(const char *to) { return rename(getenv(\"PASSDELTA_SESSION\"), to); }";
    sandbox.write("hide.c", hide);
    let enter = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
                 int main(void) { return chroot(\"away\") \
                 || rename(\"away\", getenv(\"PASSDELTA_SESSION\")); }";
    sandbox.write("enter.c", enter);
    sandbox
        .line("sh -ec")
        .arg("gcc -shared -fPIC hide.c -o hide.so; gcc enter.c $PWD/hide.so -o enter; mkdir t")
        .ok();
    let run = sandbox.passdelta("-- ./enter").env("TMPDIR", sandbox.path("t")).exits(1);
    run.assert_says("enter made a sandbox");
}
