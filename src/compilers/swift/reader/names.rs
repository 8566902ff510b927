//! Readable names, from Swift's own demangler.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use foldhash::HashMap;

/// The readable name of each symbol.
pub type ReadableNames = HashMap<String, String>;

/// `swift demangle`, if it is on the PATH.
pub fn installed_demangler() -> Option<Command> {
    let mut command = Command::new(which::which("swift").ok()?);
    command.arg("demangle");
    Some(command)
}

/// Given no arguments, the demangler rewrites each symbol in its input.
pub fn demangle<'a>(
    mut demangler: Command,
    names: impl Iterator<Item = &'a String>,
) -> Result<ReadableNames> {
    let is_mangled = |name: &&String| {
        name.starts_with('$')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$.".contains(c))
    };
    let symbols: Vec<_> = names.filter(is_mangled).collect();
    if symbols.is_empty() {
        return Ok(ReadableNames::default());
    }
    let mut list = tempfile::tempfile()?;
    list.write_all(
        symbols.iter().flat_map(|symbol| [symbol, "\n"]).collect::<String>().as_bytes(),
    )?;
    list.rewind()?;
    let output = demangler.stdin(list).stderr(Stdio::null()).output()?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    let text = String::from_utf8_lossy(&output.stdout);
    ensure!(text.lines().count() == symbols.len(), "it did not give one name for each symbol");
    let pairs = symbols.into_iter().zip(text.lines()).filter(|(symbol, name)| symbol != name);
    Ok(pairs.map(|(symbol, name)| (symbol.clone(), name.to_owned())).collect())
}

/// The module in a symbol such as `$s4main3fooyyF`.
pub fn module_of(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("$s")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    // A leading 0 starts an encoded name.
    rest.get(..length.parse().ok()?).filter(|_| !length.starts_with('0'))
}

/// The share of these symbols that name a module or are not mangled. `None` if there is no symbol.
pub fn share_of(module: &str, symbols: &[&str]) -> Option<f64> {
    let mangled = format!("{}{module}", module.len());
    let mentioning =
        symbols.iter().filter(|symbol| symbol.contains(&mangled) || !symbol.starts_with('$'));
    (!symbols.is_empty()).then(|| mentioning.count() as f64 / symbols.len() as f64)
}
