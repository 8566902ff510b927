//! `explain`: runs one compile again, to show the IR on both sides of one pass.

mod by_dumps;
mod by_probe;
mod change;
mod command;
mod excerpt;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use command::Rerun;
use excerpt::Excerpt;
use passdelta::engine::module_info::{ModuleInfo, fact};

use crate::message::{self, printable};
use crate::output::{Earlier, OutputFile};
use crate::record::toolchain::{Route, Toolchain};
use crate::record::{Cache, Signer, content_hash};
use crate::recording::Recording;
use crate::report::lookup;
use crate::scratch::Scratch;

const NAME_CHARS: usize = 300;

pub struct Options {
    pub function: String,
    pub module: Option<String>,
    pub pass_number: Option<u64>,
    pub save_before: Option<PathBuf>,
    pub yes: bool,
    pub route: Option<Route>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let reproducer = options.save_before.as_deref().map(OutputFile::check).transpose()?;
    let found = lookup::find(recording, &options.function, options.module.as_deref())?;
    let chosen = change::choose(&found, options.pass_number)?;
    let info = chosen.module.whole_info()?;
    let outputs = Scratch::new()?;
    let rerun = Rerun::of(&info, outputs.path())?;
    announce(&rerun);
    let cache = Cache::open()?;
    if !options.yes && !Signer::of(&cache)?.has_signed(&info) {
        ask_permission()?;
    }
    warn_of_changed_sources(&info, &rerun.directory);

    let toolchain = Toolchain::prepare(rerun.tool, &rerun.program, options.route, &cache)?;
    let excerpt = match toolchain.probe.is_ok() || options.route == Some(Route::Probe) {
        true => by_probe::take(&rerun, &chosen)?,
        false => by_dumps::take(&rerun, &chosen, toolchain.major, reproducer.is_some())?,
    };
    let recorded = &chosen.change;
    let excerpt = excerpt.with_context(|| {
        format!(
            "{} no longer changes this function: the source or the compiler has changed since the \
             recording; record again",
            printable(&recorded.pass, NAME_CHARS)
        )
    })?;
    let Excerpt { pass, sizes: (old, new), .. } = &excerpt;
    if chosen.distance(excerpt.sizes) > 0 {
        message::warn(format_args!(
            "the recording has {} → {} instructions here, so the source, its headers or the \
             compiler may have changed; this is the nearest change of today's compile",
            recorded.old, recorded.new
        ));
    }
    let line = |out: &mut dyn Write, heading: &str, text: &str| {
        writeln!(out, "{heading:<13} {}", printable(text, NAME_CHARS))
    };
    let stage = if recorded.stage.is_empty() { "" } else { &format!(", {}", recorded.stage) };
    line(out, "function", &chosen.name)?;
    line(out, "module", &chosen.module.label)?;
    line(out, "pass", &format!("{pass} (number {}{stage})", recorded.number))?;
    line(out, "instructions", &format!("{old} → {new}"))?;
    line(out, "bisect", &excerpt.bisect_advice(rerun.tool))?;
    if let (Some(file), Some(path)) = (reproducer, &options.save_before) {
        ensure!(
            !excerpt.module.is_empty(),
            "only the probe can save a module that lacks the function"
        );
        file.write(Earlier::Replaced, |saved| Ok(saved.write_all(excerpt.module.as_bytes())?))?;
        line(out, "reproduce", &excerpt.reproduce_advice(&path.to_string_lossy()))?;
    }
    writeln!(out)?;
    Ok(excerpt.write_diff(out)?)
}

fn announce(rerun: &Rerun) {
    let variables = rerun
        .environment
        .iter()
        .map(|(name, value)| format!("{name}={} ", message::shell_line([value.as_str()])));
    // Everything that will run is shown whole, including a program that differs from its name.
    let text = format!(
        "{}{}",
        variables.collect::<String>(),
        message::shell_line(rerun.words.iter().map(String::as_str))
    );
    let place = format!("{} in {}", rerun.program.display(), rerun.directory.display());
    let whole = |text| printable(text, usize::MAX);
    message::note(format_args!("running {}:\n  {}", whole(&place), whole(&text)));
}

fn ask_permission() -> Result<()> {
    message::note(
        "this recording was not made by this user on this machine, and a compile can run any \
         code. Run the command above? [y/N]",
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agrees = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    ensure!(agrees, "nothing was run; if you trust the command, answer y or pass --yes");
    Ok(())
}

fn warn_of_changed_sources(info: &ModuleInfo, directory: &Path) {
    for (hash, source) in info.all(fact::SOURCE).filter_map(|text| text.split_once(' ')) {
        let state = match content_hash(&directory.join(source)) {
            Some(own) if own == hash => continue,
            Some(_) => "has changed",
            None => "has been removed",
        };
        let source = printable(source, NAME_CHARS);
        message::warn(format_args!("the source {source} {state} since the recording"));
    }
}

fn compile_fails(stderr: &str) -> anyhow::Error {
    anyhow!("the compile fails now:\n{}", stderr.trim_end())
}
