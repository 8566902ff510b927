//! The incremental analysis against a full recount, and what it costs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;

use passdelta::{Analysis, CallKind, Counter, Options, Pass, PassManager, Position};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::seeded;
use crate::toy::{Function, Toy, function_rows, rows};

#[derive(Clone, Debug)]
enum Edit {
    /// Adds a function, or replaces its body.
    Define(u32, Vec<Vec<&'static str>>),
    Delete(u32),
    /// Gives the function another id, and keeps its name.
    Move(u32, u32),
    SwapNames(u32, u32),
}

fn edit() -> impl Strategy<Value = Edit> {
    let body = || vec(vec(prop::sample::select(&["add", "mul", "br"][..]), 0..4), 1..4);
    prop_oneof![
        3 => (0..6_u32, body()).prop_map(|(id, blocks)| Edit::Define(id, blocks)),
        1 => (0..6_u32).prop_map(Edit::Delete),
        1 => (0..6_u32, 0..6_u32).prop_map(|(from, to)| Edit::Move(from, to)),
        1 => (0..6_u32, 0..6_u32).prop_map(|(one, other)| Edit::SwapNames(one, other)),
    ]
}

/// Returns each function that it touched, with whether it exists.
fn apply(toy: &mut Toy, edit: Edit) -> Vec<(u32, bool)> {
    let has = |id| toy.functions.contains_key(&id);
    match edit {
        Edit::Define(id, blocks) => {
            let is_free =
                |name: &String| toy.functions.values().all(|function| function.name != *name);
            let name = (0..).map(|number| format!("f{number}")).find(is_free).unwrap();
            toy.functions.entry(id).or_insert(Function::new(&name, 0)).blocks = blocks;
            vec![(id, true)]
        }
        Edit::Delete(id) => Vec::from_iter(toy.functions.remove(&id).map(|_| (id, false))),
        Edit::Move(from, to) if has(from) => {
            let function = toy.functions.remove(&from).unwrap();
            toy.functions.insert(to, function);
            vec![(from, false), (to, true)]
        }
        Edit::SwapNames(one, other) if has(one) && has(other) => {
            let name = toy.edit(one).name.clone();
            toy.edit(one).name = std::mem::replace(&mut toy.edit(other).name, name);
            vec![(one, true), (other, true)]
        }
        _ => Vec::new(),
    }
}

/// Every count that is not zero, by symbol and counter. The module's have no symbol.
type State = BTreeMap<(String, String), u64>;

fn full_recount(toy: &Toy) -> State {
    let mut state = State::new();
    let mut add = |symbol: &str, counter: &str| {
        *state.entry((symbol.into(), counter.into())).or_default() += 1
    };
    for function in toy.functions.values() {
        add("", "functions");
        for symbol in ["", &function.name] {
            function.blocks.iter().for_each(|_| add(symbol, "block"));
            for opcode in function.blocks.iter().flatten() {
                add(symbol, "inst");
                add(symbol, &format!("inst_{opcode}"));
            }
        }
    }
    state
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn incremental_counts_equal_a_full_recount(
        passes in vec((vec(edit(), 0..6), any::<bool>()), 1..12),
        verifies: bool,
    ) {
        let mut toy = Toy::new(&[("f0", 2), ("f1", 3)]);
        let options = Options::new().dump_all().only_instructions(["all"]).keep_rows();
        let options = if verifies { options.verify() } else { options };
        let mut analysis = Analysis::new(&options, "toy", &toy).unwrap();
        let mut expected = vec![full_recount(&toy)];
        for (edits, names_functions) in passes {
            let pass = analysis.begin_pass("random", "edit", None);
            let touched: Vec<_> = edits.into_iter().flat_map(|edit| apply(&mut toy, edit)).collect();
            for (id, exists) in touched.iter().filter(|_| names_functions) {
                if *exists { pass.invalidated(id) } else { pass.deleted(id) }
            }
            toy.recounts.set(0);
            analysis.end_pass(&toy, !touched.is_empty()).unwrap();
            if names_functions && !verifies {
                let last_words = BTreeMap::from_iter(touched);
                let survivors = last_words.values().filter(|&&exists| exists).count();
                prop_assert_eq!(toy.recounts.get(), survivors as u64);
            }
            expected.push(full_recount(&toy));
        }

        let rows = rows(analysis.finish().unwrap().rows());
        let mut state = State::new();
        for (number, expected) in (0..).zip(expected) {
            for row in rows.iter().filter(|row| row.pass_number == number && row.kind != "function") {
                let old = state.insert((row.symbol.clone(), row.counter.clone()), row.new as u64);
                prop_assert_eq!(old.unwrap_or(0), row.old as u64);
            }
            state.retain(|_, count| *count > 0);
            prop_assert_eq!(&state, &expected, "after pass {}", number);
        }
    }
}

#[test]
fn a_pass_that_touches_one_of_100_000_functions_recounts_one() {
    let functions = (0..100_000).map(|id| (id, Function::new(&format!("f{id}"), 1)));
    let mut toy = Toy { functions: functions.collect(), ..Toy::default() };
    let mut passes = PassManager::<Toy>::new();
    passes.module_pass("touch", |toy, pass| {
        assert_eq!(toy.recounts.replace(0), 100_000);
        toy.grow(4242, 200);
        (0..3).for_each(|_| pass.invalidated(&4242));
        Ok(true)
    });
    let report = toy.compile(&Options::new().functions().keep_rows(), &mut passes).unwrap();
    assert_eq!(toy.recounts.get(), 1);
    assert_eq!(function_rows(report.rows(), "inst"), ["main touch 1 f4242 1>201"]);
}

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that the system's allocator asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `alloc` above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn with_statistics_off_nothing_is_counted_or_allocated() {
    static CALLS: Counter = Counter::sum("Number of calls");
    fn say_everything(pass: &mut Pass<Toy>) -> bool {
        pass.invalidated(&0);
        pass.changed_anything();
        pass.count(&CALLS, 1);
        pass.attribute(&0, Position::Function, "nounwind");
        pass.inlined(&0, CallKind::Direct, "g", 1);
        pass.not_inlined(&0, CallKind::Direct, "too costly");
        true
    }
    let mut toy = Toy::new(&[("f", 2), ("g", 3)]);
    let mut passes = PassManager::<Toy>::new();
    passes.module_pass("module", |_, pass| Ok(say_everything(pass)));
    passes.function_pass("function", |_, _, pass| Ok(say_everything(pass)));
    let mut cost = |options: Options| {
        let allocations_before = ALLOCATIONS.get();
        toy.compile(&options, &mut passes).unwrap();
        (ALLOCATIONS.get() - allocations_before, toy.recounts.take())
    };
    // This run also sizes the manager's list of functions to visit, which it keeps.
    assert!(matches!(cost(Options::new().counters()), (1.., 8)));
    assert_eq!(cost(Options::new()), (0, 0));
}
