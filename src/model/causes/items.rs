//! The bytes of two builds, divided into the parts that each get one cause.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::arrivals::stable_name;
use crate::artifacts::contents::{Contents, Kind, Owner, Role};
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, UNATTRIBUTED};
use crate::support::figures;

/// All the symbols of one name in one build.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub bytes: u64,
    /// The size of the symbols' unwind entries, relocations, jump tables and padding.
    pub followers: u64,
    pub copies: u64,
    /// The sums of the symbols' checksums. `None` if any symbol has none.
    pub checksum: Option<u32>,
    pub plain_checksum: Option<u32>,
    /// The program and the index of the first of these symbols.
    pub program: usize,
    pub symbol: u32,
}

pub struct CopyContent {
    pub bytes: u64,
    /// A checksum that leaves out addresses if they may differ between the builds.
    pub checksum: Option<u32>,
}

#[derive(Default)]
pub struct Item {
    /// The item's copies in both builds.
    pub copies: Vec<CopyContent>,
    /// The item in the old build, and in the new one.
    pub sides: [Side; 2],
    pub is_code: bool,
    /// The machine pass that made the item, if one did.
    pub made_by: Option<&'static str>,
    /// The item's crate or file.
    pub group: String,
}

impl Item {
    pub fn change(&self) -> i64 {
        let [old, new] = self.sides.map(|side| side.bytes + side.followers);
        figures::difference(old, new)
    }

    /// The side that has the item, if only one does.
    pub fn only_side(&self) -> Option<usize> {
        self.sides.iter().position(|side| side.copies == 0).map(|absent| 1 - absent)
    }
}

#[derive(Default)]
pub struct Items {
    pub by_name: HashMap<String, Item>,
    /// The change in constants without a symbol, by crate or file.
    pub constants: BTreeMap<String, i64>,
    /// Every symbol and section has the same address and size in both builds.
    pub has_same_layout: bool,
}

fn has_same_layout(old: &Contents, new: &Contents) -> bool {
    let sections = |contents: &Contents| -> Vec<_> {
        contents.sections.iter().map(|section| section.range()).collect()
    };
    let symbols = |contents: &Contents| -> Vec<_> {
        contents.symbols.iter().map(|symbol| symbol.range()).collect()
    };
    sections(old) == sections(new) && symbols(old) == symbols(new)
}

impl Items {
    pub fn gather(sides: [&Programs; 2], key: Key) -> Self {
        let [old, new] = sides.map(|programs| &programs.all);
        let has_same_layout = old.len() == new.len()
            && old.iter().zip(new).all(|(old, new)| has_same_layout(&old.contents, &new.contents));
        let mut items = Self { has_same_layout, ..Self::default() };
        for (side, programs) in sides.into_iter().enumerate() {
            items.add(side, programs, key);
        }
        items
    }

    fn add(&mut self, side: usize, programs: &Programs, key: Key) {
        for (position, program) in programs.all.iter().enumerate() {
            let (contents, namer) = (&program.contents, programs.namer(program, key));
            let group = |owner| namer(owner).unwrap_or_else(|| UNATTRIBUTED.to_owned());
            let mut followers = vec![0; contents.symbols.len()];
            for share in
                contents.shares.iter().filter(|share| contents.kind(share.section) != Kind::Bss)
            {
                match (share.owner, share.role) {
                    (Owner::Symbol(symbol), _) => followers[symbol as usize] += share.bytes,
                    (
                        owner @ Owner::Origin(_),
                        Role::Anonymous | Role::Relocations | Role::Unwind,
                    ) => {
                        let sign = if side == 0 { -1 } else { 1 };
                        *self.constants.entry(group(owner)).or_default() +=
                            sign * share.bytes as i64;
                    }
                    _ => {}
                }
            }
            for (index, symbol) in (0..).zip(&contents.symbols) {
                let kind = contents.kind(symbol.section);
                if kind == Kind::Bss {
                    continue;
                }
                let item = self.by_name.entry(stable_name(&symbol.name)).or_default();
                item.is_code |= kind == Kind::Code;
                item.made_by = item.made_by.or(program.recorded[index as usize].made_by);
                let checksum =
                    if self.has_same_layout { symbol.checksum } else { symbol.plain_checksum };
                item.copies.reserve_exact(usize::from(item.copies.len() < 2));
                item.copies.push(CopyContent { bytes: symbol.bytes, checksum });
                let own = &mut item.sides[side];
                if own.copies == 0 {
                    item.group = group(Owner::Symbol(index));
                    *own = Side {
                        checksum: Some(0),
                        plain_checksum: Some(0),
                        program: position,
                        symbol: index,
                        ..*own
                    };
                }
                let add = |sum: Option<u32>, more: Option<u32>| Some(sum?.wrapping_add(more?));
                own.checksum = add(own.checksum, symbol.checksum);
                own.plain_checksum = add(own.plain_checksum, symbol.plain_checksum);
                own.bytes += symbol.bytes;
                own.followers += followers[index as usize];
                own.copies += 1;
            }
        }
    }

    /// Whether an item that kept its size has different bytes, addresses aside. `None` if that is
    /// not known.
    pub fn has_other_content(&self, item: &Item) -> Option<bool> {
        let [old, new] = item.sides;
        let differs = |old: Option<u32>, new: Option<u32>| Some(old? != new?);
        let plain = differs(old.plain_checksum, new.plain_checksum);
        // Only the plain checksum covers the names of imports, so it always counts.
        if self.has_same_layout && plain != Some(true) {
            differs(old.checksum, new.checksum)
        } else {
            plain
        }
    }
}
