//! The change in regions, RAM, stack frames and files between two builds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::regions::{self, RegionChange};
use super::stack;
use crate::artifacts::contents::Kind;
use crate::artifacts::file_parts::PartKind;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, readable};
use crate::support::{figures, symbols};

#[derive(Serialize)]
pub struct SizeChange {
    pub name: String,
    pub old: u64,
    pub new: u64,
    pub change: i64,
}

#[derive(Serialize)]
pub struct FrameChange {
    pub name: String,
    /// The frame's size in each build. `None` where the build has no such function.
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub change: i64,
    /// Only in the new build does the frame take an amount that the running program decides.
    pub became_dynamic: bool,
}

/// A total, and the parts of it that changed. The largest change comes first.
pub struct Total {
    pub old: u64,
    pub new: u64,
    pub parts: Vec<SizeChange>,
}

pub struct Frames {
    pub largest_old: u64,
    /// The largest change comes first.
    pub changes: Vec<FrameChange>,
}

pub struct MemoryComparison {
    pub regions: Vec<RegionChange>,
    pub ram: Total,
    /// How much of the old and the new RAM only fills up a page that becomes read-only.
    pub ram_padding: [u64; 2],
    /// `None` if the frames of either build were not measured.
    pub frames: Option<Frames>,
    /// The size on disk. Its parts are the sections that are not loaded.
    pub file: Option<Total>,
}

type Sizes = BTreeMap<String, u64>;

fn changes(old: &Sizes, new: &Sizes) -> Vec<SizeChange> {
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let change = |name: &String| {
        let [old, new] = [old, new].map(|side| side.get(name).copied().unwrap_or(0));
        (old != new).then(|| SizeChange {
            name: name.clone(),
            old,
            new,
            change: figures::difference(old, new),
        })
    };
    let mut all: Vec<_> = names.filter_map(change).collect();
    all.sort_by_key(|own| Reverse(own.change.abs()));
    all
}

/// The size of the padding that lld and mold add. It is whatever is left of a page, so any change
/// of code alters it.
fn relro_padding(programs: &Programs) -> u64 {
    let sections = programs.all.iter().flat_map(|program| &program.contents.sections);
    sections
        .filter(|section| section.kind == Kind::Bss && section.name == ".relro_padding")
        .map(|section| section.size)
        .sum()
}

fn variables(programs: &Programs) -> Sizes {
    let mut sizes = Sizes::new();
    for row in programs.ram_rows(Key::Symbol) {
        *sizes.entry(symbols::without_clone_marks(&row.name()).to_owned()).or_default() +=
            row.bytes.ram();
    }
    sizes
}

/// The length of all files, and their parts that are not loaded.
fn files(programs: &Programs) -> Option<(u64, Sizes)> {
    let (mut total, mut unloaded) = (0_u64, Sizes::new());
    for program in &programs.all {
        for part in Some(&program.artifact.header.file_parts).filter(|parts| !parts.is_empty())? {
            total = total.saturating_add(part.bytes);
            if part.kind != PartKind::Loaded {
                let sum = unloaded.entry(part.name.clone()).or_default();
                *sum = sum.saturating_add(part.bytes);
            }
        }
    }
    Some((total, unloaded))
}

/// The functions of one name, such as instances, clones and static functions.
#[derive(Default)]
struct Namesakes {
    /// The sizes of their frames, the largest first.
    frames: Vec<u64>,
    is_dynamic: bool,
}

fn frames_by_name(programs: &Programs) -> Option<BTreeMap<String, Namesakes>> {
    let mut all: BTreeMap<String, Namesakes> = BTreeMap::new();
    for contents in programs.all.iter().map(|program| &program.contents) {
        if stack::why_no_frames(contents).is_some() {
            return None;
        }
        for frame in contents.frames.iter().flatten() {
            let name = readable(&contents.symbols[frame.symbol as usize].name);
            let namesakes = all.entry(symbols::without_clone_marks(&name).to_owned()).or_default();
            namesakes.frames.push(frame.bytes);
            namesakes.is_dynamic |= frame.is_dynamic;
        }
    }
    for namesakes in all.values_mut() {
        namesakes.frames.sort_unstable_by(|a, b| b.cmp(a));
    }
    Some(all)
}

/// Pairs the functions of one name by the rank of their frames. The pair that grew most, or else
/// shrank most, stands for them all.
fn frame_change(name: &str, old: &Namesakes, new: &Namesakes) -> Option<FrameChange> {
    let became_dynamic = new.is_dynamic && !old.is_dynamic;
    let pair = |rank: usize| {
        let [old, new] = [old, new].map(|side| side.frames.get(rank).copied());
        let change = figures::difference(old.unwrap_or(0), new.unwrap_or(0));
        FrameChange { name: name.to_owned(), old, new, change, became_dynamic }
    };
    let pairs = (0..old.frames.len().min(new.frames.len()).max(1)).map(pair);
    pairs
        .max_by_key(|own| (own.change > 0, own.change.abs()))
        .filter(|own| own.change != 0 || became_dynamic)
}

fn frames(old: &Programs, new: &Programs) -> Option<Frames> {
    let (old, new, none) = (frames_by_name(old)?, frames_by_name(new)?, Namesakes::default());
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let change = |name: &String| {
        frame_change(name, old.get(name).unwrap_or(&none), new.get(name).unwrap_or(&none))
    };
    let mut changes: Vec<_> = names.filter_map(change).collect();
    changes.sort_by_key(|own| Reverse((own.became_dynamic, own.change.abs())));
    let largest_old = old.values().flat_map(|namesakes| namesakes.frames.first()).max();
    Some(Frames { largest_old: largest_old.copied().unwrap_or(0), changes })
}

impl MemoryComparison {
    /// The old and the new RAM, without `ram_padding`.
    pub fn used_ram(&self) -> [u64; 2] {
        [self.ram.old - self.ram_padding[0], self.ram.new - self.ram_padding[1]]
    }

    pub fn new(old: &Programs, new: &Programs) -> Self {
        let file = files(old).zip(files(new)).map(|((old, old_parts), (new, new_parts))| Total {
            old,
            new,
            parts: changes(&old_parts, &new_parts),
        });
        Self {
            regions: regions::changes(&regions::all(old.recording), &regions::all(new.recording)),
            ram: Total {
                old: old.bytes().ram(),
                new: new.bytes().ram(),
                parts: changes(&variables(old), &variables(new)),
            },
            ram_padding: [old, new].map(relro_padding),
            frames: frames(old, new),
            file,
        }
    }
}
