//! A recorded build runs again exactly, changes no file, and says what it could not do.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::common::{CommandExt, Sandbox, names_in};
use crate::small_build::{assert_complete, record};

const STEP: &str = "static inline unsigned step(unsigned x, unsigned y) {\n  \
    if (x > y) x = x / 3 + y * 7; else x = y / 5 - x * 11;\n  return (x ^ (x >> 9)) % 1009 + y % 17;\n}\n";
const FOLD: &str = "unsigned fold(const unsigned *p, unsigned s) {\n  \
    s = step(s, p[0]); s = step(s, p[1]); s = step(s, p[2]); s = step(s, p[3]);\n  return s;\n}\n";

pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("step.h", STEP);
    sandbox.write("a.c", format!("#include \"step.h\"\n{FOLD}"));
    sandbox.write(
        "m.c",
        "unsigned fold(const unsigned *, unsigned);\nint main(int c, char **v) { return fold((unsigned *)v, c) == 7; }\n",
    );
    sandbox
}

/// Every file's path, inode, times and number of links.
fn state(sandbox: &Sandbox) -> String {
    sandbox.line("find . -printf %p:%i:%T@:%C@:%s:%n\\n").ok().stdout
}

/// Runs a script with `$F` set, and adds up what llvm-size says of these files.
pub fn real_size(sandbox: &Sandbox, script: &str, flags: &str, files: &str) -> u64 {
    sandbox.line("sh -ec").arg(script).env("F", flags).ok();
    let sizes = sandbox.line(&format!("llvm-size-22 {files}")).ok().stdout;
    let numbers = sizes.lines().skip(1).flat_map(|line| line.split_whitespace().take(2));
    numbers.map(|size| size.parse::<u64>().unwrap()).sum()
}

#[track_caller]
fn tried(sandbox: &Sandbox, flags: &str) -> Value {
    let before = state(sandbox);
    let answer = sandbox.passdelta(&format!("try kept --json {flags}")).ok().json();
    assert_eq!(state(sandbox), before);
    answer
}

#[track_caller]
fn assert_flags_equal_real_build(sandbox: &Sandbox, script: &str, files: &str) {
    assert_complete(sandbox, &record(sandbox, "", script));
    let answer = tried(sandbox, "--flags=-Os");
    assert_eq!(answer["exact"], true, "{script}: {answer}");
    assert_ne!(answer["bytes"]["old"], answer["bytes"]["new"], "{script}");
    assert_eq!(answer["bytes"]["new"], real_size(sandbox, script, "-Os", files), "{script}");
}

#[test]
fn an_object_is_followed_however_it_reaches_the_link() {
    for first in [
        "gcc -O2 $F -c a.c -o t.o; mv t.o a.o; gcc -O2 $F -c m.c -o t.o; mv t.o m.o",
        "gcc -O2 $F -c a.c m.c; cat a.o >t.o; rm a.o; ln t.o a.o; touch a.o",
        "gcc -O2 $F -S a.c m.c; gcc -c a.s; as m.s -o m.o; rm a.s",
        "gcc -O2 $F -E a.c >a.i; gcc -O2 $F -S a.i -o - >a.s; gcc -c a.s; gcc -O2 $F -c -xc - -o m.o <m.c",
        "gcc -O2 $F -c a.c -o t.o; objcopy t.o a.o; gcc -O2 $F -c m.c; strip -x m.o",
        "gcc -O2 $F -c a.c m.c; rm -f l.a; ar qc l.a a.o; ranlib l.a; rm a.o; ar x l.a",
        "gcc -O2 $F -c a.c -o t.o; echo 'INPUT(t.o)' >a.o; gcc -O2 $F -c m.c",
    ] {
        let script = format!("{first}; gcc m.o a.o -o new; mv new app; strip app");
        assert_flags_equal_real_build(&project(), &script, "app");
    }
}

#[test]
fn a_link_waits_for_the_library_that_it_finds_by_name() {
    let script = "gcc -O2 $F -fPIC -c a.c m.c; gcc -shared a.o -o liba.so; ar rcs liba.a a.o; \
                  LIBRARY_PATH=$PWD gcc m.o -la -o app";
    assert_flags_equal_real_build(&project(), script, "app liba.so liba.a");
}

#[test]
fn no_option_makes_it_write_among_the_users_files() {
    for script in [
        "gcc -O2 $F -Wa,-adhlns=a.lst -fstack-usage -save-temps -fdump-tree-optimized -MD -c a.c m.c; \
         echo -Map=app.map >l.rsp; gcc -Wl,@l.rsp a.o m.o -o app",
        "gcc -O2 $F --coverage -g -gsplit-dwarf -c a.c m.c; gcc --coverage a.o m.o -o app",
        "gcc -O2 $F -flto -save-temps a.c m.c -o app",
        "clang-22 -O2 $F -flto=thin -ftime-trace -MJ a.json -fsave-optimization-record -c a.c m.c; \
         clang-22 -O2 $F -flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=cache,--save-temps,--time-trace=l.json a.o m.o -o app",
        "clang-22 -O2 $F -fuse-ld=mold -mthread-model posix a.c m.c -o app",
    ] {
        assert_flags_equal_real_build(&project(), script, "app");
    }
}

#[test]
fn a_result_that_depends_on_the_path_of_the_output_is_the_same() {
    let sandbox = project();
    sandbox.write("v.map", "V1 { global: fold; local: *; };");
    let script =
        "clang-22 -O2 $F -fuse-ld=lld -fPIC -shared a.c -Wl,--version-script=v.map -o liba.so";
    assert_flags_equal_real_build(&sandbox, script, "liba.so");
    let train =
        "gcc -O2 -fprofile-generate -c a.c m.c; gcc -fprofile-generate a.o m.o -o app; ./app 1 2";
    sandbox.line("sh -ec").arg(train).ok();
    let script = "gcc -O2 $F -fprofile-use -Werror=missing-profile -Wno-coverage-mismatch -c a.c m.c; gcc a.o m.o -o app";
    assert_flags_equal_real_build(&sandbox, script, "app");
}

#[test]
fn names_need_not_be_utf8_and_the_build_folder_may_be_gone() {
    let sandbox = project();
    let script = "d=$(printf 'b\\366'); mkdir -p $d/o; cp a.c $(printf 'gr\\366.c'); cd $d; \
                  gcc -O2 $F -c ../gr*.c -o o/$d.o; gcc -O2 $F ../m.c o/$d.o -o ../app; cd ..; rm -r $d";
    assert_flags_equal_real_build(&sandbox, script, "app");
}

#[test]
fn an_edit_reaches_precompiled_headers_modules_and_mapped_paths() {
    for script in [
        "gcc -O2 -x c-header step.h -o step.h.gch; gcc -O2 -Werror=invalid-pch a.c m.c -o app",
        "clang-22 -O2 -x c-header step.h -o step.pch; clang-22 -O2 -include-pch step.pch -c fold.c; \
         clang-22 -O2 fold.o m.c -o app",
        "X='g++ -std=c++20 -fmodules-ts -O2'; $X -c module.cc; $X -c user.cc; gcc -O2 module.o user.o m.c -o app",
        "clang-22 -O2 -flto -c a.c m.c; clang-22 -O2 -flto -fuse-ld=lld a.o m.o -o app",
        "clang-22 -O2 -ffile-prefix-map=$PWD=/usr/src/app -fdebug-compilation-dir . a.c m.c -o app",
    ] {
        let sandbox = project();
        sandbox.write("fold.c", FOLD);
        let module = format!("export module steps;\nexport {}", STEP.replace("static ", ""));
        sandbox.write("module.cc", &module);
        sandbox.write("user.cc", format!("import steps;\nextern \"C\" {FOLD}"));
        record(&sandbox, "", script);
        let answer = tried(&sandbox, "--noinline step");
        let edited =
            |text: &str| text.replace("unsigned step", "unsigned __attribute__((noinline)) step");
        sandbox.write("step.h", edited(STEP));
        sandbox.write("module.cc", edited(&module));
        assert_ne!(answer["bytes"]["old"], answer["bytes"]["new"], "{script}");
        assert_eq!(answer["bytes"]["new"], real_size(&sandbox, script, "", "app"), "{script}");
    }
}

#[test]
fn colours_hide_no_remark() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int sum(const int *p, int n) {\n  int s = 0;\n  for (int i = 0; i < n; i++) s += p[i] * p[i];\n  return s;\n}\n");
    record(&sandbox, "", "clang-22 -O2 -fdiagnostics-color=always -c a.c");
    let advice = sandbox.passdelta("advise kept --json --no-settings").ok().json();
    assert_eq!(advice["edits"][0]["line"], 3);
}

#[test]
fn a_step_that_is_not_followed_is_named_and_the_figure_is_not_called_exact() {
    for (first, named) in [
        (
            "gcc -O2 -S a.c; sed s/nop/nop/ a.s | tr -s '\\n' | sed 1d >b.s; gcc -c b.s -o a.o",
            "b.s was made by sed",
        ),
        ("gcc -O2 -S a.c -o - | gcc -x assembler -c - -o a.o", "standard input"),
        ("true", "a.o was made by no recorded command"),
    ] {
        let sandbox = project();
        sandbox.line("gcc -O2 -c a.c").ok();
        record(&sandbox, "", &format!("{first}; gcc -O2 -c m.c; gcc m.o a.o -o app"));
        let run = sandbox.passdelta("try kept --flags=-Os").ok();
        assert!(run.assert_says(named).stdout.starts_with("Bytes (not exact)"), "{}", run.stdout);
        assert_eq!(tried(&sandbox, "--flags=-Os")["exact"], false);
    }
}

#[test]
fn the_whole_environment_is_there_again_and_cannot_be_read_from_the_recording() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "word.rs",
        "extern crate proc_macro;\n#[proc_macro] pub fn word(_: proc_macro::TokenStream) -> proc_macro::TokenStream {\n\
         assert!(std::env::var(\"LATER\").is_err());\nformat!(\"{}\", std::env::var(\"TOKEN\").unwrap().len()).parse().unwrap() }",
    );
    sandbox.write("app.rs", "fn main() { std::process::exit(word::word!()) }");
    let script = "rustc --crate-type proc-macro word.rs; TOKEN=hunter2hunter2 rustc -O --edition 2021 \
                  -Cincremental=inc --extern word=libword.so app.rs";
    record(&sandbox, "", script);
    sandbox.line("rm libword.so").ok();
    sandbox.passdelta("try kept --flags=-Copt-level=z").env("LATER", "1").ok();
    for name in names_in(sandbox.path("kept")) {
        let text = zstd::decode_all(&*sandbox.bytes(format!("kept/{name}"))).unwrap();
        let text = String::from_utf8_lossy(&text);
        assert!(!text.contains("hunter2") && !text.contains("68756e74657232"), "{name}");
    }
    let mut stranger = sandbox.passdelta("try kept --yes --flags=-Copt-level=z");
    stranger
        .env("PASSDELTA_CACHE_DIR", sandbox.path("other"))
        .exits(1)
        .assert_says("without its recorded environment");
}

#[test]
fn a_failure_names_the_file_that_changed() {
    let sandbox = project();
    record(&sandbox, "", "gcc -O2 a.c m.c -o app");
    let fails =
        |reason: &str| _ = sandbox.passdelta("try kept --flags=-Os").exits(1).assert_says(reason);
    sandbox.write("step.h", STEP.replace("% 17", "% x"));
    fails("step.h has changed since the recording");
    sandbox.line("rm step.h").ok();
    fails("step.h has been removed since the recording");
    sandbox.write("step.h", STEP);
    tried(&sandbox, "--flags=-Os");
}

/// A compiler's wrapper that does this first, when `-DTRIAL` is among its flags.
fn record_with_wrapper(sandbox: &Sandbox, in_trial: &str) {
    let script = format!("#!/bin/sh\ncase \"$*\" in *TRIAL*) {in_trial};; esac\nexec \"$@\"\n");
    sandbox.write_script("wrap", &script);
    record(sandbox, "", "gcc -O2 -wrapper $PWD/wrap a.c m.c -o app");
}

fn is_running(marker: &str) -> bool {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.into_iter().any(|line| line.starts_with(format!("sleep\0{marker}").as_bytes()))
}

#[test]
fn a_hung_command_is_stopped_with_all_its_children() {
    let (sandbox, marker) = (project(), format!("1000.{}", std::process::id()));
    record_with_wrapper(&sandbox, &format!("setsid sleep {marker} & sleep {marker}"));
    sandbox.passdelta("try kept --flags=-DTRIAL --timeout 3").exits(124).assert_says("timed out");
    assert!(!is_running(&marker));
}

#[test]
fn ctrl_c_says_nothing_and_leaves_nothing() {
    let (sandbox, marker) = (project(), format!("2000.{}", std::process::id()));
    record_with_wrapper(&sandbox, &format!("sleep {marker}"));
    std::fs::create_dir(sandbox.path("temporary")).unwrap();
    let mut command = sandbox.passdelta("try kept --flags=-DTRIAL");
    crate::common::heeding_ctrl_c(&mut command);
    let mut child =
        command.env("TMPDIR", sandbox.path("temporary")).stderr(Stdio::piped()).spawn().unwrap();
    while !is_running(&marker) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    sandbox.line("sh -c").arg(format!("kill -INT {}", child.id())).ok();
    let output = child.wait_with_output().unwrap();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&output.status), Some(2));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(!is_running(&marker) && names_in(sandbox.path("temporary")).is_empty());
}

#[test]
fn a_full_disk_is_called_that() {
    let sandbox = project();
    record_with_wrapper(&sandbox, "cat a.c >/dev/full || exit");
    sandbox.passdelta("try kept --flags=-DTRIAL").exits(1).assert_says("no room left");
}

#[test]
fn a_static_program_cannot_write_among_the_users_files() {
    let sandbox = project();
    sandbox.write(
        "write.c",
        "#include <stdio.h>\nint main(void) { return !fopen(\"escaped\", \"w\"); }",
    );
    sandbox.line("gcc -static write.c -o write").ok();
    record_with_wrapper(&sandbox, "./write || exit");
    sandbox.passdelta("try kept --flags=-DTRIAL").exits(1);
    assert!(!sandbox.path("escaped").exists());
}

#[test]
fn explain_runs_the_compile_as_it_was_and_makes_its_lost_inputs_again() {
    let sandbox = project();
    sandbox.write("fold.c", FOLD);
    for script in [
        "clang-22 -O2 -save-temps -c a.c -o a.o",
        "clang-22 -O2 -x c-header step.h -o step.pch; clang-22 -O2 -include-pch step.pch -c fold.c; rm step.pch",
        "clang-22 -O2 -x c -c - -o a.o <a.c",
    ] {
        record(&sandbox, "", script);
        let before = state(&sandbox);
        assert!(
            sandbox.passdelta("explain kept fold").ok().stdout.contains("InlinerPass"),
            "{script}"
        );
        assert_eq!(state(&sandbox), before);
    }
}

/// cargo does this when it unpacks a crate during the build.
#[test]
fn a_source_that_a_reader_of_objects_unpacks_is_no_copy_of_them() {
    let sandbox = project();
    sandbox.write(
        "unpack.pl",
        r#"open my $object, "m.o"; open my $source, "a.c"; local $/; my $text = <$source>;
           open my $new, ">b.c"; print $new $text . " " x ((-s $object) - length $text); close $new;
           utime 1, 1, "b.c";"#,
    );
    let script = "gcc -O2 $F -c m.c; perl unpack.pl; gcc -O2 $F -c b.c; gcc m.o b.o -o app";
    assert_flags_equal_real_build(&sandbox, script, "app");
}
