//! The reference graph of one program, with the linker's own rules as further nodes and edges.
//!
//! The nodes are the pieces, each input section that several pieces share, each object, and the
//! root. A piece keeps its section, which keeps all its pieces. A piece also keeps its object
//! linked. The object keeps its constructors and other roots or, without `--gc-sections`, all its
//! pieces. So whatever the root reaches is what the linker has kept.

use std::borrow::Cow;

use anyhow::Result;

use super::adjacency::Adjacency;
use super::dominators::Dominators;
use crate::artifacts::contents::{Kind, Origin, Owner};
use crate::artifacts::references::{
    Piece, PieceId, PieceName, Reference, References, Root, RootKind,
};
use crate::model::bytes::own_code::OwnCode;
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::readable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Node {
    Piece(PieceId),
    Section,
    Object(u32),
    Root,
}

pub struct Graph<'p> {
    pub program: &'p Program<'p>,
    pub references: References,
    pub(super) edges: Adjacency,
    pub(super) dominators: Dominators,
    /// The retained bytes of each node.
    retained: Vec<u64>,
    own_code: OwnCode<'p>,
}

/// What goes when some pieces go.
#[derive(Clone, Copy, Default)]
pub struct Freed {
    pub bytes: u64,
    pub zero_filled: u64,
    pub symbols: u64,
}

/// A program's references, if the recording or the program's own file has them, so that nothing
/// needs to be rerun.
pub fn references_at_hand(program: &Program) -> Result<Option<References>> {
    let (artifact, contents) = (program.artifact, &program.contents);
    if let Some(recorded) = artifact.references(contents)? {
        return Ok(Some(recorded));
    }
    let path = artifact.path_on_disk();
    let kept = References::from_program(path, contents).ok().flatten();
    let is_same = || {
        crate::artifacts::measure::code_hash(path)
            .is_ok_and(|hash| hash == artifact.header.code_hash)
    };
    Ok(kept.filter(|_| is_same()))
}

/// How the nodes are numbered. A shared section has the number of its first piece, after all pieces.
#[derive(Clone, Copy)]
struct Numbering {
    pieces: u32,
    objects: u32,
}

impl Numbering {
    fn new(references: &References, origins: &[Origin]) -> Self {
        Self { pieces: references.pieces.len() as u32, objects: origins.len() as u32 }
    }

    fn section(self, first_piece: u32) -> u32 {
        self.pieces + first_piece
    }

    fn object(self, origin: u32) -> u32 {
        2 * self.pieces + origin
    }

    fn root(self) -> u32 {
        self.object(self.objects)
    }

    fn node(self, number: u32) -> Node {
        match number {
            _ if number < self.pieces => Node::Piece(PieceId(number)),
            _ if number < self.object(0) => Node::Section,
            _ if number < self.root() => Node::Object(number - self.object(0)),
            _ => Node::Root,
        }
    }
}

fn all_edges(
    references: &References,
    origins: &[Origin],
    keeps_whole_objects: bool,
) -> Vec<[u32; 2]> {
    let numbering = Numbering::new(references, origins);
    let mut edges: Vec<_> =
        references.references.iter().map(|edge| [edge.from.0, edge.to.0]).collect();
    edges.dedup();
    for (id, piece) in (0..).zip(&references.pieces) {
        if let Some(section) = piece.shared_section.map(|first| numbering.section(first)) {
            edges.extend([[id, section], [section, id]]);
        }
        if let Some(object) = piece.origin.map(|origin| numbering.object(origin)) {
            edges.push([id, object]);
            edges.extend(keeps_whole_objects.then_some([object, id]));
        }
    }
    let holder =
        |root: &Root| root.origin.map_or(numbering.root(), |origin| numbering.object(origin));
    edges.extend(references.roots.iter().map(|root| [holder(root), root.piece.0]));
    edges.extend(
        references
            .loads
            .iter()
            .map(|load| [load.by, load.member].map(|origin| numbering.object(origin))),
    );
    let on_command_line = (0..).zip(origins).filter(|(_, origin)| origin.member.is_none());
    edges.extend(on_command_line.map(|(origin, _)| [numbering.root(), numbering.object(origin)]));
    edges
}

/// The fewest nodes that, as further roots, would reach every piece that the root does not. Where
/// an object will do, as after `--whole-archive`, it is chosen before its pieces.
fn further_roots(edges: &Adjacency, numbering: Numbering, references: &References) -> Vec<u32> {
    let mut is_reached = vec![false; edges.nodes()];
    edges.mark(numbering.root(), &mut is_reached, |_, _| true);
    let objects =
        references.pieces.iter().filter_map(|piece| Some(numbering.object(piece.origin?)));
    let (mut is_seen, mut finished) = (is_reached.clone(), Vec::new());
    for start in objects.chain(0..numbering.pieces) {
        edges.walk(start, &mut is_seen, |_, _| {}, |node| finished.push(node));
    }
    let mut roots = Vec::new();
    for node in finished.into_iter().rev() {
        if !is_reached[node as usize] {
            edges.mark(node, &mut is_reached, |_, _| true);
            roots.push(node);
        }
    }
    roots
}

impl<'p> Graph<'p> {
    pub fn new(
        programs: &'p Programs<'p>,
        program: &'p Program<'p>,
        mut references: References,
    ) -> Self {
        let origins = &program.contents.origins;
        let numbering = Numbering::new(&references, origins);
        let nodes = numbering.root() as usize + 1;
        let mut edges = all_edges(&references, origins, references.keeps_whole_objects);
        for node in
            further_roots(&Adjacency::new(nodes, edges.iter().copied()), numbering, &references)
        {
            edges.push([numbering.root(), node]);
            if let Node::Piece(piece) = numbering.node(node) {
                references.roots.push(Root { kind: RootKind::Unexplained, piece, origin: None });
            }
        }
        let edges = Adjacency::new(nodes, edges.iter().copied());
        let dominators = Dominators::find(&edges, numbering.root());
        let retained =
            dominators.sums(|node| references.pieces.get(node as usize).map_or(0, Piece::size));
        Self {
            program,
            references,
            edges,
            dominators,
            retained,
            own_code: OwnCode::new(programs, program),
        }
    }

    fn numbering(&self) -> Numbering {
        Numbering::new(&self.references, &self.program.contents.origins)
    }

    pub(super) fn root(&self) -> u32 {
        self.numbering().root()
    }

    pub(super) fn node(&self, number: u32) -> Node {
        self.numbering().node(number)
    }

    pub fn piece_ids(&self) -> impl Iterator<Item = PieceId> + use<> {
        (0..self.references.pieces.len() as u32).map(PieceId)
    }

    pub fn piece(&self, id: PieceId) -> &Piece {
        &self.references.pieces[id.0 as usize]
    }

    /// The piece's index among the program's symbols, if it is a symbol.
    pub fn symbol(&self, id: PieceId) -> Option<u32> {
        match self.piece(id).name {
            PieceName::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The piece's name as the linker knows it.
    pub fn symbol_name(&self, id: PieceId) -> Option<&str> {
        match &self.piece(id).name {
            PieceName::Symbol(symbol) => {
                Some(&self.program.contents.symbols[*symbol as usize].name)
            }
            PieceName::Import(name) | PieceName::Label(name) => Some(name),
            PieceName::Rest(_) | PieceName::Pooled => None,
        }
    }

    pub fn name(&self, id: PieceId) -> Cow<'_, str> {
        match &self.piece(id).name {
            PieceName::Rest(section) => format!("({section})").into(),
            _ => self.symbol_name(id).map_or("(pooled constant)".into(), readable),
        }
    }

    pub fn owner(&self, id: PieceId) -> Owner {
        let of_object = self.piece(id).origin.map(Owner::Origin);
        self.symbol(id).map(Owner::Symbol).or(of_object).unwrap_or(Owner::Nobody)
    }

    /// Whether the user wrote the piece. Always false for a program whose build is not known.
    pub fn is_own(&self, id: PieceId) -> bool {
        self.own_code.has(self.owner(id))
    }

    pub fn knows_own_code(&self) -> bool {
        self.own_code.is_known()
    }

    pub fn references_from(&self, id: PieceId) -> &[Reference] {
        let all = &self.references.references;
        &all[all.partition_point(|edge| edge.from < id)
            ..all.partition_point(|edge| edge.from <= id)]
    }

    /// The size of the piece, and of everything that only it keeps.
    pub fn retained(&self, id: PieceId) -> u64 {
        self.retained[id.0 as usize]
    }

    /// Whether the program had link-time optimization, which would compile the rest anew after a
    /// cut.
    pub fn has_lto(&self) -> bool {
        self.program.contents.origins.iter().any(|origin| origin.is_merged)
            || self.own_code.has_lto()
    }

    /// For each node, whether the root reaches it over the allowed edges.
    pub(super) fn reached(&self, is_allowed: impl Fn(u32, u32) -> bool) -> Vec<bool> {
        let mut marks = vec![false; self.edges.nodes()];
        self.edges.mark(self.root(), &mut marks, is_allowed);
        marks
    }

    /// For each node, whether it is one of the `pieces`.
    pub(super) fn marks(&self, pieces: &[PieceId]) -> Vec<bool> {
        let mut marks = vec![false; self.edges.nodes()];
        for piece in pieces {
            marks[piece.0 as usize] = true;
        }
        marks
    }

    fn lost(&self, is_reached: &[bool]) -> Freed {
        let mut freed = Freed::default();
        for id in self.piece_ids().filter(|id| !is_reached[id.0 as usize]) {
            let piece = self.piece(id);
            freed.bytes += piece.size();
            freed.zero_filled += if piece.kind == Kind::Bss { piece.bytes } else { 0 };
            freed.symbols += u64::from(self.symbol(id).is_some());
        }
        freed
    }

    /// What would go with the `pieces`: they themselves, and everything that only they keep.
    pub fn freed_without(&self, pieces: &[PieceId]) -> Freed {
        let is_cut = self.marks(pieces);
        self.lost(&self.reached(|_, to| !is_cut[to as usize]))
    }

    /// The bytes that `--gc-sections` would remove. `None` if the link already had that option.
    pub fn freed_by_collecting(&self) -> Option<u64> {
        self.references.keeps_whole_objects.then(|| {
            let edges = all_edges(&self.references, &self.program.contents.origins, false);
            let mut is_reached = vec![false; self.edges.nodes()];
            Adjacency::new(is_reached.len(), edges.into_iter()).mark(
                self.root(),
                &mut is_reached,
                |_, _| true,
            );
            self.lost(&is_reached).bytes
        })
    }
}
