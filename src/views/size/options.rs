//! What `size` is asked for.

use crate::model::bytes::rows::Key;
use crate::rerun::relink::RelinkOptions;

/// How many lines the text has by default. CSV has all.
const TOP: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    Bytes,
    Ram,
    Stack,
    File,
}

impl Figure {
    pub fn needs_frames(self) -> bool {
        self == Self::Stack
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Recorded(Key),
    Source,
    InlinedFunction,
    Line,
    Retained,
}

pub struct Options {
    pub figure: Figure,
    pub by: By,
    pub top: Option<usize>,
    pub csv: bool,
    /// Only the bytes whose name, crate or file has this text.
    pub only: Option<String>,
    /// The functions from which to give the deepest stack.
    pub from: Vec<String>,
    pub relink: RelinkOptions,
}

impl Options {
    pub fn lines(&self) -> usize {
        self.top.unwrap_or(if self.csv { usize::MAX } else { TOP })
    }

    /// Why these options do not go together, if they do not.
    pub fn conflict(&self) -> Option<&'static str> {
        match (self.figure, self.by) {
            _ if !self.from.is_empty() && self.figure != Figure::Stack => {
                Some("--from needs --of stack")
            }
            (Figure::Ram | Figure::File, By::InlinedFunction | By::Line | By::Retained) => Some(
                "this figure can be grouped by symbol, section, crate, file, generic or source",
            ),
            (Figure::Stack, By::Recorded(key)) if key != Key::Section => None,
            (Figure::Stack, _) => {
                Some("stack frames can be grouped by symbol, crate, file or generic")
            }
            _ => None,
        }
    }
}
