//! The artifacts of a recording, with what the recording says about their symbols.

use std::cell::LazyCell;

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::sources::{Sources, source_name};
use crate::artifacts::contents::{Bytes, Contents, Owner};
use crate::model::growth::PassGrowth;
use crate::recording::graph::CommandKind;
use crate::recording::{Artifact, Module, Recording};

/// What is known of the function that a symbol came from.
#[derive(Clone, Default)]
pub struct Recorded<'a> {
    /// The module that it came from. `None` if it first turns up in a merged one.
    pub module: Option<&'a Module>,
    pub is_compiled: bool,
    /// The pass that added most to it.
    pub blame: Option<PassGrowth>,
    /// The pass of code generation that made it. Its instructions were never counted.
    pub made_by: Option<&'static str>,
}

pub struct Program<'a> {
    pub artifact: &'a Artifact,
    pub contents: Contents,
    /// For each symbol.
    pub recorded: Vec<Recorded<'a>>,
    /// With it, rows have only some of the bytes.
    pub only: Option<Only>,
}

pub struct Programs<'a> {
    pub recording: &'a Recording,
    /// Never empty.
    pub all: Vec<Program<'a>>,
    /// Whether the recorded functions have been joined to the symbols.
    pub is_joined: bool,
    pub(super) sources: Sources<'a>,
}

impl<'a> Programs<'a> {
    /// `None` if the recording has no bytes.
    pub fn read(recording: &'a Recording) -> Result<Option<Self>> {
        let (mut all, built) = (Vec::new(), LazyCell::new(|| names_of_outputs(recording)));
        for artifact in recording.artifacts() {
            let mut contents = artifact.contents()?;
            // A link in an update takes in archives that an earlier run has recorded.
            for origin in contents
                .origins
                .iter_mut()
                .filter(|at| at.is_prebuilt && recording.has_several_runs())
            {
                origin.is_prebuilt = !built.contains(source_name(&origin.path));
            }
            if artifact.header.problem.is_none()
                && (!artifact.header.awaits_lto || contents.bytes().total() > 0)
            {
                let recorded = vec![Recorded::default(); contents.symbols.len()];
                all.push(Program { artifact, contents, recorded, only: None });
            }
        }
        if all.is_empty() {
            return Ok(None);
        }
        let sources = Sources::of(recording.source_modules());
        Ok(Some(Self { recording, all, is_joined: false, sources }))
    }

    pub fn require(recording: &'a Recording) -> Result<Self> {
        match Self::read(recording)? {
            Some(programs) => Ok(programs),
            None => bail!("this input has no bytes: {}", why_no_bytes(recording)),
        }
    }

    pub fn bytes(&self) -> Bytes {
        let sections = self.all.iter().flat_map(|program| &program.contents.sections);
        sections.map(|section| (section.kind, section.size)).collect()
    }
}

fn names_of_outputs(recording: &Recording) -> HashSet<String> {
    let graph = recording.whole_graph().unwrap_or_default();
    let outputs = graph.output_ids().filter(|id| graph[id.command].kind == CommandKind::Recorded);
    let paths =
        outputs.flat_map(|id| graph[id].files()).map(|file| graph[file].path.to_string_lossy());
    paths.map(|path| source_name(&path).to_owned()).collect()
}

pub fn why_no_bytes(recording: &Recording) -> String {
    let artifacts = recording.artifacts();
    match (artifacts.iter().find(|artifact| artifact.header.problem.is_some()), artifacts) {
        (Some(unread), _) => format!("{} could not be read", unread.header.path),
        (None, [_, ..]) => "its objects get machine code only in a link with LTO; record that too".to_owned(),
        (None, []) => "the build left no program or object, or the recording is from a log or from \
                       before passdelta measured bytes; record it again, or name the program with --binary"
            .to_owned(),
    }
}

/// What `size --only` has chosen.
pub struct Only {
    pub(super) text: String,
    /// For each symbol, and for each origin.
    pub(super) symbols: Vec<bool>,
    pub(super) origins: Vec<bool>,
}

impl Program<'_> {
    /// Whether to list some bytes of this owner, which would be in a row of this name.
    pub fn selects(&self, owner: Owner, row: &str) -> bool {
        self.only.as_ref().is_none_or(|only| {
            row.contains(&only.text)
                || match owner {
                    Owner::Symbol(symbol) => only.symbols[symbol as usize],
                    Owner::Origin(origin) => only.origins[origin as usize],
                    Owner::Nobody => false,
                }
        })
    }
}
