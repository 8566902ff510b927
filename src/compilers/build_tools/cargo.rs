//! Keeps a warm target folder from hiding crates.
//!
//! cargo cannot be told to rebuild without cleaning. So a warm build is first repeated from nothing
//! in a temporary folder, which is recorded, and then runs unobserved as the user gave it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::Result;
use serde::Deserialize;

use crate::compilers::arguments::{Argument, Syntax, as_text};
use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::compilers::{child, provenance};
use crate::native::cache;
use crate::session::client::Session;

/// Set for a cargo whose compiles have been recorded already.
const RECORDED_VARIABLE: &str = "PASSDELTA_ALREADY_RECORDED";

const BUILDING: [&str; 5] = ["build", "rustc", "run", "test", "bench"];
/// Common subcommands that generate no code, listed to save asking whether they are aliases.
const NOT_BUILDING: [&str; 8] =
    ["check", "clean", "doc", "fetch", "locate-project", "metadata", "tree", "install"];

pub const SYNTAX: Syntax = Syntax {
    separate: "--bin --color --config --example --features --jobs --manifest-path \
        --message-format --package --path --profile --target --target-dir -C -F -Z -j -p",
    passes_on: true,
    ..Syntax::PLAIN
};

pub fn is_already_recorded() -> bool {
    env::var_os(RECORDED_VARIABLE).is_some()
}

pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    let mut command = call.command();
    // A build script's own cargo is part of the build that ran the script.
    if env::var_os("CARGO_CFG_TARGET_OS").is_some() {
        return Ok(Decision::exec(command));
    }
    command.env_remove(RECORDED_VARIABLE);
    let Some(build) = Build::of(call, session) else { return Ok(Decision::exec(command)) };
    let Some(folder) = build.intermediates() else { return Ok(Decision::exec(command)) };

    // What an earlier cargo of this session left in a cold folder has been recorded.
    let was_cold =
        session.folder().join(format!("cold-{}", cache::key((&folder, build.profile()))));
    if was_cold.exists() || !is_warm(&folder, build.profile()) {
        fs::write(was_cold, [])?;
        return Ok(Decision::exec(command));
    }
    session.note(format!(
        "{} is warm, so the build is first recorded from nothing in a temporary folder",
        folder.join(build.profile()).display()
    ));
    let stand_in = session.folder().join(format!("target-{}", cache::key(&folder)));
    let mut rebuild = build.only_compiling(&stand_in);
    provenance::alias_folder(&mut rebuild, &stand_in, &folder);
    if !child::spawn_tied(&mut rebuild)?.wait()?.success() {
        session.lost("the build failed in its temporary target folder");
    }
    command.env(RECORDED_VARIABLE, "1");
    Ok(Decision::exec(command))
}

fn is_warm(folder: &Path, profile: &str) -> bool {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_used = |root: PathBuf| {
        let parts = [".fingerprint", "build"];
        parts.iter().any(|part| entries(&root.join(profile).join(part)).next().is_some())
    };
    // With --target, the profile's folder is one level down.
    is_used(folder.to_owned()) || entries(folder).any(|entry| is_used(entry.path()))
}

/// A call of cargo that generates code.
struct Build {
    /// With aliases expanded.
    call: Call,
    subcommand: String,
}

/// The positions of the arguments that are no options: the subcommand's, then any for a program.
fn positionals(call: &Call) -> impl Iterator<Item = usize> {
    (0..call.arguments.all.len()).filter(|&at| call.arguments.all[at].option.is_none())
}

impl Build {
    fn of(call: &Call, session: &Session) -> Option<Self> {
        let mut call = call.clone();
        // Aliases may name aliases, and cargo itself refuses a cycle.
        for _ in 0..8 {
            let at = positionals(&call).next()?;
            let mut arguments = call.arguments.clone();
            let subcommand = as_text(&arguments.all[at].words[0]);
            if BUILDING.contains(&&*subcommand) {
                return (!arguments.has("--help -h")).then_some(Self { call, subcommand });
            }
            if subcommand == "install" && arguments.has("--path") {
                session.note(
                    "`cargo install --path` reuses its target folder, and crates that are fresh \
                     there are not recorded; give it a new --target-dir",
                );
            }
            if NOT_BUILDING.contains(&&*subcommand) {
                return None;
            }
            arguments.all[at].words = alias(&call, &subcommand)?;
            call = call.with_words([arguments.words_where(|_| true), arguments.passed_on].concat());
        }
        None
    }

    /// The name of the profile's folder.
    fn profile(&self) -> &str {
        let is_short_release = |argument: &Argument| {
            let letters = argument.option.as_ref().and_then(|option| option.strip_prefix('-'));
            letters.is_some_and(|letters| letters.trim_matches(['v', 'q']) == "r")
        };
        let arguments = &self.call.arguments;
        let is_release = arguments.has("--release") || arguments.all.iter().any(is_short_release);
        match arguments.value("--profile") {
            Some("dev" | "test") => "debug",
            Some("bench") => "release",
            Some(custom) => custom,
            None if is_release || self.subcommand == "bench" => "release",
            None => "debug",
        }
    }

    /// Where cargo keeps compiled crates. `None` if it cannot say, which the build will explain.
    fn intermediates(&self) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct Metadata {
            target_directory: PathBuf,
            build_directory: Option<PathBuf>,
        }
        let mut arguments = vec!["metadata", "--no-deps", "--format-version=1"];
        for option in ["--manifest-path", "--config"] {
            arguments.extend(self.call.arguments.values(option).flat_map(|value| [option, value]));
        }
        let mut ask = self.call.with_words(arguments).command();
        ask.envs(self.call.arguments.value("--target-dir").map(|dir| ("CARGO_TARGET_DIR", dir)));
        let output = ask.stdin(Stdio::null()).output().ok()?;
        let metadata: Metadata = serde_json::from_slice(&output.stdout).ok()?;
        Some(metadata.build_directory.unwrap_or(metadata.target_directory))
    }

    /// The same compiles in another target folder, silent, and without running what they build.
    fn only_compiling(&self, target: &Path) -> Command {
        let mut arguments = self.call.arguments.clone();
        let mut positionals = positionals(&self.call);
        if self.subcommand == "run"
            && let Some(subcommand) = positionals.next()
        {
            arguments.all[subcommand].words = vec!["build".into()];
            arguments.all.truncate(positionals.next().unwrap_or(usize::MAX));
        }
        let mut words = arguments.words_where(|argument| !argument.is("--target-dir --no-run"));
        words.extend(["--target-dir".into(), target.into()]);
        match &*self.subcommand {
            "run" => {}
            "test" | "bench" => words.push("--no-run".into()),
            _ => words.extend(arguments.passed_on),
        }
        let mut command = self.call.with_words(words).command();
        command.env("CARGO_BUILD_BUILD_DIR", target).env_remove(RECORDED_VARIABLE);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

/// The words that an alias stands for.
fn alias(call: &Call, name: &str) -> Option<Vec<OsString>> {
    let mut ask = call.with_words(["--list", "--color=never"]).command();
    let list = String::from_utf8(ask.stdin(Stdio::null()).output().ok()?.stdout).ok()?;
    list.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let is_wanted = words.next() == Some(name) && words.next() == Some("alias:");
        is_wanted.then(|| words.map(OsString::from).collect())
    })
}
