//! The areas of the map of bytes. They add up to the programs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use passdelta::engine::rows::shortened;
use serde_json::{Value, json};

use super::texts::Texts;
use crate::artifacts::contents::{Kind, Owner};
use crate::model::bytes::comparison::NOT_COMPILED;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{self, Directory, Key, UNATTRIBUTED};

/// The `most` largest symbols, and the rest by place. bytes.js names the fields.
pub fn leaves(programs: &Programs, most: usize, texts: &mut Texts) -> Value {
    let (directory, mut symbols, mut rests) =
        (Directory::of(programs), Vec::new(), BTreeMap::new());
    for program in &programs.all {
        let (contents, namers) =
            (&program.contents, [Key::Crate, Key::File].map(|key| directory.namer(program, key)));
        let mut place = |owner| {
            let module = if let Owner::Symbol(at) = owner {
                program.recorded[at as usize].module
            } else {
                None
            };
            let [of_crate, file] =
                namers.each_ref().map(|namer| namer(owner).unwrap_or("(no file)".into()));
            let (source, compiled_in) =
                (module.map(|at| at.info.name()), module.and_then(|at| at.crate_name()));
            [&of_crate, &file, source.unwrap_or(&file), compiled_in.unwrap_or(&file)]
                .map(|text| texts.number(text))
        };
        for (index, symbol) in
            (0..).zip(&contents.symbols).filter(|(_, at)| contents.kind(at.section) != Kind::Bss)
        {
            let recorded = &program.recorded[index as usize];
            let is_foreign = programs.is_joined
                && contents.kind(symbol.section) == Kind::Code
                && !recorded.is_compiled;
            let blame = recorded
                .blame
                .as_ref()
                .map(|blame| &*blame.pass)
                .or(recorded.made_by)
                .or(is_foreign.then_some(NOT_COMPILED));
            symbols.push((symbol, place(Owner::Symbol(index)), blame));
        }
        for share in contents.shares.iter().filter(|at| contents.kind(at.section) != Kind::Bss) {
            let name = rows::role_name(share.role, contents.kind(share.section));
            *rests.entry((name, place(share.owner))).or_insert(0) += share.bytes;
        }
        let unclaimed = contents.sections.iter().zip(contents.unattributed().unwrap_or_default());
        let unclaimed =
            unclaimed.filter(|(section, _)| section.kind != Kind::Bss).map(|(_, bytes)| bytes);
        *rests.entry((UNATTRIBUTED, place(Owner::Nobody))).or_insert(0) += unclaimed.sum::<u64>();
    }
    symbols.sort_by_key(|(symbol, ..)| Reverse(symbol.bytes));
    for (symbol, place, _) in symbols.split_off(most.min(symbols.len())) {
        *rests.entry(("(smaller symbols)", place)).or_insert(0) += symbol.bytes;
    }
    let named = symbols.into_iter().filter(|(symbol, ..)| symbol.bytes > 0).map(
        |(symbol, [a, b, c, d], blame)| {
            json!([
                shortened(&rows::readable(&symbol.name)),
                shortened(&symbol.name),
                symbol.bytes,
                a,
                b,
                c,
                d,
                blame.map(|pass| texts.number(pass))
            ])
        },
    );
    let rests = rests.into_iter().filter(|(_, bytes)| *bytes > 0);
    named
        .chain(rests.map(|((name, [a, b, c, d]), bytes)| json!([name, null, bytes, a, b, c, d])))
        .collect()
}
