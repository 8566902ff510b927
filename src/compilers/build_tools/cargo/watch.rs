//! Starts cargo with watch.c preloaded.

use std::ffi::OsStr;
use std::{env, process};

use anyhow::Result;

use super::environment::is_in_build_script;
use super::stand_in::folder_alias;
use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::session::client::Session;
use crate::session::protocol::CargoCall;
use crate::session::variables;

pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    let mut command = call.command();
    // A build script's own cargo is part of the build that ran the script.
    if !is_in_build_script() {
        let list = session.folder().join(format!("units-{}", process::id()));
        let watcher = session.watch_cargo(CargoCall {
            program: call.program.clone().into(),
            words: [vec![call.name.clone()], call.words.clone()].concat(),
            directory: env::current_dir()?.into(),
            environment: env::vars_os().collect(),
            list: list.clone().into(),
            alias: folder_alias(),
        })?;
        let preloaded = [watcher, env::var_os("LD_PRELOAD").unwrap_or_default()];
        command.env("LD_PRELOAD", preloaded.join(OsStr::new(":"))).env(variables::UNITS, list);
    }
    Ok(Decision::exec(command))
}
