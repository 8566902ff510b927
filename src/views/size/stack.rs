//! `size --of stack`: the largest frames, and the deepest paths of calls.

use std::cmp::Reverse;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};

use super::csv;
use super::options::Options;
use crate::artifacts::contents::Owner;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, UNATTRIBUTED, generic_of};
use crate::model::lookup;
use crate::model::memory::stack::{self, Doubt, PathEntry, Stacks};
use crate::support::figures::{count, counted};
use crate::support::message::{self, printable};
use crate::support::{demangle, shorten, suggest};
use crate::views::byte_tables;
use crate::views::stack_frames::{self, Function, ProgramStacks};
use crate::views::text_table::TextTable;

const ROOTS: usize = 8;
const MOST_STARTS: usize = 50;
/// A path on one line has at most this many functions, each with a name no longer than this.
const PATH_ENTRIES: usize = 8;
const NAME_CHARS: usize = 30;
const MORE_COLUMNS: [&str; 4] = ["function", "depth", "lower_bound_because", "deepest_callee"];

/// A group, and the function that has the largest frame in it.
struct Line<'s> {
    name: String,
    function: Function<'s>,
}

fn lines<'s>(programs: &'s Programs, functions: &[Function<'s>], key: Key) -> Vec<Line<'s>> {
    let (mut namers, mut seen) = (HashMap::default(), HashSet::default());
    let mut lines = Vec::new();
    for &function in functions {
        let (program, owner) = (function.of.program, Owner::Symbol(function.frame().symbol));
        let label = &program.artifact.label;
        let name = match key {
            Key::Generic => generic_of(&function.symbol().name),
            Key::Crate | Key::File => {
                let namer = namers.entry(label).or_insert_with(|| programs.namer(program, key));
                namer(owner).unwrap_or(UNATTRIBUTED.to_owned())
            }
            Key::Symbol | Key::Section => function.name(),
        };
        if program.selects(owner, &name)
            && (key == Key::Symbol || seen.insert((label, name.clone())))
        {
            lines.push(Line { name, function });
        }
    }
    lines
}

fn named<'s>(name: &str, functions: &[Function<'s>]) -> Result<Vec<Function<'s>>> {
    let with_names = functions.iter().flat_map(|&function| {
        let symbol = function.symbol();
        symbol.aliases.iter().chain([&symbol.name]).map(move |name| (function, name))
    });
    let mut found: Vec<_> = lookup::best_fits(name, with_names, |(_, symbol)| symbol)
        .into_iter()
        .map(|(function, _)| function)
        .collect();
    found.dedup_by_key(|function| std::ptr::from_ref(function.frame()));
    if found.is_empty() {
        let known: Vec<_> =
            functions.iter().map(|function| demangle::short(&function.symbol().name)).collect();
        bail!(
            "no function in the program matches `{name}`; it may have been inlined everywhere.{}",
            suggest::did_you_mean(name, known.iter().map(String::as_str))
        );
    }
    ensure!(
        found.len() <= MOST_STARTS,
        "`{name}` fits {} functions; give more of its name",
        found.len()
    );
    Ok(found)
}

fn depth_text(function: Function) -> String {
    let depth = function.depth();
    format!("{}{}", if depth.is_lower_bound() { "at least " } else { "" }, count(depth.bytes))
}

fn short_name(function: Function) -> String {
    shorten::fitted(&demangle::short(&function.symbol().name), NAME_CHARS).to_string()
}

/// Empty if its depth is the most that it can take.
fn doubts_text(function: Function) -> String {
    let describe = |(doubt, id)| {
        let name = short_name(Function { id, ..function });
        match doubt {
            Doubt::Recursion => format!("recursion through {name}"),
            Doubt::IndirectCall => format!("an indirect call in {name}"),
            Doubt::DynamicFrame => format!("a dynamic alloca in {name}"),
            Doubt::NoFigure => format!("{name} calls code with no figure"),
        }
    };
    let doubts: Vec<_> = function.depth().doubts().map(describe).collect();
    if doubts.is_empty() { String::new() } else { format!("a lower bound: {}", doubts.join("; ")) }
}

fn path_line(root: Function) -> String {
    let mut path = root.of.stacks.path(root.id);
    let entry = |entry: PathEntry| {
        format!("{} {}", short_name(Function { id: entry.frame, ..root }), count(entry.bytes))
    };
    let mut entries: Vec<_> = path.by_ref().take(PATH_ENTRIES).map(entry).collect();
    entries.extend(Some(path.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    entries.join(" → ")
}

fn roots_text(programs: &Programs, title: &str, mut roots: Vec<Function>, lines: usize) -> String {
    roots.sort_by_key(|root| (Reverse(root.depth().bytes), &root.symbol().name));
    let mut table = TextTable::new(&[title, ">stack", "artifact"]);
    for &root in roots.iter().take(lines) {
        table.row([
            root.name(),
            depth_text(root),
            byte_tables::artifact_cell(programs, root.of.program),
        ]);
        let path = root.deepest_callee().map(|_| path_line(root));
        for note in path.into_iter().chain([doubts_text(root)]).filter(|note| !note.is_empty()) {
            table.note(format!("  {note}"));
        }
    }
    table.note_if_cut(roots.len());
    table.text()
}

fn whole_path(root: Function) -> String {
    let (name, label) = (root.name(), &root.of.program.artifact.label);
    let mut text =
        printable(&format!("{name} in {label} takes {} bytes of stack", depth_text(root)), 1000)
            .into_owned()
            + "\n";
    let doubts = doubts_text(root);
    text.extend((!doubts.is_empty()).then(|| format!("  {}\n", printable(&doubts, 1000))));
    let (mut table, mut sum) = (TextTable::new(&["Deepest path", ">adds", ">so far", ""]), 0);
    for entry in root.of.stacks.path(root.id) {
        let function = Function { id: entry.frame, ..root };
        sum += entry.bytes;
        let remark = if entry.ends_in_tail_call {
            "a tail call, so its frame is gone".to_owned()
        } else if entry.bytes > function.frame().bytes {
            format!("with {} in the red zone", counted(function.frame().red_zone, "byte"))
        } else {
            String::new()
        };
        table.row([function.name(), count(entry.bytes), count(sum), remark]);
    }
    text + "\n" + &table.text()
}

fn frames_text(programs: &Programs, lines: &[Line], key: Key, top: usize) -> String {
    let is_grouped = key != Key::Symbol;
    let (title, figure) = if is_grouped {
        (byte_tables::title(key), ">largest frame")
    } else {
        ("Function", ">frame")
    };
    let mut table = TextTable::new(&[title, figure, "in", ">with its calls", "artifact"]);
    for Line { name, function } in lines.iter().take(top) {
        let frame = function.frame();
        table.row([
            name.clone(),
            format!("{}{}", if frame.is_dynamic { "at least " } else { "" }, count(frame.bytes)),
            if is_grouped && *name != function.name() { function.name() } else { String::new() },
            depth_text(*function),
            byte_tables::artifact_cell(programs, function.of.program),
        ]);
    }
    table.note_if_cut(lines.len());
    table.text()
}

fn write_csv(lines: &[Line], key: Key, out: &mut dyn Write) -> Result<()> {
    let mut csv = csv::start(&MORE_COLUMNS, out)?;
    for Line { name, function } in lines {
        let symbol = if key == Key::Symbol { &*function.symbol().name } else { "" };
        let kind = if function.frame().is_dynamic { "dynamic" } else { "static" };
        for text in [&*function.of.program.artifact.label, name, symbol, kind] {
            csv.text(text)?;
        }
        csv.number(function.frame().bytes)?;
        csv.text(&function.name())?;
        csv.number(function.depth().bytes)?;
        csv.text(&function.doubts())?;
        csv.text(&function.deepest_callee().map(Function::name).unwrap_or_default())?;
        csv.end_record()?;
    }
    Ok(csv.finish()?.flush()?)
}

fn report_unmeasured(programs: &Programs) -> Result<()> {
    let mut reasons = Vec::new();
    for program in &programs.all {
        let reason = stack::why_no_frames(&program.contents);
        reasons.extend(
            reason
                .map(|reason| format!("{} has no stack frames: {reason}", program.artifact.label)),
        );
    }
    ensure!(reasons.len() < programs.all.len(), "{}", reasons[0]);
    for reason in reasons {
        message::warn(printable(&reason, 1000));
    }
    Ok(())
}

fn roots<'s>(all: &'s [ProgramStacks]) -> Vec<Function<'s>> {
    all.iter().flat_map(|of| of.stacks.roots.iter().map(move |&id| Function { of, id })).collect()
}

pub fn print(programs: &Programs, key: Key, options: &Options, out: &mut dyn Write) -> Result<()> {
    report_unmeasured(programs)?;
    let all = stack_frames::read(programs);
    let functions = stack_frames::by_frame(&all);
    let mut from_each = Vec::new();
    for name in &options.from {
        for Function { of, id } in named(name, &functions)? {
            let stacks = Stacks::starting_at(&of.program.contents, Some(id));
            from_each
                .extend(stacks.map(|stacks| (ProgramStacks { program: of.program, stacks }, id)));
        }
    }
    let starts: Vec<_> = from_each.iter().map(|(of, id)| Function { of, id: *id }).collect();
    if !starts.is_empty() && !options.csv {
        let paths: Vec<_> = starts.into_iter().map(whole_path).collect();
        return Ok(out.write_all(paths.join("\n").as_bytes())?);
    }
    let mut on_paths = Vec::new();
    for start in starts {
        on_paths.extend(
            start.of.stacks.path(start.id).map(|entry| Function { id: entry.frame, ..start }),
        );
    }
    let lines = lines(programs, if on_paths.is_empty() { &functions } else { &on_paths }, key);
    if options.csv {
        return write_csv(&lines[..options.lines().min(lines.len())], key, out);
    }
    let (title, roots) = match options.only {
        Some(_) => ("Deepest path from", lines.iter().map(|line| line.function).collect()),
        None => ("Deepest path from a root", roots(&all)),
    };
    let parts = [
        format!(
            "Stack frames of {} in {}\n  interrupts come on top of any path; --from FUNCTION gives a whole one\n",
            counted(functions.len() as u64, "function"),
            byte_tables::place(programs)
        ),
        frames_text(programs, &lines, key, options.lines()),
        roots_text(programs, title, roots, options.top.unwrap_or(ROOTS)),
    ];
    Ok(out.write_all(parts.join("\n").as_bytes())?)
}
