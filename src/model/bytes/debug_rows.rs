//! Groups a program's code by what its debug info says, which is read from the file on disk.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::program::{Program, Programs};
use super::rows::{self, Groups, Row, UNATTRIBUTED};
use crate::artifacts::contents::{Kind, Origin};
use crate::artifacts::coverage::Coverage;
use crate::artifacts::debug_info::{self, Answers, Question};
use crate::support::{message, symbols};

const ADVICE: &str =
    "build with -g (in Cargo.toml, `debug = true` and no `strip`), which changes no code";

fn read(program: &Program, question: Question) -> Result<Answers> {
    let (artifact, path) = (program.artifact, program.artifact.path_on_disk());
    let advice =
        "debug info is not in a recording, so keep that file, or name a copy with --binary";
    let answers = debug_info::read(path, question)
        .with_context(|| format!("cannot read {} ({advice})", path.display()))?;
    ensure!(
        answers.code_hash == artifact.header.code_hash,
        "{} has changed since it was recorded; {advice}",
        path.display()
    );
    Ok(answers)
}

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
        let (answers, label) = (read(program, question)?, &*program.artifact.label);
        if answers.is_split && question == Question::Function {
            message::warn(format_args!(
                "{label} has split debug info, which is not read; build without -gsplit-dwarf"
            ));
        }
        if !covers_own_code(program, &answers) {
            lacking.push(label);
        }
        all.extend(group_program(program, &answers, question).into_rows(program, false));
    }
    match lacking[..] {
        [] => {}
        [first, ..] if lacking.len() == programs.all.len() => {
            bail!("{first} has no debug info for its own code; {ADVICE}")
        }
        _ => message::warn(format_args!(
            "{} has no debug info; {ADVICE}",
            message::alternatives(&lacking)
        )),
    }
    rows::sort(&mut all);
    Ok(all)
}

/// Prebuilt libraries bring their own debug info, also into a program that was built without.
fn covers_own_code(program: &Program, answers: &Answers) -> bool {
    let contents = &program.contents;
    let mut starts: Vec<_> = answers.spans.iter().map(|span| span.range.start).collect();
    starts.sort_unstable();
    let code = contents.symbols.iter().filter(|symbol| contents.kind(symbol.section) == Kind::Code);
    let mut own = code
        .filter(|symbol| symbol.origin.is_none_or(|at| !contents.origins[at as usize].is_prebuilt))
        .peekable();
    let has_code = contents.bytes().of(Kind::Code) > 0;
    !has_code
        || (own.peek().is_none() && !starts.is_empty())
        || own.any(|symbol| {
            let next = starts.get(starts.partition_point(|&start| start < symbol.address));
            next.is_some_and(|start| start - symbol.address < symbol.bytes)
        })
}

fn group_program(program: &Program, answers: &Answers, question: Question) -> Groups {
    let (contents, mut groups) = (&program.contents, Groups::default());
    let name = |name: &str| match question {
        Question::Function => rows::readable(symbols::base_name(name)).into_owned(),
        Question::Line | Question::CompileUnit => name.to_owned(),
    };
    let mut sums = vec![(0, 0); answers.names.len()];
    let (mut free, mut instances) = (Coverage::new(0..u64::MAX), HashSet::new());
    for span in &answers.spans {
        let (bytes, copies) = &mut sums[span.name as usize];
        *bytes += free.claim(span.range.clone());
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
            let bytes = free.claim(symbol.address..symbol.address.saturating_add(symbol.bytes));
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

/// Where a program's link was not seen, its debug info, if it has any, gives each function's file.
pub fn find_files(programs: &mut Programs) {
    for program in &mut programs.all {
        let has_map = program.contents.origins.iter().any(|origin| !origin.path.is_empty());
        let Some(Ok(mut answers)) = (!has_map).then(|| read(program, Question::CompileUnit)) else {
            continue;
        };
        answers.spans.sort_unstable_by_key(|span| span.range.start);
        let contents = &mut program.contents;
        let first = contents.origins.len() as u32;
        // The symbol table names only the last part of a file's path.
        let name = |path: &String| super::program::source_name(path).to_owned();
        contents.origins.extend(
            answers
                .names
                .iter()
                .map(|path| Origin { source: Some(name(path)), ..Origin::default() }),
        );
        for symbol in &mut contents.symbols {
            let before = &answers.spans
                [..answers.spans.partition_point(|span| span.range.start <= symbol.address)];
            let span = before.last().filter(|span| span.range.contains(&symbol.address));
            symbol.origin = symbol.origin.or(span.map(|span| first + span.name));
        }
    }
}
