//! What a pass ran on.

use super::names::Symbol;

#[derive(Clone, PartialEq, Eq)]
pub enum IrUnit {
    Module,
    Cycle(Vec<Symbol>),
    Function(Symbol),
    /// A loop, with its function if the log tells which that is.
    Loop(Option<Symbol>),
}

impl IrUnit {
    pub fn functions(&self) -> &[Symbol] {
        match self {
            Self::Module => &[],
            Self::Cycle(functions) => functions,
            Self::Function(function) => std::slice::from_ref(function),
            Self::Loop(function) => function.as_slice(),
        }
    }

    /// The unit's function. For a cycle of functions, that is the first of them.
    pub fn function(&self) -> Option<Symbol> {
        self.functions().first().copied()
    }
}
