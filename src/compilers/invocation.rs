//! A recorded command, ready to run here.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use foldhash::HashMap;
use passdelta::engine::module_info::{ModuleInfo, fact};

use super::arguments::as_text;
use super::provenance;
use crate::session::variables;

#[derive(Clone, Default)]
pub struct Invocation {
    /// With links resolved.
    pub program: PathBuf,
    pub directory: PathBuf,
    /// From `argv[0]` on.
    pub words: Vec<OsString>,
    /// The variables that the recording holds as text. No other is ever shown.
    pub public_variables: Vec<(String, String)>,
    /// The whole environment that it had, if that could be unsealed.
    pub recorded_variables: Option<Vec<(OsString, OsString)>>,
    /// Without that, it gets the present environment, these, and the public ones.
    pub listed_variables: Vec<(String, String)>,
}

/// On another machine the program may be elsewhere.
fn find_program(recorded: &Path, name: &OsStr) -> Result<PathBuf> {
    let by_name = || which::which(Path::new(name).file_name()?).ok();
    let found = recorded.is_file().then(|| recorded.to_owned()).or_else(by_name);
    let found = found.with_context(|| format!("the compiler, {}, is gone", recorded.display()))?;
    Ok(fs::canonicalize(found)?)
}

impl Invocation {
    pub fn from_facts(info: &ModuleInfo) -> Result<Self> {
        // Bytes are taken only for a word that they spell, so the signature covers them too.
        let exact = info.all(fact::EXACT_BYTES).flat_map(hex::decode).map(OsString::from_vec);
        let exact: HashMap<_, _> = exact.map(|word| (as_text(&word), word)).collect();
        let word = |text: &str| exact.get(text).cloned().unwrap_or_else(|| text.into());
        let path = |key| PathBuf::from(word(info.get(key).unwrap_or_default()));
        let words: Vec<_> = info.all(fact::ARGUMENT).map(word).collect();
        let name = words.first().context(
            "this module was read from a file or written by the library, so there is no compile \
             to run again; record one with `passdelta --record DIR -- COMMAND`",
        )?;
        let pairs = info.all(fact::ENVIRONMENT).filter_map(|pair| pair.split_once('='));
        let public = pairs.filter(|(name, _)| provenance::is_public_variable(name));
        Ok(Self {
            program: find_program(&path(fact::PROGRAM), name)?,
            directory: path(fact::DIRECTORY),
            public_variables: public.map(|(name, value)| (name.into(), value.into())).collect(),
            words,
            ..Self::default()
        })
    }

    /// Takes each `NAME=value`, followed by a zero byte.
    pub fn set_recorded_variables(&mut self, text: &[u8]) {
        let pairs = text.split(|&byte| byte == 0).filter_map(|pair| {
            let (name, value) = pair.split_at(memchr::memchr(b'=', pair)?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        self.recorded_variables = Some(pairs.collect());
    }

    /// The environment to run it in.
    pub fn variables(&self) -> HashMap<OsString, OsString> {
        if let Some(recorded) = &self.recorded_variables {
            return recorded.iter().cloned().collect();
        }
        let is_users = |name: &OsStr| {
            !variables::is_private(name) && variables::JOB_SERVERS.iter().all(|own| name != *own)
        };
        let known = self.listed_variables.iter().chain(&self.public_variables);
        let known = known.map(|(name, value)| (name.into(), value.into()));
        env::vars_os().filter(|(name, _)| is_users(name)).chain(known).collect()
    }

    /// They go before `--`, after which every word is a file.
    pub fn add_flags(&mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) {
        let end = self.words.iter().position(|word| word == "--").unwrap_or(self.words.len());
        self.words.splice(end..end, flags.into_iter().map(Into::into));
    }
}
