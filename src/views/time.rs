//! `time`: where the build's CPU time went.

use std::io::Write;

use anyhow::{Result, ensure};
use passdelta::engine::capture::Capture;
use serde_json::{Value, json};

use super::phrases;
use super::text_table::TextTable;
use crate::model::time::build::{BuildTime, Compile, PHASES};
use crate::model::time::rankings::{Code, Cost, LEAST_SAMPLES, Rankings, Run};
use crate::recording::Recording;
use crate::support::figures::{count, counted};
use crate::support::message::duration;

const TOP: usize = 8;
const JSON_TOP: usize = 20;

pub struct Options {
    pub json: bool,
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let build = BuildTime::of(recording);
    ensure!(
        build.is_some() || recording.captured(Capture::Times),
        "this input has no times; record the build: passdelta --record DIR -- COMMAND"
    );
    let top = options.top.unwrap_or(if options.json { JSON_TOP } else { TOP });
    let rankings = Rankings::of(recording, top)?;
    let text = match options.json {
        true => format!("{:#}\n", as_json(recording, build.as_ref(), &rankings)?),
        false => as_text(recording, build.as_ref(), &rankings, top),
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// The build's time and its phases.
pub fn headline(build: &BuildTime) -> String {
    let parts = build.parts().into_iter().filter(|&(.., cpu)| cpu > 0 && cpu >= build.cpu / 100);
    let parts: Vec<_> = parts.map(|(_, title, cpu)| format!("{title} {}", duration(cpu))).collect();
    format!("{} of CPU in {}: {}\n", duration(build.cpu), duration(build.wall), parts.join(", "))
}

/// What the figures leave out.
pub fn not_measured(recording: &Recording, build: Option<&BuildTime>) -> Vec<String> {
    let Some(build) = build else {
        return vec!["the build's time, its phases and machine passes: this input has only the optimizer's passes".into()];
    };
    let compiles =
        |wanted: fn(&Compile) -> bool| build.compiles.iter().filter(|at| wanted(at)).count() as u64;
    let untimed = recording.modules().iter().filter(|module| !module.info.captured(Capture::Times));
    let untimed = untimed
        .filter(|module| module.info.get(passdelta::engine::module_info::fact::PART).is_none());
    let all = [
        (
            compiles(|at| at.phases.contains(&None)),
            "the phases of",
            "compile",
            "without a probe, stopped in a pass, or linking with LTO unsampled",
        ),
        (
            compiles(|at| at.process.is_build_tool),
            "the passes of",
            "crate",
            "that only the build runs",
        ),
        (untimed.count() as u64, "the passes of", "module", "read from dumps"),
    ];
    let processes = recording.times().iter().flat_map(|run| &run.processes);
    let unsampled = processes.filter(|process| process.is_unsampled).count() as u64;
    let unsampled = (unsampled, "the machine passes of", "compile", "without sampling");
    let some = all.into_iter().chain([unsampled]).filter(|&(number, ..)| number > 0);
    some.map(|(number, what, noun, which)| format!("{what} {} {which}", counted(number, noun)))
        .collect()
}

fn as_text(
    recording: &Recording,
    build: Option<&BuildTime>,
    rankings: &Rankings,
    top: usize,
) -> String {
    let mut parts = Vec::new();
    parts.extend(build.into_iter().flat_map(|build| [headline(build), compiles(build, top)]));
    let sampled = |cost: Cost| cost.sampled().map(|cpu| format!("~{}", duration(cpu)));
    let either =
        |cost: Cost| sampled(cost).filter(|_| cost.measured == 0).unwrap_or(duration(cost.cpu()));

    let mut passes = TextTable::new(&["Pass", ">CPU", ">of the build"]);
    for (name, cost) in &rankings.passes {
        let share =
            build.map(|at| format!("{:.1}%", 100.0 * cost.cpu() as f64 / at.cpu.max(1) as f64));
        passes.row([name.clone(), either(*cost), share.unwrap_or_default()]);
    }
    parts.push(passes.text());
    for (title, all) in
        [("Function", &rankings.functions), ("Generic, as handed over", &rankings.generics)]
    {
        let mut table =
            TextTable::new(&[title, ">instances", ">instructions", ">passes", ">machine passes"]);
        for (name, Code { cost, instances, instructions }) in all {
            let instances =
                Some(*instances).filter(|&number| number > 1).map(count).unwrap_or_default();
            let measured =
                Some(cost.measured).filter(|&cpu| cpu > 0).map(duration).unwrap_or_default();
            table.row([
                name.clone(),
                instances,
                count(*instructions),
                measured,
                sampled(*cost).unwrap_or_default(),
            ]);
        }
        parts.push(table.text());
    }
    let mut runs = TextTable::new(&["Slowest run", ">CPU", "on", ">size", "grown to that by"]);
    for run in &rankings.runs {
        let grown_by = run.grown_by.as_ref().map(phrases::growth).unwrap_or_default();
        let size = run.instructions.map(count).unwrap_or_default();
        runs.row([
            run.pass.clone(),
            either(run.cost),
            phrases::unit(&run.functions, &run.module),
            size,
            grown_by,
        ]);
    }
    parts.push(runs.text());

    let mut notes = String::new();
    if rankings.samples > 0 {
        let samples = counted(rankings.samples, "sample");
        notes += &format!(
            "~ Machine passes are sampled ({samples}). Figures from fewer than {LEAST_SAMPLES} are left out.\n"
        );
    }
    notes.extend(
        not_measured(recording, build).iter().map(|what| format!("Not measured: {what}.\n")),
    );
    parts.push(notes);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn compiles(build: &BuildTime, top: usize) -> String {
    let mut table = TextTable::new(&[
        "Compile",
        ">CPU",
        ">front end",
        ">optimizer",
        ">codegen",
        ">link",
        ">wall",
        ">memory",
    ]);
    for Compile { process, phases } in build.compiles.iter().take(top) {
        let phases = phases.map(|cpu| cpu.filter(|&cpu| cpu > 0).map(duration).unwrap_or_default());
        let last = [duration(process.wall), format!("{} MB", count(process.peak_memory >> 20))];
        table.row(
            [process.name.clone(), duration(process.cpu)].into_iter().chain(phases).chain(last),
        );
    }
    table.note_if_cut(build.compiles.len());
    table.text()
}

/// `cpu`, `wall` and `phases`.
pub fn totals_as_json(build: Option<&BuildTime>) -> Value {
    let phases = |build: &BuildTime| {
        build.parts().iter().map(|&(key, _, cpu)| (key, cpu)).collect::<Value>()
    };
    json!({ "cpu": build.map(|at| at.cpu), "wall": build.map(|at| at.wall), "phases": build.map(phases) })
}

/// docs/time.md lists the fields.
pub fn as_json(
    recording: &Recording,
    build: Option<&BuildTime>,
    rankings: &Rankings,
) -> Result<Value> {
    let compile = |Compile { process, phases }: &Compile| {
        let mut fields = json!({
            "name": process.name,
            "cpu": process.cpu,
            "wall": process.wall,
            "start": process.start.saturating_sub(build.map_or(0, |build| build.start)),
            "peak_memory": process.peak_memory,
        });
        PHASES.iter().zip(phases).for_each(|((key, _), cpu)| fields[key] = json!(cpu));
        fields
    };
    let samples = |cost: Cost| cost.sampled().map(|_| cost.samples);
    let pass = |(name, cost): &(String, Cost)| json!({ "pass": name, "cpu": cost.cpu(), "samples": samples(*cost) });
    let code = |(name, code): &(String, Code)| {
        json!({
            "name": name,
            "instances": code.instances,
            "instructions": code.instructions,
            "cpu": code.cost.cpu(),
            "sampled_cpu": code.cost.sampled(),
        })
    };
    let run = |run: &Run| {
        json!({
            "pass": run.pass,
            "function": (!run.functions.is_empty()).then(|| run.functions.join(", ")),
            "functions": run.functions,
            "module": run.module,
            "duration": run.cost.cpu(),
            "samples": samples(run.cost),
            "instructions": run.instructions,
            "grown_by": run.grown_by,
        })
    };
    let mut fields = totals_as_json(build);
    fields["complete"] = json!(recording.is_complete()?);
    fields["compiles"] = build.iter().flat_map(|build| &build.compiles).map(compile).collect();
    fields["passes"] = rankings.passes.iter().map(pass).collect();
    fields["functions"] = rankings.functions.iter().map(code).collect();
    fields["generics"] = rankings.generics.iter().map(code).collect();
    fields["slowest_runs"] = rankings.runs.iter().map(run).collect();
    fields["not_measured"] = json!(not_measured(recording, build));
    Ok(fields)
}

/// For an export. `None` if the build was not timed.
pub fn for_export(recording: &Recording, top: usize) -> Result<Option<Value>> {
    let Some(build) = BuildTime::of(recording).filter(|_| recording.require_every_change().is_ok())
    else {
        return Ok(None);
    };
    as_json(recording, Some(&build), &Rankings::of(recording, top)?).map(Some)
}
