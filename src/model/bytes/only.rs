//! `size --only`: the bytes whose name, crate or file has some text.

use super::program::{Only, Program, Programs};
use super::rows::{Key, readable};
use crate::artifacts::contents::Owner;

impl Programs<'_> {
    pub fn narrow(&mut self, text: &str) {
        let chosen: Vec<_> =
            self.all.iter().map(|program| Only::new(program, self, text)).collect();
        for (program, only) in self.all.iter_mut().zip(chosen) {
            program.only = Some(only);
        }
    }
}

impl Only {
    fn new<'p>(program: &Program<'p>, programs: &Programs<'p>, text: &str) -> Self {
        let contents = &program.contents;
        let namers = [Key::Crate, Key::File].map(|key| programs.namer(program, key));
        let has_place =
            |owner| namers.iter().any(|namer| namer(owner).is_some_and(|name| name.contains(text)));
        let symbols = (0..).zip(&contents.symbols).map(|(index, symbol)| {
            let mut names = [&symbol.name].into_iter().chain(&symbol.aliases);
            names.any(|name| name.contains(text) || readable(name).contains(text))
                || has_place(Owner::Symbol(index))
        });
        let origins =
            (0..contents.origins.len() as u32).map(|index| has_place(Owner::Origin(index)));
        Self { text: text.to_owned(), symbols: symbols.collect(), origins: origins.collect() }
    }
}
