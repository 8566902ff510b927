//! The memory regions with which `size`, `summary`, `diff`, `try` and `advise` lead.

use serde_json::{Value, json};

use super::text_table::{NAME_CHARS, TextTable};
use crate::artifacts::regions::Region;
use crate::model::memory::regions::{self, ArtifactRegion, RegionChange, RegionUse};
use crate::recording::Recording;
use crate::rerun::plan::Plan;
use crate::rerun::sizes::Sizes;
use crate::support::figures::{change, count, counted, difference};
use crate::support::message::printable;

fn overflow_sentence(artifact: &str, region: &str, over: u64) -> String {
    let [artifact, region] = [artifact, region].map(|name| printable(name, NAME_CHARS));
    format!("{artifact} does not fit: {region} is over by {}.", counted(over, "byte"))
}

fn share(used: u64, limit: u64) -> String {
    let share = Region { name: String::new(), used, limit }.share();
    share.map(|percent| format!("{percent:.2}%")).unwrap_or_default()
}

pub fn overflows(recording: &Recording) -> Vec<String> {
    let all = regions::all(recording).into_iter().filter(|own| own.region.excess() > 0);
    all.map(|own| overflow_sentence(own.artifact, &own.region.name, own.region.excess())).collect()
}

/// Empty if there are none. Otherwise it ends in an empty line.
pub fn text(recording: &Recording) -> String {
    let all = regions::all(recording);
    if all.is_empty() {
        return String::new();
    }
    let mut text: String =
        overflows(recording).into_iter().map(|sentence| sentence + "\n").collect();
    if !text.is_empty() {
        text += "Its link failed. All figures are for the image that it would have made.\n\n";
    }
    let mut table = TextTable::new(&["Region", ">used", ">limit", ">share", "artifact"]);
    for ArtifactRegion { artifact, region } in &all {
        let artifact = if regions::has_one_artifact(&all) { "" } else { artifact };
        table.row([
            region.name.clone(),
            count(region.used),
            count(region.limit),
            share(region.used, region.limit),
            artifact.to_owned(),
        ]);
    }
    text + &table.text() + "\n"
}

pub fn as_json(recording: &Recording) -> Value {
    let fields = |ArtifactRegion { artifact, region }| {
        json!({
            "artifact": artifact,
            "name": region.name,
            "used": region.used,
            "limit": region.limit,
            "share": region.share(),
            "over": region.excess(),
        })
    };
    regions::all(recording).into_iter().map(fields).collect()
}

pub fn of_rerun<'s>(plan: &'s Plan, old: &'s Sizes, new: &'s Sizes) -> Vec<RegionChange> {
    let [old, new] = [old, new].map(|side| {
        let mut all = Vec::new();
        for (product, regions) in plan.products.iter().zip(&side.regions) {
            all.extend(
                regions.iter().map(|region| ArtifactRegion { artifact: &product.label, region }),
            );
        }
        all
    });
    regions::changes(&old, &new)
}

/// For each region that overflows on either side.
pub fn verdicts(changes: &[RegionChange]) -> Vec<String> {
    let verdict = |RegionChange { artifact, name, old, new }: &RegionChange| match (old, (*new)?) {
        (_, RegionUse { over: over @ 1.., .. }) => Some(overflow_sentence(artifact, name, over)),
        (Some(RegionUse { over: 1.., .. }), RegionUse { used, limit, .. }) => Some(format!(
            "{} now has {} to spare.",
            printable(name, NAME_CHARS),
            counted(limit - used, "byte")
        )),
        _ => None,
    };
    changes.iter().filter_map(verdict).collect()
}

pub fn changes_table(changes: &[RegionChange]) -> TextTable {
    let mut table =
        TextTable::new(&["Region", ">old", ">new", ">change", ">limit", ">share", "artifact"]);
    let has_several = changes.iter().any(|own| own.artifact != changes[0].artifact);
    for RegionChange { artifact, name, old, new } in changes {
        let used = |side: &Option<RegionUse>| side.map(|own| count(own.used)).unwrap_or_default();
        let limits: Vec<_> = old.iter().chain(new).map(|side| count(side.limit)).collect();
        table.row([
            name.clone(),
            used(old),
            used(new),
            old.zip(*new)
                .map(|(old, new)| change(difference(old.used, new.used)))
                .unwrap_or_default(),
            if limits.first() == limits.last() { limits[0].clone() } else { limits.join(" → ") },
            new.map(|new| share(new.used, new.limit)).unwrap_or_default(),
            if has_several { artifact.clone() } else { String::new() },
        ]);
    }
    table
}

/// Empty if there are none. Otherwise it ends in an empty line.
pub fn changes_text(changes: &[RegionChange]) -> String {
    let verdicts: String = verdicts(changes).into_iter().map(|sentence| sentence + "\n").collect();
    let parts = [verdicts, changes_table(changes).text()];
    parts.into_iter().filter(|part| !part.is_empty()).map(|part| part + "\n").collect()
}
