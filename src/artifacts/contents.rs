//! What is in one artifact. Recordings store this, so fields are only ever added.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Code,
    Rodata,
    Data,
    /// Zero-filled memory, which is no part of a program's size.
    Bss,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Code, Self::Rodata, Self::Data, Self::Bss];
    pub const IN_RAM: [Self; 2] = [Self::Data, Self::Bss];

    pub fn name(self) -> &'static str {
        ["code", "rodata", "data", "bss"][self as usize]
    }
}

/// Bytes by kind.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Bytes([u64; 4]);

impl Bytes {
    pub fn of(self, kind: Kind) -> u64 {
        self.0[kind as usize]
    }

    pub fn add(&mut self, kind: Kind, bytes: u64) {
        self.0[kind as usize] += bytes;
    }

    /// The sum that `llvm-size` calls `text + data`.
    pub fn total(self) -> u64 {
        self.of(Kind::Code) + self.of(Kind::Rodata) + self.of(Kind::Data)
    }

    /// The sum that `llvm-size` calls `data + bss`.
    pub fn ram(self) -> u64 {
        self.of(Kind::Data) + self.of(Kind::Bss)
    }
}

impl FromIterator<(Kind, u64)> for Bytes {
    fn from_iter<I: IntoIterator<Item = (Kind, u64)>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|(kind, bytes)| sum.add(kind, bytes));
        sum
    }
}

/// A section of the artifact. A section of code that also holds data is cut into several of these,
/// which share its name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Section {
    pub name: String,
    pub kind: Kind,
    /// The sections of objects are laid out one after the other.
    pub address: u64,
    pub size: u64,
}

impl Section {
    pub fn range(&self) -> std::ops::Range<u64> {
        self.address..self.address + self.size
    }
}

/// An object that went into the artifact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The path of the object or its archive. Empty if only the object's source is known.
    pub path: String,
    /// The object's name within the archive, if `path` is an archive.
    pub member: Option<String>,
    /// How many members of that name come before it in the archive.
    #[serde(default)]
    pub earlier_namesakes: u32,
    /// The source file or codegen unit that the object names.
    pub source: Option<String>,
    /// The object was there before the build.
    pub is_prebuilt: bool,
    /// Link-time optimization made the object from many modules.
    pub is_merged: bool,
    /// `ld -r` made the object from many others, of which some may be prebuilt.
    #[serde(default)]
    pub is_partial_link: bool,
}

#[derive(Deserialize)]
pub struct Symbol {
    pub name: String,
    pub section: u32,
    pub address: u64,
    /// The symbol's size, less the bytes of any smaller symbol inside it.
    pub bytes: u64,
    pub origin: Option<u32>,
    /// Other names of the same bytes, such as those of folded functions.
    pub aliases: Box<[String]>,
    /// A checksum of the symbol's bytes as they are. Older recordings have none.
    #[serde(default)]
    pub checksum: Option<u32>,
    /// A checksum without the bytes that hold addresses. `None` if those bytes are not known.
    #[serde(default)]
    pub plain_checksum: Option<u32>,
}

impl Symbol {
    pub fn range(&self) -> std::ops::Range<u64> {
        self.address..self.address.saturating_add(self.bytes)
    }
}

/// What bytes without a symbol are for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Strings, jump tables and other constants, or code whose symbol has no size.
    Anonymous,
    Padding,
    Unwind,
    Relocations,
    /// Dynamic symbols, the GOT and PLT, notes and the like.
    Linker,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    Symbol(u32),
    Origin(u32),
    Nobody,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Share {
    pub section: u32,
    pub role: Role,
    pub owner: Owner,
    pub bytes: u64,
}

/// What one function does to the stack. It and its callees are indices into `Contents::symbols`.
#[derive(Clone, Default, Deserialize)]
pub struct Frame {
    pub symbol: u32,
    /// How far the function moves the stack pointer, including the return address that a call
    /// pushes on x86-64.
    pub bytes: u64,
    /// How many bytes the function uses below the stack pointer.
    pub red_zone: u64,
    pub calls: Vec<u32>,
    /// The functions that it jumps to once its frame is gone.
    pub tail_calls: Vec<u32>,
    /// The names of the functions that it calls in other objects.
    pub named_calls: Vec<String>,
    /// The stack pointer also moves by an amount that only the running program knows.
    pub is_dynamic: bool,
    pub calls_pointer: bool,
    /// The function calls into a shared library or code without a symbol, or a part of it could not
    /// be read.
    pub reaches_unknown_code: bool,
}

// These structs are written as arrays, because there can be millions. serde reads the arrays back
// into the same structs.
impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (
            self.symbol,
            self.bytes,
            self.red_zone,
            &self.calls,
            &self.tail_calls,
            &self.named_calls,
            self.is_dynamic,
            self.calls_pointer,
            self.reaches_unknown_code,
        )
            .serialize(out)
    }
}

impl Serialize for Symbol {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (
            &self.name,
            self.section,
            self.address,
            self.bytes,
            self.origin,
            &self.aliases,
            self.checksum,
            self.plain_checksum,
        )
            .serialize(out)
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.section, self.role, self.owner, self.bytes).serialize(out)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    pub sections: Vec<Section>,
    pub origins: Vec<Origin>,
    /// Sorted by section and address.
    pub symbols: Vec<Symbol>,
    pub shares: Vec<Share>,
    /// The functions have no names: the artifact was stripped, and its link was not seen.
    pub is_stripped: bool,
    /// A checksum of all the artifact's data, without the linker's tables and notes.
    #[serde(default)]
    pub data_checksum: Option<u32>,
    /// The stack frames, in the order of their symbols. `None` for code that passdelta cannot read,
    /// and in older recordings.
    #[serde(default)]
    pub frames: Option<Vec<Frame>>,
}

/// The largest size that is accepted, so that sums of sizes stay far from overflow.
pub const MAX_BYTES: u64 = 1 << 48;

impl Contents {
    pub fn bytes(&self) -> Bytes {
        self.sections.iter().map(|section| (section.kind, section.size)).collect()
    }

    pub fn kind(&self, section: u32) -> Kind {
        self.sections[section as usize].kind
    }

    /// The objects with functions in this artifact that are neither prebuilt nor merged by LTO.
    pub fn new_objects(&self) -> Vec<Origin> {
        let code = self.symbols.iter().filter(|symbol| self.kind(symbol.section) == Kind::Code);
        let origins: BTreeSet<_> = code.filter_map(|symbol| symbol.origin).collect();
        let origins = origins.into_iter().map(|origin| &self.origins[origin as usize]);
        origins
            .filter(|at| !(at.is_prebuilt || at.is_merged || at.path.is_empty()))
            .cloned()
            .collect()
    }

    /// Whether some code that the build has compiled belongs to no symbol.
    pub fn has_nameless_code(&self) -> bool {
        let is_code = |section: u32| self.kind(section) == Kind::Code;
        let symbols =
            self.symbols.iter().filter(|symbol| is_code(symbol.section)).map(|symbol| symbol.bytes);
        let is_prebuilt = |owner| matches!(owner, Owner::Origin(origin) if self.origins[origin as usize].is_prebuilt);
        let is_filler = |share: &&Share| {
            is_code(share.section) && (share.role != Role::Anonymous || is_prebuilt(share.owner))
        };
        let fillers = self.shares.iter().filter(is_filler).map(|share| share.bytes);
        symbols.chain(fillers).sum::<u64>() < self.bytes().of(Kind::Code)
    }

    /// Whether each frame names only symbols that are there, which it may not in a damaged recording.
    pub fn frames_fit(&self) -> bool {
        self.frames.iter().flatten().all(|frame| {
            let mut symbols = frame.calls.iter().chain(&frame.tail_calls).chain([&frame.symbol]);
            frame.bytes.max(frame.red_zone) <= u32::MAX.into()
                && symbols.all(|&symbol| (symbol as usize) < self.symbols.len())
        })
    }

    /// The symbol that has this byte.
    pub fn symbol_at(&self, section: u32, address: u64) -> Option<u32> {
        let place = |symbol: &Symbol| (symbol.section, symbol.address);
        let after = self.symbols.partition_point(|symbol| place(symbol) <= (section, address));
        let symbol = self.symbols[..after].last()?;
        (symbol.section == section && address - symbol.address < symbol.bytes)
            .then(|| after as u32 - 1)
    }

    /// The indices of the symbols that start in this part of a section.
    pub fn symbols_in(&self, section: u32, range: std::ops::Range<u64>) -> std::ops::Range<usize> {
        let before = |address: u64| {
            self.symbols
                .partition_point(|symbol| (symbol.section, symbol.address) < (section, address))
        };
        before(range.start)..before(range.end)
    }

    /// For each section, the bytes that nothing has claimed. `None` if the parts do not fit
    /// together, as in a damaged recording.
    pub fn unattributed(&self) -> Option<Vec<u64>> {
        let mut rest: Vec<_> = self.sections.iter().map(|section| section.size).collect();
        let total = rest.iter().try_fold(0_u64, |sum, &size| sum.checked_add(size))?;
        let fits = |section: &Section| section.address.checked_add(section.size).is_some();
        let is_known = |owner| match owner {
            Owner::Symbol(symbol) => (symbol as usize) < self.symbols.len(),
            Owner::Origin(origin) => (origin as usize) < self.origins.len(),
            Owner::Nobody => true,
        };
        let symbols = self.symbols.iter().map(|symbol| {
            (symbol.section, symbol.origin.map_or(Owner::Nobody, Owner::Origin), symbol.bytes)
        });
        let shares = self.shares.iter().map(|share| (share.section, share.owner, share.bytes));
        for (section, owner, bytes) in symbols.chain(shares) {
            let rest = rest.get_mut(section as usize).filter(|_| is_known(owner))?;
            *rest = rest.checked_sub(bytes)?;
        }
        (total <= MAX_BYTES && self.sections.iter().all(fits)).then_some(rest)
    }
}
