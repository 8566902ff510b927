//! Gathers the data of one recording's report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::rows::RowOptions;
use serde_json::{Value, json};

use super::findings::Findings;
use super::units::{Functions, UnitWriter};
use super::{bytes, glossary, page};
use crate::model::function::{Detail, FunctionSummary};
use crate::model::read::SummaryQuery;
use crate::model::scope::ScopeNames;
use crate::model::summary::Summary;
use crate::model::time::account::TimeAccount;
use crate::model::time::build::{BuildTime, Compile, PHASES};
use crate::recording::{Outcome, Recording};
use crate::support::figures::count;
use crate::support::message::shell_line;
use crate::views::export::contents;
use crate::views::verdict::Verdict;
use crate::views::{byte_tables, regions, retained, summary, time};

const TABLE_ROWS: usize = 2000;
const TOP: usize = 100;
const KEEPERS: usize = 20;

/// The program, or else what was compiled.
fn title(summary: &Summary) -> String {
    let programs = summary.programs.iter().flat_map(|programs| &programs.all);
    let mut programs: Vec<_> = programs.collect();
    programs.sort_by_key(|program| {
        std::cmp::Reverse((program.artifact.header.is_linked, program.contents.bytes().total()))
    });
    let mut names: Vec<_> = programs.iter().map(|program| &*program.artifact.label).collect();
    if names.is_empty() {
        names.extend(
            summary
                .units
                .iter()
                .take(1)
                .flat_map(|unit| &unit.modules)
                .map(|summary| &*summary.module.label),
        );
    }
    match names[..] {
        [] => String::new(),
        [only] => only.to_owned(),
        [first, ..] => format!("{first} and {} more", count(names.len() as u64 - 1)),
    }
}

fn problems(recording: &Recording) -> Result<Vec<String>> {
    let mut problems = regions::overflows(recording);
    problems.extend_from_slice(recording.gaps());
    problems.extend(
        recording.times().iter().flat_map(Verdict::outside_passes).map(|verdict| verdict.text),
    );
    for module in recording.modules() {
        match module.outcome()? {
            Outcome::Finished => {}
            Outcome::Interrupted => {
                problems.extend(Verdict::of(module)?.map(|verdict| verdict.text))
            }
            Outcome::Damaged(damage) => problems.push(damage.clone()),
        }
    }
    Ok(problems)
}

/// cargo's compiles are called `app (bin)` and the like. What only the build runs is in no scope.
fn scope_of<'c>(compile: &'c Compile) -> Option<&'c str> {
    let name = compile.name.strip_suffix(" (bin)").unwrap_or(&compile.name);
    (!compile.process.is_build_tool).then_some(name)
}

/// The CPU time of each phase, in each scope that has a compile.
fn phases_by_scope<'b>(build: &'b BuildTime) -> HashMap<&'b str, BTreeMap<&'static str, u64>> {
    let mut sums: HashMap<_, BTreeMap<_, u64>> = HashMap::default();
    for (scope, compile) in
        build.compiles.iter().filter_map(|compile| Some((scope_of(compile)?, compile)))
    {
        for ((key, _), cpu) in PHASES.iter().zip(compile.phases) {
            *sums.entry(scope).or_default().entry(*key).or_default() += cpu.unwrap_or(0);
        }
    }
    sums
}

fn time_data(account: &TimeAccount) -> Option<Value> {
    let whole = account.build.as_ref()?;
    let mut fields = time::json::account(account);
    for (index, compile) in whole.time.compiles.iter().enumerate() {
        fields["compiles"][index]["scope"] = json!(scope_of(compile));
    }
    fields["headline"] = json!(time::text::headline(&whole.time));
    fields["about_cores"] =
        json!(whole.critical_path.as_ref().map(|path| time::lead::cores(&whole.time, path)));
    // The page lists functions, generics and runs from the summary.
    for key in ["functions", "generics", "slowest_runs"] {
        fields[key].take();
    }
    Some(fields)
}

fn scopes(summary: &Summary, names: &ScopeNames) -> Value {
    let bytes = summary.programs.as_ref().map(bytes::by_scope).unwrap_or_default();
    let phases = summary.time.as_ref().map(phases_by_scope).unwrap_or_default();
    let modules = summary.units.iter().flat_map(|unit| &unit.modules);
    let compiled: BTreeSet<_> = modules.map(|summary| names.of_module(summary.module)).collect();
    let all: BTreeSet<_> = compiled.iter().chain(bytes.keys()).collect();
    let scope = |name: &String| {
        json!({
            "name": name,
            "is_compiled": compiled.contains(name),
            "bytes": bytes.get(name).copied().map(byte_tables::bytes_as_json),
            "phases": phases.get(name.as_str()),
        })
    };
    all.into_iter().map(scope).collect()
}

fn data<'a>(recording: &'a Recording, options: &RowOptions, input: &str) -> Result<Value> {
    let scope_names = ScopeNames::new(recording);
    let mut functions: BTreeMap<&str, Functions> = BTreeMap::new();
    let on_function = &mut |summary: FunctionSummary<'a>| {
        if options.filter.selects(&summary.symbol, &summary.name) {
            functions
                .entry(summary.module.info.ir_kind().0)
                .or_default()
                .add(summary, &scope_names);
        }
        Ok(())
    };
    let query = SummaryQuery { detail: Detail::Timelines, top: TOP, on_function };
    let (summary, tables) = contents::read(recording, Some(query), &options.filter)?;
    let summary = summary.expect("it was asked for");
    let account = summary.time.is_some().then(|| TimeAccount::read(recording, TOP)).transpose()?;

    let mut findings = Findings::new(input);
    let bytes = summary.programs.as_ref().map(|programs| {
        let keepers = retained::keepers(programs, KEEPERS);
        findings.add_bytes(programs, &keepers);
        bytes::data(programs, keepers)
    });
    if findings.all.is_empty() {
        findings.add_growth(&summary);
    }
    if let Some(account) = &account {
        findings.add_time(account, bytes.is_some());
    }

    let mut writer = UnitWriter::new(recording, &scope_names, &tables);
    let units = summary.units.iter();
    let units: Value = units
        .map(|unit| writer.unit(unit, functions.remove(unit.name.0).unwrap_or_default()))
        .collect();
    let mut data = json!({
        "title": title(&summary),
        "input": shell_line([input]),
        "complete": summary.is_complete,
        "flaws": problems(recording)?,
        "findings": findings.all,
        "regions": regions::as_json(recording),
        "scopes": scopes(&summary, &scope_names),
        "time": account.as_ref().and_then(time_data),
        "slowest_runs": summary.slowest.iter().map(summary::json::slow_run).collect::<Value>(),
        "tables": contents::tables_as_json(&tables, TABLE_ROWS),
        "texts": writer.texts.all,
    });
    // These two are large, and `json!` would copy them.
    (data["bytes"], data["units"]) = (bytes.unwrap_or_default(), units);
    let passes = summary.units.iter().flat_map(|unit| &unit.passes).map(|(pass, _)| &**pass);
    data["glossary"] = glossary::for_page(&data, passes);
    Ok(data)
}

/// `input` is what the user called the recording, for the commands that the page suggests.
pub fn write(
    recording: &Recording,
    options: &RowOptions,
    input: &Path,
    out: &mut File,
) -> Result<()> {
    Ok(page::write(&data(recording, options, &input.to_string_lossy())?, page::REPORT, out)?)
}
