//! Groups a program's bytes by the source files that its debug info names.

use anyhow::Result;

use super::debug_reading;
use super::program::{Program, Programs};
use super::rows::{self, Groups, Row, UNATTRIBUTED};
use super::sources::source_name;
use crate::artifacts::contents::{Origin, Owner, Role, Share};
use crate::artifacts::debug_sources::{self, Naming, SourceFiles};

/// Symbols that debug info does not describe, such as those of libraries built without `-g`.
const NOT_DESCRIBED: &str = "(not in debug info)";

fn read(program: &Program, naming: Naming) -> Result<SourceFiles> {
    debug_reading::read(program, |path, contents| debug_sources::read(path, contents, naming))
}

/// A function or variable belongs, with all that was inlined into it, to the file that defines it.
pub fn by_source<'p>(programs: &'p Programs) -> Result<Vec<Row<'p>>> {
    let (mut all, mut lacking) = (Vec::new(), Vec::new());
    for program in &programs.all {
        let files = read(program, Naming::DefiningFile)?;
        let is_described: Vec<_> = files.by_symbol.iter().map(Option::is_some).collect();
        if !debug_reading::covers_own_code(
            &program.contents,
            &is_described,
            !files.names.is_empty(),
        ) {
            lacking.push(&*program.artifact.label);
        }
        all.extend(group_program(program, &files).into_rows(program, programs.is_joined));
    }
    debug_reading::report_lacking(&lacking, programs.all.len())?;
    rows::sort(&mut all);
    Ok(all)
}

fn group_program(program: &Program, files: &SourceFiles) -> Groups {
    let (contents, mut groups) = (&program.contents, Groups::default());
    let file_of = |symbol: usize| {
        files.by_symbol[symbol].map_or(NOT_DESCRIBED, |file| &files.names[file as usize])
    };
    for (index, (symbol, recorded)) in (0..).zip(contents.symbols.iter().zip(&program.recorded)) {
        let file = file_of(index as usize);
        if program.selects(Owner::Symbol(index), file) {
            groups.add_symbol(file, contents.kind(symbol.section), symbol.bytes, recorded);
        }
    }
    let mut add = |owner: Owner, name: &str, section: u32, bytes: u64| {
        if program.selects(owner, name) {
            groups.add(name, contents.kind(section), bytes, 0);
        }
    };
    // The recording has what lacks a symbol among its anonymous bytes, or else as unattributed.
    let mut anonymous = vec![0; contents.sections.len()];
    for &Share { section, role, owner, bytes } in &contents.shares {
        match (owner, role) {
            (Owner::Symbol(symbol), _) => add(owner, file_of(symbol as usize), section, bytes),
            (_, Role::Anonymous) => anonymous[section as usize] += bytes,
            (_, role) => add(owner, rows::role_name(role, contents.kind(section)), section, bytes),
        }
    }
    let mut unattributed = contents.unattributed().unwrap_or_default();
    for nameless in &files.nameless {
        let section = nameless.section as usize;
        let mut bytes = take(&mut anonymous[section], nameless.bytes);
        bytes += take(&mut unattributed[section], nameless.bytes - bytes);
        add(Owner::Nobody, &files.names[nameless.file as usize], nameless.section, bytes);
    }
    for (index, section) in (0..).zip(&contents.sections) {
        add(
            Owner::Nobody,
            rows::role_name(Role::Anonymous, section.kind),
            index,
            anonymous[index as usize],
        );
        add(Owner::Nobody, UNATTRIBUTED, index, unattributed[index as usize]);
    }
    groups
}

/// Returns as much of `wanted` as there is.
fn take(available: &mut u64, wanted: u64) -> u64 {
    let taken = wanted.min(*available);
    *available -= taken;
    taken
}

/// Where a program's link was not seen, its debug info, if it has any, gives the compiled files.
pub fn find_compiled_files(programs: &mut Programs) {
    for program in &mut programs.all {
        let has_map = program.contents.origins.iter().any(|origin| !origin.path.is_empty());
        let Some(Ok(files)) = (!has_map).then(|| read(program, Naming::CompiledFile)) else {
            continue;
        };
        let contents = &mut program.contents;
        let first = contents.origins.len() as u32;
        // The symbol table names only the last part of a file's path.
        let names = files.names.iter().map(|path| source_name(path).to_owned());
        contents
            .origins
            .extend(names.map(|name| Origin { source: Some(name), ..Origin::default() }));
        for (symbol, file) in contents.symbols.iter_mut().zip(files.by_symbol) {
            symbol.origin = symbol.origin.or(file.map(|file| first + file));
        }
        let mut unattributed = contents.unattributed().unwrap_or_default();
        contents.shares.extend(files.nameless.iter().map(|nameless| Share {
            section: nameless.section,
            role: Role::Anonymous,
            owner: Owner::Origin(first + nameless.file),
            bytes: take(&mut unattributed[nameless.section as usize], nameless.bytes),
        }));
    }
}
