//! A compile that never finishes still gives an answer, and passdelta never breaks one that would.

use std::fs;
use std::os::unix::process::{CommandExt as _, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::case::Case;
use crate::common::{CommandExt, PASSDELTA, Run, Sandbox, modules, names_in, time_out_in};
use crate::faulty;

const KEEP: &str = "--route probe --stats-dump-all --stats-output-file s.csv --record kept";

/// With a temporary folder of its own, to see that it is left empty.
fn isolated(sandbox: &Sandbox, arguments: &str) -> Command {
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.passdelta(arguments);
    command.env("TMPDIR", sandbox.path("tmp")).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    assert_eq!(names_in(sandbox.path("tmp")), [""; 0]);
    let folders = fs::read_dir("/proc").unwrap().flatten();
    let here = folders.filter(|process| {
        fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == sandbox.root())
    });
    assert_eq!(
        here.map(|process| process.path()).collect::<Vec<_>>(),
        [""; 0].map(std::path::PathBuf::from)
    );
}

fn verdict_line<'a>(run: &'a Run, heading: &str) -> &'a str {
    let line = run.stderr.lines().find_map(|line| line.strip_prefix(&format!("  {heading}  ")));
    line.unwrap_or_else(|| panic!("no {heading} in:\n{}", run.stderr)).trim()
}

/// The verdict on `faulty::victim`, live and again from the recording.
#[track_caller]
fn assert_blames_faulty_pass(sandbox: &Sandbox, live: &Run, function: &str) {
    for run in [live, &sandbox.passdelta("--stats-modules kept").ok()] {
        assert_eq!(verdict_line(run, "module"), "a.c");
        assert_eq!(verdict_line(run, "stage"), "Module optimization");
        assert!(verdict_line(run, "pass").starts_with("FaultyPass"));
        assert_eq!(verdict_line(run, "function"), function);
        assert_eq!(verdict_line(run, "last size"), "48 instructions in 1 blocks");
        run.assert_says("grown most by  LoopFullUnrollPass +40");
        run.assert_says("the recording is incomplete");
    }
    let rows = sandbox.rows("s.csv");
    assert!(rows.iter().any(|row| row.transform == "LoopFullUnrollPass" && row.new == 49));
    assert_nothing_is_left(sandbox);
}

#[test]
fn an_abort_names_its_pass() {
    let (case, sandbox) = Case::open("crash_in_pass");
    let run = isolated(&sandbox, &format!("{KEEP} --")).args(&case.command).exits(134);
    assert!(verdict_line(&run, "pass").starts_with("TriggerCrashFunctionPass"));
    assert_eq!(verdict_line(&run, "function"), "f");
    assert!(!sandbox.rows("s.csv").is_empty());
    assert_nothing_is_left(&sandbox);
}

#[test]
fn running_out_of_memory_names_its_pass() {
    let (case, sandbox) = Case::open("oom_inline");
    let script = format!("ulimit -c 0; ulimit -v 450000; exec {}", case.command.join(" "));
    let run = isolated(&sandbox, &format!("{KEEP} --timeout 120 -- sh -c")).arg(script).exits(134);
    assert!(verdict_line(&run, "pass").starts_with(&case.pass));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn sigkill_and_a_segfault_name_their_pass() {
    for (function, status) in [("is_killed", 137), ("segfaults", 139)] {
        let sandbox = Sandbox::new();
        sandbox.write("a.c", faulty::victim(function));
        let run =
            isolated(&sandbox, &format!("{KEEP} -- {}", faulty::compile("a.c"))).exits(status);
        assert_blames_faulty_pass(&sandbox, &run, function);
    }
}

#[test]
fn a_timeout_names_the_hang_in_a_parallel_build() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("hangs"));
    sandbox.write("b.c", faulty::victim("is_fine"));
    let recipe = faulty::compile("$<");
    // The second recipe ignores SIGTERM, and leaves its parent.
    let stubborn = "(trap '' TERM; setsid sleep 600 &)";
    // The hang begins only once the other compile has ended, however slow the machine is.
    let wait = "[ $@ = b.o ] || until [ -e ended ]; do sleep 0.05; done";
    let rule = format!("%.o: %.c\n\t{stubborn}\n\t{wait}\n\t{recipe}\n\ttouch ended\n");
    sandbox.write("Makefile", format!("all: a.o b.o\n{rule}"));
    let run = time_out_in("FaultyPass", |limit| {
        let _ = fs::remove_file(sandbox.path("ended"));
        isolated(&sandbox, &format!("{KEEP} {limit} -- make -s -B -j2"))
    });
    assert_blames_faulty_pass(&sandbox, run.assert_says("timed out after "), "hangs");
    assert!(verdict_line(&run, "running for").ends_with('s'));
    assert_eq!(modules(&sandbox.rows("s.csv")), ["a.c", "b.c"]);
}

/// Sends a signal, once the faulty pass hangs, to passdelta or to its whole process group.
fn interrupt(sandbox: &Sandbox, command: &mut Command, signal: &str, group: &str) -> Run {
    let log = fs::File::create(sandbox.path("log")).unwrap();
    let mut child = crate::common::heeding_ctrl_c(command)
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .unwrap();
    while !sandbox.path("hanging").exists() {
        assert!(child.try_wait().unwrap().is_none(), "{}", sandbox.read("log"));
        std::thread::sleep(Duration::from_millis(20));
    }
    sandbox.line("bash -c").arg(format!("kill -{signal} -- {group}{}", child.id())).ok();
    let status = 128 + child.wait().unwrap().signal().unwrap();
    Run { status, stdout: String::new(), stderr: sandbox.read("log") }
}

#[test]
fn ctrl_c_and_sigterm_name_the_hang() {
    for (signal, group, status) in [("INT", "-", 130), ("INT", "", 130), ("TERM", "", 143)] {
        let sandbox = Sandbox::new();
        sandbox.write("a.c", faulty::victim("hangs"));
        let mut command = isolated(&sandbox, &format!("{KEEP} -- {}", faulty::compile("a.c")));
        let run = interrupt(&sandbox, &mut command, signal, group);
        assert_eq!(run.status, status, "{}", run.stderr);
        assert_blames_faulty_pass(&sandbox, &run, "hangs");
    }
}

#[test]
fn a_hang_on_one_of_rustcs_threads_is_named() {
    let sandbox = Sandbox::new();
    let body = "(v: &[u8]) -> Vec<u8> { v.repeat(3) }";
    sandbox.write(
        "a.rs",
        format!("pub mod a {{ pub fn hangs{body} }} pub mod b {{ pub fn f{body} }}"),
    );
    let rustc = format!("rustc --crate-type=lib -O -Zllvm-plugins={} a.rs", faulty::plugin());
    let mut command = isolated(&sandbox, &format!("{KEEP} -- {rustc}"));
    let run = interrupt(&sandbox, command.env("RUSTC_BOOTSTRAP", "1"), "TERM", "");
    run.assert_says("FaultyPass").assert_says("a::a::hangs");
}

#[test]
fn the_terminal_shows_modules_done_and_a_slow_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("hangs"));
    sandbox.write("b.c", faulty::victim("is_fine"));
    let build = format!("{}; echo between; {}", faulty::compile("b.c"), faulty::compile("a.c"));
    let tmux = |words: &str| sandbox.line(&format!("tmux -S socket {words}"));
    let passdelta = format!("{} --timeout 60 -- sh -c '{build}'", PASSDELTA);
    tmux("-f /dev/null new-session -d -x 100 -y 20").arg(passdelta).ok();
    let screen = loop {
        let screen = tmux("capture-pane -p").ok().stdout;
        if screen.contains("FaultyPass") {
            break screen;
        }
        std::thread::sleep(Duration::from_millis(100));
    };
    tmux("kill-server").ok();
    let last = screen.lines().last().unwrap();
    assert!(last.starts_with("passdelta: 1 module done; "), "{screen}");
    assert!(last.ends_with(" s in FaultyPass on hangs (a.c)"), "{screen}");
    assert!(screen.lines().any(|line| line == "between"), "{screen}");
}

fn large_source() -> String {
    (0..150).map(|index| faulty::victim(&format!("f{index}"))).collect()
}

#[test]
fn a_compile_ends_normally_when_its_trace_cannot_be_written() {
    // In blocks of 512 bytes: too little to start a trace, and too little to finish it.
    for (limit, has_rows) in [(8, false), (100, true)] {
        let sandbox = Sandbox::new();
        sandbox.write("a.c", large_source());
        let compile = "clang-22 -O2 -S -o - a.c";
        let script = format!("ulimit -f {limit}; {compile} && echo compiled >&2");
        let run = isolated(&sandbox, &format!("{KEEP} -- sh -c")).arg(script).exits(1);
        run.assert_says("compiled\n").assert_says("the recording is incomplete");
        assert!(run.stdout == sandbox.line(compile).ok().stdout);
        assert_eq!(sandbox.path("s.csv").exists(), has_rows);
        assert_nothing_is_left(&sandbox);
    }
}

#[test]
fn a_build_goes_on_when_the_temporary_folder_vanishes() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("f"));
    let script =
        "clang-22 -O2 -c a.c -o 1.o && rm -rf tmp/.passdelta-* && clang-22 -O2 -c a.c -o 2.o";
    let run = isolated(&sandbox, &format!("{KEEP} -- sh -c")).arg(script).exits(1);
    run.assert_says("the recording is incomplete").assert_says("vanished");
    assert_eq!(sandbox.bytes("1.o"), sandbox.bytes("2.o"));
}

#[test]
fn earlier_results_survive_a_failed_run() {
    let sandbox = Sandbox::new();
    sandbox.write("good.c", faulty::victim("f"));
    sandbox.write("bad.c", "syntax error");
    sandbox.write("a.c", faulty::victim("is_killed"));
    sandbox.passdelta(&format!("{KEEP} -- clang-22 -O2 -c good.c")).ok();
    let first_outputs = (sandbox.read("s.csv"), names_in(sandbox.path("kept")));
    let now = |csv, folder| (sandbox.read(csv), names_in(sandbox.path(folder)));

    for command in ["clang-22 -c bad.c", "true", "clang-22 -O1 -c good.c bad.c"] {
        sandbox.passdelta(&format!("{KEEP} -- {command}")).exits(1);
        assert_eq!(now("s.csv", "kept"), first_outputs, "{command}");
    }
    assert_eq!(modules(&sandbox.rows("s.partial.csv")), ["good.c"]);
    sandbox.passdelta("--stats-modules kept.partial").ok().assert_says("failed with status 1");

    sandbox.passdelta(&format!("{KEEP} -- {}", faulty::compile("a.c"))).exits(137);
    assert_eq!(modules(&sandbox.rows("s.csv")), ["a.c"]);
    assert_eq!(now("s.previous.csv", "kept.previous"), first_outputs);
}
