//! Recordings that are old, merged, damaged or past a limit.

use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::common::{CommandExt, PASSDELTA, Sandbox, fixture, modules, names_in};
use crate::traces::trace;

const SIZES: [(u64, u64); 4] = [(1, 10), (2, 200), (3, 400), (1, 50)];
const UNCHECKED: &str = "passdelta: not measured: what code generation lost in 2 modules, for which no DWARF was read\n";

#[test]
fn the_frozen_recording_of_format_1_opens_whole() {
    let sandbox = Sandbox::with_fixture("recordings/v1");
    let flags = "--stats-dump-all --stats-only-instructions all --stats-lost-variables recording";
    let run = sandbox.passdelta(flags).ok();
    assert!(run.stderr.strip_prefix(UNCHECKED).unwrap().contains("must not be added together"));
    assert!(run.stdout == fs::read_to_string(fixture("recordings/v1/rows.csv")).unwrap());
    sandbox.passdelta("diff recording recording --fail-on-growth 0").ok();
    sandbox.passdelta("crashed").ok().assert_says("TriggerCrashFunctionPass");
}

/// Whether all that a release printed is still there. The functions that grew are chosen anew.
fn has_all_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => {
            let is_ranked = |key: &str| key == "functions" && then.get("slowest_runs").is_some();
            let has_fields = |key: &str| {
                then[key].as_array().unwrap().iter().zip(now[key].as_array().unwrap()).all(
                    |(then, now)| {
                        then.as_object().unwrap().keys().all(|key| now.get(key).is_some())
                    },
                )
            };
            fields.iter().all(|(key, value)| {
                if is_ranked(key) {
                    has_fields(key)
                } else {
                    now.get(key).is_some_and(|now| has_all_of(now, value))
                }
            })
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| has_all_of(now, then))
        }
        _ => now == then,
    }
}

/// The `blame` of a change in bytes was a guess in format 2's release. The field stays, and follows the cause.
fn correct_blame(then: &mut Value, now: &Value) {
    for list in ["groups", "generics", "symbols"] {
        let rows = then.pointer_mut(&format!("/bytes/{list}")).and_then(Value::as_array_mut);
        for (position, row) in rows.into_iter().flatten().enumerate() {
            row["blame"] = now["bytes"][list][position].get("blame").unwrap().clone();
        }
    }
}

/// Each line of `views/commands` names a file, and the arguments that print it. JSON and CSV are as
/// the release printed them, and may have gained fields since. Text is today's.
#[test]
fn every_view_of_the_frozen_recordings_is_as_released() {
    for version in ["v1", "v2", "v3"] {
        let sandbox = Sandbox::with_fixture(&format!("recordings/{version}"));
        let mut compared = vec!["commands".to_owned()];
        for line in sandbox.read("views/commands").lines() {
            let (file, arguments) = line.split_once(' ').unwrap();
            let (run, then) =
                (sandbox.passdelta(arguments).ok(), sandbox.read(format!("views/{file}")));
            if file.ends_with(".json") {
                let (now, mut then) = (run.json(), serde_json::from_str(&then).unwrap());
                correct_blame(&mut then, &now);
                assert!(has_all_of(&now, &then), "{line}");
            } else if file.ends_with(".csv") {
                assert!(
                    then.lines().all(|then| run.stdout.lines().any(|now| now.starts_with(then))),
                    "{line}"
                );
            } else {
                assert_eq!(run.stdout, then, "{line}");
            }
            let verdict = arguments.contains("crashed").then(|| "crashed.stderr".to_owned());
            let expected = verdict.as_ref().map(|name| sandbox.read(format!("views/{name}")));
            let said = run.stderr.replace(UNCHECKED, "");
            let said = said.split_inclusive('\n').filter(|said| {
                !said.contains("thresholds left") && !said.contains("must not be added")
            });
            assert_eq!(said.collect::<String>(), expected.unwrap_or_default(), "{line}");
            compared.extend([file.to_owned()].into_iter().chain(verdict));
        }
        compared.sort();
        compared.dedup();
        assert_eq!(compared, names_in(sandbox.path("views")));
    }
}

#[test]
fn recordings_merged_by_copying_read_as_one() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trace", trace("a.c", &SIZES));
    sandbox.write("b.trace", trace("b.c", &SIZES[..3]));
    let rows = |inputs: &str| sandbox.passdelta(&format!("--stats-dump-all {inputs}")).ok().rows();
    let apart = [rows("--record one a.trace"), rows("--record two b.trace")].concat();
    sandbox.line("sh -c").arg("mkdir flat nested; cp two/* one/* flat; cp -R one two nested").ok();
    for merged in ["flat", "nested", "two one"] {
        assert_eq!(rows(merged), apart);
    }
    sandbox.write("flat/again.trace", trace("a.c", &SIZES[..2]));
    assert_eq!(modules(&rows("flat")), ["a.c", "a.c #2", "b.c"]);
}

#[test]
fn recording_again_replaces_a_recording() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.write(format!("{name}.trace"), trace(name, &SIZES));
        sandbox.passdelta(&format!("--stats-modules --record deep/kept/ {name}.trace")).ok();
    }
    assert_eq!(modules(&sandbox.passdelta("--stats-modules deep/kept").ok().rows()), ["b"]);
    assert_eq!(names_in(sandbox.path("deep")), ["kept"]);
}

#[test]
fn damage_costs_only_the_rest_of_its_module_and_fails_a_gate() {
    let whole = trace("a", &SIZES);
    let third = whole.find("s 0 3 400").unwrap();
    let packed = zstd::encode_all(whole.as_bytes(), 3).unwrap();
    for (name, bytes, line, last_pass) in [
        ("a.trace", &whole.as_bytes()[..third + 5], "line 18", Some("p1")),
        ("a.trace", whole.replace("s 0 3 400", "s 7 3 400").as_bytes(), "line 18", Some("p1")),
        (
            "a.trace",
            whole.replace(" 400", " 99999999999999999999").as_bytes(),
            "line 18",
            Some("p1"),
        ),
        ("a.trace", whole.replace("\ne\n", "\n").as_bytes(), "line 23", Some("p3")),
        (
            "a.trace",
            whole.replace("s 0 3 400", "O add\ns 0 3 400").as_bytes(),
            "line 18",
            Some("p1"),
        ),
        ("a.trace", b"", "line 1", None),
        ("a.trace", b"\xff\xfe\0garbage\n", "line 1", None),
        ("a.trace.zst", &packed[..packed.len() / 2], "line 1", None),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(format!("kept/{name}"), bytes);
        sandbox.write("kept/b.trace", trace("b", &SIZES));
        let run = sandbox.passdelta("--stats-modules kept").ok();
        run.assert_says(&format!("kept/{name}, {line}:"));
        let rows = run.rows();
        let last =
            |module| rows.iter().rfind(|row| row.module == module).map(|row| &*row.transform);
        assert_eq!((last("a"), last("b")), (last_pass, Some("p3")));
        sandbox.passdelta("diff kept kept --fail-on-growth 1000").exits(3);
    }
}

#[test]
fn a_windows_checkout_reads_the_same() {
    let sandbox = Sandbox::new();
    sandbox.write("clean.trace", trace("a", &SIZES));
    sandbox
        .write("saved.trace", format!("\u{feff}{}\r\n", trace("a", &SIZES).replace('\n', "\r\n")));
    let rows = |name| sandbox.passdelta("--stats-dump-all").arg(name).ok().stdout;
    assert_eq!(rows("saved.trace"), rows("clean.trace"));
}

#[test]
fn a_newer_format_is_refused_with_both_versions() {
    let sandbox = Sandbox::new();
    sandbox.write("s.csv", "earlier");
    sandbox.write("a.trace", trace("a", &SIZES).replace("trace 1", "trace 9"));
    let run = sandbox.passdelta("--stats-modules --stats-output-file s.csv a.trace").exits(1);
    run.assert_says("format version 9").assert_says("up to version 1");
    assert_eq!(sandbox.read("s.csv"), "earlier");
}

/// A small file that decompresses to a header and `copies` of a megabyte of `filler`.
fn bomb(filler: &str, copies: usize) -> Vec<u8> {
    let mut bytes = zstd::encode_all(&b"passdelta-trace 1\nT s\nP p\ng 0\n"[..], 1).unwrap();
    let frame = zstd::encode_all(filler.repeat((1 << 20) / filler.len()).as_bytes(), 1).unwrap();
    (0..copies).for_each(|_| bytes.write_all(&frame).unwrap());
    bytes
}

#[test]
fn input_past_a_limit_is_refused_within_bounded_memory_and_time() {
    let long_name = format!("T {}\n", "x".repeat(60_000));
    for (bytes, message) in [
        (bomb("x", 4096), "this line is over the limit of 16 MiB"),
        (bomb(&long_name, 1024), "the decompressed trace is over the limit"),
        (bomb("T \n", 20), "over the limit of 512 MiB"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.trace.zst", bytes);
        let capped = format!("ulimit -v 1200000; ulimit -t 30; exec {} a.trace.zst", PASSDELTA);
        sandbox.line("sh -c").arg(capped).exits(1).assert_says(message);
    }
    let sandbox = Sandbox::new();
    sandbox.write("d/".repeat(20) + "a.trace", trace("a", &SIZES));
    sandbox.passdelta("d").exits(1).assert_says("limit of 16 folders");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let sizes: Vec<_> = (1..3000).map(|size| (size, size)).collect();
    sandbox.write("a.trace", trace("a", &sizes));
    for view in ["--stats-dump-all a.trace", "show a.trace f", "counters a.trace --csv"] {
        let script = format!("set -o pipefail; {} {view} | head -n 1", PASSDELTA);
        let run = sandbox.line("bash -c").arg(script).ok();
        assert_eq!((run.stdout.lines().count(), &*run.stderr), (1, ""));
    }
}

#[test]
fn recording_again_deletes_only_what_passdelta_wrote() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trace", trace("a", &SIZES));
    let notes = zstd::encode_all(&b"notes\n"[..], 1).unwrap();
    for name in
        ["gcc.trace.zst", "x-0123456789abcdef.trace.zst", "a.bytes", "a.manifest", "a.incomplete"]
    {
        sandbox.write(format!("other/{name}"), &notes);
        sandbox.passdelta("--record other a.trace").exits(1).assert_says(name);
        std::fs::remove_file(sandbox.path("other").join(name)).unwrap();
    }
    sandbox.write("other/.DS_Store", "view");
    for _ in 0..2 {
        sandbox.passdelta("--record other a.trace").ok();
        assert_eq!(names_in(sandbox.path("other")), [".DS_Store", "a.trace"]);
    }
}

#[test]
fn linked_folders_are_followed_once() {
    let sandbox = Sandbox::new();
    sandbox.write("all/a.trace", trace("a", &SIZES));
    sandbox.write("apart/b.trace", trace("b", &SIZES));
    sandbox
        .line("sh -ec")
        .arg("ln -s ../apart all/one; ln -s ../apart all/two; ln -s . all/loop")
        .ok();
    assert_eq!(modules(&sandbox.passdelta("--stats-modules all").ok().rows()), ["a", "b"]);
    sandbox.passdelta("--record all apart").exits(1).assert_says("not a recording");
}
