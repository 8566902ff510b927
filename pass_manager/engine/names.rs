//! The texts behind a module's ids.

use hashbrown::HashMap;

use super::counter_kind::CounterKind;
use super::event::{Counter, FunctionId, OpcodeId, PassId, TextId};

/// The texts that a module has defined so far. Look-ups panic on an id that it has not.
#[derive(Debug, Default)]
pub struct Names {
    pub(super) symbols: Vec<String>,
    pub(super) passes: Vec<String>,
    pub(super) opcodes: Vec<String>,
    pub(super) texts: Vec<String>,
    pub(super) readable: HashMap<FunctionId, String>,
}

impl Names {
    /// A function's symbol, as the linker sees it.
    pub fn symbol(&self, function: FunctionId) -> &str {
        &self.symbols[function.index()]
    }

    /// The readable name that the producer gave, if it gave one.
    pub fn readable(&self, function: FunctionId) -> Option<&str> {
        self.readable.get(&function).map(String::as_str)
    }

    /// The compiler's name for a pass.
    pub fn pass(&self, pass: PassId) -> &str {
        &self.passes[pass.index()]
    }

    /// The compiler's name for an opcode.
    pub fn opcode(&self, opcode: OpcodeId) -> &str {
        &self.opcodes[opcode.index()]
    }

    /// A stage, a counter's name or a key.
    pub fn text(&self, text: TextId) -> &str {
        &self.texts[text.index()]
    }

    /// What a counter counts, if this release knows.
    pub fn kind_of(&self, counter: &Counter) -> Option<CounterKind> {
        CounterKind::named(self.text(counter.name))
    }

    /// Every function that the module has ever had.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.symbols.len() as u32).map(FunctionId)
    }

    /// The name of every opcode that the module has used, in the order of their ids.
    pub fn opcodes(&self) -> &[String] {
        &self.opcodes
    }
}

/// A function's name as people write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demangled {
    /// With parameters where the language overloads by them, and without any hash.
    pub full: String,
    /// Without parameters or return type.
    pub short: String,
}

/// Gives the readable forms of a function's name.
pub type Demangler = fn(&Names, FunctionId) -> Demangled;

/// The [`Demangler`] that knows no mangling: the producer's readable name, or else the symbol.
pub fn as_given(names: &Names, function: FunctionId) -> Demangled {
    let full = names.readable(function).unwrap_or(names.symbol(function));
    let short = full.split_once('(').map_or(full, |(name, _)| name);
    Demangled { full: full.to_owned(), short: short.to_owned() }
}
