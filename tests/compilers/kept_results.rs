//! Nothing is lost, and statuses tell the truth.

use crate::common::{CommandExt, PASSDELTA, names_in, real_source};
use crate::faulty;
use crate::small_build::*;

#[test]
fn the_build_may_remove_the_folder_of_the_csv() {
    let sandbox = project();
    sandbox.line("mkdir build").ok();
    record(&sandbox, "--stats-output-file build/s.csv", "rm -r build; clang-22 -O2 -c a.c");
    assert!(!sandbox.rows("build/s.csv").is_empty());
}

#[test]
fn a_recording_outlives_a_destination_that_cannot_be_written() {
    for flags in ["--stats-output-file /dev/full", "--record out/kept"] {
        let sandbox = project();
        sandbox.line("mkdir tmp out").ok();
        let mut command = sandbox.passdelta(&format!("{flags} -- sh -c"));
        command.arg("clang-22 -O2 -c a.c; rmdir out; touch out").env("TMPDIR", sandbox.path("tmp"));
        let run = command.exits(1);
        let kept = format!("tmp/{}", names_in(sandbox.path("tmp")).concat());
        run.assert_says(&kept);
        assert_eq!(summary(&sandbox, &kept)["complete"], true);
    }
}

#[test]
fn a_closed_pipe_hides_no_mismatch() {
    let sandbox = project();
    let large: String = (0..300).map(|at| faulty::victim(&format!("f{at}"))).collect();
    sandbox.write("a.c", large + &faulty::victim("changes_the_first"));
    let verify = format!(
        "{PASSDELTA} --verify --stats-dump-all --stats-output-file - -- {}",
        faulty::compile("a.c")
    );
    sandbox
        .line("bash -c")
        .arg(format!("set -o pipefail; {verify} | head -n 1"))
        .exits(1)
        .assert_says("--verify found");
}

#[test]
fn every_view_that_compiles_obeys_the_timeout() {
    let sandbox = project();
    let large = real_source("sqlite/sqlite3.c");
    sandbox.passdelta("summary --timeout 0.5").arg(large).exits(124);
    sandbox.write("a.c", faulty::victim("f"));
    record(&sandbox, "", "clang-22 -O2 -c a.c");
    sandbox.line("sh -c").arg("rm a.c; mkfifo a.c").ok();
    for route in ["probe", "dump"] {
        sandbox.passdelta(&format!("explain kept f --timeout 1 --route {route}")).exits(124);
    }
}

#[test]
fn a_build_without_an_optimizer_is_told_the_cause() {
    let sandbox = project();
    sandbox.line("clang-22 -fPIC -c a.c").ok();
    for (script, cause) in [
        ("clang-22 --version", "up to date"),
        ("clang-22 -E a.c", "only preprocessed"),
        ("gcc -fsyntax-only a.c", "only preprocessed, checked"),
        ("gcc -shared a.o", "already compiled were linked"),
        ("cp a.c conftest.c; gcc -c conftest.c; rm conftest.*", "trial compiles"),
    ] {
        let run = sandbox.passdelta("-- sh -c").arg(script).exits(1);
        run.assert_says("no optimizer ran").assert_says(cause);
        assert_eq!(run.stderr.contains("up to date"), cause == "up to date");
    }
}

#[test]
fn an_archive_of_a_recording_is_an_input() {
    let sandbox = project();
    record(&sandbox, "", "clang-22 -O2 -c a.c m.c");
    sandbox
        .line("sh -ec")
        .arg("zip -qr k.zip kept a.c; tar czf k.tgz kept; zip -q none.zip a.c")
        .ok();
    for archive in ["k.zip", "k.tgz"] {
        assert_eq!(summary(&sandbox, archive), summary(&sandbox, "kept"));
        sandbox.line(&format!("truncate -s 2000 {archive}")).ok();
        sandbox.passdelta(archive).exits(1).assert_says(&format!("cannot read {archive}"));
    }
    sandbox.line("sh -ec").arg(format!("tar c kept | {PASSDELTA} -")).ok();
    sandbox.passdelta("none.zip").exits(1).assert_says("holds no recording");
}
