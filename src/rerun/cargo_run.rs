//! Has cargo itself build again, in an overlay, with another profile.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};

use super::edits::sources::Texts;
use super::plan::Plan;
use super::rebuild::Rebuilder;
use super::runner::{Adjust, Request};
use super::settings::package_of;
use super::sizes::Sizes;
use crate::compilers::invocation::Invocation;
use crate::compilers::registry::cargo::Start;
use crate::native::overlay_folder::Overlay;
use crate::recording::graph::CommandKind;
use crate::recording::secret::Secret;
use crate::support::message::{printable, shell_line};

const ERROR_LINES: usize = 20;
const WRAPPER: &str = "RUSTC_WRAPPER";

/// The one run of cargo that made all the products of a plan.
pub struct Cargo {
    start: Start,
    /// Where it gives each product to the user.
    products: Vec<PathBuf>,
    manifest: OnceLock<PathBuf>,
}

/// cargo has run, and has not built the programs.
#[derive(Debug)]
pub struct CargoFailed(pub String);

impl fmt::Display for CargoFailed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for CargoFailed {}

#[derive(Default)]
pub struct CargoChange {
    /// A changed Cargo.toml is among them.
    pub sources: Texts,
    /// Lines of the profile, such as `lto = "fat"`, that are given on the command line.
    pub profile_lines: Vec<String>,
    /// For each run of rustc.
    pub flags: Vec<String>,
    /// The change may drop packages from Cargo.lock, which `--locked` would refuse.
    pub may_change_lock: bool,
}

/// On its command line, cargo does not even warn of a package that it lacks.
fn check_package(line: &str, plan: &Plan) -> Result<()> {
    let Some(rest) = line.strip_prefix("package.") else { return Ok(()) };
    let name =
        rest.trim_start_matches(['"', '\'']).split(['.', '@', '"', '\'']).next().unwrap_or(rest);
    let is_known =
        name == "*" || plan.tasks.iter().filter_map(package_of).any(|known| known == name);
    ensure!(is_known, "cargo ignores `{line}`: the build has no package `{name}`");
    Ok(())
}

/// Why the sizes with a changed profile are not exact.
pub fn not_run_again(reason: &str) -> String {
    format!("the profile was tried as flags for rustc, and cargo did not run again: {reason}")
}

impl Cargo {
    pub fn has_built(plan: &Plan) -> bool {
        plan.tasks.iter().any(|task| plan.graph[task.command].cargo_unit.is_some())
    }

    /// The error says why cargo cannot run again.
    pub fn find(plan: &Plan, secret: &Secret) -> Result<Self, &'static str> {
        let graph = &plan.graph;
        let (mut units, mut products) = (BTreeSet::new(), Vec::new());
        for product in &plan.products {
            let unit = graph[product.output.command].cargo_unit.as_ref();
            units.insert(unit.ok_or("another tool builds on what cargo has made")?);
            let published = graph[product.output].published;
            products.push(graph[published.unwrap_or(graph[product.output].file)].path.clone());
        }
        let fingerprints = graph.commands.iter().filter(|command| {
            command.kind == CommandKind::Fingerprint
                && command.cargo_unit.as_ref().is_some_and(|unit| units.contains(unit))
        });
        let starts = fingerprints
            .map(|command| Start::unseal(&graph.environments[command.environment?], secret));
        let unknown = "only a recording that this user made with this version has its command";
        let mut starts = starts.collect::<Option<Vec<_>>>().ok_or(unknown)?;
        let start = starts.pop().ok_or(unknown)?;
        if starts.iter().any(|other| other.words != start.words) {
            Err("several runs of cargo made the programs")
        } else if start.only_builds() {
            Ok(Self { start, products, manifest: OnceLock::new() })
        } else {
            Err("the recorded command is not `cargo build`")
        }
    }

    pub fn profile(&self) -> String {
        self.start.profile()
    }

    fn invocation(&self, words: Vec<OsString>) -> Invocation {
        Invocation {
            program: PathBuf::from(&self.start.program),
            directory: PathBuf::from(&self.start.directory),
            words,
            recorded_variables: Some(self.start.environment.clone()),
            ..Invocation::default()
        }
    }

    /// Returns its messages.
    fn run(
        rebuilder: &Rebuilder,
        invocation: &Invocation,
        overlay: &Overlay,
        adjust: Adjust,
    ) -> Result<String> {
        let time_limit = rebuilder.time_limit;
        let request =
            Request { name: "cargo", invocation, overlay, session: None, time_limit, adjust };
        let finished = rebuilder.runner.run(request)?;
        if !finished.status.success() {
            let lines = finished.stderr.lines().skip_while(|line| !line.starts_with("error"));
            let lines: Vec<_> = lines.take(ERROR_LINES).map(|line| printable(line, 300)).collect();
            let (status, lines) = (finished.status, lines.join("\n"));
            bail!(CargoFailed(format!("cargo failed with {status}:\n{}", lines.trim_end())));
        }
        Ok(finished.stderr)
    }

    /// The real path of the Cargo.toml that has the profiles.
    pub fn manifest(&self, rebuilder: &Rebuilder) -> Result<PathBuf> {
        if let Some(known) = self.manifest.get() {
            return Ok(known.clone());
        }
        let overlay = Overlay::new(rebuilder.runner.folder())?;
        let printed = overlay.folder().join("stdout");
        Self::run(
            rebuilder,
            &self.invocation(self.start.words_to_locate_manifest()),
            &overlay,
            &mut |command| {
                command.stdout(File::create(&printed)?);
                Ok(())
            },
        )?;
        let path =
            Path::new(OsStr::from_bytes(fs::read(printed)?.trim_ascii_end())).canonicalize()?;
        Ok(self.manifest.get_or_init(|| path).clone())
    }

    /// A script that adds flags to rustc. `RUSTFLAGS` would replace those of the user's configuration.
    fn write_wrapper(&self, overlay: &Overlay, flags: &[String]) -> Result<OsString> {
        let users = self.start.variable(WRAPPER).filter(|wrapper| !wrapper.is_empty());
        let users = shell_line(users.and_then(|wrapper| wrapper.to_str()));
        let flags = shell_line(flags.iter().map(String::as_str));
        let script = overlay.folder().join("wrapper");
        fs::write(&script, format!("#!/bin/sh\nexec {users} \"$@\" {flags}\n"))?;
        fs::set_permissions(&script, Permissions::from_mode(0o755))?;
        Ok(script.into())
    }

    /// The regions are not measured.
    pub fn build(&self, rebuilder: &Rebuilder, change: &CargoChange) -> Result<Sizes> {
        let (plan, overlay) = (rebuilder.plan, Overlay::new(rebuilder.runner.folder())?);
        for (path, text) in &change.sources {
            fs::write(overlay.make_room(path)?, text)?;
        }
        // cargo does not see the wrapper's flags, so it must be made to link again.
        for product in &plan.products {
            overlay.hide(plan.graph.written_path(product.output))?;
        }
        let mut invocation = self.invocation(self.start.words.clone());
        invocation.words.retain(|word| word != "-q" && word != "--quiet");
        if change.may_change_lock {
            invocation
                .words
                .retain(|word| word != "--locked" && word != "--frozen" && word != "--offline");
            invocation.add_flags(["--offline"]);
        }
        for line in &change.profile_lines {
            check_package(line, plan)?;
            invocation.add_flags(["--config".into(), format!("profile.{}.{line}", self.profile())]);
        }
        let wrapper =
            (!change.flags.is_empty()).then(|| self.write_wrapper(&overlay, &change.flags));
        let wrapper = wrapper.transpose()?;
        let messages = Self::run(rebuilder, &invocation, &overlay, &mut |command| {
            command.envs(wrapper.iter().map(|script| (WRAPPER, script)));
            Ok(())
        })?;
        // cargo only warns of a misspelled key, and the result would read "no change".
        for line in &change.profile_lines {
            let key = line.split(' ').next().unwrap_or(line);
            let is_about_it =
                |message: &&str| message.contains("unused config key") && message.contains(key);
            if let Some(message) = messages.lines().find(is_about_it) {
                bail!("cargo ignores `{line}`: {}", printable(message, 300));
            }
        }
        let mut files = Vec::new();
        for product in &self.products {
            let copy = overlay.copy_of(product);
            let missing = format!("with this change, cargo does not write {}", product.display());
            ensure!(copy.exists(), CargoFailed(missing));
            files.push(copy);
        }
        Sizes::of_files(&files)
    }
}
