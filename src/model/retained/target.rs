//! Finds the pieces that a user means by a function, variable, generic, crate, archive or file.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::graph::Graph;
use crate::artifacts::contents::{Origin, Owner};
use crate::artifacts::references::PieceId;
use crate::model::bytes::inlined;
use crate::model::bytes::owners::PREBUILT;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, generic_of};
use crate::model::bytes::sources::source_name;
use crate::model::lookup::{self, Fit};
use crate::support::symbols::base_name;

/// What a name was taken for. The earlier kinds win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    Symbol,
    Archive,
    Crate,
    File,
    Generic,
}

pub struct Target {
    pub kind: TargetKind,
    /// How well the name fits. It is exact for all but a symbol.
    pub fit: Fit,
    pub name: String,
    /// Never empty.
    pub pieces: Vec<PieceId>,
}

impl Graph<'_> {
    fn origin(&self, id: PieceId) -> Option<&Origin> {
        let contents = &self.program.contents;
        let of_symbol = self.symbol(id).and_then(|symbol| contents.symbols[symbol as usize].origin);
        Some(&contents.origins[of_symbol.or(self.piece(id).origin)? as usize])
    }

    fn fit(&self, query: &str, id: PieceId) -> Option<Fit> {
        let symbol = self.symbol(id).map(|symbol| &self.program.contents.symbols[symbol as usize]);
        let aliases = symbol.into_iter().flat_map(|symbol| &symbol.aliases).map(String::as_str);
        let names = self.symbol_name(id).into_iter().chain(aliases);
        // A function's name also matches its cold part and its clones.
        let names =
            names.flat_map(|name| [Some(name), Some(base_name(name)).filter(|base| *base != name)]);
        names.flatten().filter_map(|name| lookup::fit_of_symbol(query, name)).min()
    }

    /// One target for each function or generic among the symbols that fit best.
    fn symbol_targets(&self, query: &str, is_wanted: impl Fn(PieceId) -> bool) -> Vec<Target> {
        let wanted = self.piece_ids().filter(|&id| is_wanted(id));
        let fits: Vec<_> = wanted.filter_map(|id| Some((self.fit(query, id)?, id))).collect();
        let Some(fit) = fits.iter().map(|(fit, _)| *fit).min() else { return Vec::new() };
        let generic = |id: PieceId| generic_of(self.symbol_name(id).unwrap_or_default());
        let best = fits.iter().filter(|(own, _)| *own == fit);
        let mut best: Vec<_> = best.map(|&(_, id)| (generic(id), id)).collect();
        best.sort();
        let target = |all: &[(String, PieceId)]| {
            let pieces: Vec<_> = all.iter().map(|&(_, id)| id).collect();
            let symbols = pieces.iter().filter_map(|&id| self.symbol_name(id));
            let functions: BTreeSet<_> = symbols.map(base_name).collect();
            match Vec::from_iter(functions)[..] {
                [only] => {
                    let name = crate::model::bytes::rows::readable(only).into_owned();
                    Target { kind: TargetKind::Symbol, fit, name, pieces }
                }
                _ => Target { kind: TargetKind::Generic, fit, name: all[0].0.clone(), pieces },
            }
        };
        best.chunk_by(|a, b| a.0 == b.0).map(target).collect()
    }

    fn group_target(&self, query: &str, programs: &Programs) -> Option<Target> {
        let [crate_of, file_of] =
            [Key::Crate, Key::File].map(|key| programs.namer(self.program, key));
        let is_called = |name: &str| {
            name == query || name.strip_suffix(query).is_some_and(|rest| rest.ends_with('/'))
        };
        let has = |kind: TargetKind, id: PieceId| {
            let (origin, owner) = (self.origin(id), self.owner(id));
            match kind {
                _ if owner == Owner::Nobody => false,
                TargetKind::Archive => {
                    origin.is_some_and(|origin| origin.member.is_some() && is_called(&origin.path))
                }
                // A crate that the build has twice is printed with its version.
                TargetKind::Crate => crate_of(owner).is_some_and(|name| {
                    !query.contains('.')
                        && !name.ends_with(PREBUILT)
                        && name.split(' ').next() == Some(&query.replace('-', "_"))
                        || (name == query && query.contains(' '))
                }),
                TargetKind::File => {
                    file_of(owner).is_some_and(|name| is_called(&name))
                        || origin.is_some_and(|origin| {
                            is_called(origin.member.as_deref().unwrap_or(&origin.path))
                                || origin
                                    .source
                                    .as_deref()
                                    .is_some_and(|source| source == source_name(query))
                                    && !query.contains('/')
                        })
                }
                TargetKind::Generic | TargetKind::Symbol => {
                    self.symbol_name(id).is_some_and(|symbol| generic_of(symbol) == query)
                }
            }
        };
        use TargetKind::{Archive, Crate, File, Generic};
        [Archive, Crate, File, Generic].into_iter().find_map(|kind| {
            let pieces: Vec<_> = self.piece_ids().filter(|&id| has(kind, id)).collect();
            (!pieces.is_empty()).then(|| Target {
                kind,
                fit: Fit::Name,
                name: query.to_owned(),
                pieces,
            })
        })
    }

    /// The functions that debug info puts in this source file. One Rust object has many such files.
    fn source_target(&self, query: &str) -> Option<Target> {
        Path::new(query).extension()?;
        let symbols: Vec<_> = self.piece_ids().filter_map(|id| self.symbol(id)).collect();
        let frames = inlined::read_frames(self.program, &symbols);
        let file = |id: PieceId| {
            let symbol = self.symbol(id)?;
            let start = self.program.contents.symbols[symbol as usize].address;
            Some(&frames.get(&symbol)?.lines_at(start).last()?.file)
        };
        let is_in_it = |id: &PieceId| file(*id).is_some_and(|file| file.ends_with(query));
        let pieces: Vec<_> = self.piece_ids().filter(is_in_it).collect();
        let name = query.to_owned();
        (!pieces.is_empty()).then_some(Target {
            kind: TargetKind::File,
            fit: Fit::Name,
            name,
            pieces,
        })
    }

    /// Finds what `query` names. Several targets mean that the name is ambiguous.
    pub fn find(&self, query: &str, programs: &Programs) -> Vec<Target> {
        let symbols = self.symbol_targets(query, |_| true);
        if symbols.first().is_some_and(|target| target.fit <= Fit::Name) {
            return symbols;
        }
        if let Some(group) = self.group_target(query, programs) {
            return vec![group];
        }
        // Views print a function that has namesakes as `f in a.c`.
        match lookup::name_and_place(query).filter(|_| symbols.is_empty()) {
            Some((name, place)) => {
                let file_of = programs.namer(self.program, Key::File);
                self.symbol_targets(name, |id| {
                    file_of(self.owner(id)).is_some_and(|file| file.contains(place))
                })
            }
            None if symbols.is_empty() => Vec::from_iter(self.source_target(query)),
            None => symbols,
        }
    }
}
