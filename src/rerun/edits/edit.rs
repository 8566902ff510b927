//! One change to a source file.

use std::ops::Range;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Never,
    Always,
}

/// Why there is no edit, in words that follow "no attribute can be added:".
pub type Obstacle = &'static str;

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub file: PathBuf,
    /// The line of the function, loop or call, counted from 1.
    pub line: usize,
    /// The attribute or pragma, without any guard around it.
    pub added: String,
    pub(super) splices: Vec<Splice>,
}

/// An edit as the code for one language returns it, without its file and line.
pub(super) struct Change {
    pub added: String,
    pub splices: Vec<Splice>,
}

/// Some bytes, and their replacement.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn insertion(offset: usize, text: impl Into<String>) -> Self {
        Self { range: offset..offset, text: text.into() }
    }

    /// Whole lines go before whatever else is inserted at the same place.
    pub fn is_whole_lines(&self) -> bool {
        self.text.ends_with('\n')
    }
}
