//! Finds the one function that a user means.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use passdelta::engine::event::FunctionId;
use passdelta::engine::names::Demangled;

use crate::recording::{Module, Recording};
use crate::support::message::printable;
use crate::support::symbols::{self, before_linking};
use crate::support::{demangle, figures, name_parts, suggest};

const LISTED: usize = 20;
const NAME_CHARS: usize = 300;

/// How well a function fits a query, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Symbol,
    Name,
    /// `push` fits `Vec::push` better than it fits `push_back`.
    EndOfPath,
    /// The same without generic arguments and traits.
    EndOfPlainPath,
    /// As a view has printed it.
    Shortened,
    Part,
}

/// A query with arguments of its own asks for that instance.
fn ends_plain_path(query: &str, short_name: &str) -> bool {
    let path = (short_name.contains('<') && !query.contains('<'))
        .then(|| name_parts::plain_path(short_name));
    path.is_some_and(|path| {
        path.strip_suffix(query).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    })
}

fn fit(query: &str, symbol: &str, name: &Demangled) -> Option<Fit> {
    if query == symbol || query == before_linking(symbol) {
        Some(Fit::Symbol)
    } else if query == name.full || query == name.short {
        Some(Fit::Name)
    } else if name.short.strip_suffix(query).is_some_and(|path| path.ends_with("::")) {
        Some(Fit::EndOfPath)
    } else if ends_plain_path(query, &name.short) {
        Some(Fit::EndOfPlainPath)
    } else if [&name.full, &name.short]
        .iter()
        .any(|name| name_parts::is_shortened_from(query, name))
    {
        Some(Fit::Shortened)
    } else {
        (symbol.contains(query) || name.full.contains(query)).then_some(Fit::Part)
    }
}

struct Found {
    fit: Fit,
    /// The query is its symbol or its name, with nothing added or left out.
    is_whole_name: bool,
    function: FunctionId,
    symbol: String,
    name: String,
    /// Instructions at the start and at the end.
    sizes: (u64, u64),
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    near_names: Vec<String>,
}

fn search(module: &Module, query: &str) -> Result<Search> {
    let mut had_body = BTreeMap::new();
    let tracker = module.replay(|finished| {
        let added = finished.changes.iter().filter(|change| !change.old.is_defined());
        had_body.extend(added.map(|change| (change.function, change.new.instructions)));
    })?;
    let (mut search, mut others) = (Search::default(), Vec::new());
    for (function, start) in had_body {
        let symbol = tracker.names().symbol(function);
        let name = demangle::function(tracker.names(), function);
        match fit(query, symbol, &name) {
            Some(fit) => {
                let is_whole_name = [symbol, &name.full, &name.short].contains(&query);
                let symbol = before_linking(symbol).to_owned();
                search.found.push(Found {
                    fit,
                    is_whole_name,
                    function,
                    symbol,
                    name: name.full,
                    sizes: (start, tracker.counts(function).instructions),
                });
            }
            None => others.push(name.short),
        }
    }
    if search.found.is_empty() {
        let near = suggest::near_names(query, others.iter().map(String::as_str));
        search.near_names = near.into_iter().map(str::to_owned).collect();
    }
    Ok(search)
}

pub fn fit_of_symbol(query: &str, symbol: &str) -> Option<Fit> {
    fit(query, symbol, &demangle::or_plain(symbol))
}

/// Of items that have symbols, those that fit a query best.
pub fn best_fits<T>(
    query: &str,
    items: impl Iterator<Item = T>,
    symbol: impl Fn(&T) -> &str,
) -> Vec<T> {
    let all: Vec<_> =
        items.filter_map(|item| Some((fit_of_symbol(query, symbol(&item))?, item))).collect();
    let best = all.iter().map(|(fit, _)| *fit).min();
    all.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, item)| item).collect()
}

pub fn all_fits<'s>(query: &str, symbols: impl Iterator<Item = &'s String>) -> Vec<&'s String> {
    symbols.filter(|symbol| fit_of_symbol(query, symbol).is_some()).collect()
}

/// The pass that a user means, who may leave out `Pass`, dashes and capitals.
pub fn pass<'p>(
    query: &str,
    names: impl Iterator<Item = &'p str> + Clone,
    did: &str,
) -> Result<&'p str> {
    let plain =
        |name: &str| name.to_lowercase().replace('-', "").trim_end_matches("pass").to_owned();
    let found = names
        .clone()
        .find(|name| *name == query)
        .or_else(|| names.clone().find(|name| plain(name) == plain(query)));
    found.with_context(|| {
        format!(
            "no pass called `{}` {did}.{}",
            printable(query, NAME_CHARS),
            suggest::did_you_mean(query, names)
        )
    })
}

/// All functions that fit best, which may be none or several.
pub fn all<'a>(
    recording: &'a Recording,
    query: &str,
    module: Option<&str>,
) -> Result<Vec<(&'a Module, FunctionId)>> {
    Ok(search_all(recording, query, module)?
        .0
        .into_iter()
        .map(|(module, found)| (module, found.function))
        .collect())
}

/// How well the recorded function that fits best does so.
pub fn best_fit(recording: &Recording, query: &str) -> Result<Option<Fit>> {
    if recording.modules().is_empty() {
        return Ok(None);
    }
    Ok(search_all(recording, query, None)?.0.first().map(|(_, found)| found.fit))
}

type Best<'a> = Vec<(&'a Module, Found)>;

/// Views print a function that has namesakes as `f in a.c`. This gives `f` and `a.c`.
pub fn name_and_place(query: &str) -> Option<(&str, &str)> {
    query.rsplit_once(" in ")
}

/// Also gives names that are near the query.
fn search_all<'a>(
    recording: &'a Recording,
    query: &str,
    module: Option<&str>,
) -> Result<(Best<'a>, BTreeSet<String>)> {
    let whole = search_modules(recording, query, module)?;
    let placed = name_and_place(query).filter(|_| whole.0.is_empty() && module.is_none());
    match placed.and_then(|(name, place)| search_modules(recording, name, Some(place)).ok()) {
        Some((mut best, near_names)) if !best.is_empty() => {
            best.iter_mut().for_each(|(_, found)| found.is_whole_name = false);
            Ok((best, near_names))
        }
        _ => Ok(whole),
    }
}

fn search_modules<'a>(
    recording: &'a Recording,
    query: &str,
    module: Option<&str>,
) -> Result<(Best<'a>, BTreeSet<String>)> {
    let part = module.unwrap_or_default();
    let labels = || recording.modules().iter().map(|module| module.label.as_str());
    if !labels().any(|label| label.contains(part)) {
        bail!(
            "no module's name contains `{}`.{}",
            printable(part, NAME_CHARS),
            suggest::did_you_mean(part, labels())
        );
    }
    let mut best: Vec<(&Module, Found)> = Vec::new();
    let mut near_names = BTreeSet::new();
    recording.for_each_module(
        |module| match module.label.contains(part) {
            true => search(module, query),
            false => Ok(Search::default()),
        },
        |module, search| {
            near_names.extend(search.near_names);
            for found in search.found {
                if best.first().is_some_and(|(_, known)| found.fit < known.fit) {
                    best.clear();
                }
                if best.first().is_none_or(|(_, known)| found.fit == known.fit) {
                    best.push((module, found));
                }
            }
            Ok(())
        },
    )?;
    Ok((best, near_names))
}

/// One function, in each module that has it and whose label contains `module`. Never empty.
pub fn find<'a>(
    recording: &'a Recording,
    query: &str,
    module: Option<&str>,
) -> Result<Vec<(&'a Module, FunctionId)>> {
    let (best, near_names) = search_all(recording, query, module)?;
    let query = printable(query, NAME_CHARS);
    let mut distinct: BTreeMap<&str, Instance> = BTreeMap::new();
    for (module, Found { symbol, name, sizes: (start, end), .. }) in &best {
        // A later run has the same function after link-time optimization.
        distinct.entry(symbol).or_insert(Instance { name, module, start: *start, end: 0 }).end =
            *end;
    }
    match distinct.len() {
        0 => bail!(
            "no function matches `{query}`.{}",
            suggest::did_you_mean(&query, near_names.iter().map(String::as_str))
        ),
        1 => Ok(best.iter().map(|(module, found)| (*module, found.function)).collect()),
        count => bail!(
            "`{query}` fits {count} functions; give one of these names or symbols:{}",
            listing(&distinct)
        ),
    }
}

/// The symbols of the functions that fit a name best, as for `show`. There are none if the name fits no
/// function, or is the whole symbol or name of one, which a name filter matches by itself.
pub fn symbols_meant(recording: &Recording, query: &str) -> Result<Vec<String>> {
    if recording.modules().is_empty() {
        return Ok(Vec::new());
    }
    let (best, _) = search_all(recording, query, None)?;
    if best.is_empty() || best.iter().any(|(_, found)| found.is_whole_name) {
        return Ok(Vec::new());
    }
    let symbol = |(module, id): (&Module, FunctionId)| {
        Ok(module.replay(|_| {})?.names().symbol(id).to_owned())
    };
    best.into_iter().map(|(module, found)| symbol((module, found.function))).collect()
}

struct Instance<'a> {
    name: &'a str,
    module: &'a Module,
    start: u64,
    end: u64,
}

/// The largest first.
fn listing(by_symbol: &BTreeMap<&str, Instance>) -> String {
    let (mut text, mut all) = (String::new(), Vec::from_iter(by_symbol));
    all.sort_by_key(|(_, instance)| std::cmp::Reverse((instance.end, instance.start)));
    for (symbol, Instance { name, module, start, end }) in all.iter().take(LISTED) {
        let (size, place) =
            (figures::counted(*end, "instruction"), module.crate_name().unwrap_or(&module.label));
        text += &format!("\n  {}", printable(name, NAME_CHARS));
        text += &format!(
            "\n      {} → {size}, in {}",
            figures::count(*start),
            printable(place, NAME_CHARS)
        );
        if *symbol != name {
            text += &format!("\n      {}", printable(symbol, 10 * NAME_CHARS));
        }
    }
    if all.len() > LISTED {
        text += &format!("\n  and {} more", all.len() - LISTED);
    }
    let names = all.iter().map(|(symbol, instance)| (**symbol, instance.name));
    text.extend(symbols::hint_on_lookalikes(names).map(|hint| format!("\n{hint}")));
    text
}
