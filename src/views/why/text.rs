//! `why` as text.

use super::homes::Homes;
use crate::artifacts::references::{PieceId, Reference, RootKind};
use crate::model::retained::answer::Answer;
use crate::model::retained::chain::{Chain, Tie};
use crate::model::retained::graph::Graph;
use crate::model::retained::target::TargetKind;
use crate::support::figures::{count, counted};
use crate::support::message::printable;
use crate::views::phrases;
use crate::views::text_table::TextTable;

const TITLE_CHARS: usize = 1000;

pub fn why_an_estimate(graph: &Graph) -> Option<&'static str> {
    if graph.has_lto() {
        Some(
            "after a cut, LTO would optimize the rest anew; `try --without FUNCTION` measures that for code that the build compiles",
        )
    } else if graph.references.is_from_output {
        Some("the program's own relocations do not show which symbols share a section")
    } else {
        None
    }
}

pub fn answer(answer: &Answer, homes: &Homes, top: usize) -> String {
    let mut parts = vec![headline(answer), chain(answer, homes), places(answer, homes, top)];
    parts.extend([other_referrers(answer, homes, top), granularity(answer)]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn headline(answer: &Answer) -> String {
    let (graph, target, retained) = (answer.graph, &answer.target, answer.retained);
    let kind = match target.kind {
        TargetKind::Symbol => "",
        TargetKind::Archive => "The archive ",
        TargetKind::Crate => "The crate ",
        TargetKind::File => "The file ",
        TargetKind::Generic => "All instances of ",
    };
    let title = format!("{kind}{} in {}", target.name, graph.program.artifact.label);
    let share =
        100.0 * retained.bytes as f64 / graph.program.contents.bytes().total().max(1) as f64;
    let mut text = format!("{}\n", printable(&title, TITLE_CHARS));
    text += &format!(
        "  retains {} ({share:.1}% of the program): its own {}, and {} that only it keeps\n",
        counted(retained.bytes, "byte"),
        count(answer.bytes),
        count(retained.bytes - answer.bytes)
    );
    if retained.zero_filled > 0 {
        text += &format!(
            "  {} of zero-filled memory would go too\n",
            counted(retained.zero_filled, "byte")
        );
    }
    if answer.neighbours() > 0 && target.pieces.iter().any(|&piece| graph.is_own(piece)) {
        text += "  Deleting it may free more, since static functions and constants that only it uses share its \
                 section or object; `try --without FUNCTION` measures that.\n";
    }
    text.extend(why_an_estimate(graph).map(|reason| format!("  This is an estimate: {reason}.\n")));
    text
}

/// The line of a reference, or else the crate or file of the piece that has it.
fn place(answer: &Answer, homes: &Homes, piece: PieceId, reference: Option<&Reference>) -> String {
    let line = reference.and_then(|reference| answer.line(reference));
    line.map(phrases::line).or_else(|| homes.home(piece)).unwrap_or_default()
}

fn root_phrase(root: RootKind) -> &'static str {
    match root {
        RootKind::Entry => "the entry point",
        RootKind::Export => "an export",
        RootKind::Keep => "a section that the link keeps",
        RootKind::Constructor => "a constructor",
        RootKind::UnwindTable => "an unwind table",
        RootKind::Linked => "an object that is linked whole",
        RootKind::Unexplained => "a root of the linker's own",
    }
}

pub fn chain(answer: &Answer, homes: &Homes) -> String {
    let (graph, title) = (answer.graph, format!("Chain from {}", root_phrase(answer.chain.root)));
    let mut table = TextTable::new(&[&title, ">retains", "where", ""]);
    for (position, link) in answer.chain.links.iter().enumerate() {
        let leaves = answer.last_own == Some(position)
            && !answer.chain.links.last().is_some_and(|last| graph.is_own(last.piece));
        let note = match link.tie {
            _ if leaves => "← leaves your code",
            Some(Tie::SameSection) => "in the same section",
            Some(Tie::SameObject) => "in the same object",
            Some(Tie::Reference) | None => "",
        };
        table.row([
            graph.name(link.piece).into_owned(),
            count(graph.retained(link.piece)),
            place(answer, homes, link.piece, link.onward.as_ref()),
            note.to_owned(),
        ]);
    }
    table.text()
}

fn reference_table(
    answer: &Answer,
    homes: &Homes,
    title: &str,
    all: &[Reference],
    top: usize,
) -> String {
    let mut table = TextTable::new(&[title, "where", "refers to"]);
    for reference in all.iter().take(top) {
        let [from, to] =
            [reference.from, reference.to].map(|id| answer.graph.name(id).into_owned());
        table.row([from, place(answer, homes, reference.from, Some(reference)), to]);
    }
    table.note_if_cut(all.len());
    table.text()
}

/// What keeps the target when all the user's references are gone.
fn kept_anyway(answer: &Answer, chain: &Chain) -> String {
    let names: Vec<_> = chain.links.iter().map(|link| answer.graph.name(link.piece)).collect();
    let (root, names) = (root_phrase(chain.root), names.join(" → "));
    let mut text =
        format!("It would still be kept by {root}: {}\n", printable(&names, TITLE_CHARS));
    if chain.root == RootKind::Export {
        text += "Delete that symbol or hide it. A program exports all that it has under -rdynamic or -Wl,-E.\n";
    }
    text
}

fn places(answer: &Answer, homes: &Homes, top: usize) -> String {
    let references = &answer.places.references;
    let is_own = answer.target.pieces.iter().all(|&piece| answer.graph.is_own(piece));
    // The note on sections and objects says that the user's own function has to be deleted there.
    let remaining = answer.places.kept_anyway.as_ref().filter(|chain| {
        !is_own || chain.links.iter().all(|link| link.tie.is_none_or(|tie| tie == Tie::Reference))
    });
    let mut text = match (references.len(), remaining.is_some()) {
        _ if !answer.graph.knows_own_code() => {
            return "Which code is yours is not known; record the build to see that.\n".to_owned();
        }
        (0, true) if !is_own => {
            return "No reference in your code keeps it, so no edit there removes it.\n".to_owned();
        }
        (0, _) => return String::new(),
        (_, true) => "Your code refers to it, but it would stay without these places:\n".to_owned(),
        (1, false) => "One place in your code keeps it:\n".to_owned(),
        (places, false) => format!(
            "Several chains keep it. These {places} places in your code would all have to go:\n"
        ),
    };
    text += &reference_table(answer, homes, "Place", references, top);
    let has_file = !answer.graph.program.artifact.header.overflows();
    if has_file && references.iter().all(|reference| answer.line(reference).is_none()) {
        text += "Lines need debug info (-g), and the program on disk as it was recorded.\n";
    }
    text.extend(remaining.map(|chain| kept_anyway(answer, chain)));
    text
}

fn other_referrers(answer: &Answer, homes: &Homes, top: usize) -> String {
    let in_chain = answer.chain.links.iter().filter_map(|link| link.onward);
    let listed: Vec<_> = in_chain.chain(answer.places.references.iter().copied()).collect();
    let mut others = answer.referrers.clone();
    others.retain(|other| {
        !listed.iter().any(|own| own.from == other.from && answer.target.pieces.contains(&own.to))
    });
    reference_table(answer, homes, "Other referrer", &others, top)
}

fn granularity(answer: &Answer) -> String {
    let others = counted(answer.neighbours() as u64, "other symbol");
    let flags = "-ffunction-sections -fdata-sections";
    match (answer.graph.freed_by_collecting(), answer.neighbours()) {
        (Some(freed), neighbours) => {
            let company =
                if neighbours > 0 { format!(", here with {others}") } else { String::new() };
            format!(
                "The link has no --gc-sections, so a whole object stays if anything in it is needed{company}.\n\
                 That flag alone would free {}. `try --flags='{flags} -Wl,--gc-sections'` measures it with \
                 a section for each function.\n",
                counted(freed, "byte")
            )
        }
        (None, 0) => String::new(),
        (None, _) => format!(
            "It shares a section with {others}, and the whole section stays if one of them is needed.\n\
             {flags} would part them.\n"
        ),
    }
}

pub fn other_artifacts(answers: &[Answer], top: usize) -> String {
    let mut table = TextTable::new(&["Also in", ">retains"]);
    for answer in answers.iter().take(top) {
        table.row([answer.graph.program.artifact.label.clone(), count(answer.retained.bytes)]);
    }
    table.note_if_cut(answers.len());
    if answers.is_empty() {
        String::new()
    } else {
        format!("\n{}--binary FILE chooses one.\n", table.text())
    }
}
