//! The pieces of one linked program, its roots, and the references between them.
//!
//! `elf.rs` and `wasm.rs` read relocations, from a link's inputs or from a program that has kept
//! its own. `assemble.rs` joins what they have collected to the program's symbols. Recordings store
//! the result, so fields are only ever added.

pub(super) mod assemble;
pub(super) mod calls;
pub(super) mod collected;
mod dynamic;
pub(super) mod elf;
mod from_program;
pub mod keep;
mod wasm;

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use super::contents::{Contents, Kind, MAX_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PieceId(pub u32);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PieceName {
    /// An index into the program's symbols.
    Symbol(u32),
    /// The bytes that an input section of this name has outside its symbols.
    Rest(String),
    /// A name that is not among the program's symbols, such as a label in assembly without a size.
    Label(String),
    /// A string or constant that the linker has pooled.
    Pooled,
    /// A symbol of a shared library. Its bytes are its entries in the linker's tables.
    Import(String),
}

#[derive(Clone, Deserialize)]
pub struct Piece {
    pub name: PieceName,
    pub kind: Kind,
    /// The piece's size, including the padding before it.
    pub bytes: u64,
    /// The size of the piece's unwind entries, dynamic relocations and dynamic symbol.
    pub table_bytes: u64,
    /// The object that the linker read it from.
    pub origin: Option<u32>,
    /// A number that all pieces of one input section share, since they stay or go together. `None`
    /// if the piece has a section to itself.
    pub shared_section: Option<u32>,
}

impl Piece {
    /// What the piece adds to the program's size.
    pub fn size(&self) -> u64 {
        self.table_bytes + if self.kind == Kind::Bss { 0 } else { self.bytes }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Reference {
    pub from: PieceId,
    pub to: PieceId,
    /// Where the reference is, counted from the start of the symbol `from`. `None` if it has no
    /// place in that symbol's code.
    pub offset: Option<u32>,
}

// Pieces and references are written as arrays, because there can be millions. serde reads the
// arrays back into the same structs.
impl Serialize for Piece {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { name, kind, bytes, table_bytes, origin, shared_section } = self;
        (name, kind, bytes, table_bytes, origin, shared_section).serialize(out)
    }
}

impl Serialize for Reference {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.from, self.to, self.offset).serialize(out)
    }
}

/// Why a linker keeps a piece that nothing refers to. A chain prefers the earlier kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RootKind {
    Entry,
    Export,
    Keep,
    Constructor,
    UnwindTable,
    /// The piece's object was on the command line, and the linker removed no sections.
    Linked,
    /// The piece is in the program, but no reference that was read leads to it.
    Unexplained,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Root {
    pub kind: RootKind,
    pub piece: PieceId,
    /// The piece is a root only for as long as this object is linked.
    pub origin: Option<u32>,
}

/// The linker took `member` out of an archive for the sake of code in the object `by`, and then
/// removed that code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Load {
    pub by: u32,
    pub member: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct References {
    pub pieces: Vec<Piece>,
    /// Sorted.
    pub references: Vec<Reference>,
    pub roots: Vec<Root>,
    pub loads: Vec<Load>,
    /// The link had no `--gc-sections`.
    pub keeps_whole_objects: bool,
    /// The references come from the program's own relocations, which do not show its input
    /// sections.
    pub is_from_output: bool,
}

impl References {
    /// Carries the references over from the contents `old` to `new`, which come from another link
    /// of the same inputs.
    pub fn moved(mut self, old: &Contents, new: &Contents) -> Self {
        let mut by_name: HashMap<&str, Vec<u32>> = HashMap::default();
        for (index, symbol) in new.symbols.iter().enumerate().rev() {
            by_name.entry(&symbol.name).or_default().push(index as u32);
        }
        // With its relocations, a wasm module holds its zero-filled memory as data.
        let has_more_data = old.bytes().of(Kind::Data) > new.bytes().of(Kind::Data);
        for piece in &mut self.pieces {
            let PieceName::Symbol(index) = piece.name else { continue };
            let symbol = &old.symbols[index as usize];
            let mut names = [&symbol.name].into_iter().chain(&symbol.aliases);
            let found = names.find_map(|name| by_name.get_mut(&**name)?.pop());
            piece.name =
                found.map_or_else(|| PieceName::Label(symbol.name.clone()), PieceName::Symbol);
            if found.is_none() && piece.kind == Kind::Data && has_more_data {
                piece.kind = Kind::Bss;
            }
        }
        self
    }

    /// Whether every index is in range, which it may not be in a damaged recording.
    pub fn fits(&self, contents: &Contents) -> bool {
        let is_piece = |id: PieceId| (id.0 as usize) < self.pieces.len();
        let is_origin = |origin: u32| (origin as usize) < contents.origins.len();
        let mut total = 0_u64;
        let piece_fits = |piece: &Piece| {
            total = total.saturating_add(piece.bytes).saturating_add(piece.table_bytes);
            let has_symbol = match piece.name {
                PieceName::Symbol(symbol) => (symbol as usize) < contents.symbols.len(),
                _ => true,
            };
            has_symbol
                && total <= MAX_BYTES
                && piece.origin.is_none_or(is_origin)
                && piece.shared_section.is_none_or(|number| is_piece(PieceId(number)))
        };
        self.pieces.iter().all(piece_fits)
            && self.references.iter().all(|edge| is_piece(edge.from) && is_piece(edge.to))
            && self
                .roots
                .iter()
                .all(|root| is_piece(root.piece) && root.origin.is_none_or(is_origin))
            && self.loads.iter().all(|load| is_origin(load.by) && is_origin(load.member))
    }
}
