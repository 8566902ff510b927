//! The text of `time`: what dominates, and then only the tables that are worth reading.

use super::{inside, lead};
use crate::model::time::account::{TimeAccount, WholeBuild};
use crate::model::time::build::BuildTime;
use crate::model::time::rankings::{Code, Rankings};
use crate::model::time::runs::{Cost, LEAST_SAMPLES, SlowRun};
use crate::rerun::inside::Inside;
use crate::support::figures::{count, counted};
use crate::support::message::{duration, printable};
use crate::views::phrases;
use crate::views::text_table::{NAME_CHARS, TextTable};

/// A table is printed if one of its rows has this share of the build, in percent, or this much time.
const LEAST_SHARE: f64 = 1.0;
const LEAST_CPU: u64 = 250_000_000;

/// The build's time and its phases.
pub fn headline(build: &BuildTime) -> String {
    let parts =
        build.parts().into_iter().filter(|part| part.cpu > 0 && part.cpu >= build.cpu / 100);
    let parts: Vec<_> =
        parts.map(|part| format!("{} {}", part.title, duration(part.cpu))).collect();
    format!("{} of CPU in {}: {}\n", duration(build.cpu), duration(build.wall), parts.join(", "))
}

/// With `~` in front if it is from samples alone.
pub fn cost(cost: Cost) -> String {
    let is_sampled = cost.measured == 0 && cost.sampled().is_some();
    format!("{}{}", if is_sampled { "~" } else { "" }, duration(cost.cpu()))
}

pub fn slowest_runs(runs: &[SlowRun]) -> String {
    let mut table = TextTable::new(&["Slowest run", ">CPU", "on", ">size", "grown to that by"]);
    for run in runs {
        table.row([
            run.pass.to_string(),
            cost(run.cost),
            phrases::unit(&run.functions, &run.module),
            run.instructions.map(count).unwrap_or_default(),
            run.grown_by.as_ref().map(phrases::growth).unwrap_or_default(),
        ]);
    }
    table.text()
}

fn duration_if_any(cpu: u64) -> String {
    if cpu > 0 { duration(cpu) } else { String::new() }
}

fn compiles(build: &BuildTime, top: usize) -> String {
    let titles =
        ["Compile", ">CPU", ">front end", ">optimizer", ">codegen", ">link", ">wall", ">memory"];
    let mut table = TextTable::new(&titles);
    for compile in build.compiles.iter().take(top) {
        let phases = compile.phases.map(|cpu| duration_if_any(cpu.unwrap_or(0)));
        let memory = format!("{} MB", count(compile.process.peak_memory >> 20));
        let first = [compile.name.clone(), duration(compile.cpu)];
        table.row(first.into_iter().chain(phases).chain([duration(compile.process.wall), memory]));
    }
    table.note_if_cut(build.compiles.len());
    table.text()
}

fn subtotals(WholeBuild { time, subtotals, .. }: &WholeBuild) -> String {
    let mut table = TextTable::new(&["Subtotal", ">CPU", ">of the build"]);
    let crates = counted(subtotals.build_tool_crates, "crate");
    let tools = format!("Build scripts and proc macros, with what only they need ({crates})");
    for (name, cpu) in [("LTO".to_owned(), subtotals.lto), (tools, subtotals.build_tools)] {
        if cpu > 0 {
            table.row([name, duration(cpu), lead::percent(time, cpu)]);
        }
    }
    table.text()
}

/// Its longest steps, in their order.
fn critical_path(whole: &WholeBuild, top: usize) -> String {
    let Some(path) = whole.critical_path.as_ref().filter(|_| whole.time.compiles.len() > 1) else {
        return String::new();
    };
    let mut longest: Vec<_> = (0..path.steps.len()).collect();
    longest.sort_by_key(|&index| std::cmp::Reverse(path.steps[index].wall));
    longest.truncate(top);
    longest.sort_unstable();
    let mut table = TextTable::new(&["Critical path", ">adds"]);
    for step in longest.into_iter().map(|index| &path.steps[index]) {
        table.row([step.name.clone(), duration(step.wall)]);
    }
    table.note_if_cut(path.steps.len());
    format!("{}{}\n", table.text(), lead::cores(&whole.time, path))
}

fn passes(rankings: &Rankings, build: Option<&BuildTime>) -> String {
    let mut table = TextTable::new(&["Pass", ">CPU", ">of the build"]);
    for (name, of_pass) in &rankings.passes {
        let share = build.map(|build| format!("{:.1}%", build.share(of_pass.cpu())));
        table.row([name.clone(), cost(*of_pass), share.unwrap_or_default()]);
    }
    table.text()
}

fn code(title: &str, all: &[(String, Code)]) -> String {
    let mut table =
        TextTable::new(&[title, ">instances", ">instructions", ">passes", ">machine passes"]);
    for (name, Code { cost, instances, instructions }) in all {
        table.row([
            name.clone(),
            if *instances > 1 { count(*instances) } else { String::new() },
            // A function that only LTO sees was not handed over by any front end.
            if *instances > 0 { count(*instructions) } else { String::new() },
            duration_if_any(cost.measured),
            cost.sampled().map(|cpu| format!("~{}", duration(cpu))).unwrap_or_default(),
        ]);
    }
    table.text()
}

/// The tables about passes, and the notes that go with them.
fn rankings(rankings: &Rankings, build: Option<&BuildTime>) -> (Vec<String>, String) {
    let is_worth = |cpu: Option<u64>| {
        build
            .zip(cpu)
            .is_none_or(|(build, cpu)| build.share(cpu) >= LEAST_SHARE || cpu >= LEAST_CPU)
    };
    let most = |all: &[(String, Code)]| all.iter().map(|(_, code)| code.cost.cpu()).max();
    let slowest = rankings.runs.first();
    let all = [
        ("passes", rankings.passes.first().map(|(_, cost)| cost.cpu()), passes(rankings, build)),
        ("functions", most(&rankings.functions), code("Function", &rankings.functions)),
        ("generics", most(&rankings.generics), code("Generic, as handed over", &rankings.generics)),
        ("single runs", slowest.map(|run| run.cost.cpu()), slowest_runs(&rankings.runs)),
    ];
    let (mut tables, mut left_out, mut notes) = (Vec::new(), Vec::new(), String::new());
    for (name, most_cpu, table) in all {
        if is_worth(most_cpu) { tables.push(table) } else { left_out.push(name) }
    }
    if tables.iter().any(|table| table.contains(" ~")) {
        let samples = counted(rankings.samples, "sample");
        notes += &format!(
            "~ Machine passes are sampled ({samples}). Figures from fewer than {LEAST_SAMPLES} are left out.\n"
        );
    }
    if !left_out.is_empty() {
        notes += &format!(
            "Left out, as none takes {LEAST_SHARE}% of the build: {}. --json has them.\n",
            left_out.join(", ")
        );
    }
    if let Some(run) = slowest.filter(|run| !is_worth(Some(run.cost.cpu()))) {
        let place = phrases::unit(&run.functions, &run.module);
        let (pass, place) = (printable(&run.pass, NAME_CHARS), printable(&place, NAME_CHARS));
        notes += &format!("Slowest run: {pass}, {}, on {place}.\n", cost(run.cost));
    }
    (tables, notes)
}

pub fn account(account: &TimeAccount, inside: Option<&Inside>, top: usize) -> String {
    let mut parts = Vec::new();
    if let Some(whole) = &account.build {
        let dominant = lead::dominant(whole, &account.rankings);
        let next = match inside {
            Some(inside) => inside::sentence(inside, &whole.time),
            None if dominant.is_front_end => {
                "`time --inside` names the headers, templates or items behind it.\n".into()
            }
            None => "`advise --for time` measures the settings that may save some of it.\n".into(),
        };
        parts.push(format!("{}{}\n{next}", headline(&whole.time), dominant.sentences));
        parts.extend(
            inside
                .iter()
                .flat_map(|inside| inside::tables(inside, &whole.time, &account.rankings, top)),
        );
        parts.extend([subtotals(whole), compiles(&whole.time, top), critical_path(whole, top)]);
    }
    let (tables, mut notes) =
        rankings(&account.rankings, account.build.as_ref().map(|whole| &whole.time));
    parts.extend(tables);
    let failures = inside.iter().flat_map(|inside| inside::failures(inside));
    for gap in account.not_measured.iter().cloned().chain(failures) {
        notes += &format!("Not measured: {gap}.\n");
    }
    parts.push(notes);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
