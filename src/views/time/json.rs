//! The JSON of `time`. docs/reference/time.md lists its fields.

use serde_json::{Value, json};

use crate::model::time::account::{TimeAccount, WholeBuild};
use crate::model::time::build::{BuildTime, Compile, PHASES};
use crate::model::time::critical_path::{CriticalPath, PathStep};
use crate::model::time::rankings::Code;
use crate::model::time::runs::{Cost, SlowRun};

/// `cpu`, `wall` and `phases`.
pub fn totals(build: Option<&BuildTime>) -> Value {
    let phases = |build: &BuildTime| {
        build.parts().iter().map(|part| (part.key, part.cpu)).collect::<Value>()
    };
    json!({
        "cpu": build.map(|build| build.cpu),
        "wall": build.map(|build| build.wall),
        "phases": build.map(phases),
    })
}

pub fn compile(compile: &Compile, build: &BuildTime) -> Value {
    let mut fields = json!({
        "name": compile.name,
        "cpu": compile.cpu,
        "wall": compile.process.wall,
        "start": compile.process.start.saturating_sub(build.start),
        "peak_memory": compile.process.peak_memory,
    });
    for ((key, _), cpu) in PHASES.iter().zip(compile.phases) {
        fields[key] = json!(cpu);
    }
    fields
}

fn samples(cost: Cost) -> Option<u64> {
    cost.sampled().map(|_| cost.samples)
}

fn code((name, code): &(String, Code)) -> Value {
    json!({
        "name": name,
        "instances": code.instances,
        "instructions": code.instructions,
        "cpu": code.cost.cpu(),
        "sampled_cpu": code.cost.sampled(),
    })
}

fn run(run: &SlowRun) -> Value {
    json!({
        "pass": *run.pass,
        "function": (!run.functions.is_empty()).then(|| run.functions.join(", ")),
        "functions": run.functions,
        "module": run.module,
        "duration": run.cost.cpu(),
        "samples": samples(run.cost),
        "instructions": run.instructions,
        "grown_by": run.grown_by,
    })
}

fn critical_path(path: &CriticalPath, build: &BuildTime) -> Value {
    let step = |PathStep { name, wall }: &PathStep| json!({ "name": name, "wall": wall });
    json!({
        "wall": path.wall,
        "useful_cores": path.useful_cores(build.cpu),
        "steps": path.steps.iter().map(step).collect::<Value>(),
    })
}

pub fn account(account: &TimeAccount) -> Value {
    let TimeAccount { rankings, not_measured, is_complete, .. } = account;
    let (whole, build) = (account.build.as_ref(), account.build.as_ref().map(|whole| &whole.time));
    let pass = |(name, cost): &(String, Cost)| json!({ "pass": name, "cpu": cost.cpu(), "samples": samples(*cost) });
    let subtotals = |WholeBuild { subtotals, .. }: &WholeBuild| json!({ "lto": subtotals.lto, "build_tools": subtotals.build_tools });
    let path = |whole: &WholeBuild| Some(critical_path(whole.critical_path.as_ref()?, &whole.time));
    let mut fields = totals(build);
    fields["complete"] = json!(is_complete);
    fields["subtotals"] = json!(whole.map(subtotals));
    fields["cores"] = json!(build.and_then(|build| build.cores));
    fields["idle_cores"] = json!(build.and_then(BuildTime::idle_cores));
    fields["critical_path"] = json!(whole.and_then(path));
    fields["compiles"] = build
        .iter()
        .flat_map(|build| build.compiles.iter().map(|each| compile(each, build)))
        .collect();
    fields["passes"] = rankings.passes.iter().map(pass).collect();
    fields["functions"] = rankings.functions.iter().map(code).collect();
    fields["generics"] = rankings.generics.iter().map(code).collect();
    fields["slowest_runs"] = rankings.runs.iter().map(run).collect();
    fields["not_measured"] = json!(not_measured);
    fields
}
