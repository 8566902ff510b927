//! A comparison as JSON. docs/reference/diff.md lists the fields.

use passdelta::engine::module_info::IrKind;
use serde_json::{Value, json};

use super::{account, memory};
use crate::model::bytes::comparison::{ByteComparison, ByteDiff, Sizes};
use crate::model::causes::CauseTotal;
use crate::model::causes::cause::Cause;
use crate::model::comparison::{Comparison, FunctionDiff, FunctionStatus, UnitDiff};
use crate::model::contribution::Contribution;
use crate::model::gate::{Gate, Gates, Limit};
use crate::rerun::confirm::{Confirmation, Verdict};
use crate::support::figures;
use crate::views::lazy_json::Json;

pub fn comparison<'a>(
    comparison: &'a Comparison,
    gates: &Gates,
    confirmation: Option<&Confirmation>,
    top: usize,
) -> Json<'a> {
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
    fields["inputs"] = json!(comparison.inputs);
    let sentence = |line: account::Line| format!("{}: {}", line.heading, line.text);
    fields["inputs"]["lines"] =
        account::inputs(&comparison.inputs, top).into_iter().map(sentence).collect();
    if let Some(causes) = &comparison.causes {
        let totals = causes.totals(&comparison.inputs);
        fields["causes"] =
            totals.iter().map(|total| cause_total(total, confirmation, top)).collect();
        let changed =
            causes.by_symbol.iter().filter(|(_, symbol)| symbol.has_other_content).take(top);
        fields["same_size_changes"] = changed.map(|(name, symbol)| json!({ "name": name, "bytes": symbol.bytes, "cause": cause(&symbol.cause) })).collect();
    }
    if let Some(Confirmation { optimizations, obstacle, .. }) = confirmation {
        let with_text = |own| {
            let mut fields = json!(own);
            fields["text"] = json!(sentence(account::optimization(own)));
            fields
        };
        fields["optimizations"] = optimizations.iter().take(top).map(with_text).collect();
        fields["not_confirmed_because"] = json!(obstacle);
    }
    if let Some(on_change) = &gates.on_change {
        fields["change_gate"] =
            json!({ "passed": on_change.is_passed(), "failures": on_change.failures });
    }
    if let Some(time) = &comparison.time {
        fields["time"] = json!(time);
    }
    if let Some((own, bytes)) = comparison.memory.as_ref().zip(comparison.bytes.as_ref()) {
        memory::add_to_json(&mut fields, own, bytes, top);
    }
    for (name, own) in [
        ("byte_gate", &gates.on_bytes),
        ("ram_gate", &gates.on_ram),
        ("stack_gate", &gates.on_stack),
    ] {
        if let Some(own) = own {
            fields[name] = gate(own);
        }
    }
    Json::object(fields, lists)
}

fn cause(cause: &Cause) -> Value {
    json!({ "kind": cause.kind, "subject": cause.subject, "pass": cause.pass(), "text": cause.text() })
}

fn cause_total(total: &CauseTotal, confirmation: Option<&Confirmation>, top: usize) -> Value {
    let verdict = confirmation.and_then(|all| all.verdicts.get(total.cause.pass()?));
    let (confirmed, explained) = match verdict {
        Some(&Verdict::Measured { explained, is_confirmed }) => {
            (Some(is_confirmed), Some(explained))
        }
        _ => (None, None),
    };
    json!({
        "cause": cause(&total.cause),
        "change": total.change,
        "symbols": total.symbols[..top.min(total.symbols.len())],
        "text": account::sentence(total, confirmation),
        "confirmed": confirmed,
        "explained": explained,
    })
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
            "blame": diff.cause.as_ref().and_then(Cause::blame),
            "cause": diff.cause.as_ref().map(cause),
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
