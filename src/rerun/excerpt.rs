//! Takes the IR on both sides of one change.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use passdelta::engine::module_info::{LtoPhase, Route};

use super::compile::{Rerun, RunOptions};
use crate::compilers::rerun::{Compile, Excerpt, Places, compile_fails};
use crate::model::change::{Change, Chosen};
use crate::record::process_tree::Deadline;
use crate::record::supervisor::{self, Build};
use crate::recording::{Module, Recording};
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;
use crate::support::scratch::Scratch;
use crate::support::status::{self, Failure};

pub fn take(
    rerun: &Rerun,
    chosen: &Chosen,
    options: &RunOptions,
    toolchain: &Toolchain,
    needs_module: bool,
) -> Result<Option<Excerpt>> {
    let Rerun { rerunner, compile, .. } = rerun;
    let route = options.settings.route;
    match toolchain.probe.is_ok() || route == Some(Route::Probe) {
        true => by_probe(compile, chosen, options),
        false => {
            let deadline = options.timeout.map(Deadline::after);
            let excerpt =
                rerunner.excerpt_from_dumps(compile, &chosen.wanted, toolchain, needs_module);
            deadline.filter(Deadline::has_passed).map_or(excerpt, |_| Err(timed_out()))
        }
    }
}

/// What the pass added, by line and by callee. Code without debug info is compiled once more.
pub fn growth_by_place(
    rerun: &Rerun,
    chosen: &Chosen,
    options: &RunOptions,
    excerpt: &Excerpt,
) -> Option<Places> {
    let of = |excerpt: &Excerpt| {
        let places = |module| rerun.rerunner.places(module, &chosen.wanted.symbol);
        let (before, mut after) = (places(&excerpt.module), places(&excerpt.module_after));
        let has_lines = !after.lines.is_empty();
        for (sums, old) in [(&mut after.lines, before.lines), (&mut after.callees, before.callees)]
        {
            old.into_iter().for_each(|(place, count)| *sums.entry(place).or_default() -= count);
        }
        has_lines.then_some(after)
    };
    if excerpt.module_after.is_empty() {
        return None;
    }
    of(excerpt).or_else(|| {
        let mut compile = rerun.compile.clone();
        let end = compile.words.iter().position(|word| word == "--").unwrap_or(compile.words.len());
        compile.words.insert(end, rerun.rerunner.line_table_flag()?.into());
        of(&by_probe(&compile, chosen, options).ok()??)
    })
}

fn timed_out() -> anyhow::Error {
    Failure("the compile timed out".to_owned(), status::TIMED_OUT).into()
}

/// The probe's side of this is in its `excerpt.h`.
fn by_probe(compile: &Compile, chosen: &Chosen, options: &RunOptions) -> Result<Option<Excerpt>> {
    let mut number = chosen.change.number;
    // The first run finds the change's number, if it is not the recorded one.
    for _ in 0..2 {
        let folder = Scratch::new()?;
        let Some((change, modules)) = run(compile, chosen, number, &folder, options)? else {
            break;
        };
        if std::mem::replace(&mut number, change.number) != change.number {
            continue;
        }
        let text = |name: &str| {
            let bytes = fs::read(folder.path().join(name)).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let saved = |name| text(name).context("the probe saved no IR; is the disk full?");
        return Ok(Some(Excerpt {
            pass: change.pass,
            sizes: (change.old, change.new),
            before: saved("before.ll")?,
            after: saved("after.ll")?,
            module: saved("module.ll")?,
            module_after: saved("module-after.ll")?,
            pipeline_name: text("pipeline-name").filter(|name| !name.is_empty()),
            bisect_limit: text("bisect-limit").and_then(|limit| limit.parse().ok()),
            has_several_modules: modules > 1,
        }));
    }
    Ok(None)
}

/// The chosen change as this run has it, and how many modules the run had.
fn run(
    compile: &Compile,
    chosen: &Chosen,
    number: u64,
    folder: &Scratch,
    options: &RunOptions,
) -> Result<Option<(Change, usize)>> {
    let log = folder.path().join("stderr");
    let stderr = File::create(&log)?;
    // Under rustc's fat LTO, both runs have one name.
    let second_run = |module: &Module| match module.info.lto_phase() {
        LtoPhase::Thin => "thin",
        LtoPhase::Full => "full",
        LtoPhase::None | LtoPhase::PreLink => "",
    };
    let wanted = chosen.module;
    let adjust = |command: &mut Command| {
        compile.set_up(command);
        command.stderr(stderr.try_clone().map_or(Stdio::null(), Stdio::from));
        command.env("PASSDELTA_EXCERPT_FOLDER", folder.path());
        command.env("PASSDELTA_EXCERPT_MODULE", wanted.info.name());
        command.env("PASSDELTA_EXCERPT_LTO", second_run(wanted));
        command.env("PASSDELTA_EXCERPT_SYMBOL", &chosen.wanted.symbol);
        command.env("PASSDELTA_EXCERPT_PASS", number.to_string());
    };
    let recorded = supervisor::record(&Build {
        program: Some(&compile.program),
        command: &compile.words,
        settings: &Settings {
            route: Some(Route::Probe),
            no_merge_loop_passes: options.settings.no_merge_loop_passes,
            compilers: vec![compile.program.clone()],
            ..Settings::default()
        },
        timeout: options.timeout,
        adjust: &adjust,
    })?;
    if recorded.status == status::TIMED_OUT {
        return Err(timed_out());
    }
    if recorded.modules == 0 {
        return Err(compile_fails(&String::from_utf8_lossy(&fs::read(log)?)));
    }
    let recording = Recording::open(&[recorded.folder], vec![recorded.scratch])?;
    for module in recording.modules() {
        if module.info.name() == wanted.info.name()
            && second_run(module) == second_run(wanted)
            && let Some(change) = chosen.find_in(module)?
        {
            return Ok(Some((change, recorded.modules)));
        }
    }
    Ok(None)
}
