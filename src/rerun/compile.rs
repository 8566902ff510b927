//! A recorded compile, ready to run here.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use passdelta::engine::module_info::{ModuleInfo, fact};

use crate::compilers::compiler::Compiler;
use crate::compilers::rerun::{Compile, RerunScope, Rerunner};
use crate::compilers::{provenance, registry};
use crate::recording::signature::content_hash;
use crate::session::settings::Settings;
use crate::support::message::printable;

const NAME_CHARS: usize = 300;

/// The user's flags for a compile that runs again.
pub struct RunOptions {
    pub settings: Settings,
    pub timeout: Option<Duration>,
}

pub struct Rerun {
    pub compiler: &'static dyn Compiler,
    pub rerunner: &'static dyn Rerunner,
    pub compile: Compile,
}

/// What each compiler that can be run again covers.
pub fn scopes() -> Vec<RerunScope> {
    let rerunners = registry::compilers().filter_map(|compiler| compiler.rerun());
    let mut scopes: Vec<_> = rerunners.map(|rerunner| rerunner.scope()).collect();
    scopes.dedup();
    scopes
}

impl Rerun {
    /// It will write only into `outputs`.
    pub fn of(info: &ModuleInfo, outputs: &Path) -> Result<Self> {
        let mut compile = recorded(info)?;
        let program = compile.program.clone();
        let known = registry::compiler_at(&program, std::slice::from_ref(&program));
        let Some((compiler, rerunner)) = known.and_then(|known| Some((known, known.rerun()?)))
        else {
            let tools: Vec<_> = scopes().iter().map(|scope| scope.tools).collect();
            bail!("explain runs only {}, not {}", tools.join(", and "), program.display());
        };
        rerunner.redirect(&mut compile, info.name(), outputs)?;
        Ok(Self { compiler, rerunner, compile })
    }
}

/// The command as it was.
pub fn recorded(info: &ModuleInfo) -> Result<Compile> {
    let name = info.get(fact::ARGUMENT).context(
        "this module was read from a file or written by the library, so there is no compile \
         to run again; record one with `passdelta --record DIR -- COMMAND`",
    )?;
    let directory = PathBuf::from(info.get(fact::DIRECTORY).unwrap_or_default());
    ensure!(directory.is_dir(), "the compile ran in {}, which is gone", directory.display());
    let pairs = info.all(fact::ENVIRONMENT).filter_map(|pair| pair.split_once('='));
    let needed = pairs.filter(|(name, _)| provenance::is_needed_variable(name));
    let environment = needed.map(|(name, value)| (name.into(), value.into())).collect();
    let words = info.all(fact::ARGUMENT).map(OsString::from).collect();
    Ok(Compile { program: find_compiler(info, name)?, directory, words, environment })
}

/// On another machine the compiler may be elsewhere.
fn find_compiler(info: &ModuleInfo, name: &str) -> Result<PathBuf> {
    let recorded = Path::new(info.get(fact::PROGRAM).unwrap_or_default());
    let by_name = || which::which(Path::new(name).file_name()?).ok();
    let found = recorded.is_file().then(|| recorded.to_owned()).or_else(by_name);
    let found = found.with_context(|| format!("the compiler, {}, is gone", recorded.display()))?;
    Ok(fs::canonicalize(found)?)
}

/// Says of each that it has changed or is gone.
pub fn changed_sources(info: &ModuleInfo, directory: &Path) -> Vec<String> {
    let describe = |(hash, source): (&str, &str)| {
        let state = match content_hash(&directory.join(source)) {
            Some(current) if current == hash => return None,
            Some(_) => "has changed",
            None => "has been removed",
        };
        Some(format!("the source {} {state} since the recording", printable(source, NAME_CHARS)))
    };
    info.all(fact::SOURCE).filter_map(|text| text.split_once(' ')).filter_map(describe).collect()
}
