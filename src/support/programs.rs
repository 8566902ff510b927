//! Finds programs on the PATH.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};

use super::suggest;

fn all_names() -> impl Iterator<Item = String> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let files = folders.into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten();
    files.filter_map(|file| file.ok()?.file_name().into_string().ok())
}

pub fn find(name: &OsStr) -> Result<PathBuf> {
    which::which(name).or_else(|_| {
        let name = name.to_string_lossy();
        if Path::new(&*name).is_file() && name.contains('/') {
            bail!("cannot run `{name}`: it is not executable");
        }
        let names: Vec<_> = all_names().collect();
        bail!(
            "cannot run `{name}`: not found; install it or give its full path \
             (`passdelta doctor` lists the compilers here).{}",
            suggest::did_you_mean(&name, names.iter().map(String::as_str))
        )
    })
}

/// `name` and every `name-VERSION` on the PATH, without repeats, the newest version first.
pub fn installed(name: &str) -> Vec<(String, PathBuf)> {
    let version = |file: String| file.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok();
    let mut versions: Vec<u32> = all_names().filter_map(version).collect();
    versions.sort_unstable_by(|a, b| b.cmp(a));
    versions.dedup();
    let names = versions.iter().map(|version| format!("{name}-{version}")).chain([name.to_owned()]);
    names.filter_map(|name| which::which(&name).ok().map(|path| (name, path))).collect()
}

/// Every `TARGET-name` and `TARGET-name-VERSION` on the PATH.
pub fn for_targets(name: &str) -> Vec<(String, PathBuf)> {
    let is_wanted = |file: &String| {
        let plain = file.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        plain
            .strip_suffix(name)
            .is_some_and(|target| target.matches('-').count() >= 2 || target == "avr-")
    };
    let names: BTreeSet<_> = all_names().filter(is_wanted).collect();
    names.into_iter().filter_map(|name| which::which(&name).ok().map(|path| (name, path))).collect()
}

/// A distribution's unversioned name is often its oldest compiler, but one outside `/usr/bin` is
/// there by the user's choice.
pub fn newest(name: &str) -> Option<String> {
    match which::which(name) {
        Ok(path) if !path.starts_with("/usr/bin") && !path.starts_with("/bin") => Some(name.into()),
        _ => installed(name).into_iter().next().map(|(name, _)| name),
    }
}

/// Of what a program prints for one flag.
pub fn first_line(program: &Path, flag: &str) -> Option<String> {
    let output = Command::new(program).arg(flag).output().ok()?;
    String::from_utf8(output.stdout).ok()?.lines().next().map(str::to_owned)
}
