//! The report's bytes: the rows of `size`, the areas of the map, and why each symbol is linked.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use passdelta::engine::rows::shortened;
use serde::Serialize;
use serde_json::{Value, json};

use crate::artifacts::contents::{Bytes, Kind, Owner};
use crate::artifacts::references::{PieceId, RootKind};
use crate::model::bytes::comparison::NOT_COMPILED;
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::{self, Key, Row, UNATTRIBUTED};
use crate::model::retained::graph::Graph;
use crate::support::symbols;
use crate::views::retained::{self, NamedKeeper};
use crate::views::{byte_tables, stack_frames};

/// These keep the page of a whole build quick to open.
const ROWS: usize = 2000;
const SYMBOLS: usize = 4000;
const FRAMES: usize = 500;
/// So many passes have a colour in the map.
const COLOURS: usize = 7;

/// One area of the map: a symbol, or the bytes of one kind that have none. They add up to the programs.
#[derive(Default, Serialize)]
struct Leaf {
    name: String,
    bytes: u64,
    /// Its row in `size --by crate` or `size --by file`.
    group: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    /// Its place among the links.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<usize>,
}

/// One piece on the shortest chain from a root to some listed symbol.
#[derive(Serialize)]
struct Link {
    name: String,
    retained: u64,
    is_estimate: bool,
    /// The link that keeps this one. A root has none.
    parent: Option<usize>,
    root: Option<RootKind>,
}

/// The chains of one program, which share their beginnings.
struct Chains<'g> {
    graph: Graph<'g>,
    parents: Vec<Option<PieceId>>,
    pieces_by_symbol: HashMap<u32, PieceId>,
    places: HashMap<PieceId, usize>,
}

impl<'g> Chains<'g> {
    fn read(programs: &'g Programs, program: &'g Program) -> Option<Self> {
        let references = program.artifact.references(&program.contents).ok()??;
        let graph = Graph::new(programs, program, references);
        let pieces_by_symbol =
            graph.piece_ids().filter_map(|id| Some((graph.symbol(id)?, id))).collect();
        Some(Self {
            parents: graph.shortest_chains(),
            pieces_by_symbol,
            places: HashMap::default(),
            graph,
        })
    }

    /// Adds the links that lead to a symbol, and returns the place of its own.
    fn add(&mut self, symbol: u32, links: &mut Vec<Link>) -> Option<usize> {
        let piece = *self.pieces_by_symbol.get(&symbol)?;
        let chain = std::iter::successors(Some(piece), |piece| self.parents[piece.0 as usize]);
        let new: Vec<_> = chain.take_while(|piece| !self.places.contains_key(piece)).collect();
        for &piece in new.iter().rev() {
            let parent = self.parents[piece.0 as usize].map(|parent| self.places[&parent]);
            self.places.insert(piece, links.len());
            links.push(Link {
                name: shortened(&self.graph.name(piece)).into(),
                retained: self.graph.retained(piece),
                is_estimate: self.graph.has_lto(),
                parent,
                root: parent.map_or_else(|| self.graph.root_kind(piece), |_| None),
            });
        }
        self.places.get(&piece).copied()
    }
}

#[derive(Default)]
struct Map {
    leaves: Vec<Leaf>,
    links: Vec<Link>,
    /// By group and name.
    rests: BTreeMap<(String, &'static str), u64>,
}

impl Map {
    /// Only the symbols that `is_listed` accepts get leaves of their own.
    fn add_program<'p>(
        &mut self,
        programs: &'p Programs,
        program: &'p Program,
        namer: &dyn Fn(Owner) -> Option<String>,
        is_listed: &mut dyn FnMut(u64) -> bool,
    ) {
        let contents = &program.contents;
        let group = |owner: Owner| namer(owner).unwrap_or(UNATTRIBUTED.into());
        let mut chains =
            program.artifact.header.is_linked.then(|| Chains::read(programs, program)).flatten();
        for (index, (symbol, recorded)) in (0..).zip(contents.symbols.iter().zip(&program.recorded))
        {
            let kind = contents.kind(symbol.section);
            if kind == Kind::Bss || symbol.bytes == 0 {
                continue;
            }
            if !is_listed(symbol.bytes) {
                *self
                    .rests
                    .entry((group(Owner::Symbol(index)), "(smaller symbols)"))
                    .or_default() += symbol.bytes;
                continue;
            }
            let is_foreign = programs.is_joined && kind == Kind::Code && !recorded.is_compiled;
            let blamed = recorded.blame.as_ref().map(|blame| &*blame.pass);
            let name = rows::readable(&symbol.name);
            self.leaves.push(Leaf {
                name: shortened(&name).into(),
                bytes: symbol.bytes,
                group: group(Owner::Symbol(index)),
                symbol: Some(shortened(symbols::before_linking(&symbol.name)).into()),
                generic: Some(rows::generic_of(&symbol.name))
                    .filter(|generic| *generic != name)
                    .map(|generic| shortened(&generic).into()),
                pass: blamed
                    .or(recorded.made_by)
                    .or(is_foreign.then_some(NOT_COMPILED))
                    .map(str::to_owned),
                module: recorded.module.map(|module| module.label.clone()),
                link: chains.as_mut().and_then(|chains| chains.add(index, &mut self.links)),
            });
        }
        for share in
            contents.shares.iter().filter(|share| contents.kind(share.section) != Kind::Bss)
        {
            let role = rows::role_name(share.role, contents.kind(share.section));
            let group = if share.owner == Owner::Nobody { role.into() } else { group(share.owner) };
            *self.rests.entry((group, role)).or_default() += share.bytes;
        }
        for (section, bytes) in
            contents.sections.iter().zip(contents.unattributed().unwrap_or_default())
        {
            if section.kind != Kind::Bss {
                *self.rests.entry((UNATTRIBUTED.into(), UNATTRIBUTED)).or_default() += bytes;
            }
        }
    }

    fn new(programs: &Programs, by_symbol: &[Row]) -> Self {
        let mut sizes =
            by_symbol.iter().filter(|row| row.symbol().is_some()).map(|row| row.bytes.total());
        let least = sizes.clone().nth(SYMBOLS).unwrap_or(0);
        // Of the symbols with just that size, only so many have room.
        let mut room = SYMBOLS - sizes.by_ref().take_while(|&bytes| bytes > least).count();
        let is_listed = &mut |bytes: u64| {
            let takes_room = bytes == least && room > 0;
            room -= usize::from(takes_room);
            bytes > least || takes_room
        };
        let mut map = Self::default();
        for program in &programs.all {
            map.add_program(
                programs,
                program,
                &programs.namer(program, programs.natural_key()),
                is_listed,
            );
        }
        for ((group, name), bytes) in
            std::mem::take(&mut map.rests).into_iter().filter(|(_, bytes)| *bytes > 0)
        {
            map.leaves.push(Leaf { name: name.into(), bytes, group, ..Leaf::default() });
        }
        map.leaves.sort_by_key(|leaf| Reverse(leaf.bytes));
        map
    }

    /// They are chosen for the whole build, so that a colour keeps its meaning in every scope.
    fn coloured_passes(&self) -> Vec<&str> {
        let mut sums: BTreeMap<&str, u64> = BTreeMap::new();
        for leaf in &self.leaves {
            if let Some(pass) = &leaf.pass {
                *sums.entry(pass).or_default() += leaf.bytes;
            }
        }
        let mut passes: Vec<_> = sums.keys().copied().collect();
        passes.sort_by_key(|pass| Reverse(sums[pass]));
        passes.truncate(COLOURS);
        passes
    }
}

/// The bytes of each crate or file, in all programs.
pub fn by_scope(programs: &Programs) -> BTreeMap<String, Bytes> {
    let mut sums: BTreeMap<String, Bytes> = BTreeMap::new();
    for row in programs.rows(programs.natural_key()) {
        let sum = sums.entry(row.name().into_owned()).or_default();
        for kind in Kind::ALL {
            sum.add(kind, row.bytes.of(kind));
        }
    }
    sums
}

fn table<'r>(programs: &Programs, rows: impl Iterator<Item = &'r Row<'r>> + Clone) -> Value {
    let whole = programs.bytes().total();
    let fields = |row: &Row| {
        let mut fields = byte_tables::bytes_as_json(row.bytes);
        fields["name"] = json!(shortened(&row.name()));
        fields["share"] = json!(byte_tables::share(row.bytes.total(), whole));
        fields["copies"] = json!(row.all_copies());
        fields["pass"] = json!(row.blamed_pass().or(row.is_foreign.then_some(NOT_COMPILED)));
        fields["artifact"] = json!(byte_tables::artifact_cell(programs, row.program));
        fields
    };
    json!({ "rows": rows.clone().take(ROWS).map(fields).collect::<Value>(), "all": rows.count() })
}

pub fn data(programs: &Programs, keepers: Vec<NamedKeeper>) -> Value {
    let (key, by_symbol) = (programs.natural_key(), programs.rows(Key::Symbol));
    let (map, stacks) = (Map::new(programs, &by_symbol), stack_frames::read(programs));
    let frames = stack_frames::by_frame(&stacks);
    let symbols = by_symbol.iter().filter(|row| row.bytes.total() > 0);
    let named = symbols.clone().filter_map(|row| Some((&*row.symbol()?.name, row.name())));
    json!({
        "total": byte_tables::bytes_as_json(programs.bytes()),
        "place": byte_tables::place(programs),
        "by": key.name(),
        "groups": table(programs, programs.rows(key).iter()),
        "generics": table(programs, programs.rows(Key::Generic).iter().filter(|row| row.copies(Kind::Code) > 1)),
        "unnamed": table(programs, symbols.clone().filter(|row| row.symbol().is_none())),
        "variables": table(programs, programs.ram_rows(Key::Symbol).iter()),
        "all_symbols": symbols.count(),
        "hint": symbols::hint_on_lookalikes(named.take(SYMBOLS)),
        "colours": map.coloured_passes(),
        "leaves": map.leaves,
        "links": map.links,
        "references": retained::keepers_as_json(keepers),
        "frames": frames.iter().take(FRAMES).map(|function| function.as_json()).collect::<Value>(),
        "all_frames": frames.len(),
    })
}
