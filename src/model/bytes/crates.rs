//! Which crate a Rust function or object is from.

use std::collections::BTreeSet;

use foldhash::HashMap;
use passdelta::engine::module_info::fact;

use crate::artifacts::contents::Origin;
use crate::recording::Module;

pub const STANDARD: [&str; 3] = ["core", "alloc", "std"];

#[derive(Clone, Copy)]
pub struct Crate<'a> {
    pub name: &'a str,
    /// The stem of its files, which tells versions apart.
    key: Option<&'a str>,
}

impl<'a> Crate<'a> {
    fn with_key(key: &'a str) -> Self {
        Self { name: key.split('-').next().unwrap_or(key), key: Some(key) }
    }

    /// A codegen unit is called `CRATE.HASH-cgu.N`, unless the build is incremental.
    fn of_unit(unit: &'a str) -> Option<Self> {
        let (name, rest) = unit.split_once('.')?;
        rest.contains("-cgu.").then_some(Self { name, key: None })
    }

    pub fn of_module(module: &'a Module) -> Option<Self> {
        let key = module.info.get(fact::CRATE).and_then(|text| text.split(' ').next());
        Self::of_unit_in(Some(module.info.name()), key)
    }

    pub fn of_origin(origin: &'a Origin) -> Option<Self> {
        let file = origin.path.rsplit('/').next().unwrap_or_default();
        let of_rlib = file.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".rlib"));
        // A static library holds the objects of many crates.
        let object = origin.member.as_deref().unwrap_or(file);
        let of_object = object.split('.').next().filter(|_| object.ends_with(".rcgu.o"));
        Self::of_unit_in(origin.source.as_deref(), of_rlib.or(of_object))
    }

    /// With ThinLTO, one crate's compile has the units of others too.
    fn of_unit_in(unit: Option<&'a str>, key: Option<&'a str>) -> Option<Self> {
        let (of_unit, of_key) = (unit.and_then(Self::of_unit), key.map(Self::with_key));
        of_key
            .filter(|of_key| of_unit.is_none_or(|of_unit| of_unit.name == of_key.name))
            .or(of_unit)
    }
}

/// The first part of each path in a demangled name that has one.
fn roots(name: &str) -> impl Iterator<Item = &str> {
    let words = name.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    words
        .filter_map(|word| word.split_once("::"))
        .map(|(root, _)| root)
        .filter(|root| !root.is_empty())
}

/// The crate that defines the function of this name. `compiled_in` is the one that generated it.
pub fn of_name<'n>(name: &'n str, compiled_in: Option<&str>) -> Option<&'n str> {
    let Some(inner) = name.strip_prefix('<') else { return roots(name).next() };
    // By the orphan rule, `<Type as Trait>` is in the crate of one of the two.
    let (mut depth, mut trait_start) = (0_usize, None);
    for (at, c) in inner.char_indices() {
        match c {
            '<' => depth += 1,
            '>' if inner[..at].ends_with('-') => {}
            '>' if depth == 0 => break,
            '>' => depth -= 1,
            ' ' if depth == 0 && inner[at..].starts_with(" as ") => trait_start = Some(at),
            _ => {}
        }
    }
    let (own_type, of_trait) = inner.split_at(trait_start.unwrap_or(inner.len()));
    let both = [roots(own_type).next(), roots(of_trait).next()];
    let both = || both.into_iter().flatten();
    let own = both().find(|&name| Some(name) == compiled_in && !STANDARD.contains(&name));
    // The methods of primitive types are in core.
    own.or(both().find(|name| !STANDARD.contains(name))).or(both().next()).or(Some("core"))
}

/// The versions of the crates that a build has several of.
pub struct Versions<'a>(HashMap<&'a str, &'a str>);

impl<'a> Versions<'a> {
    pub fn of(modules: impl Iterator<Item = &'a Module>) -> Self {
        let facts = modules.filter_map(|module| module.info.get(fact::CRATE)?.split_once(' '));
        let mut by_key: HashMap<_, _> = facts.collect();
        let mut by_name: HashMap<_, BTreeSet<_>> = HashMap::default();
        for (&key, &version) in &by_key {
            by_name.entry(Crate::with_key(key).name).or_default().insert(version);
        }
        by_key.retain(|key, _| by_name[Crate::with_key(key).name].len() > 1);
        Self(by_key)
    }

    /// With the version of the first of the `hints` that is a crate of this name.
    pub fn label(&self, name: &str, hints: [Option<Crate>; 2]) -> String {
        let mut namesakes = hints.into_iter().flatten().filter(|hint| hint.name == name);
        match namesakes.find_map(|hint| self.0.get(hint.key?)) {
            Some(version) => format!("{name} {version}"),
            None => name.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_impl_is_in_the_crate_of_its_type_or_trait() {
        for (name, compiled_in, expected) in [
            ("app::run::<other::Thing>", "app", "app"),
            ("core::ptr::drop_in_place<app::Thing>", "app", "core"),
            ("<alloc::vec::Vec<app::Thing>>::push", "app", "alloc"),
            ("<&app::Thing as core::fmt::Debug>::fmt", "x", "app"),
            ("<alloc::string::String as serde::Serialize>::serialize", "app", "serde"),
            ("<alloc::vec::Vec<<a::B as c::D>::E> as core::ops::Drop>::drop", "app", "alloc"),
            ("<fn(u8) -> u8 as app::Call>::call", "x", "app"),
            ("<time::Date as app::Show>::show", "app", "app"),
            ("<time::Date as serde::Serialize>::serialize", "app", "time"),
            ("<u8>::pow", "app", "core"),
        ] {
            assert_eq!(super::of_name(name, Some(compiled_in)), Some(expected), "{name}");
        }
    }
}
