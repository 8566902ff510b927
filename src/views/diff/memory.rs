//! What `diff` says of RAM, stack frames and the size on disk.

use serde_json::{Value, json};

use crate::model::bytes::comparison::ByteComparison;
use crate::model::memory::comparison::{FrameChange, MemoryComparison, SizeChange, Total};
use crate::support::figures::{self, change, count, difference};
use crate::views::regions;
use crate::views::text_table::TextTable;

const SECTIONS_NAMED: usize = 3;
/// Growth of the file that is not loaded is worth a line from one part in this many on, and from
/// this many bytes.
const NOTABLE_PART: u64 = 100;
const NOTABLE_BYTES: u64 = 1024;

fn total_text(total: &Total) -> String {
    format!(
        "{} → {} ({})",
        count(total.old),
        count(total.new),
        figures::growth(total.old, total.new)
    )
}

/// `None` if only padding has changed.
pub fn ram_sentence(memory: &MemoryComparison) -> Option<String> {
    let ([old, new], mut text) = (memory.used_ram(), total_text(&memory.ram));
    let padding = difference(memory.ram_padding[0], memory.ram_padding[1]);
    text.extend(
        (padding != 0).then(|| format!(", of which {} only fills a page", change(padding))),
    );
    (old != new).then_some(text)
}

/// `None` unless the file grew, and its loaded bytes do not account for that.
pub fn file_sentence(memory: &MemoryComparison, bytes: &ByteComparison) -> Option<String> {
    let file = memory.file.as_ref().filter(|file| file.new > file.old)?;
    let loaded = difference(bytes.old.total(), bytes.new.total());
    let rest = difference(file.old, file.new).saturating_sub(loaded);
    let how = match loaded {
        ..=0 => "although the loaded bytes did not grow",
        _ if rest > loaded && rest.unsigned_abs() >= NOTABLE_BYTES.max(file.old / NOTABLE_PART) => {
            "mostly in what is not loaded"
        }
        _ => return None,
    };
    let grown = file.parts.iter().filter(|part| part.change > 0).take(SECTIONS_NAMED);
    let grown: Vec<_> =
        grown.map(|part| format!("{} {}", part.name, change(part.change))).collect();
    Some(format!("{}, {how}: {}", total_text(file), grown.join(", ")))
}

pub fn variables_table(variables: &[SizeChange], top: usize) -> TextTable {
    let mut table = TextTable::new(&["Variable in RAM", ">old", ">new", ">change"]);
    for own in variables.iter().take(top) {
        table.row([own.name.clone(), count(own.old), count(own.new), change(own.change)]);
    }
    table
}

pub fn frames_table(frames: &[FrameChange], top: usize) -> TextTable {
    let mut table = TextTable::new(&["Stack frame", ">old", ">new", ">change", "note"]);
    for own in frames.iter().take(top) {
        let [old, new] = [own.old, own.new].map(|side| side.map(count).unwrap_or_default());
        let note = if own.became_dynamic { "now grows at run time" } else { "" };
        table.row([own.name.clone(), old, new, change(own.change), note.to_owned()]);
    }
    table
}

fn total_as_json(total: &Total, parts: &str, top: usize) -> Value {
    json!({
        "old": total.old,
        "new": total.new,
        "change": difference(total.old, total.new),
        "percent": figures::percent(total.old, total.new),
        parts: total.parts[..top.min(total.parts.len())],
    })
}

pub fn add_to_json(
    fields: &mut Value,
    memory: &MemoryComparison,
    bytes: &ByteComparison,
    top: usize,
) {
    fields["regions"] = json!(memory.regions);
    fields["region_verdicts"] = json!(regions::verdicts(&memory.regions));
    fields["ram"] = total_as_json(&memory.ram, "variables", top);
    fields["frames"] =
        json!(memory.frames.as_ref().map(|own| &own.changes[..top.min(own.changes.len())]));
    fields["file"] = Value::Null;
    if let Some(file) = &memory.file {
        fields["file"] = total_as_json(file, "sections", top);
        fields["file"]["text"] = json!(file_sentence(memory, bytes));
    }
}
