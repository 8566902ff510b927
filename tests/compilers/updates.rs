//! `--update`: after any edit, the recording is the one that a build from nothing gives.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use proptest::strategy::{Just, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::common::{CommandExt, Run, Sandbox, fixture, names_in, seeded, stable};
use crate::small_build::{assert_incomplete, module_names, summary};

/// Parts by number, each with its version, and a flag for all of them.
#[derive(Default)]
struct Project {
    parts: BTreeMap<u64, u64>,
    level: u64,
}

/// A changed file gets a time after every output's, however coarse the clock.
pub fn change(sandbox: &Sandbox, name: &str, text: String) {
    if std::fs::read_to_string(sandbox.path(name)).ok() != Some(text.clone()) {
        std::thread::sleep(Duration::from_millis(15));
        sandbox.write(name, text);
        std::fs::File::open(sandbox.path(name)).unwrap().set_modified(SystemTime::now()).unwrap();
    }
}

impl Project {
    fn write_c(&self, sandbox: &Sandbox) {
        for (part, version) in &self.parts {
            let body =
                format!("for (int i = 0; i < {}; i++) p[i] += p[i + 1] * {part};", version + 1);
            change(sandbox, &format!("p{part}.c"), format!("void part{part}(int *p) {{ {body} }}"));
        }
        let list = |each: &dyn Fn(&u64) -> String| self.parts.keys().map(each).collect::<String>();
        let calls = list(&|part| format!("void part{part}(int *); part{part}(p);"));
        change(sandbox, "main.c", format!("int p[99]; int main(void) {{ {calls} }}"));
        let (objects, compile) =
            (list(&|part| format!(" p{part}.o")), format!("clang-22 -O{}", self.level + 1));
        change(sandbox, "flags", compile.clone());
        let rules = format!(
            "app: main.o lib.a\n\tclang-22 $^ -o $@\nlib.a:{objects}\n\tar rcs $@ $?\n%.o: %.c flags\n\t{compile} -c $<\n"
        );
        change(sandbox, "Makefile", rules);
        let builds = list(&|part| format!("build p{part}.o: cc p{part}.c\n"));
        let rules = format!(
            "rule cc\n command = {compile} -c $in -o $out\nrule ld\n command = clang-22 $in -o $out\n"
        );
        change(
            sandbox,
            "build.ninja",
            format!("{rules}{builds}build main.o: cc main.c\nbuild app: ld main.o{objects}\n"),
        );
    }

    fn write_rust(&self, sandbox: &Sandbox) {
        let package = |name: &str| {
            format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
        };
        let (mut manifest, mut calls) = (package("app") + "[dependencies]\n", String::new());
        for (part, version) in &self.parts {
            change(sandbox, &format!("p{part}/Cargo.toml"), package(&format!("p{part}")));
            let source = format!(
                "#[inline(never)] pub fn part(n: usize) -> usize {{ (0..{}).fold(n, |n, i| n * n + i) }}",
                version + 1
            );
            change(sandbox, &format!("p{part}/src/lib.rs"), source);
            manifest += &format!("p{part} = {{ path = \"p{part}\" }}\n");
            calls += &format!("n = p{part}::part(n);");
        }
        change(
            sandbox,
            "Cargo.toml",
            format!("{manifest}[profile.release]\nopt-level = {}\n", self.level + 2),
        );
        change(
            sandbox,
            "src/main.rs",
            format!(
                "fn main() {{ let mut n = std::env::args().len(); {calls} std::process::exit(n as i32) }}"
            ),
        );
    }

    fn with_parts(count: u64) -> Self {
        Self { parts: (0..count).map(|part| (part, part)).collect(), level: 0 }
    }
}

pub fn update(sandbox: &Sandbox, build: &str) -> Run {
    sandbox.passdelta(&format!("--record kept --update -- {build}")).run()
}

/// Builds from nothing in the same place, and puts the incremental build back.
#[track_caller]
pub fn assert_as_from_nothing(sandbox: &Sandbox, build: &str, what: &str) {
    let shell = |script: &str| sandbox.line("sh -c").arg(script).ok();
    let outputs = "*.o *.a *.so app target .ninja_log";
    shell(&format!("mkdir aside; mv {outputs} aside; true"));
    sandbox.passdelta(&format!("--record whole -- {build}")).ok();
    shell(&format!("rm -rf {outputs}; mv aside/* aside/.ninja_log .; rmdir aside"));
    let [updated, whole] = ["kept", "whole"].map(|name| {
        assert_eq!(summary(sandbox, name)["complete"], true, "{what}");
        let rows = stable(sandbox.passdelta(&format!("--stats-dump-all {name}")).ok().rows());
        (rows, sandbox.passdelta(&format!("size {name} --csv --by file")).ok().stdout)
    });
    assert_eq!(module_names(sandbox, "kept"), module_names(sandbox, "whole"), "{what}");
    assert!(updated.0 == whole.0, "{what}");
    assert_eq!(updated.1, whole.1, "{what}");
    let diff = sandbox.passdelta("diff whole kept").ok().stdout;
    assert!(!diff.contains("other content"), "{what}: {diff}");
    let compiles = |name| {
        sandbox.passdelta(&format!("time {name} --json")).ok().json()["compiles"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(compiles("kept"), compiles("whole"), "{what}");
}

fn follow_random_changes(build: &str, write: fn(&Project, &Sandbox)) {
    let (sandbox, mut project, mut runner) =
        (Sandbox::new(), Project::with_parts(3), TestRunner::new(seeded(1)));
    write(&project, &sandbox);
    assert_eq!(update(&sandbox, build).status, 0);
    let kinds = Just(["edit", "add", "remove", "flags", "flags", "edit"])
        .prop_shuffle()
        .new_tree(&mut runner)
        .unwrap()
        .current();
    let mut random = |limit: u64| (0..limit).new_tree(&mut runner).unwrap().current();
    for kind in kinds {
        let part = *project.parts.keys().nth(random(project.parts.len() as u64) as usize).unwrap();
        match kind {
            "edit" => *project.parts.get_mut(&part).unwrap() += 1 + random(5),
            "add" => _ = project.parts.insert(7, random(9)),
            "remove" => _ = project.parts.remove(&part),
            _ => project.level = 1 - project.level,
        }
        write(&project, &sandbox);
        if kind == "remove" {
            // `ar r` would keep the member.
            let _ = std::fs::remove_file(sandbox.path("lib.a"));
        }
        let run = update(&sandbox, build);
        assert!(run.status == 0 && run.stderr.contains("Bytes: "), "{kind}: {}", run.stderr);
        assert_as_from_nothing(&sandbox, build, &format!("{kind} of {kinds:?}"));
    }
    update(&sandbox, build).assert_says("nothing was compiled");
}

#[test]
fn random_changes_under_make() {
    follow_random_changes("make -s", Project::write_c);
}

#[test]
fn random_changes_under_ninja() {
    follow_random_changes("ninja", Project::write_c);
}

#[test]
fn random_changes_under_cargo() {
    follow_random_changes("cargo build -q --release", Project::write_rust);
}

#[test]
fn the_report_of_an_update_names_only_the_file_that_changed() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int f(int); int main(int n) { return f(n); }");
    sandbox.write("still.c", "int still(int n) { return n * 3; }");
    sandbox.write("edited.c", "int f(int n) { return n; }");
    sandbox.write("Makefile", "CC = gcc\napp: main.o still.o edited.o\n\t$(CC) $^ -o $@\n");
    update(&sandbox, "make");
    change(&sandbox, "edited.c", "int f(int n) { return n * n / (n + 7) % 9; }".into());
    let report = update(&sandbox, "make").stderr;
    assert!(report.contains("edited.c") && !report.contains("still."), "{report}");
}

#[test]
fn the_report_of_an_update_gives_the_inputs_and_causes_that_diff_gives() {
    let sandbox = Sandbox::new();
    let makefile = |flags: &str, objects: &str| {
        format!(
            "CC = gcc\nCFLAGS = -g -O1\nf.o: CFLAGS += {flags}\napp: main.o f.o {objects}\n\t$(CC) $^ -o $@\n"
        )
    };
    let prints = "#include <stdio.h>\n#include \"both.h\"\n";
    sandbox.write("both.h", "int f(int);");
    sandbox
        .write("main.c", format!("{prints}int main(int n) {{\n  puts(\"a\");\n  return f(n); }}"));
    sandbox.write("f.c", format!("{prints}int f(int n) {{ return N * n / 7; }}"));
    sandbox.write("gone.c", "int gone(int n) { return n * n / 9; }");
    sandbox.write("Makefile", makefile("-DN=0", "gone.o"));
    update(&sandbox, "make app");
    let why = || assert!(sandbox.passdelta("why kept puts").ok().stdout.contains("main.c:4"));
    why();

    let compare = |step: &str| {
        sandbox.line("sh -c").arg("rm -rf before f.o; cp -r kept before").ok();
        let (report, diff) = (
            update(&sandbox, "make app").stderr,
            sandbox.passdelta("diff before kept").ok().stdout,
        );
        let start = diff.split("\nLLVM").next().unwrap().split("\nGIMPLE").next().unwrap();
        assert!(report.contains(start) && start.contains(step), "{report}\n{diff}");
        assert!(!report.contains("both.h") && !report.contains("other content"), "{report}");
    };
    sandbox.write("Makefile", makefile("-DN=3", "gone.o"));
    compare("the front end, under -DN=0 → -DN=3");
    sandbox.write("f.c", "int f(int n) { return n % 11 * n / 7 % 13; }");
    sandbox.write("Makefile", makefile("-DN=3", ""));
    compare("the source of f.c changed");
    why();
}

#[test]
fn what_make_built_behind_its_back_is_named_until_it_is_built_again() {
    let (sandbox, mut project) = (Sandbox::new(), Project::with_parts(2));
    project.write_c(&sandbox);
    update(&sandbox, "make");
    // The same content is still current.
    sandbox.line("make -B").ok();
    assert!(!update(&sandbox, "make").stderr.contains("incomplete"));
    project.parts.insert(1, 9);
    project.write_c(&sandbox);
    sandbox.line("make").ok();
    for _ in 0..2 {
        let run = update(&sandbox, "make");
        assert!(run.status == 0 && !run.assert_says("p1.o").stderr.contains("p0.o"));
        assert_incomplete(&sandbox, "kept", "Touch their sources");
        assert_eq!(module_names(&sandbox, "kept"), ["main.c", "p0.c"]);
    }
    sandbox.line("rm p1.o").ok();
    update(&sandbox, "make");
    assert_as_from_nothing(&sandbox, "make", "built again");
}

#[test]
fn what_cargo_built_behind_its_back_is_recorded_elsewhere() {
    let (sandbox, mut project, build) =
        (Sandbox::new(), Project::with_parts(3), "cargo build -q --release");
    project.write_rust(&sandbox);
    update(&sandbox, build);
    project.parts.insert(1, 9);
    project.write_rust(&sandbox);
    sandbox.line(build).ok();
    let state = || {
        sandbox
            .line("find target/release/deps target/release/.fingerprint -printf %p:%T@,")
            .ok()
            .stdout
    };
    let before = state();
    update(&sandbox, build).assert_says("recording 2 units").assert_says("4 modules stayed");
    assert_eq!(state(), before);
    assert_as_from_nothing(&sandbox, build, "behind its back");
}

#[test]
fn a_failed_update_leaves_the_recording_and_two_at_once_take_turns() {
    let (sandbox, mut project) = (Sandbox::new(), Project::with_parts(2));
    project.write_c(&sandbox);
    assert_eq!(update(&sandbox, "false").status, 1);
    assert!(!sandbox.path("kept").exists());
    update(&sandbox, "make");
    let files = names_in(sandbox.path("kept"));
    change(&sandbox, "p0.c", "broken".into());
    assert_eq!(update(&sandbox, "make").assert_says("stays as it was").status, 2);
    sandbox.passdelta("--record kept --update --timeout 0.2 -- sleep 9").exits(124);
    assert_eq!(names_in(sandbox.path("kept")), files);

    project.parts.insert(0, 5);
    project.write_c(&sandbox);
    let runs = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| update(&sandbox, "make"))).map(|run| run.join().unwrap())
    });
    assert_eq!(
        runs.iter()
            .filter(|run| run.status == 0 && run.stderr.contains("nothing was compiled"))
            .count(),
        2
    );
    assert_as_from_nothing(&sandbox, "make", "at once");
}

#[test]
fn a_recording_of_format_1_is_refused_and_stays() {
    let sandbox = Sandbox::with_fixture("recordings/v1");
    let run = sandbox.passdelta("--record recording --update -- touch ran").exits(1);
    run.assert_says("format 1");
    assert!(!sandbox.path("ran").exists());
    assert_eq!(names_in(sandbox.path("recording")), names_in(fixture("recordings/v1/recording")));
}

#[test]
fn a_new_library_that_was_built_unobserved_is_named_until_a_full_build() {
    let sandbox = crate::reruns::project();
    let rules = "app: m.o lib/a.a\n\tgcc $^ -o $@\nlib/a.a: a.o\n\tmkdir -p lib; ar rcs $@ $^\n";
    sandbox.write("Makefile", rules);
    update(&sandbox, "make m.o");
    sandbox.line("make lib/a.a").ok();
    for _ in 0..2 {
        update(&sandbox, "make");
        assert_incomplete(&sandbox, "kept", "lib/a.a");
    }
    update(&sandbox, "make -B");
    assert_eq!(summary(&sandbox, "kept")["complete"], true);
}

#[test]
fn a_gap_outlives_an_update_that_does_not_close_it() {
    let sandbox = crate::reruns::project();
    sandbox.line("cp /usr/lib/llvm-22/bin/clang secret").ok();
    sandbox.write("Makefile", "app: m.o a.o\n\tgcc $^ -o $@\na.o: a.c\n\t$(HIDDEN) -c a.c\n");
    for _ in 0..2 {
        update(&sandbox, "make HIDDEN=./secret");
        assert_incomplete(&sandbox, "kept", "a.o");
    }
    sandbox.line("rm a.o").ok();
    update(&sandbox, "make HIDDEN=gcc");
    assert_eq!(summary(&sandbox, "kept")["complete"], true);
}

#[test]
fn an_image_that_the_build_removes_and_an_archive_that_it_empties_are_kept_right() {
    let sandbox = crate::reruns::project();
    let rules = "app.bin: m.o a.o l.a\n\tgcc $^ -o app.elf; objcopy -O binary app.elf $@; rm app.elf\n\
                 l.a: a.o\n\trm -f $@; ar rcs $@ $(MEMBERS)\n";
    sandbox.write("Makefile", rules);
    update(&sandbox, "make MEMBERS=a.o");
    let size = || sandbox.passdelta("size kept --csv").ok().stdout;
    let first = size();
    for build in ["make", "make -W a.o"] {
        update(&sandbox, build);
        assert_eq!(summary(&sandbox, "kept")["complete"], true, "{build}");
        assert_eq!(size(), first, "{build}");
    }
}

#[test]
fn a_crate_that_is_built_alone_gets_its_bytes() {
    let (sandbox, project) = (Sandbox::new(), Project::with_parts(2));
    project.write_rust(&sandbox);
    update(&sandbox, "cargo build -q --release");
    update(&sandbox, "cargo build -q --release -p p1");
    assert_as_from_nothing(&sandbox, "cargo build -q --release -p p1", "one crate");
}
