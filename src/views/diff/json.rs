//! A comparison as JSON. docs/views.md lists the fields.

use passdelta::engine::module_info::Unit;
use serde_json::{Value, json};

use crate::model::comparison::{Comparison, Contribution, FunctionDiff, FunctionStatus, UnitDiff};
use crate::model::gate::Gate;
use crate::support::figures;

pub fn comparison(comparison: &Comparison, gate: Option<&Gate>, top: usize) -> Value {
    let names = |units: &[Unit]| units.iter().map(|unit| unit.0).collect::<Value>();
    json!({
        "complete": comparison.old_is_complete && comparison.new_is_complete,
        "units": comparison.units.iter().map(|diff| unit(diff, top)).collect::<Value>(),
        "units_only_in_old": names(&comparison.only_old),
        "units_only_in_new": names(&comparison.only_new),
        "gate": gate.map(|gate| json!({
            "limit": gate.limit,
            "passed": gate.is_passed(),
            "failures": gate.failures,
        })),
    })
}

fn unit(unit: &UnitDiff, top: usize) -> Value {
    let (old, new) = (unit.old.size, unit.new.size);
    json!({
        "unit": unit.new.name.0,
        "old": old,
        "new": new,
        "change": figures::difference(old.end, new.end),
        "percent": figures::percent(old.end, new.end),
        "passes": unit.passes.iter().take(top).map(contribution).collect::<Value>(),
        "functions": unit.functions.iter().take(top).map(function).collect::<Value>(),
    })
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
