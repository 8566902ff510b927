//! `advise`: edits and settings that make the program smaller or its build faster, each with its measured saving.

mod json;
mod phrases;
mod text;
mod time;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::retained::{self, NamedKeeper};
use super::{regions, unfollowed};
use crate::compilers::arguments::is_listed;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Key;
use crate::model::function::Detail;
use crate::model::read::{self, SummaryQuery};
use crate::model::time::build::BuildTime;
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::recording::secret::Secret;
use crate::recording::times::Phase;
use crate::rerun::advice::options::AdviceOptions;
use crate::rerun::advice::{adviser, faster};
use crate::rerun::consent;
use crate::rerun::plan::Plan;
use crate::rerun::rebuild::Rebuilder;
use crate::support::output::{OutputFile, OverwritePolicy};

const TOP: usize = 15;
const CUTS: usize = 3;
/// A crate is large from one part in so many of the program on.
const LARGE_CRATE_DIVISOR: u64 = 200;
const SOURCE_ENDINGS: &str = "c cc cpp cxx h hh hpp hxx rs s S toml ld mk cmake";

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Size,
    Time,
}

pub struct Options {
    pub aim: Aim,
    pub budget: Option<Duration>,
    pub bench: Option<String>,
    /// In percent.
    pub max_slowdown: f64,
    pub goal: Option<u64>,
    pub keep: Vec<String>,
    pub patch: Option<PathBuf>,
    pub with_settings: bool,
    /// For each command.
    pub timeout: Option<Duration>,
    pub yes: bool,
    pub json: bool,
    pub top: Option<usize>,
}

/// A user may take `--patch FILE` for the file that is to be patched.
fn check_is_no_source(path: &Path, plan: &Plan) -> Result<()> {
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    let has = |part: Option<&std::ffi::OsStr>, list| {
        part.is_some_and(|part| is_listed(list, &part.to_string_lossy()))
    };
    let is_source = has(real.extension(), SOURCE_ENDINGS)
        || has(real.file_name(), "Makefile* CMakeLists.txt meson.build")
        || plan.graph.files.iter().any(|file| file.path == real);
    ensure!(
        !is_source || !real.is_file(),
        "--patch would overwrite {}, a file of the project; it takes the name of a new file, such as small.patch",
        path.display()
    );
    Ok(())
}

fn large_crates(programs: &Programs) -> Vec<String> {
    let rows = programs.rows(Key::Crate);
    let least = rows.iter().map(|row| row.bytes.total()).sum::<u64>() / LARGE_CRATE_DIVISOR;
    rows.iter()
        .filter(|row| row.bytes.total() >= least)
        .map(|row| row.name().into_owned())
        .collect()
}

/// rustc writes a `main` of its own, whose references no user can cut.
fn cuts(programs: &Programs, plan: &Plan) -> Vec<NamedKeeper> {
    let mut all = retained::keepers(programs, CUTS * 3);
    all.retain(|cut| plan.dialect().name != "rustc" || cut.from != "main");
    all.truncate(CUTS);
    all
}

/// Inlining is worth a look if the optimizer and code generation take a fifth of the build.
fn passes_matter(build: &BuildTime) -> bool {
    let phases = [Phase::Optimizer, Phase::CodeGeneration].map(|phase| build.phase(phase as usize));
    phases.iter().sum::<u64>() >= build.cpu / 5
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let file = options.patch.as_deref().map(OutputFile::check).transpose()?;
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plan = match options.aim {
        Aim::Size => Plan::for_build(recording, &secret)?,
        Aim::Time => Plan::for_build_and(recording, &secret, |command| command.is_build_tool)?,
    };
    if let Some(path) = &options.patch {
        check_is_no_source(path, &plan)?;
    }
    consent::obtain_for_all(&plan.tasks, &secret, options.yes)?;
    let query = SummaryQuery { detail: Detail::Survivors, top: 0, on_function: &mut |_| Ok(()) };
    let summary = read::summary(recording, query)?;
    let passes = summary.units.iter().flat_map(|unit| &unit.passes);
    let growers = passes.filter(|(_, totals)| totals.net() > 0);
    let programs = summary.programs.as_ref();
    let asked = AdviceOptions {
        budget: options.budget,
        keep: options.keep.clone(),
        with_settings: options.with_settings,
        with_each_alone: options.json,
        bench: options.bench.clone(),
        max_slowdown: options.max_slowdown,
        goal: options.goal,
        root: std::env::current_dir()?.canonicalize()?,
        growers: growers.map(|(pass, _)| pass.to_string()).collect(),
        large_crates: programs.map(large_crates).unwrap_or_default(),
    };
    let rebuilder = Rebuilder::new(&plan, &cache, options.timeout)?;
    let write_patch = |patch: &[u8]| match file {
        Some(file) => file.write(OverwritePolicy::Replace, |file| Ok(file.write_all(patch)?)),
        None => Ok(()),
    };
    let top = options.top.unwrap_or(TOP);
    if options.aim == Aim::Time {
        let tries_functions = summary.time.as_ref().is_none_or(passes_matter);
        let advice = faster::search::find(&rebuilder, &secret, &asked, tries_functions)?;
        unfollowed::warn(&advice.unfollowed);
        write_patch(&advice.patch)?;
        let text = if options.json {
            format!("{:#}\n", time::json(&advice, &asked))
        } else {
            time::text(&advice, &asked, options.patch.as_deref(), top)
        };
        return Ok(out.write_all(text.as_bytes())?);
    }
    let advice = adviser::find(&rebuilder, &secret, &asked)?;
    unfollowed::warn(&advice.unfollowed);
    write_patch(&advice.promise.patch)?;
    let cuts = programs.map(|programs| cuts(programs, &plan)).unwrap_or_default();
    let text = if options.json {
        format!("{:#}\n", json::advice(&advice, &asked, &plan, retained::keepers_as_json(cuts)))
    } else {
        let page = text::Page {
            advice: &advice,
            asked: &asked,
            patch_file: options.patch.as_deref(),
            top,
            cuts: &cuts,
        };
        regions::changes_text(&regions::of_rerun(&plan, &advice.before, &advice.promise.planned))
            + &page.text()
    };
    Ok(out.write_all(text.as_bytes())?)
}
