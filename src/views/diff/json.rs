//! A comparison as JSON. docs/views.md lists the fields.

use passdelta::engine::module_info::IrKind;
use serde_json::{Value, json};

use crate::model::bytes::comparison::{ByteComparison, ByteDiff, Sizes};
use crate::model::comparison::{Comparison, FunctionDiff, FunctionStatus, UnitDiff};
use crate::model::contribution::Contribution;
use crate::model::gate::{Gate, Gates, Limit};
use crate::support::figures;
use crate::views::lazy_json::Json;

pub fn comparison<'a>(comparison: &'a Comparison, gates: &Gates, top: usize) -> Json<'a> {
    let names = |units: &[IrKind]| units.iter().map(|unit| unit.0).collect::<Value>();
    let mut fields = json!({
        "complete": comparison.old_is_complete && comparison.new_is_complete,
        "units_only_in_old": names(&comparison.only_old),
        "units_only_in_new": names(&comparison.only_new),
        "gate": gates.on_instructions.as_ref().map(gate),
    });
    let mut lists =
        vec![("units", Json::list(&comparison.units, usize::MAX, move |at| unit(at, top)))];
    if comparison.lacks_bytes != [true; 2] {
        let bytes = comparison.bytes.as_ref().map(|comparison| bytes(comparison, top));
        lists.push(("bytes", bytes.unwrap_or(Value::Null.into())));
    }
    if let Some(time) = &comparison.time {
        fields["time"] = json!(time);
    }
    if let Some(on_bytes) = &gates.on_bytes {
        fields["byte_gate"] = gate(on_bytes);
    }
    Json::object(fields, lists)
}

fn gate(gate: &Gate) -> Value {
    let mut fields =
        json!({ "limit": null, "passed": gate.is_passed(), "failures": gate.failures });
    match gate.limit {
        Limit::Percent(percent) => fields["limit"] = json!(percent),
        Limit::Bytes(bytes) => fields["limit_in_bytes"] = json!(bytes),
    }
    if let Some(caveat) = &gate.caveat {
        fields["caveat"] = json!(caveat);
    }
    fields
}

fn bytes(comparison: &ByteComparison, top: usize) -> Json<'_> {
    let diff = |diff: &ByteDiff| {
        let Sizes { bytes: [old, new], copies: [old_copies, new_copies] } = diff.sizes;
        json!({
            "name": diff.name,
            "old": old,
            "new": new,
            "change": diff.sizes.change(),
            "old_copies": old_copies,
            "new_copies": new_copies,
            "blame": diff.blame.as_deref(),
        })
    };
    let (old, new) = (comparison.old.total(), comparison.new.total());
    let fields = json!({
        "old": old,
        "new": new,
        "change": figures::difference(old, new),
        "percent": figures::percent(old, new),
        "by": comparison.key.name(),
    });
    let ByteComparison { artifacts, groups, generics, symbols, .. } = comparison;
    let lists = [
        ("artifacts", artifacts),
        ("groups", groups),
        ("generics", generics),
        ("symbols", symbols),
    ];
    Json::object(fields, lists.map(|(name, diffs)| (name, Json::list(diffs, top, diff))))
}

fn unit<'a>(unit: &'a UnitDiff, top: usize) -> Json<'a> {
    let (old, new) = (unit.old.size, unit.new.size);
    let mut fields = json!({
        "unit": unit.new.name.0,
        "old": old,
        "new": new,
        "change": figures::difference(old.end, new.end),
        "percent": figures::percent(old.end, new.end),
        "passes": unit.passes.iter().take(top).map(contribution).collect::<Value>(),
    });
    if unit.counted_once != [old.end, new.end] {
        fields["counted_once"] =
            json!({ "old": unit.counted_once[0], "new": unit.counted_once[1] });
    }
    Json::object(
        fields,
        [
            ("functions", Json::list(&unit.functions, top, function)),
            ("generics", Json::list(&unit.generics, top, function)),
        ],
    )
}

fn contribution(contribution: &Contribution) -> Value {
    json!({ "pass": *contribution.pass, "old": contribution.old, "new": contribution.new, "change": contribution.change() })
}

fn function(function: &FunctionDiff) -> Value {
    json!({
        "name": function.name,
        "file": function.file,
        "status": match function.status {
            FunctionStatus::Grew => "grew",
            FunctionStatus::Shrank => "shrank",
            FunctionStatus::Appeared => "appeared",
            FunctionStatus::Vanished => "vanished",
        },
        "old": function.old,
        "new": function.new,
        "change": function.change(),
        "old_instances": function.instances.0,
        "new_instances": function.instances.1,
        "blame": contribution(&function.blame),
        "moved_code_changed_by": function.origin.as_ref().map(contribution),
    })
}
