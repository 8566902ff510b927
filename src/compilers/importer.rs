//! What passdelta needs to read output that a compiler has saved.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};

use crate::recording::TraceOutput;

/// What is known of an input before it is read.
#[derive(Clone, Copy)]
pub enum Sample<'a> {
    Folder(&'a Path),
    /// The first bytes of a file or a pipe.
    Start(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recognition {
    No,
    /// Only reading all of it can tell. If it is not, importing fails with [`Unrecognized`].
    Possibly,
    Yes,
}

pub enum Saved<'a> {
    Folder(&'a Path),
    /// With its name in messages.
    Stream(&'a mut dyn BufRead, &'a str),
}

impl<'a> Saved<'a> {
    pub fn folder(self) -> Result<&'a Path> {
        match self {
            Self::Folder(path) => Ok(path),
            Self::Stream(_, name) => bail!("{name} is not a folder"),
        }
    }

    pub fn stream(self) -> Result<(&'a mut dyn BufRead, &'a str)> {
        match self {
            Self::Folder(path) => bail!("{} is a folder", path.display()),
            Self::Stream(stream, name) => Ok((stream, name)),
        }
    }
}

/// Says what an input lacks. The command adds the kinds of input that there are.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unrecognized(pub String);

/// A reader of one format. It gives events, and does no arithmetic.
pub trait Importer: Sync {
    /// For the list of inputs, such as `a folder of rustc's MIR dumps`.
    fn description(&self) -> &'static str;

    fn recognizes(&self, sample: Sample) -> Recognition;

    fn import(&self, saved: Saved, traces: &TraceOutput) -> Result<()>;
}
