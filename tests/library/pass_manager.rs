//! The pass manager, its counters and its outputs.

use std::fs;
use std::sync::Barrier;

use passdelta::{
    Analysis, CallKind, Constant, ConstantPool, Counter, Error, Options, Pass, PassManager,
    Position, Threshold,
};

use crate::toy::{Function, Toy, function_rows, lines, rows};

fn everything() -> Options {
    Options::new().dump_all().keep_rows()
}

/// Grows the first function by 150, then shrinks each by one until it has 2 or 151 instructions.
fn pipeline() -> PassManager<'static, Toy> {
    let mut passes = PassManager::<Toy>::new();
    passes.stage("early").module_pass("grow", |toy, _| {
        toy.grow(0, 150);
        Ok(true)
    });
    passes.stage("late").repeat(10, |round| {
        round.function_pass("shrink", |toy, &id, _| {
            let block = &mut toy.edit(id).blocks[0];
            Ok(![2, 151].contains(&block.len()) && block.pop().is_some())
        });
    });
    passes
}

fn two_functions() -> Toy {
    Toy::new(&[("f", 2), ("g", 4)])
}

#[test]
fn passes_have_stages_and_numbers_and_repeat_until_nothing_changes() {
    let report = two_functions().compile(&everything().counters(), &mut pipeline()).unwrap();
    assert_eq!(
        function_rows(report.rows(), "inst"),
        [
            "early grow 1 f 2>152",
            "late shrink 2 f 152>151",
            "late shrink 3 g 4>3",
            "late shrink 5 g 3>2"
        ]
    );
    assert!(lines(&report).contains(&"6 shrink Number of runs".into()), "{report}");
    let timed =
        csv::Reader::from_reader(report.rows().as_bytes()).into_records().map(Result::unwrap);
    let (baseline, passes): (Vec<_>, Vec<_>) = timed.partition(|row| &row[3] == "(input)");
    assert!(passes.iter().all(|row| row[8].parse::<u64>().is_ok()));
    assert!(
        baseline.iter().any(|row| &row[1] == "memory" && row[7].parse::<u64>().unwrap() > 1 << 20)
    );
}

#[test]
fn a_repeat_that_never_settles_ends_at_its_limit() {
    let (mut toy, mut passes) = (two_functions(), PassManager::<Toy>::new());
    passes.repeat(3, |round| {
        round.module_pass("grow", |toy, pass| {
            toy.grow(0, 1);
            pass.invalidated(&0);
            Ok(false)
        });
    });
    toy.compile(&Options::new(), &mut passes).unwrap();
    assert_eq!(toy.functions[&0].blocks[0].len(), 5);
}

#[test]
fn stop_after_leaves_the_same_ir_with_statistics_on_and_off() {
    for options in [Options::new(), everything()] {
        for (last, sizes) in [(0, [2, 4]), (2, [151, 4]), (3, [151, 3]), (99, [151, 2])] {
            let mut toy = two_functions();
            toy.compile(&options, pipeline().stop_after(last)).unwrap();
            assert_eq!([0, 1].map(|id| toy.functions[&id].blocks[0].len()), sizes);
        }
    }
}

#[test]
fn options_select_rows_as_the_flags_do() {
    let compile =
        |options: Options| two_functions().compile(&options.keep_rows(), &mut pipeline()).unwrap();
    assert_eq!(function_rows(compile(Options::new()).rows(), "inst"), ["early grow 1 f 2>152"]);
    let raised = Options::new().functions().threshold(Threshold::FunctionAbsolute(151));
    assert_eq!(rows(compile(raised).rows()), []);

    let followed = rows(compile(Options::new().only_functions_regex("^g$").unwrap()).rows());
    let sizes =
        followed.iter().filter(|row| row.counter == "inst").map(|row| (&*row.symbol, row.new));
    assert_eq!(Vec::from_iter(sizes), [("g", 4), ("g", 3), ("g", 2)]);
    assert!(matches!(Options::new().only_functions_regex("("), Err(Error::InvalidOption(_))));

    let report =
        compile(Options::new().modules().only_function("h").only_instructions(["mul", "mull"]));
    assert!(rows(report.rows()).iter().any(|row| row.counter == "inst_mul" && row.new == 150));
    assert_eq!(
        lines(&report),
        ["warning: no function matches `h`", "warning: no instruction in this module is a `mull`"]
    );
}

#[test]
fn verify_names_the_pass_that_misreports() {
    type Lie = fn(&mut Toy, &mut Pass<Toy>);
    let lies: [(Lie, &str); 7] = [
        (|toy, _| toy.grow(1, 1), "g went from 4 to 5 instructions"),
        (|toy, _| toy.edit(1).blocks.push(vec![]), "g went from 1 to 2 blocks"),
        (
            |toy, _| toy.edit(1).blocks[0][0] = "sub",
            "g went from 4 to 3 instructions of one opcode",
        ),
        (|toy, _| drop(toy.functions.remove(&1)), "g went from 4 to 0"),
        (|toy, _| drop(toy.functions.insert(2, Function::new("h", 3))), "h went from 0 to 3"),
        (|_, pass| pass.deleted(&1), "g was reported as deleted, but exists"),
        (|_, pass| pass.added(&7), "does not exist"),
    ];
    for (lie, expected) in lies {
        let mut passes = PassManager::<Toy>::new();
        passes.function_pass("honest", |_, _, _| Ok(true)).module_pass("liar", |toy, pass| {
            pass.invalidated(&0);
            lie(toy, pass);
            Ok(true)
        });
        let error = two_functions().compile(&Options::new().verify(), &mut passes).unwrap_err();
        assert!(matches!(&error, Error::Misreported { pass, number: 3, .. } if pass == "liar"));
        assert!(error.to_string().contains(expected), "{error}");
    }
    two_functions().compile(&Options::new().verify(), &mut pipeline()).unwrap();
}

#[test]
fn functions_that_share_a_name_stay_apart() {
    let mut passes = PassManager::<Toy>::new();
    passes.module_pass("grow", |toy, _| {
        toy.functions.remove(&0);
        toy.grow(1, 1);
        Ok(true)
    });
    let report = Toy::new(&[("f", 1), ("f", 5)]).compile(&everything(), &mut passes).unwrap();
    assert_eq!(function_rows(report.rows(), "inst"), ["main grow 1 f 1>0", "main grow 1 f #2 5>6"]);
}

#[test]
fn a_variable_is_lost_unless_its_scope_or_function_went_with_it() {
    let mut toy = two_functions();
    for id in [0, 1] {
        toy.edit(id).variables = vec![(0, "kept"), (0, "x"), (1, "x"), (2, "dead")];
        toy.edit(id).scopes = vec![1, 2];
    }
    let mut passes = PassManager::<Toy>::new();
    passes.module_pass("drop", |toy, _| {
        toy.functions.remove(&1);
        toy.edit(0).variables.truncate(1);
        toy.edit(0).scopes.truncate(1);
        Ok(true)
    });
    let report = toy.compile(&Options::new().lost_variables().keep_rows(), &mut passes).unwrap();
    assert_eq!(function_rows(report.rows(), "lostvars"), ["main drop 1 f 0>2"]);
    assert!(lines(&report).contains(&"2 x toy.src:3 drop location removed f".into()), "{report}");
}

static VISITED: Counter = Counter::sum("Number of instructions visited");
static LONGEST: Counter = Counter::maximum("Longest block");

#[test]
fn two_compilations_on_two_threads_keep_separate_numbers() {
    let barrier = Barrier::new(2);
    let compile = |size: usize| {
        let mut passes = PassManager::<Toy>::new();
        passes.function_pass("visit", |toy, &id, pass| {
            barrier.wait();
            let size = toy.functions[&id].blocks[0].len();
            pass.count(&VISITED, size as u64);
            pass.count(&LONGEST, size as u64);
            toy.grow(id, size);
            Ok(true)
        });
        let mut toy = Toy::new(&[("f", 2 * size), ("g", size)]);
        toy.compile(&everything().counters(), &mut passes).unwrap()
    };
    let reports = std::thread::scope(|scope| {
        [1, 100].map(|size| scope.spawn(move || compile(size))).map(|thread| thread.join().unwrap())
    });
    for (report, size) in reports.iter().zip([1, 100]) {
        assert_eq!((report.value(&VISITED), report.value(&LONGEST)), (3 * size, 2 * size));
        assert!(lines(report).contains(&format!("{} visit Longest block", 2 * size)), "{report}");
        assert_eq!(
            function_rows(report.rows(), "inst")[1],
            format!("main visit 2 g {size}>{}", 2 * size)
        );
    }
}

#[test]
fn keyed_counters_are_kept_only_when_asked_for() {
    let mut passes = PassManager::<Toy>::new();
    passes.function_pass("deduce", |_, id, pass| {
        pass.attribute(id, Position::Argument, "nonnull");
        pass.inlined(id, CallKind::FormerlyIndirect, "leaf", 7);
        pass.not_inlined(id, CallKind::Direct, "too costly");
        Ok(false)
    });
    let report =
        two_functions().compile(&Options::new().attributes().inlining(), &mut passes).unwrap();
    for line in [
        "2 deduce Number of arguments marked 'nonnull'",
        "2 inlined formerly indirect",
        "2 too costly",
        "7 1 g leaf",
    ] {
        assert!(lines(&report).contains(&line.into()), "{line} is not in\n{report}");
    }
    assert_eq!(two_functions().compile(&everything(), &mut passes).unwrap().to_string(), "");
}

#[test]
fn the_pool_counts_lookups_and_prints_in_a_fixed_order() {
    let integer = |bits, value| Constant::Integer { bits, value };
    let mut constants =
        vec![integer(32, 10), integer(8, 10), integer(32, -1), integer(32, 9), integer(32, 10)];
    constants.extend([0.0, -0.0, f64::NAN, f64::NAN].map(Constant::Double));
    constants.extend([
        Constant::Float(0.1),
        Constant::Symbol("f".into()),
        Constant::ExternalSymbol("f".into()),
    ]);
    for _ in 0..2 {
        constants.reverse();
        let mut pool = ConstantPool::new();
        for constant in &constants {
            let id = pool.intern(constant.clone());
            assert_eq!(pool.get(id), constant);
        }
        let expected = "Constants|count value type|1 f defined symbol|1 -0.0 double|1 0.0 double|\
            2 nan(0x7FF8000000000000) double|1 f external symbol|1 0.1 float|1 10 i8|1 -1 i32|\
            1 9 i32|2 10 i32|";
        assert_eq!(lines(&pool).join("|"), expected);

        let mut analysis =
            Analysis::new(&Options::new().constants(), "toy", &Toy::default()).unwrap();
        analysis.constants(&pool);
        assert_eq!(analysis.finish().unwrap().to_string(), pool.to_string());
    }
}

#[test]
fn a_failed_compilation_leaves_the_earlier_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rows.csv");
    let options = Options::new().dump_all().output_file(&file);
    two_functions().compile(&options, &mut pipeline()).unwrap();
    let whole = fs::read_to_string(&file).unwrap();
    assert_eq!(function_rows(&whole, "inst").len(), 4);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let mut failing = pipeline();
    failing.module_pass("broken", |_, _| Err("no luck".into()));
    let error = Toy::new(&[("other", 2)]).compile(&options, &mut failing).unwrap_err();
    assert_eq!(error.to_string(), "broken (pass 4) failed");
    assert_eq!(fs::read_to_string(&file).unwrap(), whole);
    let partial = fs::read_to_string(folder.path().join("rows.csv.partial")).unwrap();
    assert_eq!(function_rows(&partial, "inst")[0], "early grow 1 other 2>152");
}

#[test]
fn an_output_that_cannot_be_had_is_refused_before_any_pass() {
    let folder = tempfile::tempdir().unwrap();
    let start = |name| {
        Analysis::new(
            &Options::new().output_file(folder.path().join(name)),
            "toy",
            &two_functions(),
        )
    };
    assert!(start("missing/rows.csv").unwrap_err().to_string().contains("missing/rows.csv"));
    let _first = start("rows.csv").unwrap();
    assert!(start("rows.csv").unwrap_err().to_string().contains("another compilation"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_the_statistics_but_not_the_compilation() {
    let mut toy = Toy::new(&[("f", 1); 500]);
    let mut passes = PassManager::<Toy>::new();
    passes.function_pass("grow", |toy, &id, _| {
        toy.grow(id, 1);
        Ok(true)
    });
    let error =
        toy.compile(&Options::new().dump_all().output_file("/dev/full"), &mut passes).unwrap_err();
    assert!(matches!(error, Error::Io(error) if error.kind() == std::io::ErrorKind::StorageFull));
    assert!(toy.functions.values().all(|function| function.blocks[0].len() == 2));
}

#[test]
fn stack_objects_get_rows_only_when_they_are_asked_for() {
    let compile = |options: Options| {
        let mut passes = PassManager::<Toy>::new();
        passes.stage("only").module_pass("spill", |toy, _| {
            toy.edit(0).stack = 640;
            Ok(true)
        });
        passes.module_pass("delete", |toy, _| Ok(toy.functions.remove(&0).is_some()));
        function_rows(two_functions().compile(&options, &mut passes).unwrap().rows(), "stack")
    };
    assert_eq!(compile(everything().stack()), ["only spill 1 f 0>640", "only delete 2 f 640>0"]);
    assert!(compile(everything()).is_empty());
}
