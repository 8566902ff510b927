//! Builds with and without one change, for `try`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, anyhow, bail, ensure};
use passdelta::engine::event::FunctionId;
use passdelta::engine::module_info::fact;

use super::ablation;
use super::cargo_run::{self, Cargo, CargoChange};
use super::edits::edit::{Edit, Inlining};
use super::edits::macros::Macros;
use super::edits::sources::{Sources, Texts};
use super::given_settings::GivenSettings;
use super::rebuild::{Built, Rebuilder, TaskFailed, Variation};
use super::sizes::{self, Sizes};
use super::survey::Survey;
use super::task::Task;
use crate::artifacts::debug_calls::Definition;
use crate::model::bytes::rows::generic_of;
use crate::model::lookup;
use crate::record::bare_session::BareSession;
use crate::recording::secret::Secret;
use crate::recording::{Module, Recording};
use crate::session::variables;
use crate::support::{clock, demangle, name_parts, suggest, symbols};

pub struct Change {
    /// Each is `PASS` or `PASS:FUNCTION`.
    pub skip: Vec<String>,
    pub noinline: Vec<String>,
    /// The functions whose bodies are cut off.
    pub without: Vec<String>,
    pub flags: Vec<String>,
    /// Each is flags, or lines of a cargo profile.
    pub settings: Vec<String>,
}

pub struct Measured {
    pub sizes: Sizes,
    /// Of the commands that the change affects.
    pub cpu: u64,
}

pub struct Outcome {
    pub old: Measured,
    pub new: Measured,
    /// How many commands those are.
    pub commands: usize,
    pub edits: Vec<Edit>,
    /// The steps that the change did not get through. With any, the new sizes are not exact.
    pub unfollowed: BTreeSet<String>,
}

/// What the probes take for a pass that, when it is skipped, leaves a function without its body.
const BODY: &str = "(body)";

/// A pass as the recording spells it, a symbol or nothing, and the modules that have both.
struct Skip {
    pass: String,
    symbol: String,
    modules: Vec<usize>,
}

fn passes_by_module(recording: &Recording) -> Result<Vec<BTreeSet<String>>> {
    let mut all = Vec::new();
    let passes = |module: &Module| {
        let mut ids = BTreeSet::new();
        let tracker = module.replay(|finished| _ = ids.insert(finished.run.pass))?;
        Ok(ids.into_iter().map(|id| tracker.names().pass(id).to_owned()).collect())
    };
    recording.for_each_module(passes, |_, names| {
        all.push(names);
        Ok(())
    })?;
    Ok(all)
}

impl Skip {
    fn parse(text: &str, recording: &Recording, passes: &[BTreeSet<String>]) -> Result<Self> {
        // Both names may have `::` in them.
        let is_single =
            |&colon: &usize| !text[..colon].ends_with(':') && !text[colon..].starts_with("::");
        let colon = text.match_indices(':').map(|(colon, _)| colon).find(is_single);
        let pass = &text[..colon.unwrap_or(text.len())];
        let pass =
            lookup::pass(pass, passes.iter().flatten().map(String::as_str), "ran")?.to_owned();
        let mut modules: Vec<_> =
            (0..passes.len()).filter(|&module| passes[module].contains(&pass)).collect();
        let mut symbol = String::new();
        if let Some(function) = colon.map(|colon| &text[colon + 1..]) {
            let places = lookup::find(recording, function, None)?;
            modules
                .retain(|&position| places.iter().any(|(module, _)| module.position == position));
            let (module, id) = places[0];
            symbols::base_name(module.replay(|_| {})?.names().symbol(id)).clone_into(&mut symbol);
        }
        Ok(Self { pass, symbol, modules })
    }

    /// One for each instance of the function.
    fn cuts(function: &str, recording: &Recording) -> Result<Vec<Self>> {
        let mut places = lookup::all(recording, function, None)?;
        let symbol = |&(module, id): &(&Module, FunctionId)| {
            anyhow::Ok(symbols::base_name(module.replay(|_| {})?.names().symbol(id)).to_owned())
        };
        let all = places.iter().map(symbol).collect::<Result<Vec<_>>>()?;
        if all.iter().map(|symbol| generic_of(symbol)).collect::<BTreeSet<_>>().len() != 1 {
            places = lookup::find(recording, function, None).with_context(|| {
                "only a function that this build has compiled can be cut off; for any other, `why` gives the bytes"
            })?;
        }
        let mut modules: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for place in &places {
            modules.entry(symbol(place)?).or_default().push(place.0.position);
        }
        Ok(modules
            .into_iter()
            .map(|(symbol, modules)| Self { pass: BODY.into(), symbol, modules })
            .collect())
    }

    /// For a skip that the probes never carried out.
    fn why_it_had_no_effect(&self, recording: &Recording) -> String {
        let is_extra = |&module: &usize| recording.modules()[module].info.get(fact::PART).is_some();
        let pass = &self.pass;
        if pass == BODY {
            let name = demangle::short(&self.symbol);
            format!(
                "`{name}` cannot be cut off: the compiler makes it itself, from no source of its own"
            )
        } else if self.modules.iter().all(is_extra) {
            format!("{pass} cannot be skipped: only the optimizer's passes can")
        } else if self.symbol.is_empty() {
            format!("{pass} cannot be skipped: it is a required pass")
        } else {
            format!(
                "{pass} cannot be skipped there: it is a required pass, or does not run on that \
                 function alone"
            )
        }
    }
}

fn symbols_of(survey: &Survey) -> impl Iterator<Item = (&Definition, &String)> + Clone {
    let definitions = survey.graph.definitions.iter();
    definitions
        .flat_map(|(definition, symbols)| symbols.iter().map(move |symbol| (definition, symbol)))
}

fn definitions_named<'s>(query: &str, survey: &'s Survey) -> Vec<(&'s Definition, &'s String)> {
    let found = lookup::best_fits(query, symbols_of(survey), |(_, symbol)| symbol);
    let Some((name, place)) = lookup::name_and_place(query).filter(|_| found.is_empty()) else {
        return found;
    };
    let mut found = lookup::best_fits(name, symbols_of(survey), |(_, symbol)| symbol);
    let is_there = |definition: &Definition| {
        definition.file.to_string_lossy().contains(place.trim_start_matches(['.', '/']))
    };
    // A function from a header has one definition, whichever module has compiled it.
    if found.iter().any(|(definition, _)| is_there(definition)) {
        found.retain(|(definition, _)| is_there(definition));
    }
    found
}

/// A survey that has the function, if any can.
fn survey_for(name: &str, recording: &Recording, rebuilder: &Rebuilder) -> Result<Survey> {
    let places = lookup::all(recording, name, None)?;
    let has_it = |module: &&Module| places.iter().any(|(own, _)| own.position == module.position);
    let likely = rebuilder.plan.tasks_where(|task| task.modules.iter().any(has_it));
    let all = rebuilder.plan.tasks_where(|_| true);
    // rustc may have inlined it into other crates before any pass that was recorded.
    if !likely.is_empty() && rebuilder.plan.dialect().name != "rustc" {
        let survey = Survey::build(rebuilder, likely, BTreeMap::new())?;
        // With LTO, all its code may be in files that had no debug info.
        if !definitions_named(name, &survey).is_empty() {
            return Ok(survey);
        }
    }
    Survey::build(rebuilder, all, BTreeMap::new())
}

fn is_inlined(name: &str, survey: &Survey) -> bool {
    let callers = definitions_named(name, survey)
        .into_iter()
        .filter_map(|(_, symbol)| survey.graph.uses.get(symbol));
    callers.flat_map(BTreeMap::values).any(|uses| uses.bytes > 0)
}

fn noinline(
    name: &str,
    recording: &Recording,
    survey: &Survey,
    sources: &mut Sources,
) -> Result<Vec<Edit>> {
    let found = definitions_named(name, survey);
    let names: BTreeSet<_> = found
        .iter()
        .map(|(_, symbol)| name_parts::without_arguments(&demangle::short(symbol)))
        .collect();
    if names.is_empty() {
        ensure!(
            lookup::all(recording, name, None)?.is_empty(),
            "`{name}` was compiled, but has no code in the program or no source to edit, as in Rust's standard library"
        );
        let known: Vec<_> = symbols_of(survey).map(|(_, symbol)| demangle::short(symbol)).collect();
        bail!(
            "no function with source and code in the program matches `{name}`.{}",
            suggest::did_you_mean(name, known.iter().map(String::as_str))
        );
    }
    ensure!(
        names.len() == 1,
        "`{name}` fits several functions: {}",
        names.into_iter().take(20).collect::<Vec<_>>().join(", ")
    );
    // The instances of a template have one line.
    let mut definitions: Vec<_> = found.iter().map(|&(definition, _)| definition).collect();
    definitions.sort();
    definitions.dedup_by_key(|definition| (&definition.file, definition.line));
    let edit = |definition: &Definition| {
        let Definition { file, line, .. } = definition;
        let symbols = &survey.graph.definitions[definition];
        sources.inlining_attribute(definition, symbols, Inlining::Never).map_err(|obstacle| {
            anyhow!(
                "no attribute can be added to `{name}` at {}:{line}: {obstacle}",
                file.display()
            )
        })
    };
    definitions.into_iter().map(edit).collect()
}

fn run_cargo(
    cargo: &Cargo,
    rebuilder: &Rebuilder,
    sources: Texts,
    settings: GivenSettings,
    edits: Vec<Edit>,
) -> Result<Outcome> {
    let tasks = rebuilder.plan.tasks_where(|_| true);
    let (before, mut sizes) = sizes::baseline(rebuilder, tasks)?;
    let GivenSettings { flags, profile_lines } = settings;
    let (start, _) = clock::usage_of_children();
    let change = CargoChange { sources, profile_lines, flags, may_change_lock: false };
    let new = cargo.build(rebuilder, &change);
    let mut new = new.context("cargo does not build with this change")?;
    sizes.match_by_name(&mut new);
    Ok(Outcome {
        old: Measured { sizes, cpu: before.ran.values().map(|ran| ran.cpu).sum() },
        new: Measured { sizes: new, cpu: clock::usage_of_children().0 - start },
        commands: before.ran.len(),
        edits,
        unfollowed: BTreeSet::new(),
    })
}

pub fn run(
    recording: &Recording,
    mut rebuilder: Rebuilder,
    secret: &Secret,
    change: &Change,
) -> Result<Outcome> {
    let plan = rebuilder.plan;
    let mut settings = GivenSettings::parse(&change.flags, &change.settings, plan)?;
    let passes = if change.skip.is_empty() { Vec::new() } else { passes_by_module(recording)? };
    let skips = change.skip.iter().map(|text| Skip::parse(text, recording, &passes));
    let mut skips = skips.collect::<Result<Vec<_>>>()?;
    for function in &change.without {
        skips.extend(Skip::cuts(function, recording)?);
    }
    let macros =
        if change.noinline.is_empty() { Macros::default() } else { Macros::of_build(&rebuilder) };
    let (mut sources, mut edits) = (Sources::new(macros), Vec::new());
    sources.may_override = true;
    let mut inlined = None;
    for name in &change.noinline {
        let survey = survey_for(name, recording, &rebuilder)?;
        inlined = inlined.or(is_inlined(name, &survey).then_some(name));
        let found = noinline(name, recording, &survey, &mut sources);
        if found.is_err() {
            // The survey has built today's sources, so an edit since the recording may be the cause.
            sizes::baseline(&rebuilder, plan.tasks_where(|_| true))?;
        }
        edits.extend(found?);
    }
    let mut unfollowed = plan.describe_objects_from_before();
    if !settings.profile_lines.is_empty() && Cargo::has_built(plan) {
        let cargo = Cargo::find(plan, secret);
        match if skips.is_empty() { cargo } else { Err("it takes no probe") } {
            Ok(cargo) => {
                return run_cargo(&cargo, &rebuilder, sources.apply(&edits), settings, edits);
            }
            Err(reason) => unfollowed.insert(cargo_run::not_run_again(reason)),
        };
    }
    settings.turn_lines_into_flags(plan)?;
    let mut variation = Variation {
        sources: sources.apply(&edits),
        flags: settings.flags.clone(),
        ..Variation::default()
    };
    let marks = rebuilder.runner.folder().join("skipped");
    if !skips.is_empty() {
        ablation::prepare(&mut rebuilder)?;
        fs::create_dir(&marks)?;
        let list: String =
            skips.iter().map(|skip| format!("{}\t{}\n", skip.pass, skip.symbol)).collect();
        variation.variables =
            vec![(variables::SKIP, list.into()), (variables::SKIPPED, marks.clone().into())];
    }
    let is_skipped_in =
        |module: &&Module| skips.iter().any(|skip| skip.modules.contains(&module.position));
    let dialect = plan.dialect().name;
    let mut changed = plan.tasks_where(|task: &Task| {
        task.modules.iter().any(is_skipped_in)
            || (!settings.flags.is_empty() && task.dialect.name == dialect)
    });
    changed.extend(edits.iter().flat_map(|edit| rebuilder.readers(&edit.file)));
    variation.tasks = plan.downstream(changed);
    ensure!(
        !variation.tasks.is_empty(),
        "the change is to code that is in no program, library or object of the recording"
    );

    let (before, old_sizes) = sizes::baseline(&rebuilder, variation.tasks.clone())?;
    let after = rebuilder.build(&variation).map_err(|error| match error {
        _ if !error.is::<TaskFailed>() => error,
        _ if change.skip.is_empty() => error.context("the build fails with this change"),
        _ => error.context(
            "the build fails with this change; later passes may rely on the one that was skipped",
        ),
    })?;
    if let Some(gap) = rebuilder.session.as_ref().and_then(BareSession::gap) {
        bail!("a pass can be skipped, or a body cut off, only with a probe: {gap}");
    }
    for (number, skip) in skips.iter().enumerate() {
        ensure!(marks.join(number.to_string()).exists(), skip.why_it_had_no_effect(recording));
    }
    let times = |built: &Built| -> Vec<u64> {
        variation.tasks.iter().filter_map(|task| Some(built.ran.get(task)?.cpu)).collect()
    };
    unfollowed.extend(after.unfollowed.iter().cloned());
    let new_sizes = Sizes::measure(&after, plan)?;
    ensure!(
        !new_sizes.awaits_lto,
        "with this change the build ends in objects that have no machine code yet, so it has no size"
    );
    let is_same = old_sizes.bytes.total() == new_sizes.bytes.total()
        && old_sizes.changes(&new_sizes).is_empty();
    if let Some(name) = inlined.filter(|_| is_same && unfollowed.is_empty()) {
        bail!(
            "`{name}` is inlined, but the attribute on its definition changed no function, so nothing was \
             measured; clang ignores it on a template that is used before it is defined, and needs it on \
             the first declaration"
        );
    }
    Ok(Outcome {
        old: Measured { sizes: old_sizes, cpu: times(&before).iter().sum() },
        new: Measured { sizes: new_sizes, cpu: times(&after).iter().sum() },
        commands: times(&after).len(),
        edits,
        unfollowed,
    })
}
