//! Saved logs, as people attach them to bug reports. `fixtures/logs/commands` made them.

use std::fs::File;
use std::sync::LazyLock;

use proptest::prelude::*;

use crate::common::{
    CommandExt, PASSDELTA, Row, Run, Sandbox, UNATTRIBUTED, assert_chains_and_sums, changes,
    modules, seeded, unpacked_fixture,
};

fn unpack(name: &str) -> String {
    unpacked_fixture(&format!("logs/{name}.log"))
}

static CHANGED: LazyLock<String> = LazyLock::new(|| unpack("changed"));

/// Without the back end, which is most of it.
fn optimizer_part(log: &str) -> &str {
    let end = log.rfind("AnnotationRemarksPass on twice").unwrap();
    &log[..end + log[end..].find('\n').unwrap() + 1]
}

fn read(log: impl AsRef<[u8]>) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("saved.log", log);
    sandbox.passdelta("--stats-dump-all saved.log").run()
}

#[track_caller]
fn assert_refused(log: impl AsRef<[u8]>, cause: &str) {
    let run = read(log);
    assert_eq!((run.status, &*run.stdout), (1, ""), "{}", run.stderr);
    run.assert_says(cause).assert_says("saved.log");
}

// In truth LoopRotatePass takes `ramp` from 10 to 9, LoopFullUnrollPass to 49 and GVNPass to 48.

#[test]
fn print_changed_does_not_blame_the_pass_after_an_unroll() {
    let run = read(&*CHANGED);
    let rows = run.assert_says("(unattributed)").rows();
    let expected = [
        ("SimplifyCFGPass", 23, 21),
        ("SROAPass", 21, 10),
        (UNATTRIBUTED, 10, 9),
        (UNATTRIBUTED, 9, 48),
    ];
    assert_eq!(changes(&rows, "ramp"), expected);
    assert_eq!(changes(&rows, "scaled"), [("SROAPass", 5, 2), ("InlinerPass", 2, 0)]);
    assert_eq!(modules(&rows), ["input.c"]);
    assert!(rows.iter().all(|row| row.duration.is_none()));
    assert_chains_and_sums(&rows);
}

#[test]
fn print_after_all_is_read_from_both_pass_managers() {
    let unrolled = [(UNATTRIBUTED, 10, 9), (UNATTRIBUTED, 9, 49)];
    for (name, start, last) in [
        ("after_all", [("SimplifyCFGPass", 23, 21), ("SROAPass", 21, 10)], "GVNPass"),
        ("legacy", [("simplifycfg", 25, 23), ("sroa", 23, 10)], "gvn"),
    ] {
        let rows = read(unpack(name)).rows();
        assert_eq!(changes(&rows, "ramp"), [&start[..], &unrolled, &[(last, 49, 48)]].concat());
        assert_eq!(changes(&rows, "scaled").last().unwrap().2, 0);
        assert_chains_and_sums(&rows);
    }
}

#[test]
fn a_log_as_it_is_really_saved_gives_the_same_rows() {
    let clean = read(&*CHANGED);
    let warning = "input.c:3:5: warning: unused [-Wunused]\n    3 |   ret = 1;\n  ret = 1;\n  \
                   call(x);\n      |   ^~~\n1 warning generated.\n";
    let coloured = |line| format!("\x1b[1;32m{line}\x1b[0m\n");
    for (name, log) in [
        ("CRLF", CHANGED.replace('\n', "\r\n")),
        ("BOM", format!("\u{feff}{}", *CHANGED)),
        ("colours", CHANGED.lines().map(coloured).collect()),
        ("trailing spaces", CHANGED.replace('\n', "  \n")),
        ("no last line feed", CHANGED.trim_end().to_owned()),
        ("no machine code", optimizer_part(&CHANGED).to_owned()),
        ("warnings between dumps", CHANGED.replace("\n*** IR", &format!("\n{warning}*** IR"))),
        ("warnings in functions", CHANGED.replace("\n  ret ", &format!("\n{warning}  ret "))),
        ("prose", format!("See *** IR Dump At Start ***\n```\n{}```\nThanks!\n", *CHANGED)),
    ] {
        let run = read(log);
        assert_eq!((&run.stdout, &run.stderr), (&clean.stdout, &clean.stderr), "{name}");
    }
}

#[test]
fn standard_input_is_a_log_too() {
    let sandbox = Sandbox::new();
    sandbox.write("saved.log", &*CHANGED);
    let input = File::open(sandbox.path("saved.log")).unwrap();
    let run = sandbox.passdelta("--stats-dump-all -").stdin(input).ok();
    assert_eq!(run.stdout, read(&*CHANGED).stdout);
}

#[test]
fn each_compile_in_a_log_is_a_module() {
    for log in [CHANGED.clone(), unpack("after_all")] {
        let once = changes(&read(&log).rows(), "ramp").len();
        let rows = read([&*log, &log, &log.replace("input.c", "other.c")].concat()).rows();
        assert_eq!(modules(&rows), ["input.c", "input.c #2", "other.c"]);
        assert_eq!(changes(&rows, "ramp").len(), 3 * once);
    }
}

#[test]
fn interleaved_dumps_are_refused_with_their_cause() {
    let first = optimizer_part(&CHANGED);
    let second = first.replace("ramp", "slope").replace("twice", "double").replace("input", "b");
    let by_bytes = first.as_bytes().chunks(700).zip(second.as_bytes().chunks(300));
    assert_refused(by_bytes.flat_map(|(a, b)| [a, b].concat()).collect::<Vec<_>>(), "interleaved");
    for separator in ["\n", "***\n*** "] {
        let pieces = first.split_inclusive(separator).zip(second.split_inclusive(separator));
        assert_refused(pieces.flat_map(|(a, b)| [a, b]).collect::<String>(), "interleaved");
    }
}

#[test]
fn other_files_are_told_what_an_input_is() {
    for file in [&b""[..], b"\x89PNG\0\x01\xff\n\0", b"Dear maintainers,\n"] {
        assert_refused(file, "-print-changed or -print-after-all");
    }
    assert_refused(b"\x7fELF\0\x01\xff\n\0", "saved.log is a damaged program");
    assert_refused(CHANGED.replace('\n', "\r"), "CR alone");
    let utf16 = format!("\u{feff}{}", *CHANGED);
    assert_refused(utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "UTF-16");
    assert_refused(
        CHANGED.lines().map(|line| format!("12:00:01 {line}\n")).collect::<String>(),
        "timestamp",
    );
    assert_refused(&CHANGED[CHANGED.find("*** IR Dump After X86").unwrap()..], "machine code");
}

#[test]
fn an_endless_line_is_refused_within_a_cap_on_memory() {
    let sandbox = Sandbox::new();
    let mut capped = sandbox.command("sh");
    capped.args(["-c", "ulimit -v 1000000; exec \"$0\" - </dev/zero", PASSDELTA]);
    capped.exits(1).assert_says("longer than the limit of 64 MiB");
}

static WHOLE: LazyLock<Vec<Row>> = LazyLock::new(|| read(&*CHANGED).rows());

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_log_cut_at_any_byte_gives_only_true_rows(place in any::<prop::sample::Index>()) {
        let log = optimizer_part(&CHANGED);
        let length = place.index(log.find("AnnotationRemarksPass").unwrap());
        let run = read(&log.as_bytes()[..length]);
        if run.status != 0 {
            prop_assert_eq!(run.status, 1);
            prop_assert!(length <= log.find("\n}\n").unwrap() + 1, "{}", run.stderr);
            return Ok(());
        }
        run.assert_says("saved.log is cut off");
        let rows = run.rows();
        for symbol in ["ramp", "scaled", "twice"] {
            prop_assert!(changes(&*WHOLE, symbol).starts_with(&changes(&rows, symbol)), "{symbol}");
        }
    }

    #[test]
    fn a_damaged_log_never_panics(
        edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..12),
    ) {
        let lines = optimizer_part(&CHANGED).split_inclusive('\n');
        let mut lines: Vec<_> = lines.map(|line| line.as_bytes().to_vec()).collect();
        for (first, second, byte) in edits {
            let (line, other) = (first.index(lines.len()), second.index(lines.len()));
            let column = second.index(lines[line].len());
            match byte % 4 {
                0 => lines[line][column] = byte,
                1 => lines[line].splice(column.., [b'\n']).for_each(drop),
                2 => lines.swap(line, other),
                _ => lines[line] = lines[other].clone(),
            }
        }
        let run = read(lines.concat());
        prop_assert!(run.status <= 1, "{}", run.stderr);
        if run.status == 0 {
            assert_chains_and_sums(&run.rows());
        }
    }
}
