//! The pages say what `size`, `time`, `why`, `show` and `diff` say of the same recording.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, record};
use crate::common::{CommandExt, Sandbox, real_source};
use crate::page::{at_address, in_browser, lua_report};

/// The names and bytes that `size --csv` gives, the largest first.
fn size(sandbox: &Sandbox, flags: &str) -> Vec<(String, u64)> {
    let text = sandbox.passdelta(&format!("size r --csv {flags}")).ok().stdout;
    let mut sums: Vec<(String, u64)> = Vec::new();
    for row in csv::Reader::from_reader(text.as_bytes())
        .deserialize::<std::collections::HashMap<String, String>>()
    {
        let row = row.unwrap();
        let bytes = if row["kind"] == "bss" { 0 } else { row["bytes"].parse().unwrap() };
        match sums.last_mut().filter(|(name, _)| {
            *name == row["name"] && (flags.contains("--by") || name.starts_with('('))
        }) {
            Some((_, sum)) => *sum += bytes,
            None => sums.push((row["name"].clone(), bytes)),
        }
    }
    sums
}

fn figure(text: &Value) -> i64 {
    text.as_str()
        .unwrap()
        .replace(',', "")
        .replace('−', "-")
        .parse()
        .unwrap_or_else(|_| panic!("{text}"))
}

fn names_and_bytes(rows: &Value) -> Vec<(String, u64)> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| (row[0].as_str().unwrap().to_owned(), figure(&row[1]) as u64))
        .collect()
}

/// A program that uses a library crate, with fat LTO.
fn rust_report() -> Sandbox {
    let sandbox = Sandbox::new();
    let main = "static TABLE: [u32; 3000] = [7; 3000];
        fn main() {
            let mut words: Vec<String> = std::env::args().collect();
            words.sort_by_key(|word| word.len());
            println!(\"{:?} {}\", regex_lite::Regex::new(&words[0]).map(|found| found.is_match(&words[1])), std::hint::black_box(&TABLE)[words.len()]);
        }";
    sandbox.write("app.rs", main);
    let script = "rustc --edition=2021 -O -Ccodegen-units=1 --cap-lints=allow --crate-type=lib --crate-name=regex_lite \
            --cfg 'feature=\"std\"' --cfg 'feature=\"string\"' -Clinker-plugin-lto \"$0\"
        rustc --edition=2021 -O -Clto -Ccodegen-units=1 --crate-name=app --extern regex_lite=libregex_lite.rlib app.rs";
    sandbox
        .passdelta("--record r -- sh -ec")
        .arg(script)
        .arg(real_source("regex-lite").join("src/lib.rs"))
        .ok();
    sandbox.passdelta("export r -o report.html").ok();
    sandbox
}

#[test]
fn a_rust_program_with_lto_whole_and_narrowed() {
    let sandbox = rust_report();
    let script = "
        const table = (card) => cells(`[aria-label='${card}'] tbody tr`);
        const seen = { title: document.title, crates: table('Bytes by crate'), generics: table('Bytes by generic'), symbols: table('Largest symbols') };
        Object.assign(seen, { run: table('Slowest runs')[0], path: table('Critical path'), commands: texts('[aria-label=Findings] code') });
        const colours = () => Object.fromEntries(all('[aria-label=\"Map of bytes\"] .legend span').map((key) => [key.textContent, key.firstChild.className]));
        const whole = colours();
        seen.opened = data.bytes.leaves.filter((leaf) => leaf.symbol).slice(0, 150).filter((leaf) => {
            openSymbol(leaf);
            return Number(texts('dialog .tile strong')[0].replaceAll(',', '')) < leaf.bytes;
        });
        openSymbol(data.bytes.leaves.find((leaf) => leaf.name === 'app::TABLE'));
        seen.chain = cells('dialog tbody tr');
        all('dialog button')[0].click();
        all('[aria-label=\"Bytes by generic\"] tr.link')[0].click();
        seen.copies = table('Largest symbols').length > 1 && texts('[aria-label=\"Largest symbols\"] p')[0].startsWith('Only the copies of');
        row('Bytes by crate', 'regex_lite').click();
        seen.library = [tile('Bytes'), tile('At the start'), tile('Handed to LTO'), table('Time').map((row) => row[0])];
        seen.keepsColours = Object.entries(colours()).every(([pass, colour]) => whole[pass] === colour);
        choose('Narrow to', 'app');
        seen.own = [tile('Bytes'), tile('At the start'), tile('Handed to LTO'), table('Time').map((row) => row[0])];
        return seen;";
    let seen = in_browser(&sandbox, "", script);
    assert_eq!(
        json!([seen["title"], seen["opened"], seen["copies"], seen["keepsColours"]]),
        json!(["app · passdelta", [], true, true]),
        "{seen}"
    );

    let (crates, generics) = (size(&sandbox, "--by crate"), size(&sandbox, "--by generic"));
    assert_eq!(names_and_bytes(&seen["crates"]), crates[..8]);
    assert!(names_and_bytes(&seen["generics"]).iter().all(|row| generics.contains(row)), "{seen}");
    let symbols = names_and_bytes(&seen["symbols"]);
    assert_eq!(symbols, size(&sandbox, "")[..8]);
    assert!(symbols.iter().any(|(name, _)| name == "(unwind tables)"));

    let rows = sandbox.passdelta("--stats-dump-all r").ok().rows();
    for (key, name) in [("library", "regex_lite"), ("own", "app")] {
        let own = rows.iter().filter(|row| {
            row.is("module", "inst")
                && row.module.starts_with(name)
                && !row.module.contains("full LTO")
        });
        let sizes: Vec<_> = own.map(|row| row.new).collect();
        let bytes = crates.iter().find(|(row, _)| row == name).unwrap().1 as i64;
        assert_eq!(
            [0, 1, 2].map(|place| figure(&seen[key][place])),
            [bytes, sizes[0], sizes[sizes.len() - 1]],
            "{name}"
        );
        assert_eq!(seen[key][3], json!([name]));
    }

    let time = sandbox.passdelta("time r --json").ok().json();
    assert_eq!(seen["run"][2], time["slowest_runs"][0]["pass"]);
    assert_eq!([&seen["path"][0][0], &seen["path"][1][0]], ["regex_lite", "app"]);
    let why = sandbox.passdelta("why r app::TABLE --json").ok().json();
    let names = |links: &Value, key: &dyn Fn(&Value) -> Value| {
        links.as_array().unwrap().iter().map(key).collect::<Vec<_>>()
    };
    assert_eq!(
        names(&seen["chain"], &|row| row[0].clone()),
        names(&why["chain"], &|link| link["name"].clone())
    );

    let commands =
        seen["commands"].as_array().unwrap().iter().map(|command| command.as_str().unwrap());
    let quick: Vec<_> = commands
        .filter(|command| !command.contains(" advise ") && !command.contains("--inside"))
        .collect();
    assert!(!quick.is_empty(), "{seen}");
    for command in quick {
        sandbox.line("sh -c").arg(command.replacen("passdelta", crate::common::PASSDELTA, 1)).ok();
    }
}

#[test]
fn the_steps_are_those_of_show_and_fit_at_1280_pixels() {
    let sandbox = lua_report();
    let script = "
        const open = (name) => openFunction(findFunction(data.units[0], name));
        open('luaH_resize');
        all('dialog th button').find((button) => button.textContent === 'Variable').click();
        open('propagatemark');
        dialog.scrollTop = 700;
        const headings = [...all('dialog thead')[0].querySelectorAll('th')].map((cell) => cell.getBoundingClientRect());
        return {
            steps: [...all('dialog tbody')[0].querySelectorAll('tr:not(.heading)')].map((line) => [...line.cells].map((cell) => cell.textContent)),
            areHeadingsSeen: headings.every((box) => box.top >= 0 && box.right <= 1280),
            address: location.hash,
            lostColumns: [...all('dialog thead').at(-1).querySelectorAll('th')].map((cell) => cell.textContent).slice(0, 2),
        };";
    let seen = in_browser(&sandbox, "--window-size=1280,600", script);
    assert_eq!(
        json!([seen["areHeadingsSeen"], seen["lostColumns"]]),
        json!([true, ["Variable", "Count"]]),
        "{seen}"
    );
    assert!(!seen["address"].as_str().unwrap().contains("sort"));
    let shown = sandbox.passdelta("show r propagatemark").ok().stdout;
    let steps = seen["steps"].as_array().unwrap();
    let numbers = shown
        .lines()
        .filter(|line| line.contains('█'))
        .map(|line| line.split_whitespace().next().unwrap());
    assert_eq!(
        steps.iter().map(|step| step[3].as_str().unwrap()).collect::<Vec<_>>(),
        numbers.collect::<Vec<_>>()
    );
    let moves: Vec<_> =
        shown.lines().filter_map(|line| Some(line.trim().split_once("; the module")?.0)).collect();
    assert!(moves.iter().any(|moved| moved.contains("other")), "{shown}");
    assert!(
        moves
            .iter()
            .all(|moved| steps.iter().any(|step| step[6].as_str().unwrap().contains(moved))),
        "{seen}"
    );
}

#[test]
fn a_link_to_something_unknown_says_so_and_a_second_click_scrolls_again() {
    let sandbox = lua_report();
    let script = "
        const seen = [texts('.flaw pre'), texts('dialog[open] p').at(-1), tile('At the end') !== '0'];
        all('dialog button')[0].click();
        for (const _ of [1, 2]) {
            scrollTo(0, 0);
            row('Passes', 'SROAPass').click();
            seen.push(Math.abs(all('[aria-label=Functions]')[0].getBoundingClientRect().top) < 2);
        }
        return seen;";
    let unknown =
        "This report has no crate or file called gone.c, so that part of the address is ignored.";
    let expected =
        json!([[unknown], "This report has no function or symbol of that name.", true, true, true]);
    assert_eq!(at_address(&sandbox, "", "#scope=gone.c&function=gone", script), expected);
}

#[test]
fn the_comparison_keeps_its_functions_and_names_the_pass_in_moved_code() {
    let sandbox = Sandbox::new();
    let start = || Trace::new("a.c", IR, &[("caller", 10), ("callee", 20)]);
    record(&sandbox, "old", [start().pass("Inline", &[("caller", 30), ("callee", 0)]).finished()]);
    let new = start()
        .pass("Unroll", &[("callee", 220)])
        .pass("Inline", &[("caller", 230), ("callee", 0)]);
    record(&sandbox, "new", [new.pass("Trim", &[("caller", 229)]).finished()]);
    let text = sandbox.passdelta("diff old new --html report.html").ok().stdout;
    assert!(text.contains("in the moved code") && text.contains("Unroll +200"), "{text}");
    let script = "
        const seen = [cells('[aria-label^=Functions] tbody tr').map((row) => row.includes('Unroll +200'))];
        for (const place of all('[aria-label^=Passes] tbody tr').keys()) {
            all('[aria-label^=Passes] tbody tr')[place].click();
            seen.push(cells('[aria-label^=Functions] tbody tr').length);
        }
        return [seen[0], [...new Set(seen.slice(1))]];";
    assert_eq!(in_browser(&sandbox, "", script), json!([[true], [1]]));
}

/// The check behind the lists of passes in `passes.txt`.
#[test]
fn every_pass_that_changes_real_code_is_explained() {
    let sandbox = Sandbox::with_real_source("lua");
    let script = "for compiler in clang-22 gcc-12; do $compiler -O3 -c lstrlib.c -o s-$compiler.o; $compiler -Os -c lgc.c -o g-$compiler.o; done";
    sandbox.passdelta("--record r -- sh -ec").arg(script).ok();
    sandbox.passdelta("export r -o report.html").ok();
    let glossary = in_browser(&sandbox, "", "return data.glossary;");
    let rows = sandbox.passdelta("--stats-dump-all r").ok().rows();
    let passes = rows.iter().filter(|row| row.is("module", "inst")).map(|row| &row.transform);
    let unexplained: BTreeSet<_> =
        passes.filter(|pass| glossary.get(pass.trim_start_matches('\'')).is_none()).collect();
    assert!(unexplained.is_empty() && glossary["(unwind tables)"].is_string(), "{unexplained:?}");
}
