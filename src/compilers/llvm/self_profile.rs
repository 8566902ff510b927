//! Turns rustc's own profile into the phases of its front end, and the items that took longest.
//!
//! The phases are the timers that `-Ztime-passes` prints. MIR has no timer there, since rustc
//! optimizes a body when another phase first asks for it. So its queries are taken out of those phases.

use std::fs;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::profile_file::{ProfileFile, SEPARATOR};
use crate::artifacts::file;
use crate::compilers::timers::{self, Item, ItemKind, Report, Span, Timers, Timings};

pub const TIMERS: Timers = Timers {
    flags: |folder| {
        let events = "generic-activity,query-provider,query-keys,function-args";
        vec![format!("-Zself-profile={folder}"), format!("-Zself-profile-events={events}")]
    },
    // It changes the crate's symbols, which does no harm to a compile whose output is thrown away.
    variables: &[("RUSTC_BOOTSTRAP", "1")],
    is_threaded: true,
    read,
};

const EXPANSION: &str = "expansion";
const TYPE_CHECKING: &str = "type checking";
const BORROW_CHECKING: &str = "borrow checking";
const MIR: &str = "MIR optimization";
const MONOMORPHIZATION: &str = "monomorphization";
/// The time in which rustc names the items of its profile.
const OVERHEAD: &str = "self_profile_alloc_query_strings";
const LABEL_BYTES: usize = 64;
const NAME_BYTES: usize = 2000;
/// An item that takes fewer nanoseconds is not named.
const LEAST_ITEM_TIME: u64 = 100_000;

fn phase_of(label: &str) -> Option<&'static str> {
    Some(match label {
        "parse_crate" | "macro_expand_crate" => EXPANSION,
        "resolve_crate" => "name resolution",
        "type_check_crate" => TYPE_CHECKING,
        "MIR_borrow_checking" => BORROW_CHECKING,
        "optimized_mir" => MIR,
        "monomorphization_collector_root_collections"
        | "monomorphization_collector_graph_walk"
        | "partition_and_assert_distinct_symbols" => MONOMORPHIZATION,
        "misc_checking_1" | "misc_checking_3" => "lints and other checks",
        "generate_crate_metadata" => "writing metadata",
        "codegen_module" => "making LLVM IR",
        "LLVM_fat_lto_build_monolithic_module"
        | "LLVM_thin_lto_global_analysis"
        | "LLVM_thin_lto_import" => "merging modules for LTO",
        OVERHEAD => OVERHEAD,
        _ => return None,
    })
}

/// The phase of the work that this kind of event does on one item.
fn phase_of_item(label: &str) -> Option<&'static str> {
    Some(match label {
        "expand_proc_macro" | "expand_derive_proc_macro_outer" => EXPANSION,
        "typeck" | "check_well_formed" => TYPE_CHECKING,
        "mir_borrowck" => BORROW_CHECKING,
        "optimized_mir" => MIR,
        "items_of_instance" => MONOMORPHIZATION,
        "eval_to_allocation_raw" | "eval_static_initializer" => "evaluating constants",
        _ => return None,
    })
}

#[derive(Default)]
struct Thread {
    phases: Vec<Span<&'static str>>,
    items: Vec<Span<ItemEvent>>,
}

struct ItemEvent {
    id: u64,
    phase: &'static str,
}

/// rustc prints some keys as it would for debugging. Those have the item's path after a `~`, as in
/// `DefId(0:7 ~ app[1f2e]::main)`.
fn item_name(key: &str) -> String {
    let Some((_, rest)) = key.split_once(" ~ ") else { return key.to_owned() };
    let path = rest.split(')').next().unwrap_or(rest);
    let around_hash =
        path.split_once('[').and_then(|(name, rest)| Some((name, rest.split_once(']')?.1)));
    around_hash.map_or(path.to_owned(), |(name, rest)| format!("{name}{rest}"))
}

fn read(report: &Report) -> Result<Timings> {
    let path = fs::read_dir(report.folder)?.next().context("rustc wrote no profile")??.path();
    let content = file::map(&path)?;
    let profile = ProfileFile::parse(&content)?;
    let mut threads: HashMap<u64, Thread> = HashMap::default();
    for interval in profile.intervals() {
        let text = profile.text(interval.id, LABEL_BYTES);
        let label = text.split(SEPARATOR).next().unwrap_or_default();
        let (start, end) = (interval.start, interval.end);
        let thread = threads.entry(interval.thread).or_default();
        thread.phases.extend(phase_of(label).map(|label| Span { start, end, label }));
        let event = phase_of_item(label).map(|phase| ItemEvent { id: interval.id, phase });
        thread.items.extend(event.map(|label| Span { start, end, label }));
    }
    let mut timings = Timings::default();
    for thread in threads.into_values() {
        timers::walk_nested(thread.phases, |span, _, own_time| {
            *timings.phases.entry(span.label.to_owned()).or_default() += own_time;
        });
        timers::walk_nested(thread.items, |span, _, wall| {
            let text = (wall >= LEAST_ITEM_TIME).then(|| profile.text(span.label.id, NAME_BYTES));
            if let Some(key) = text.as_ref().and_then(|text| text.split(SEPARATOR).nth(1)) {
                let item = Item::new(ItemKind::RustItem, item_name(key), wall);
                timings.items.push(Item { phase: Some(span.label.phase), ..item });
            }
        });
    }
    timings.overhead = timings.phases.remove(OVERHEAD).unwrap_or(0);
    Ok(timings)
}
