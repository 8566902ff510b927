//! Which function `show` picks, and what it says of it.

use crate::common::trace_builder::{IR, Trace, assert_line, recorded};
use crate::common::{CommandExt, Sandbox};

fn shapes() -> Sandbox {
    let input = [("_ZN5shape4areaEi", 4), ("_ZN5shape4areaEd", 5), ("_ZN3Vec4pushEi", 6)];
    recorded([
        Trace::new("a.cpp", IR, &input).pass("Add", &[("init", 7), ("pusher", 1)]),
        Trace::new("b.cpp", IR, &[("init", 8), ("init_all", 9)]),
    ])
}

#[test]
fn every_change_has_a_line_with_a_bar_and_its_opcodes() {
    let trace = Trace::new("a.c", IR, &[("f", 8), ("g", 3)])
        .pass("Other", &[("g", 4)])
        .stage("Loops")
        .lines("O add\nO call\ns 0 1 32 0 2 1 30\n")
        .pass("Unroll", &[])
        .lines("s 0 2 16 0 2 1 14\n")
        .pass("Clean", &[]);
    let text = recorded([trace]).passdelta("show r f").ok().stdout;
    assert_line(&text, "start 8, peak 32, end 16 (+8, +100.0%)");
    assert_line(&text, "Loops:");
    assert_line(&text, "0 (input) 8 ████ 1");
    assert_line(&text, "2 Unroll 32 +24 ████████████████ 1 1.0 µs call +30, add +2");
    assert_line(&text, "3 Clean 16 -16 ████████ 2 1.0 µs call -16");
    assert!(!text.contains("Other"), "{text}");
}

#[test]
fn both_ends_of_a_move_say_so() {
    let trace = Trace::new("a.c", IR, &[("caller", 2), ("callee", 50)])
        .inlines("caller", "callee", 51)
        .pass("Inline", &[("caller", 53), ("callee", 0)]);
    let sandbox = recorded([trace]);
    let caller = sandbox.passdelta("show r caller").ok().stdout;
    assert_line(&caller, "50 only moved here from callee; the module: +1");
    assert_line(&caller, "inlined: callee +51");
    assert_line(&sandbox.passdelta("show r callee").ok().stdout, "50 only moved to caller");
}

#[test]
fn the_best_fit_wins() {
    let sandbox = shapes();
    for (query, name) in [
        ("_ZN5shape4areaEd", "shape::area(double)"),
        ("shape::area(int)", "shape::area(int)"),
        ("push", "Vec::push(int)"),
        ("init", "init"),
        ("t_al", "init_all"),
    ] {
        let text = sandbox.passdelta("show r").arg(query).ok().stdout;
        assert_eq!(text.lines().next(), Some(name));
    }
}

#[test]
fn a_function_is_shown_in_each_module_unless_one_is_chosen() {
    let sandbox = shapes();
    let both = sandbox.passdelta("show r init").ok().stdout;
    assert!(both.contains("in a.cpp") && both.contains("in b.cpp"), "{both}");
    let one = sandbox.passdelta("show r init --module b.").ok().stdout;
    assert!(!one.contains("in a.cpp") && one.contains("in b.cpp"), "{one}");
    sandbox.passdelta("show r init --module c.cpp").exits(1).assert_says("no module's name");
}

#[test]
fn several_fits_are_listed_and_none_gives_near_names() {
    let sandbox = shapes();
    let run = sandbox.passdelta("show r area").exits(1);
    run.assert_says("fits 2 functions").assert_says("shape::area(int)").assert_says("4areaEd");
    sandbox.passdelta("show r init_alx").exits(1).assert_says("Did you mean `init_all`");
}
