//! `why`: the chain of references that keeps something in the program, and what would go with it.

mod homes;
mod json;
pub(super) mod text;

use std::cmp::Reverse;
use std::io::Write;

use anyhow::{Result, bail};

pub(super) use self::homes::Homes;
use crate::model::bytes::crates::Crate;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Key;
use crate::model::lookup::{self, Fit};
use crate::model::read;
use crate::model::retained::answer::Answer;
use crate::model::retained::graph::Graph;
use crate::model::retained::target::Target;
use crate::recording::Recording;
use crate::rerun::relink::{self, RelinkOptions};
use crate::support::figures::counted;
use crate::support::message::{self, printable};
use crate::support::{demangle, suggest};

const TOP: usize = 10;
const LISTED: usize = 20;
const NAME_CHARS: usize = 300;

pub struct Options {
    pub name: String,
    pub json: bool,
    pub top: Option<usize>,
    pub relink: RelinkOptions,
}

/// Replaying the traces takes long, and only they tell which C file a function is from after LTO.
pub(super) fn programs_with_files(recording: &Recording) -> Result<Programs<'_>> {
    let programs = Programs::require(recording)?;
    let mut origins = programs.all.iter().flat_map(|program| &program.contents.origins);
    if programs.natural_key() == Key::File && origins.any(|origin| origin.is_merged) {
        read::joined_programs(recording)
    } else {
        Ok(programs)
    }
}

/// For each linked program. It is an error if none has references.
pub(super) fn graphs<'p>(
    programs: &'p Programs<'p>,
    options: RelinkOptions,
) -> Result<Vec<Graph<'p>>> {
    let has_linked = programs.all.iter().any(|program| program.artifact.header.is_linked);
    let (mut graphs, mut errors) = (Vec::new(), Vec::new());
    for program in
        programs.all.iter().filter(|program| program.artifact.header.is_linked || !has_linked)
    {
        match relink::references(programs.recording, program, options) {
            Ok(references) => graphs.push(Graph::new(programs, program, references)),
            Err(error) => errors.push(error),
        }
    }
    if graphs.is_empty() {
        return Err(errors.swap_remove(0));
    }
    for error in errors {
        message::warn(format_args!("{error:#}"));
    }
    Ok(graphs)
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let programs = programs_with_files(recording)?;
    let graphs = graphs(&programs, options.relink)?;
    let targets = find(recording, &graphs, &programs, &options.name)?;
    let mut answers: Vec<_> =
        targets.into_iter().map(|(graph, target)| Answer::new(graph, target)).collect();
    answers.sort_by_key(|answer| Reverse(answer.retained.bytes));
    let text = if options.json {
        let as_json = |answer: &Answer| {
            json::answer(
                answer,
                &Homes::new(&programs, answer.graph),
                options.top.unwrap_or(usize::MAX),
            )
        };
        let mut fields = as_json(&answers[0]);
        fields["other_artifacts"] = answers[1..].iter().map(as_json).collect();
        format!("{fields:#}\n")
    } else {
        let homes = Homes::new(&programs, answers[0].graph);
        let top = options.top.unwrap_or(TOP);
        text::answer(&answers[0], &homes, top) + &text::other_artifacts(&answers[1..], top)
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// The target in each program that has it. Never empty.
fn find<'g>(
    recording: &Recording,
    graphs: &'g [Graph<'g>],
    programs: &Programs,
    query: &str,
) -> Result<Vec<(&'g Graph<'g>, Target)>> {
    let in_graph = |graph: &'g Graph| {
        graph.find(query, programs).into_iter().map(move |target| (graph, target))
    };
    let mut found: Vec<_> = graphs.iter().flat_map(in_graph).collect();
    let best = found.iter().map(|(_, target)| target.fit.max(Fit::Name)).min();
    found.retain(|(_, target)| Some(target.fit.max(Fit::Name)) == best);
    let shown = printable(query, NAME_CHARS);
    if best.is_none_or(|fit| fit == Fit::Part)
        && lookup::best_fit(recording, query)?.is_some_and(|fit| fit < Fit::Part)
    {
        bail!(
            "`{shown}` was compiled, but has no bytes of its own in a linked program: it was inlined \
             everywhere, or the linker dropped it. `try --without` measures what it costs"
        );
    }
    let mut crates = recording.modules().iter().filter_map(Crate::of_module);
    if best.is_none_or(|fit| fit == Fit::Part)
        && crates.any(|own| own.name == query.replace('-', "_"))
    {
        bail!(
            "the crate `{shown}` was compiled, but has no symbol of its own in a linked program. \
             `size --by inlined --only NAME` shows what was inlined from it"
        );
    }
    let Some((_, first)) = found.first() else {
        let symbols = graphs.iter().flat_map(|graph| &graph.program.contents.symbols);
        let names: Vec<_> = symbols.map(|symbol| demangle::short(&symbol.name)).collect();
        let near = suggest::did_you_mean(query, names.iter().map(String::as_str));
        bail!(
            "no function, variable, crate, archive or file in the program matches `{shown}`.{near}"
        );
    };
    if found.iter().any(|(_, target)| target.name != first.name) {
        let size = |(graph, target): &(&Graph, Target)| -> u64 {
            target.pieces.iter().map(|&piece| graph.piece(piece).size()).sum()
        };
        found.sort_by_cached_key(|entry| Reverse(size(entry)));
        let line = |entry: &(&Graph, Target)| {
            format!(
                "\n  {} ({})",
                printable(&entry.1.name, NAME_CHARS),
                counted(size(entry), "byte")
            )
        };
        let mut listing: String = found.iter().take(LISTED).map(line).collect();
        listing.extend(
            (found.len() > LISTED).then(|| format!("\n  and {} more", found.len() - LISTED)),
        );
        bail!("`{shown}` fits {} names; give one of them:{listing}", found.len());
    }
    Ok(found)
}
