//! What is particular to rustc's command line.

use std::fs;
use std::path::{Path, PathBuf};

use passdelta::engine::trace::unescape;

use crate::compilers::arguments::{Arguments, as_text, is_listed};
use crate::compilers::build_tools::cargo;
use crate::compilers::source;
use crate::compilers::work::Work;
use crate::session::client::Session;
use crate::session::protocol::BuildNode;

/// The value of the last `-C NAME=VALUE`, which is `yes` for a bare `-C NAME`.
pub fn codegen_option<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    let options = arguments.values("-C --codegen");
    let pairs = options.map(|option| option.split_once('=').unwrap_or((option, "yes")));
    pairs.filter(|(given, _)| given.replace('_', "-") == name).map(|(_, value)| value).last()
}

pub fn is_turned_on(arguments: &Arguments, name: &str) -> bool {
    codegen_option(arguments, name).is_some_and(|value| !is_listed("n no off false 0", value))
}

/// The crate's place among the others, if cargo is having it compiled.
pub fn cargo_crate(arguments: &Arguments, session: &Session) -> Option<BuildNode> {
    let extra_filename = codegen_option(arguments, "extra-filename").unwrap_or_default();
    cargo::crate_node(arguments, extra_filename).filter(|_| !session.is_wrapped_command())
}

/// Names it by its crate, and adds the crates that it reads and the metadata that it writes.
pub fn refine(mut work: Work, arguments: &Arguments) -> Work {
    if let Some(name) = arguments.value("--crate-name") {
        work.name = cargo::compile_name(name, arguments);
    }
    let externals = arguments.values("--extern").filter_map(|external| external.split_once('='));
    work.inputs.extend(externals.map(|(_, path)| PathBuf::from(path)));
    let library = work.outputs.iter().find(|path| path.extension() == Some("rlib".as_ref()));
    work.outputs.extend(library.map(|path| path.with_extension("rmeta")));
    work
}

/// Whether its incremental folder holds an earlier compile of this crate.
pub fn is_incremental_and_warm(arguments: &Arguments) -> bool {
    let prefix = arguments.value("--crate-name").map(|name| format!("{name}-")).unwrap_or_default();
    let folder = codegen_option(arguments, "incremental");
    let mut entries = folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    entries.any(|entry| entry.is_ok_and(|entry| as_text(&entry.file_name()).starts_with(&prefix)))
}

/// What `env!` read, as rustc listed it in the crate's dependency file.
pub fn variables_read_by_crate(arguments: &Arguments, directory: &Path) -> Vec<(String, String)> {
    let (Some(folder), Some(name)) =
        (arguments.value("--out-dir"), arguments.value("--crate-name"))
    else {
        return Vec::new();
    };
    let extra = codegen_option(arguments, "extra-filename").unwrap_or_default();
    let path = directory.join(folder).join(format!("{name}{extra}.d"));
    let text = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    let pairs = text.split(|&byte| byte == b'\n').filter_map(|line| {
        // rustc escapes the same three characters as a trace does.
        let pair = unescape(line.strip_prefix(b"# env-dep:")?);
        pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    });
    pairs.collect()
}

/// cargo has rustc print each message as a line of JSON.
pub fn readable_messages(printed: &str) -> String {
    let readable = |line: &str| match serde_json::from_str::<serde_json::Value>(line) {
        Ok(message) if message.is_object() => {
            strip_ansi_escapes::strip_str(message["rendered"].as_str().unwrap_or_default())
        }
        _ => format!("{line}\n"),
    };
    printed.lines().map(readable).collect()
}

pub fn crate_name(arguments: &Arguments) -> String {
    let stem = arguments.inputs().next().and_then(Path::file_stem).map(as_text);
    arguments.value("--crate-name").map(str::to_owned).or(stem).unwrap_or_default()
}

/// Every name that it has for a crate's code, on any target.
pub fn default_outputs(arguments: &Arguments) -> Vec<PathBuf> {
    let name = crate_name(arguments);
    let extra = codegen_option(arguments, "extra-filename").unwrap_or_default();
    let folder = Path::new(arguments.value("--out-dir").unwrap_or_default());
    let library = name.replace('-', "_");
    let libraries = ["rlib", "a", "so"].map(|ending| format!("lib{library}{extra}.{ending}"));
    let others = ["", ".o", ".wasm", ".exe"].map(|ending| format!("{name}{extra}{ending}"));
    let emitted = arguments.values("--emit").flat_map(|list| list.split(','));
    let named = emitted.filter_map(|kind| Some(kind.split_once('=')?.1.into()));
    libraries.into_iter().chain(others).map(|file| folder.join(file)).chain(named).collect()
}

/// For a lone source file.
pub fn source_flags(source: &Path) -> Vec<String> {
    // As a library, a program would have no public function and so no code.
    let kind = if defines_main(source) { "bin" } else { "lib" };
    let mut flags = source::flags(&format!(
        "--crate-type={kind} --edition=2021 -Copt-level=3 -Ccodegen-units=1 --emit=obj"
    ));
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    flags.extend((name != stem).then(|| format!("--crate-name={name}")));
    flags
}

fn defines_main(source: &Path) -> bool {
    let text = fs::read_to_string(source).unwrap_or_default();
    text.lines().any(|line| line.strip_prefix("pub ").unwrap_or(line).starts_with("fn main("))
}
