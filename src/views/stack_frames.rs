//! The stack frames of a recording's programs, as `size --of stack` and the exports list them.

use std::cmp::Reverse;

use serde_json::{Value, json};

use crate::artifacts::contents::{Frame, Symbol};
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::readable;
use crate::model::memory::stack::{Depth, FrameId, Stacks};

pub struct ProgramStacks<'p> {
    pub program: &'p Program<'p>,
    pub stacks: Stacks<'p>,
}

/// For the programs whose frames were measured.
pub fn read<'p>(programs: &'p Programs) -> Vec<ProgramStacks<'p>> {
    let read = |program: &'p Program| {
        Some(ProgramStacks { program, stacks: Stacks::new(&program.contents)? })
    };
    programs.all.iter().filter_map(read).collect()
}

#[derive(Clone, Copy)]
pub struct Function<'s> {
    pub of: &'s ProgramStacks<'s>,
    pub id: FrameId,
}

/// The largest frame comes first.
pub fn by_frame<'s>(all: &'s [ProgramStacks]) -> Vec<Function<'s>> {
    let mut functions: Vec<_> =
        all.iter().flat_map(|of| of.stacks.ids().map(move |id| Function { of, id })).collect();
    functions.sort_by_key(|function| (Reverse(function.frame().bytes), &function.symbol().name));
    functions
}

impl<'s> Function<'s> {
    pub fn frame(self) -> &'s Frame {
        self.of.stacks.frame(self.id)
    }

    pub fn symbol(self) -> &'s Symbol {
        self.of.stacks.symbol(self.id)
    }

    pub fn depth(self) -> &'s Depth {
        self.of.stacks.depth(self.id)
    }

    pub fn name(self) -> String {
        readable(&self.symbol().name).into_owned()
    }

    /// The kinds of doubt that make its depth a lower bound. Empty if there is none.
    pub fn doubts(self) -> String {
        self.depth().doubts().map(|(doubt, _)| doubt.name()).collect::<Vec<_>>().join(", ")
    }

    /// The next function on its deepest path.
    pub fn deepest_callee(self) -> Option<Self> {
        self.of.stacks.path(self.id).nth(1).map(|entry| Self { id: entry.frame, ..self })
    }

    pub fn as_json(self) -> Value {
        json!({
            "artifact": self.of.program.artifact.label,
            "name": self.name(),
            "symbol": self.symbol().name,
            "frame": self.frame().bytes,
            "dynamic": self.frame().is_dynamic,
            "depth": self.depth().bytes,
            "lower_bound_because": self.depth().doubts().map(|(doubt, _)| doubt.name()).collect::<Value>(),
        })
    }
}
