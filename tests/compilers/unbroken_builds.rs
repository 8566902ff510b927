//! A build that works plain works wrapped.

use std::os::unix::process::{CommandExt as _, ExitStatusExt};
use std::process::Stdio;
use std::time::Duration;

use crate::common::{CommandExt, PASSDELTA, Sandbox};
use crate::small_build::*;

/// The script prints the same, and succeeds, with and without passdelta.
#[track_caller]
fn assert_unchanged(sandbox: &Sandbox, script: &str) {
    let script = format!("clang-22 -O2 -c a.c; exec 2>&1; {script}");
    let plain = sandbox.line("sh -ec").arg(&script).ok();
    let wrapped = record(sandbox, "", &script);
    assert_eq!(wrapped.stdout, plain.stdout, "{script}");
    assert_complete(sandbox, &wrapped);
}

#[test]
fn sanitized_tests_may_set_their_own_options() {
    let sandbox = project();
    sandbox.write(
        "t.c",
        "#include <stdlib.h>\nint main(int n, char **v) { return n > 1 ? system(\"./t\") : 0; }",
    );
    sandbox.line("gcc -fsanitize=address t.c -o t").ok();
    assert_unchanged(
        &sandbox,
        "ASAN_OPTIONS=detect_leaks=0 ./t; env -u ASAN_OPTIONS ./t; env -i ./t again",
    );
}

#[test]
fn a_program_sees_the_cleared_environment_that_it_was_given() {
    let library = "/lib/x86_64-linux-gnu/libm.so.6";
    let script = format!("env -i env; env -i A=1 LD_PRELOAD={library} ASAN_OPTIONS=a=1 env | sort");
    assert_unchanged(&project(), &script);
}

#[test]
fn programs_that_are_named_like_tools_run_as_they_are() {
    let sandbox = project();
    sandbox.write(
        "again.c",
        "#include <stdio.h>\n#include <unistd.h>\nint main(int n, char **v) {\n\
         return n > 1 ? execl(\"/proc/self/exe\", \"again\", NULL) : puts(v[0]) < 0; }",
    );
    for name in ["cargo-tool", "clang-format", "opt"] {
        sandbox.line(&format!("gcc again.c -o {name}")).ok();
    }
    std::fs::create_dir_all(sandbox.path("checkout/clang-22")).unwrap();
    assert_unchanged(
        &sandbox,
        "./cargo-tool x; ./clang-format x; ./opt x; PATH=$PWD/checkout:$PATH env clang-22 -c m.c",
    );
}

#[test]
fn a_program_for_another_architecture_gets_no_preload() {
    let sandbox = project();
    sandbox.write(
        "exit.c",
        "void _start(void) { __asm__(\"mov $1, %eax; xor %ebx, %ebx; int $0x80\"); }",
    );
    sandbox.line("gcc -m32 -nostdlib -pie -fPIE exit.c -o narrow").ok();
    assert_unchanged(&sandbox, "./narrow || true");
}

#[test]
fn a_script_may_wait_for_an_orphan() {
    let script = "sh -c 'sleep 30 >/dev/null 2>&1 & echo $! >pid'; kill $(cat pid)\n\
                  for _ in $(seq 300); do kill -0 $(cat pid) 2>/dev/null || exit 0; sleep 0.1; done; exit 1";
    record(&project(), "", &format!("clang-22 -c a.c; {script}"));
}

#[test]
fn every_flavour_of_lld_links_as_ever_and_is_recorded() {
    let sandbox = project();
    let entry = "-nostdlib -fuse-ld=lld -Wl,-e,start";
    for (target, link) in [
        ("x86_64-w64-windows-gnu", &*format!("{entry} -Wl,--no-insert-timestamp")),
        (
            "x86_64-pc-windows-msvc",
            "-nostdlib -fuse-ld=lld -Wl,/entry:start,/subsystem:console,/Brepro",
        ),
        ("arm64-apple-macos11", "-nostdlib -fuse-ld=lld -Wl,-e,_start"),
        ("wasm32", "-nostdlib -Wl,--no-entry,--export=start"),
        ("x86_64-linux-gnu", "-nostdlib --ld-path=./ld -Wl,-e,start"),
    ] {
        for (lto, module) in
            [("-flto", "ld-temp.o (full LTO)"), ("-flto=thin", "m.c (ThinLTO)"), ("", "m.c")]
        {
            let script = format!(
                "ln -sf /usr/lib/llvm-22/bin/lld ld; clang-22 --target={target} -O2 {lto} -c a.c m.c\n\
                 echo a.o m.o >list; clang-22 --target={target} -O2 {lto} {link} @list -o out.exe"
            );
            sandbox.line("sh -ec").arg(&script).ok();
            let plain = sandbox.bytes("out.exe");
            assert_complete(&sandbox, &record(&sandbox, "", &script));
            assert!(sandbox.bytes("out.exe") == plain, "{script}");
            let names = module_names(&sandbox, "kept");
            assert!(names.iter().any(|name| name == module), "{script}: {names:?}");
        }
    }
}

#[test]
fn added_options_suit_every_way_of_calling_clang() {
    let sandbox = project();
    sandbox.write("flags", "-O2 -c -- a.c");
    for route in ["probe", "dump"] {
        for command in [
            "clang-22 -Werror -O2 -c -- a.c",
            "clang-22 @flags",
            "clang-22 -cc1 -O2 -emit-obj a.c -o a.o",
            "clang-22 --driver-mode=cl /WX /O2 /c a.c",
        ] {
            assert_complete(&sandbox, &record(&sandbox, &format!("--route {route}"), command));
            assert_eq!(module_names(&sandbox, "kept"), ["a.c"], "{command}");
        }
    }
}

#[test]
fn a_wrapper_serves_as_the_compiler_of_a_build() {
    for flags in ["--record all --append", "--record \"$(mktemp -d all/XXXXXX)\""] {
        let sandbox = project();
        sandbox.write_script(
            "cc",
            &format!("#!/bin/sh\nmkdir -p all\nexec {PASSDELTA} {flags} -- clang-22 \"$@\""),
        );
        for words in [
            "--version",
            "-E a.c",
            "-O2 -fPIC -c a.c",
            "-O2 -fPIC -c m.c",
            "-shared a.o m.o -o x.so",
        ] {
            let run = sandbox.line(&format!("env ./cc {words}")).ok();
            assert_eq!(run.stdout, sandbox.line(&format!("clang-22 {words}")).ok().stdout);
            assert!(run.stderr.is_empty() || !flags.contains("append"), "{}", run.stderr);
        }
        let summary = summary(&sandbox, "all");
        assert_eq!(
            (&summary["complete"], &summary["units"][0]["modules"]),
            (&true.into(), &2.into())
        );
        assert_eq!(summary["bytes"]["artifacts"].as_array().unwrap().len(), 1);
        assert_eq!(summary["bytes"]["functions"][0]["compiled"], true);
    }
}

#[test]
fn a_signal_for_the_shim_reaches_its_compiler() {
    let sandbox = project();
    // Each waits for its source, which never comes.
    sandbox.line("mkfifo slow.c slow.rs").ok();
    for (flags, compiler) in [("--route dump", "clang-22 -c slow.c"), ("--mir", "rustc slow.rs")] {
        let source = compiler.rsplit(' ').next().unwrap();
        let script =
            format!("clang-22 -c a.c; {compiler} & exec 3>{source}; kill $!; wait $! || echo $?");
        assert_eq!(record(&sandbox, &format!("{flags} --timeout 60"), &script).stdout, "143\n");
    }
}

#[test]
fn passdelta_dies_of_the_signal_that_stopped_it_and_keeps_the_result() {
    for (name, signal) in [("INT", 2), ("QUIT", 3), ("TERM", 15)] {
        let sandbox = project();
        // What runs the tests may ignore or block the signal.
        let mut command = sandbox.line("env --default-signal");
        command.arg(PASSDELTA).args(["--record", "kept", "--", "sh", "-c"]);
        command.arg("ulimit -c 0; clang-22 -O2 -c a.c; touch ready; sleep 60");
        let mut child = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        while !sandbox.path("ready").exists() {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        sandbox.line("bash -c").arg(format!("kill -{name} -- -{}", child.id())).ok();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_incomplete(&sandbox, "kept", &format!("stopped by SIG{name}"));
    }
}
