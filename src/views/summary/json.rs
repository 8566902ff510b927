//! The summary as JSON. docs/reference/views.md lists the fields.

use serde_json::{Value, json};

use crate::model::function::FunctionSummary;
use crate::model::generics::Generic;
use crate::model::growth::Name;
use crate::model::summary::{IrKindSummary, Summary};
use crate::model::time::runs::SlowRun;
use crate::model::totals::PassTotals;
use crate::views::{byte_tables, phrases, regions, retained, time};

/// With at most `top` generics, and as many rows of bytes.
pub fn summary(summary: &Summary, top: usize) -> Value {
    let mut fields = json!({
        "complete": summary.is_complete,
        "units": summary.units.iter().map(|summary| unit(summary, top)).collect::<Value>(),
        "slowest_runs": summary.slowest.iter().map(slow_run).collect::<Value>(),
    });
    if let Some(programs) = &summary.programs {
        fields["bytes"] = byte_tables::as_json(programs, top);
        fields["regions"] = regions::as_json(programs.recording);
        fields["bytes"]["references"] = retained::keepers_as_json(retained::keepers(programs, top));
    }
    if let Some(build) = &summary.time {
        fields["time"] = time::json::totals(Some(build));
    }
    fields
}

fn unit(unit: &IrKindSummary, top: usize) -> Value {
    let totals_by_name = |key: &str, totals_by_name: &[(Name, PassTotals)]| -> Value {
        let named = |(name, sums): &(Name, PassTotals)| {
            let mut fields = totals(unit, sums);
            fields[key] = json!(**name);
            if key == "pass" {
                fields["lasting"] = json!(sums.lasting());
            }
            fields
        };
        totals_by_name.iter().map(named).collect()
    };
    json!({
        "unit": unit.name.0,
        "modules": unit.modules.len(),
        "start": unit.size.start,
        "peak": unit.size.peak,
        "end": unit.size.end,
        "total": totals(unit, &unit.totals),
        "merged_loop_passes": unit.has_merged_loop_passes(),
        "passes": totals_by_name("pass", &unit.passes),
        "stages": totals_by_name("stage", &unit.stages),
        "functions": unit.functions.iter().map(function).collect::<Value>(),
        "arrived_large": unit.arrivals.iter().map(function).collect::<Value>(),
        "generics": unit.generics.iter().take(top).map(generic).collect::<Value>(),
        "slowest_runs": unit.slowest.iter().map(slow_run).collect::<Value>(),
    })
}

fn totals(unit: &IrKindSummary, totals: &PassTotals) -> Value {
    json!({
        "added": totals.flow.added,
        "removed": totals.flow.removed,
        "net": totals.net(),
        "moved": totals.flow.moved,
        "duration": totals.wall,
        "cpu": totals.cpu,
        "runs": totals.runs,
        "unchanged_runs": unit.idle_runs(totals),
    })
}

pub fn function(summary: &FunctionSummary) -> Value {
    let mut fields = json!({
        "name": summary.name.full,
        "symbol": summary.symbol,
        "module": summary.module.label,
        "start": summary.size.start,
        "peak": summary.size.peak,
        "end": summary.size.end,
        "change": summary.size.growth(),
        "moved_in": summary.moved_in,
        "duration": summary.wall,
        "cpu": summary.cpu,
        "blame": summary.growth_by_pass.most_added(),
        "moved_code_grown_by": summary.origin(),
        "inlined_callees": summary.callees.iter().take(phrases::CALLEES_NAMED).collect::<Vec<_>>(),
    });
    if let Some(fate) = summary.fate {
        fields["fate"] = json!(fate.name());
        fields["bytes"] = json!(fate.bytes());
    }
    fields
}

pub fn generic(generic: &Generic) -> Value {
    json!({
        "name": generic.name,
        "instances": generic.instances,
        "start": generic.size.start,
        "end": generic.size.end,
        "change": generic.size.growth(),
        "blame": generic.growth_by_pass.most_added(),
    })
}

pub fn slow_run(run: &SlowRun) -> Value {
    json!({
        "pass": *run.pass,
        "pass_number": run.number,
        "module": run.module,
        "function": run.functions.first(),
        "functions": run.functions,
        "duration": run.wall.unwrap_or(run.cost.cpu()),
        "cpu": run.cost.cpu(),
        "samples": run.cost.sampled().map(|_| run.cost.samples),
        "instructions": run.instructions,
        "grown_by": run.grown_by,
    })
}
