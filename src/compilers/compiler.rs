//! What passdelta needs from a compiler that it runs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{IrKind, Route};

use super::arguments::{Arguments, Syntax};
use super::call::Call;
use super::decision::Decision;
use super::dialect::Dialect;
use super::rerun::Rerunner;
use super::work::Work;
use crate::native::cache::Cache;
use crate::session::client::Session;
use crate::session::settings::Settings;
use crate::session::toolchain::Toolchain;

/// One program with an optimizer in it.
pub trait Compiler: Sync {
    /// Its name on the `PATH`, without a version.
    fn command(&self) -> &'static str;

    /// Whether `doctor` also looks for it with a target's prefix.
    fn has_cross_compilers(&self) -> bool {
        false
    }

    /// The names of the files that hold its optimizer, once links are resolved, without a version.
    fn executables(&self) -> &'static [&'static str];

    /// The first argument of a second process that belongs to the compile that the first began.
    fn inner_process_flag(&self) -> Option<&'static str> {
        None
    }

    fn syntax(&self) -> &'static Syntax;

    /// Runs in the shim. An error means that the compiler has not been started.
    fn observe(&self, call: &Call, session: &Session) -> Result<Decision>;

    /// Runs in the supervisor, once for each executable that `observe` asks the session about.
    fn prepare(&self, program: &Path, _: &Settings, _: &Cache) -> Result<Toolchain> {
        bail!("{} has no probe", program.display())
    }

    /// The program behind `command`, if that may be a proxy.
    fn behind_proxy(&self, _command: &Path) -> Option<PathBuf> {
        None
    }

    /// For `doctor`. It builds nothing.
    fn diagnose(&self, program: &Path) -> Result<Diagnosis>;

    /// Whether a compile with these arguments leaves code for link-time optimization.
    fn asks_for_lto(&self, _: &Arguments) -> bool {
        false
    }

    /// The objects, libraries and programs that it may write.
    fn outputs(&self, arguments: &Arguments) -> Vec<PathBuf> {
        arguments.path("-o").into_iter().collect()
    }

    /// What a call does. `None` if it only asks something.
    fn work(&self, call: &Call) -> Option<Work> {
        Work::from_arguments(&call.arguments, self.outputs(&call.arguments))
    }

    /// `None` if no flags can be tried in its commands.
    fn dialect(&self) -> Option<&'static Dialect> {
        None
    }

    /// `None` if `explain` cannot show its IR.
    fn rerun(&self) -> Option<&dyn Rerunner> {
        None
    }
}

/// A command that starts compilers, assemblers and linkers.
pub trait Driver: Sync {
    /// As in `PASSDELTA_EXECUTABLES`.
    fn executables(&self) -> &'static [&'static str];

    fn dialect(&self) -> &'static Dialect;

    fn work(&self, arguments: &Arguments) -> Option<Work>;
}

/// What one way of observing a compiler gives.
pub struct RouteSupport {
    /// In messages, such as `the LLVM probe`.
    pub title: &'static str,
    pub route: Route,
    /// Of its main modules.
    pub unit: IrKind<'static>,
    /// Of the modules that [`Capture::Backend`] adds.
    pub backend_unit: Option<IrKind<'static>>,
    pub captures: &'static [Capture],
    /// Whether it knows functions by the symbols that the linker sees.
    pub has_linker_symbols: bool,
}

impl RouteSupport {
    /// What the user asked for by a flag and will not get, each with that flag.
    pub fn unsupported(&self, settings: &Settings) -> Vec<(Capture, &'static str)> {
        let wanted = Capture::ALL.iter().copied().filter(|&capture| settings.wants(capture));
        let missing = wanted.filter(|capture| !self.captures.contains(capture));
        missing.filter_map(|capture| Some((capture, capture.long_flag()?))).collect()
    }
}

/// Each package manager, with the command that installs something.
pub type InstallCommands = Vec<(&'static str, String)>;

pub struct Diagnosis {
    pub description: String,
    /// In words, or `None` if it cannot be observed.
    pub route: Option<&'static str>,
    /// Why there is no better route, and the commands that would give one.
    pub advice: Option<(String, InstallCommands)>,
}

impl Diagnosis {
    /// For a compiler that has a probe unless something is `missing`.
    pub fn of_probe(
        description: String,
        missing: Option<(anyhow::Error, InstallCommands)>,
        fallback: Option<Route>,
    ) -> Self {
        let route = if missing.is_some() { fallback } else { Some(Route::Probe) };
        // Without the short advice that follows a reason, since the commands say it in full.
        let reason = |error| format!("{error:#}").split("; ").next().unwrap_or_default().to_owned();
        let advice = missing.map(|(error, commands)| (reason(error), commands));
        Self { description, route: route.map(Route::name), advice }
    }
}
