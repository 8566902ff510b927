//! Finds the functions whose path is too long for the name of any dump.
//!
//! rustc leaves no sign of such functions, so they are looked for in the source: in the crate's
//! root and in the files of its `mod` lines. What a macro generates is not seen.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::compilers::mir::reader::{MAX_NAME_BYTES, SHORTEST_ENDING, listing, read_source};

/// Comments and literals are matched only to be skipped.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"//.*|"(?s:[^"\\]|\\.)*"|'\\?.'|(?-u:\b)(mod|fn|trait)\s+(?:r#)?(\w+)|(?m:^)\s*(?:unsafe )?impl[ <]|[{};]"#)
        .expect("the pattern is fixed and valid")
});

pub fn warning(root_file: &Path, crate_name: &str) -> Option<String> {
    let mut found = Vec::new();
    scan(root_file, root_file.parent()?, &format!("{crate_name}."), &mut found);
    let functions = listing(found.iter())?;
    Some(format!(
        "rustc writes no MIR dump whose file name is too long, so these are missing: {functions}"
    ))
}

/// `folder` holds the files of the module's children, and `prefix` starts the names of its dumps.
fn scan(file: &Path, folder: &Path, prefix: &str, found: &mut Vec<String>) {
    let text = read_source(file).unwrap_or_default();
    // For each open brace, the item that it belongs to, if any.
    let mut open: Vec<Option<&str>> = Vec::new();
    let mut announced = None;
    for token in TOKEN.captures_iter(&text) {
        let path_of = |name: &str| {
            prefix.to_owned()
                + &open.iter().flatten().map(|outer| format!("{outer}-")).collect::<String>()
                + name
        };
        match (token[0].trim_start(), token.get(1).zip(token.get(2))) {
            (_, Some((keyword, name))) => announced = Some((keyword.as_str(), name.as_str())),
            ("{", _) => {
                if let Some(path) =
                    announced.filter(|item| item.0 == "fn").map(|item| path_of(item.1))
                    && path.len() + SHORTEST_ENDING.len() > MAX_NAME_BYTES
                {
                    found.push(path);
                }
                open.push(announced.take().map(|(_, name)| name));
            }
            ("}", _) => drop(open.pop()),
            // Only `mod` ends at a `;` here. In a function's signature, it may belong to an array
            // type.
            (";", _) => {
                if let Some((_, name)) = announced.take_if(|item| item.0 == "mod") {
                    let inner = open
                        .iter()
                        .flatten()
                        .fold(folder.to_owned(), |path, module| path.join(module))
                        .join(name);
                    let file = Some(inner.with_extension("rs")).filter(|file| file.is_file());
                    scan(
                        &file.unwrap_or(inner.join("mod.rs")),
                        &inner,
                        &(path_of(name) + "-"),
                        found,
                    );
                }
            }
            (word, _) if word.starts_with(['i', 'u']) => announced = Some(("impl", "{impl#0}")),
            _ => {}
        }
    }
}
