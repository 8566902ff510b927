//! What `time --inside` adds: one account of the build, and the front end's slowest items.

use std::path::Path;

use serde_json::{Value, json};

use super::lead::percent;
use crate::compilers::timers::ItemKind;
use crate::model::time::build::BuildTime;
use crate::model::time::rankings::Rankings;
use crate::recording::times::Phase;
use crate::rerun::inside::{FrontEndPhase, Inside, ItemSum};
use crate::support::figures::{count, counted};
use crate::support::library_paths;
use crate::support::message::{duration, printable};
use crate::views::text_table::{NAME_CHARS, TextTable};

/// In percent of the build: the least that gets a line in the account, or a table of its kind.
const LEAST_SHARE: f64 = 0.5;
const LEAST_CPU: u64 = 100_000_000;
const NAMED_FAILURES: usize = 5;
const NAMED_PASSES: usize = 3;

struct List {
    kind: ItemKind,
    key: &'static str,
    title: &'static str,
}

const LISTS: [List; 5] = [
    List { kind: ItemKind::Header, key: "headers", title: "Header, with all that it includes" },
    List {
        kind: ItemKind::Template,
        key: "templates",
        title: "Template, with all that it instantiates",
    },
    List { kind: ItemKind::Function, key: "functions", title: "Function, in the front end" },
    List { kind: ItemKind::RustItem, key: "items", title: "Item" },
    List { kind: ItemKind::GccTimer, key: "timers", title: "GCC's timer (they overlap)" },
];

fn of_kind(inside: &Inside, kind: ItemKind) -> impl Iterator<Item = &ItemSum> {
    inside.items.iter().filter(move |item| item.kind == kind)
}

/// A header below the working folder is named from there.
fn name_of(item: &ItemSum) -> String {
    let folder = std::env::current_dir().unwrap_or_default();
    let below =
        Path::new(&item.name).strip_prefix(folder).ok().filter(|_| item.kind == ItemKind::Header);
    below.map_or(item.name.clone(), |path| path.display().to_string())
}

/// Whether a system header has included this one. Its time is then in that of the outer header,
/// which is the one that a user can do without. The chain starts with the source file.
fn is_inside_library(chain: &[String]) -> bool {
    chain.iter().skip(1).map(Path::new).any(library_paths::is_of_system)
}

fn noun(kind: ItemKind) -> &'static str {
    LISTS.iter().find(|list| list.kind == kind).map_or("", |list| list.key.trim_end_matches('s'))
}

pub fn sentence(inside: &Inside, build: &BuildTime) -> String {
    let Some(FrontEndPhase { name, cpu }) =
        inside.phases.first().filter(|phase| build.share(phase.cpu) >= 1.0)
    else {
        return String::new();
    };
    let mut text = format!(
        "In the front end, the largest part is {name}, with {} of the build",
        percent(build, *cpu)
    );
    if let Some(item) = inside
        .items
        .iter()
        .find(|item| item.kind != ItemKind::GccTimer && build.share(item.cpu) >= 1.0)
    {
        text += &format!(
            ". The slowest single {} is {}, with {}",
            noun(item.kind),
            printable(&name_of(item), NAME_CHARS),
            percent(build, item.cpu)
        );
    }
    text + ".\n"
}

/// Its lines without an indent add up to the build.
fn account(inside: &Inside, build: &BuildTime, rankings: &Rankings) -> String {
    let mut table = TextTable::new(&["The whole build", ">CPU", ">of the build"]);
    let mut add = |name: String, cpu: u64| {
        if build.share(cpu) >= LEAST_SHARE {
            table.row([name, duration(cpu), format!("{:.1}%", build.share(cpu))]);
        }
    };
    for (index, part) in build.parts().into_iter().enumerate() {
        add(part.title.to_owned(), part.cpu);
        if index == Phase::FrontEnd as usize {
            for FrontEndPhase { name, cpu } in &inside.phases {
                add(format!("  {name}"), *cpu);
            }
            let timed: u64 = inside.phases.iter().map(|phase| phase.cpu).sum();
            add(
                "  starting, ending and what has no timer".into(),
                inside.covered.saturating_sub(timed),
            );
            add(
                "  compiles that did not run again".into(),
                part.cpu.saturating_sub(inside.covered),
            );
        } else if index == Phase::Optimizer as usize || index == Phase::CodeGeneration as usize {
            let is_machine_pass = index == Phase::CodeGeneration as usize;
            let passes = rankings
                .passes
                .iter()
                .filter(|(pass, _)| rankings.machine_passes.contains(pass) == is_machine_pass);
            for (pass, cost) in passes.take(NAMED_PASSES) {
                add(format!("  {pass}"), cost.cpu());
            }
        }
    }
    format!(
        "{}The front end's parts are from running {} again with timers.\n",
        table.text(),
        counted(inside.commands, "command")
    )
}

fn items(inside: &Inside, list: &List, build: &BuildTime, top: usize) -> String {
    let Some(slowest) = of_kind(inside, list.kind).next() else { return String::new() };
    if build.share(slowest.cpu) < LEAST_SHARE && slowest.cpu < LEAST_CPU {
        return format!(
            "Left out, as none takes {LEAST_SHARE}% of the build: the front end's {}. --json has them.\n",
            list.key
        );
    }
    let shown =
        || of_kind(inside, list.kind).filter(|item| !is_inside_library(&item.chain)).take(top);
    let has_several = shown().any(|item| item.compiles > 1);
    let mut table = TextTable::new(&[list.title, "in", ">CPU", ">of the build", ">compiles"]);
    for item in shown() {
        table.row([
            name_of(item),
            item.phase.unwrap_or_default().to_owned(),
            duration(item.cpu),
            format!("{:.1}%", build.share(item.cpu)),
            if has_several { count(item.compiles) } else { String::new() },
        ]);
        let files: Vec<_> =
            item.chain.iter().map(|path| path.rsplit('/').next().unwrap_or(path)).collect();
        if !files.is_empty() {
            table.note(format!("  included by {}", files.join(" → ")));
        }
    }
    table.text()
}

pub fn tables(inside: &Inside, build: &BuildTime, rankings: &Rankings, top: usize) -> Vec<String> {
    let lists = LISTS.iter().map(|list| items(inside, list, build, top));
    [account(inside, build, rankings)].into_iter().chain(lists).collect()
}

/// Each completes the words "Not measured:".
pub fn failures(inside: &Inside) -> Vec<String> {
    let named = inside.failures.iter().take(NAMED_FAILURES);
    let mut lines: Vec<_> =
        named.map(|failure| format!("a front end, as {}", printable(failure, 400))).collect();
    if let more @ 1.. = inside.failures.len() - lines.len() {
        lines.push(format!("{}, which --json lists", counted(more as u64, "more front end")));
    }
    lines
}

pub fn json(inside: &Inside, top: usize) -> Value {
    let phase = |FrontEndPhase { name, cpu }: &FrontEndPhase| json!({ "name": name, "cpu": cpu });
    let item = |item: &ItemSum| {
        let mut fields = json!({ "name": item.name, "cpu": item.cpu, "compiles": item.compiles });
        match item.kind {
            ItemKind::Header => fields["chain"] = json!(item.chain),
            ItemKind::RustItem => fields["phase"] = json!(item.phase),
            _ => {}
        }
        fields
    };
    let mut fields = json!({
        "commands": inside.commands,
        "front_end": inside.covered,
        "phases": inside.phases.iter().map(phase).collect::<Value>(),
        "failures": inside.failures,
    });
    for list in &LISTS {
        fields[list.key] = of_kind(inside, list.kind).take(top).map(item).collect();
    }
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_inner_headers_of_a_library_are_left_out() {
        let is_left_out = |chain: &str| {
            super::is_inside_library(&Vec::from_iter(chain.split(' ').map(str::to_owned)))
        };
        assert!(is_left_out("a.cpp /app/a.h /usr/include/c++/12/regex"));
        assert!(!is_left_out("a.cpp /app/a.h"));
        assert!(!is_left_out("/usr/src/app/a.cpp /usr/src/app/a.h"));
    }
}
