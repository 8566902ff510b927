//! Groups a program's code by what its debug info says, which is read from the file on disk.

use anyhow::Result;
use foldhash::HashSet;

use super::debug_reading;
use super::program::{Program, Programs};
use super::rows::{self, Groups, Row, UNATTRIBUTED};
use crate::artifacts::contents::{Contents, Kind, Owner};
use crate::artifacts::coverage::Coverage;
use crate::artifacts::debug_info::{self, Answers, Question, Span};
use crate::support::symbols;

/// A byte belongs to the innermost function that it came from.
pub fn by_inlined_function<'p>(programs: &'p Programs) -> Result<Vec<Row<'p>>> {
    group(programs, Question::Function)
}

pub fn by_line<'p>(programs: &'p Programs) -> Result<Vec<Row<'p>>> {
    group(programs, Question::Line)
}

fn group<'p>(programs: &'p Programs, question: Question) -> Result<Vec<Row<'p>>> {
    let (mut all, mut lacking) = (Vec::new(), Vec::new());
    for program in &programs.all {
        let answers = debug_reading::read(program, |path, contents| {
            debug_info::read(path, contents, question)
        })?;
        let is_described = described_symbols(&program.contents, &answers);
        if !debug_reading::covers_own_code(
            &program.contents,
            &is_described,
            !answers.spans.is_empty(),
        ) {
            lacking.push(&*program.artifact.label);
        }
        all.extend(group_program(program, &answers, question).into_rows(program, false));
    }
    debug_reading::report_lacking(&lacking, programs.all.len())?;
    rows::sort(&mut all);
    Ok(all)
}

/// For each symbol, whether a span starts in it.
fn described_symbols(contents: &Contents, answers: &Answers) -> Vec<bool> {
    let mut is_described = vec![false; contents.symbols.len()];
    for span in &answers.spans {
        if let Some(symbol) = contents.symbol_at(span.place.section, span.place.range.start) {
            is_described[symbol as usize] = true;
        }
    }
    is_described
}

fn group_program(program: &Program, answers: &Answers, question: Question) -> Groups {
    let (contents, mut groups) = (&program.contents, Groups::default());
    let name = |name: &str| match question {
        Question::Function => rows::readable(symbols::base_name(name)).into_owned(),
        Question::Line => name.to_owned(),
    };
    let mut free: Vec<_> =
        contents.sections.iter().map(|section| Coverage::new(section.range())).collect();
    let mut instances = HashSet::default();
    let names: Vec<_> = answers.names.iter().map(|text| name(text)).collect();
    let mut rest = contents.bytes().of(Kind::Code);
    for Span { place, name, instance } in &answers.spans {
        let bytes = free[place.section as usize].claim(place.range.clone()).min(rest);
        rest -= bytes;
        let symbol = contents.symbol_at(place.section, place.range.start);
        if program.selects(symbol.map_or(Owner::Nobody, Owner::Symbol), &names[*name as usize]) {
            let is_new = instances.insert((name, instance));
            groups.add(&names[*name as usize], Kind::Code, bytes, u32::from(is_new));
        }
    }
    // Of code without debug info, no more is known than its symbol.
    for (index, symbol) in (0..).zip(&contents.symbols).filter(|_| question == Question::Function) {
        if contents.kind(symbol.section) == Kind::Code {
            let bytes = free[symbol.section as usize].claim(symbol.range()).min(rest);
            rest -= bytes;
            if bytes > 0 && program.selects(Owner::Symbol(index), "") {
                groups.add(&name(&symbol.name), Kind::Code, bytes, 1);
            }
        }
    }
    for kind in Kind::ALL.into_iter().filter(|_| program.selects(Owner::Nobody, UNATTRIBUTED)) {
        let bytes = if kind == Kind::Code { rest } else { contents.bytes().of(kind) };
        groups.add(UNATTRIBUTED, kind, bytes, 0);
    }
    groups
}
