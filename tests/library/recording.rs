//! The command reads what the library records.

use std::panic::{AssertUnwindSafe, catch_unwind};

use passdelta::{Analysis, Counter, Options, PassManager};

use crate::common::{CommandExt, Sandbox, assert_chains_and_sums};
use crate::toy::{Toy, lines};

static GROWN: Counter = Counter::sum("Number of functions grown");

fn pipeline() -> PassManager<'static, Toy> {
    let mut passes = PassManager::<Toy>::new();
    passes.function_pass("grow", |toy, &id, pass| {
        assert!(toy.functions[&id].name != "fatal", "the pass crashes");
        toy.grow(id, 200);
        pass.count(&GROWN, 1);
        Ok(true)
    });
    passes
}

#[test]
fn a_replay_gives_the_rows_and_tables_of_the_compilation() {
    let sandbox = Sandbox::new();
    let options = Options::new().dump_all().only_instructions(["all"]).counters().verify();
    let options = options.keep_rows().record(sandbox.path("rec"));
    let mut toy = Toy::new(&[("=f, \"quoted\"\n", 2), ("größe", 3)]);
    let report = toy.compile(&options, &mut pipeline()).unwrap();

    let replay =
        sandbox.passdelta("rec --verify --stats-dump-all --stats-only-instructions all").ok();
    assert_eq!(replay.stdout, report.rows());
    assert_chains_and_sums(&replay.rows());
    let table = sandbox.passdelta("counters rec --table passes").ok().stdout;
    assert_eq!(table.trim(), report.to_string().trim());
    assert!(lines(&table).contains(&"2 grow Number of functions grown".into()));
}

#[test]
fn compilations_share_a_recording() {
    let sandbox = Sandbox::new();
    let options = Options::new().record(sandbox.path("rec"));
    for name in ["b.toy", "a.toy"] {
        let mut toy = Toy::new(&[("f", 2)]);
        let mut analysis = Analysis::new(&options, name, &toy).unwrap();
        pipeline().run(&mut toy, &mut analysis).unwrap();
        analysis.finish().unwrap();
    }
    let rows = sandbox.passdelta("rec --stats-functions").ok().rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.module)), ["a.toy", "b.toy"]);
}

#[test]
fn a_panic_keeps_the_finished_passes_and_names_the_running_one() {
    let sandbox = Sandbox::new();
    let options = Options::new().record(sandbox.path("rec"));
    let compile = || Toy::new(&[("f", 2), ("fatal", 3)]).compile(&options, &mut pipeline());
    catch_unwind(AssertUnwindSafe(compile)).unwrap_err();
    let run = sandbox.passdelta("rec --stats-functions").run();
    assert_eq!(run.rows()[0].new, 202);
    run.assert_says("grow (number 2)").assert_says("fatal").assert_says("3 instructions");
}
