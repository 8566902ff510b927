//! Says which crate or file each piece is from.

use crate::artifacts::contents::Owner;
use crate::artifacts::references::{PieceId, PieceName};
use crate::model::bytes::program::Programs;
use crate::model::retained::graph::Graph;

pub struct Homes<'g> {
    graph: &'g Graph<'g>,
    namer: Box<dyn Fn(Owner) -> Option<String> + 'g>,
}

impl<'g> Homes<'g> {
    pub fn new(programs: &'g Programs<'g>, graph: &'g Graph<'g>) -> Self {
        Self { graph, namer: Box::new(programs.namer(graph.program, programs.natural_key())) }
    }

    pub fn home(&self, piece: PieceId) -> Option<String> {
        match self.graph.piece(piece).name {
            PieceName::Import(_) => Some("a shared library".to_owned()),
            _ => (self.namer)(self.graph.owner(piece)),
        }
    }
}
