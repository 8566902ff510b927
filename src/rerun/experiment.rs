//! Builds with and without one change, for `try`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use passdelta::engine::module_info::{Route, fact};

use super::edits::{Edit, Inlining, Sources};
use super::replay::{Replayer, Variation};
use super::sizes::{self, Sizes};
use super::survey::Survey;
use crate::model::lookup;
use crate::record::bare_session::BareSession;
use crate::recording::{Module, Recording};
use crate::session::settings::Settings;
use crate::support::scratch::Scratch;
use crate::support::{demangle, name_parts, suggest, symbols};

pub struct Change {
    /// Each is `PASS` or `PASS:FUNCTION`.
    pub skip: Vec<String>,
    pub noinline: Vec<String>,
    pub flags: Vec<String>,
}

/// Before, and after.
pub struct Outcome {
    pub sizes: [Sizes; 2],
    pub cpu: [u64; 2],
    pub tasks: usize,
    pub edits: Vec<Edit>,
}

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
    fn of(text: &str, recording: &Recording, passes: &[BTreeSet<String>]) -> Result<Self> {
        // Both names may have `::` in them.
        let colon = text
            .match_indices(':')
            .map(|(at, _)| at)
            .find(|&at| !text[..at].ends_with(':') && !text[at..].starts_with("::"));
        let (pass, function) =
            colon.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])));
        let pass =
            lookup::pass(pass, passes.iter().flatten().map(String::as_str), "ran")?.to_owned();
        let mut modules: Vec<_> =
            (0..passes.len()).filter(|&at| passes[at].contains(&pass)).collect();
        let mut symbol = String::new();
        if let Some(function) = function {
            let places = lookup::find(recording, function, None)?;
            modules.retain(|&at| places.iter().any(|(module, _)| module.position == at));
            let (module, id) = places[0];
            symbols::base_name(module.replay(|_| {})?.names().symbol(id)).clone_into(&mut symbol);
        }
        Ok(Self { pass, symbol, modules })
    }
}

fn noinline(
    name: &str,
    recording: &Recording,
    replayer: &Replayer,
    sources: &mut Sources,
) -> Result<Vec<Edit>> {
    // rustc may have inlined it before any pass that was recorded.
    let places = lookup::all(recording, name, None)?;
    let has_it = |module: &&Module| places.iter().any(|(at, _)| at.position == module.position);
    let is_rust = replayer.plan.dialect.name == "rustc";
    let tasks = replayer
        .plan
        .tasks
        .iter()
        .map(|task| is_rust || places.is_empty() || task.modules.iter().any(has_it));
    let survey = Survey::of(replayer, tasks.collect())?;
    let all = || {
        survey
            .graph
            .definitions
            .iter()
            .flat_map(|(at, symbols)| symbols.iter().map(move |symbol| (at, symbol)))
    };
    let found = lookup::best_fits(name, all(), |(_, symbol)| symbol);
    let names: BTreeSet<_> = found
        .iter()
        .map(|(_, symbol)| name_parts::without_arguments(&demangle::short(symbol)))
        .collect();
    if names.is_empty() {
        let known: Vec<_> = all().map(|(_, symbol)| demangle::short(symbol)).collect();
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
    let definitions: BTreeSet<_> = found.iter().map(|(at, _)| (&at.file, at.line)).collect();
    let edit = |place| {
        let (definition, _) =
            found.iter().find(|(at, _)| (&at.file, at.line) == place).expect("it is from there");
        sources.attribute(definition, Inlining::Never).with_context(|| {
            format!(
                "no attribute can be added to `{name}` at {}:{}: it has one, or a macro defines it",
                place.0.display(),
                place.1
            )
        })
    };
    definitions.into_iter().map(edit).collect()
}

pub fn run(recording: &Recording, mut replayer: Replayer, change: &Change) -> Result<Outcome> {
    let plan = replayer.plan;
    let passes = if change.skip.is_empty() { Vec::new() } else { passes_by_module(recording)? };
    let skips = change
        .skip
        .iter()
        .map(|text| Skip::of(text, recording, &passes))
        .collect::<Result<Vec<_>>>()?;
    let (mut sources, mut edits) = (Sources::default(), Vec::new());
    for name in &change.noinline {
        edits.extend(noinline(name, recording, &replayer, &mut sources)?);
    }
    let (marks, mut variation) = (
        Scratch::new()?,
        Variation {
            sources: sources.apply(&edits),
            flags: change.flags.clone(),
            ..Variation::default()
        },
    );
    if !skips.is_empty() {
        replayer.session = Some(BareSession::start(&Settings {
            route: Some(Route::Probe),
            is_one_step: true,
            ..Settings::default()
        })?);
        let list: String =
            skips.iter().map(|skip| format!("{}\t{}\n", skip.pass, skip.symbol)).collect();
        variation.variables =
            vec![("PASSDELTA_SKIP", list.into()), ("PASSDELTA_SKIPPED", marks.path().into())];
    }
    let readers: BTreeSet<_> = edits.iter().flat_map(|edit| replayer.readers(&edit.file)).collect();
    let is_skipped_in =
        |module: &&Module| skips.iter().any(|skip| skip.modules.contains(&module.position));
    variation.tasks = plan.downstream(|index| {
        let task = &plan.tasks[index];
        readers.contains(&index)
            || task.modules.iter().any(is_skipped_in)
            || (!change.flags.is_empty() && task.dialect.name == plan.dialect.name)
    });
    let tasks = variation.tasks.iter().filter(|&&runs| runs).count();
    ensure!(
        tasks > 0,
        "the change is to code that is in no program, library or object of the recording"
    );

    let (before, old) = sizes::baseline(&replayer, variation.tasks.clone())?;
    let after = replayer.build(&variation).context(match skips.is_empty() {
        true => "the build fails with this change",
        false => {
            "the build fails with this change; later passes may rely on the one that was skipped"
        }
    })?;
    if let Some(gap) = replayer.session.as_ref().and_then(BareSession::gap) {
        bail!("a pass can be skipped only with a probe: {gap}");
    }
    for (number, Skip { pass, symbol, modules }) in skips.iter().enumerate() {
        let is_extra =
            modules.iter().all(|&at| recording.modules()[at].info.get(fact::PART).is_some());
        ensure!(
            marks.path().join(number.to_string()).exists(),
            match (is_extra, symbol.is_empty()) {
                (true, _) => format!("{pass} cannot be skipped: only the optimizer's passes can"),
                (_, true) => format!("{pass} cannot be skipped: it is a required pass"),
                (_, false) => format!(
                    "{pass} cannot be skipped there: it is a required pass, or does not run on that function alone"
                ),
            }
        );
    }
    let cpu = |built: &super::replay::Built| {
        built
            .ran
            .iter()
            .zip(&variation.tasks)
            .filter(|(_, is)| **is)
            .flat_map(|(ran, _)| ran)
            .map(|ran| ran.cpu)
            .sum()
    };
    Ok(Outcome {
        cpu: [cpu(&before), cpu(&after)],
        sizes: [old, Sizes::of(&after, plan)?],
        tasks,
        edits,
    })
}
