//! Reads a program's debug info from the file on disk, and tells the user what it lacks.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::program::Program;
use crate::artifacts::contents::{Contents, Kind};
use crate::artifacts::dwarf::Reading;
use crate::support::figures::count;
use crate::support::message;

const ADVICE: &str =
    "build with -g (in Cargo.toml, `debug = true` and no `strip`), which changes no code";

/// Runs one of the readers of debug info. It is an error if the file is not the recorded one.
pub fn read<T>(
    program: &Program,
    reader: impl FnOnce(&Path, &Contents) -> Result<(T, Reading)>,
) -> Result<T> {
    let (artifact, path) = (program.artifact, program.artifact.path_on_disk());
    ensure!(
        !artifact.header.overflows(),
        "{} has no debug info to read, since its link failed and left no file",
        artifact.label
    );
    let advice =
        "debug info is not in a recording, so keep that file, or name a copy with --binary";
    let (found, reading) = reader(path, &program.contents)
        .with_context(|| format!("cannot read {} ({advice})", path.display()))?;
    ensure!(
        reading.code_hash == artifact.header.code_hash,
        "{} has changed since it was recorded; {advice}",
        path.display()
    );
    if let [first, rest @ ..] = &reading.missing_files[..] {
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(" (and {} more)", count(rest.len() as u64))
        };
        message::warn(format_args!(
            "{} keeps debug info in {}{more}, which is missing or from another build",
            artifact.label,
            first.display()
        ));
    }
    Ok(found)
}

/// Prebuilt libraries bring their own debug info, also into a program that was built without.
/// `is_described` says for each symbol whether there is some, and `has_any` for the whole program.
pub fn covers_own_code(contents: &Contents, is_described: &[bool], has_any: bool) -> bool {
    let is_prebuilt = |origin: u32| contents.origins[origin as usize].is_prebuilt;
    let symbols = contents.symbols.iter().zip(is_described);
    let mut own = symbols
        .filter(|(symbol, _)| {
            contents.kind(symbol.section) == Kind::Code && !symbol.origin.is_some_and(is_prebuilt)
        })
        .peekable();
    let has_code = contents.bytes().of(Kind::Code) > 0;
    !has_code || (own.peek().is_none() && has_any) || own.any(|(_, &is_described)| is_described)
}

/// Takes the labels of the programs without debug info. It is an error if those are all.
pub fn report_lacking(lacking: &[&str], programs: usize) -> Result<()> {
    match lacking {
        [] => {}
        [first, ..] if lacking.len() == programs => {
            bail!("{first} has no debug info for its own code; if it never had any, {ADVICE}")
        }
        _ => message::warn(format_args!(
            "{} has no debug info; {ADVICE}",
            message::alternatives(lacking)
        )),
    }
    Ok(())
}
