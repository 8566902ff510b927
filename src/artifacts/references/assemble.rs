//! Cuts the collected input sections into pieces, and turns their relocations into references.

use std::ops::Range;

use foldhash::HashMap;
use object::Object;

use super::collected::{Collected, InputSection, Place, SectionId, Source, Target};
use super::{Load, Piece, PieceId, PieceName, Reference, References, Root, RootKind};
use super::{calls, dynamic};
use crate::artifacts::contents::{Contents, Kind, Symbol};
use crate::artifacts::image::Image;
use crate::artifacts::{section_names, tables};

/// A gap that is shorter than this is taken for padding.
const MOST_PADDING: u64 = 64;

/// The pieces of one input section.
struct Cut {
    /// The pieces that are symbols, in the order of their addresses.
    symbols: Range<u32>,
    rest: Option<PieceId>,
}

struct Assembler<'a> {
    collected: &'a Collected,
    contents: &'a Contents,
    graph: References,
    /// The pieces of each input section, indexed by `SectionId`.
    cuts: Vec<Cut>,
    /// The sections that have bytes in the file, by address.
    by_address: Vec<SectionId>,
    first_pooled: u32,
    /// The pieces that each name stands for, indexed by `NameId`.
    named: Vec<Vec<PieceId>>,
}

/// Builds the reference graph of the program whose file is `data` and whose image is `image`.
pub fn assemble(
    collected: Collected,
    contents: &Contents,
    data: &[u8],
    image: &Image,
) -> References {
    let mut by_address: Vec<_> = (0..collected.sections.len()).map(SectionId).collect();
    by_address.retain(|id| collected.sections[id.0].kind != Kind::Bss);
    by_address.sort_by_key(|id| collected.sections[id.0].range.start);
    let mut assembler = Assembler {
        collected: &collected,
        contents,
        graph: References { is_from_output: collected.is_from_output, ..References::default() },
        cuts: Vec::new(),
        by_address,
        first_pooled: 0,
        named: vec![Vec::new(); collected.definitions.len()],
    };
    assembler.add_pieces();
    assembler.add_tables(image);
    assembler.resolve_names();
    let file = object::File::parse(data).ok();
    if let Some(file) = &file {
        assembler.add_dynamic_symbols(file, image);
    }
    assembler.add_references();
    if let Some(file) = &file {
        assembler.add_calls_without_relocation(file, image);
    }
    assembler.finish()
}

impl Assembler<'_> {
    fn add(&mut self, name: PieceName, kind: Kind, bytes: u64, origin: Option<u32>) -> PieceId {
        self.graph.pieces.push(Piece {
            name,
            kind,
            bytes,
            table_bytes: 0,
            origin,
            shared_section: None,
        });
        PieceId(self.graph.pieces.len() as u32 - 1)
    }

    fn piece(&mut self, id: PieceId) -> &mut Piece {
        &mut self.graph.pieces[id.0 as usize]
    }

    fn symbol(&self, id: PieceId) -> Option<&Symbol> {
        match self.graph.pieces[id.0 as usize].name {
            PieceName::Symbol(symbol) => Some(&self.contents.symbols[symbol as usize]),
            _ => None,
        }
    }

    fn add_pieces(&mut self) {
        let mut outputs: HashMap<&str, Vec<u32>> = HashMap::default();
        for (index, section) in (0..).zip(&self.contents.sections) {
            outputs.entry(&section.name).or_default().push(index);
        }
        for section in &self.collected.sections {
            let cuts = outputs.get(&*section.output).map_or(&[][..], Vec::as_slice);
            let range = |cut: u32| self.contents.sections[cut as usize].range();
            let later = &cuts[cuts.partition_point(|&cut| range(cut).end <= section.range.start)..];
            let overlapping = later.iter().take_while(|&&cut| range(cut).start < section.range.end);
            let symbols =
                overlapping.flat_map(|&cut| self.contents.symbols_in(cut, section.range.clone()));
            let cut = self.cut(section, symbols.collect());
            self.cuts.push(cut);
        }
        for index in 1..self.by_address.len() {
            let [before, after] = [index - 1, index].map(|index| self.by_address[index]);
            let [earlier, later] = [before, after].map(|id| &self.collected.sections[id.0]);
            let gap = later.range.start.saturating_sub(earlier.range.end);
            if gap < MOST_PADDING && earlier.output == later.output {
                let first = self.piece_at(Place { section: after, offset: Some(0) });
                self.piece(first).bytes += gap;
            }
        }
        self.first_pooled = self.graph.pieces.len() as u32;
        for &bytes in &self.collected.pooled {
            self.add(PieceName::Pooled, Kind::Rodata, bytes, None);
        }
    }

    fn cut(&mut self, section: &InputSection, symbols: Vec<usize>) -> Cut {
        let first = self.graph.pieces.len() as u32;
        let (mut left, mut end) = (section.range.end - section.range.start, section.range.start);
        for &index in &symbols {
            let symbol = &self.contents.symbols[index];
            let kind = self.contents.kind(symbol.section);
            let gap = symbol.address.saturating_sub(end);
            let padding = if kind == Kind::Code && gap < MOST_PADDING { gap } else { 0 };
            let is_all =
                kind == Kind::Code && symbols.len() == 1 && left < symbol.bytes + MOST_PADDING;
            let bytes = if is_all { left } else { left.min(symbol.bytes + padding) };
            self.add(PieceName::Symbol(index as u32), kind, bytes, section.origin);
            left -= bytes;
            end = symbol.range().end;
        }
        let symbols = first..self.graph.pieces.len() as u32;
        let rest = (left > 0 || symbols.len() != 1).then(|| {
            let name = section_names::without_anonymous_symbol(&section.name).to_owned();
            self.add(PieceName::Rest(name), section.kind, left, section.origin)
        });
        if let all @ [_, _, ..] = &mut self.graph.pieces[first as usize..] {
            for piece in all {
                piece.shared_section = Some(first);
            }
        }
        let cut = Cut { symbols, rest };
        if let Some(kind) = section.root {
            let all = cut.symbols.clone().map(PieceId).chain(rest);
            self.graph.roots.extend(all.map(|piece| Root { kind, piece, origin: section.origin }));
        }
        cut
    }

    fn address_of(&self, place: Place) -> Option<u64> {
        Some(self.collected.sections[place.section.0].range.start.wrapping_add(place.offset?))
    }

    fn piece_at(&self, place: Place) -> PieceId {
        let Cut { symbols, rest } = &self.cuts[place.section.0];
        let Some(rest) = *rest else { return PieceId(symbols.start) };
        let Some(address) = self.address_of(place) else { return rest };
        let pieces = &self.graph.pieces[symbols.start as usize..symbols.end as usize];
        let range = |piece: &Piece| match piece.name {
            PieceName::Symbol(symbol) => self.contents.symbols[symbol as usize].range(),
            _ => 0..0,
        };
        let before = pieces.partition_point(|piece| range(piece).start <= address);
        match pieces[..before].last() {
            Some(piece) if range(piece).contains(&address) => {
                PieceId(symbols.start + before as u32 - 1)
            }
            _ => rest,
        }
    }

    fn piece_at_address(&self, address: u64) -> Option<PieceId> {
        let place = self.collected.place_at(&self.by_address, address)?;
        self.collected.sections[place.section.0]
            .range
            .contains(&address)
            .then(|| self.piece_at(place))
    }

    fn add_tables(&mut self, image: &Image) {
        let word = if image.is_64 { 8 } else { 4 };
        tables::for_each_entry(image, |entry| {
            let size = entry.range.end - entry.range.start;
            if let Some(piece) = self.piece_at_address(entry.target) {
                self.piece(piece).table_bytes += size;
            } else if let Some(piece) =
                entry.pointee.and_then(|address| self.piece_at_address(address))
            {
                // The relocation fills a slot of the GOT, so its target pays for both.
                self.piece(piece).table_bytes += size + word;
            }
        });
    }

    fn resolve_names(&mut self) {
        let names = &self.collected.names;
        for (index, definition) in self.collected.definitions.iter().enumerate() {
            if let Some(Target::Place(place)) = definition.map(|definition| definition.target) {
                self.named[index] = vec![self.piece_at(place)];
            }
        }
        let mut labels: Vec<_> = names
            .iter()
            .filter_map(|(name, id)| Some((*self.named[id.0].first()?, name)))
            .collect();
        labels.retain(|&(id, _)| self.symbol(id).is_none());
        labels.sort_unstable();
        for (id, name) in labels {
            let piece = self.piece(id);
            if piece.kind == Kind::Code && matches!(piece.name, PieceName::Rest(_)) {
                piece.name = PieceName::Label(name.clone());
            }
        }
        // The linker itself has placed common symbols and the aliases of folded functions.
        for piece in (0..self.first_pooled).map(PieceId) {
            let PieceName::Symbol(symbol) = self.graph.pieces[piece.0 as usize].name else {
                continue;
            };
            let symbol = &self.contents.symbols[symbol as usize];
            for name in [&symbol.name].into_iter().chain(&symbol.aliases) {
                if let Some(id) = names.get(name).filter(|id| self.named[id.0].is_empty()) {
                    self.named[id.0].push(piece);
                }
            }
        }
        // `__start_NAME` and `__stop_NAME` keep all the sections of that name.
        for (index, section) in self.collected.sections.iter().enumerate() {
            for prefix in
                ["__start_", "__stop_"].into_iter().filter(|_| !section.name.starts_with('.'))
            {
                if let Some(id) = names.get(&format!("{prefix}{}", section.name)) {
                    let piece = self.piece_at(Place { section: SectionId(index), offset: Some(0) });
                    self.named[id.0].push(piece);
                }
            }
        }
    }

    fn add_dynamic_symbols(&mut self, file: &object::File, image: &Image) {
        let code_address = |address: u64| address & !u64::from(image.is_arm);
        // A shared library without an entry point gives its address as 0.
        let has_entry = file.entry() != 0 || file.kind() == object::ObjectKind::Executable;
        if let Some(piece) = self.piece_at_address(code_address(file.entry())).filter(|_| has_entry)
        {
            self.graph.roots.push(Root { kind: RootKind::Entry, piece, origin: None });
        }
        for symbol in dynamic::symbols(file) {
            let id = self.collected.names.get(&symbol.name);
            let by_name = id.and_then(|id| self.named[id.0].first().copied());
            let by_address = || self.piece_at_address(code_address(symbol.address?));
            let piece = match (by_name.or_else(by_address), id) {
                (Some(piece), _) => {
                    let origin = self.piece(piece).origin;
                    self.graph.roots.push(Root { kind: RootKind::Export, piece, origin });
                    piece
                }
                (None, Some(id)) => {
                    let import = self.add(PieceName::Import(symbol.name), Kind::Rodata, 0, None);
                    self.named[id.0].push(import);
                    import
                }
                (None, None) => continue,
            };
            self.piece(piece).table_bytes += symbol.table_bytes;
        }
    }

    fn reference(&self, from: PieceId, to: PieceId, address: Option<u64>) -> Reference {
        // Code that looks prebuilt has places too, since an update links what earlier runs compiled.
        let has_place = |symbol: &&Symbol| {
            self.contents.kind(symbol.section) == Kind::Code
                && self.graph.pieces[to.0 as usize].name != PieceName::Pooled
        };
        let place = self.symbol(from).filter(has_place).zip(address);
        let offset = place.map(|(symbol, address)| {
            address.saturating_sub(symbol.address).min(symbol.bytes.saturating_sub(1)) as u32
        });
        Reference { from, to, offset }
    }

    fn add_references(&mut self) {
        let (mut references, mut roots, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        for used in &self.collected.uses {
            let targets = match used.target {
                Target::Place(place) => &[self.piece_at(place)],
                Target::Pooled(index) => &[PieceId(self.first_pooled + index as u32)],
                Target::Name(name) => self.named[name.0].as_slice(),
            };
            for &to in targets {
                match used.source {
                    Source::Relocation(place) => {
                        references.push(self.reference(
                            self.piece_at(place),
                            to,
                            self.address_of(place),
                        ));
                    }
                    Source::TableOf(place) => {
                        references.push(self.reference(self.piece_at(place), to, None))
                    }
                    Source::UnwindTable { origin } => {
                        roots.push(Root {
                            kind: RootKind::UnwindTable,
                            piece: to,
                            origin: Some(origin),
                        });
                    }
                    Source::RemovedCode { origin: by } => {
                        loads.extend(
                            self.graph.pieces[to.0 as usize]
                                .origin
                                .map(|member| Load { by, member }),
                        );
                    }
                }
            }
        }
        references.retain(|reference| reference.from != reference.to);
        references.sort_unstable();
        self.graph.references = references;
        self.graph.roots.extend(roots);
        self.graph.loads = loads;
    }

    fn add_calls_without_relocation(&mut self, file: &object::File, image: &Image) {
        let mut found = Vec::new();
        for (section, cut) in self.collected.sections.iter().zip(&self.cuts) {
            if section.kind != Kind::Code || (cut.symbols.len() < 2 && !self.graph.is_from_output) {
                continue;
            }
            let mut outputs = image.sections.iter();
            let Some(output) = outputs.find(|output| output.section.name == section.output) else {
                continue;
            };
            for from in cut.symbols.clone().map(PieceId) {
                let Some(symbol) = self.symbol(from) else { continue };
                for call in
                    calls::find(file.architecture(), output.bytes(symbol.range()), symbol.address)
                {
                    let is_near = self.graph.is_from_output || section.range.contains(&call.target);
                    let starts_there = |&to: &PieceId| {
                        to != from
                            && self.symbol(to).is_some_and(|callee| callee.address == call.target)
                    };
                    let to = is_near.then(|| self.piece_at_address(call.target)).flatten();
                    let address = symbol.address + call.offset as u64;
                    found.extend(
                        to.filter(starts_there).map(|to| self.reference(from, to, Some(address))),
                    );
                }
            }
        }
        let ends = |reference: &Reference| (reference.from, reference.to);
        found.retain(|call| self.graph.references.binary_search_by_key(&ends(call), ends).is_err());
        self.graph.references.extend(found);
    }

    fn finish(mut self) -> References {
        let References { pieces, references, roots, loads, .. } = &mut self.graph;
        references.sort();
        references.dedup();
        roots.sort_unstable();
        roots.dedup();
        loads.sort_unstable();
        loads.dedup();
        // A linker may store one string as the tail of another, so the pooled strings can take less
        // room than the sum of their sizes.
        let all: u64 = pieces.iter().map(Piece::size).sum();
        let mut excess = all.saturating_sub(self.contents.bytes().total());
        for piece in pieces.iter_mut().rev().filter(|piece| piece.name == PieceName::Pooled) {
            let taken = excess.min(piece.bytes);
            piece.bytes -= taken;
            excess -= taken;
        }
        self.graph
    }
}
