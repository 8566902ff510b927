//! Groups a program's code by what its debug info says, which is read from the file on disk.

use std::collections::HashSet;

use anyhow::Result;

use super::debug_reading;
use super::program::{Program, Programs};
use super::rows::{self, Groups, Row, UNATTRIBUTED};
use crate::artifacts::contents::{Contents, Kind};
use crate::artifacts::coverage::Coverage;
use crate::artifacts::debug_info::{self, Answers, Question};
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
    let mut sums = vec![(0, 0); answers.names.len()];
    let mut free: Vec<_> =
        contents.sections.iter().map(|section| Coverage::new(section.range())).collect();
    let mut instances = HashSet::new();
    for span in &answers.spans {
        let (bytes, copies) = &mut sums[span.name as usize];
        *bytes += free[span.place.section as usize].claim(span.place.range.clone());
        *copies += u32::from(instances.insert((span.name, span.instance)));
    }
    let mut rest = contents.bytes().of(Kind::Code);
    let mut add_code = |name: &str, bytes: u64, copies| {
        let bytes = bytes.min(rest);
        rest -= bytes;
        groups.add(name, Kind::Code, bytes, copies);
    };
    for (text, (bytes, copies)) in answers.names.iter().zip(sums) {
        add_code(&name(text), bytes, copies);
    }
    // Of code without debug info, no more is known than its symbol.
    for symbol in contents.symbols.iter().filter(|_| question == Question::Function) {
        if contents.kind(symbol.section) == Kind::Code {
            let bytes = free[symbol.section as usize].claim(symbol.range());
            if bytes > 0 {
                add_code(&name(&symbol.name), bytes, 1);
            }
        }
    }
    for kind in Kind::ALL {
        groups.add(
            UNATTRIBUTED,
            kind,
            if kind == Kind::Code { rest } else { contents.bytes().of(kind) },
            0,
        );
    }
    groups
}
