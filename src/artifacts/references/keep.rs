//! Which input sections a link keeps although nothing refers to them.
//!
//! A miss here is caught later: a section that is in the program and that no root reaches becomes
//! a root itself.

use std::path::PathBuf;

use regex::Regex;

use super::RootKind;
use crate::artifacts::linker_script;

/// The options of a link that decide what it keeps.
#[derive(Clone, Default)]
pub struct LinkOptions {
    pub collects_sections: bool,
    pub scripts: Vec<PathBuf>,
    /// Where scripts are looked for.
    pub folders: Vec<PathBuf>,
    /// The symbols of `--wrap`.
    pub wrapped: Vec<String>,
    /// The symbols of `-u` and the like.
    pub required: Vec<String>,
}

/// Why every linker keeps a section of this name, if the name alone is a reason.
pub(super) fn by_name(section: &str) -> Option<RootKind> {
    let is_in = |family: &&str| {
        section.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let arrays = [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];
    if arrays.iter().any(is_in) || [".init", ".fini"].contains(&section) {
        Some(RootKind::Constructor)
    } else {
        is_in(&".note").then_some(RootKind::Keep)
    }
}

struct Pattern {
    file: String,
    sections: Vec<String>,
}

/// The `KEEP` commands of a link's scripts.
#[derive(Default)]
pub struct Kept(Vec<Pattern>);

/// `*` and `?` are as in a shell, and a class in brackets stands for any one character.
fn matches(pattern: &str, name: &str) -> bool {
    let mut characters = pattern.chars();
    let first = characters.next();
    let rest = characters.as_str();
    match first {
        None => name.is_empty(),
        Some('*') => {
            rest.is_empty() || name.char_indices().any(|(start, _)| matches(rest, &name[start..]))
        }
        Some(wanted) => {
            let mut letters = name.chars();
            let rest = if wanted == '[' {
                rest.split_once(']').map_or("", |(_, after)| after)
            } else {
                rest
            };
            letters.next().is_some_and(|letter| letter == wanted || "?[".contains(wanted))
                && matches(rest, letters.as_str())
        }
    }
}

impl Kept {
    pub fn read(options: &LinkOptions) -> Self {
        let mut kept = Self::default();
        for script in linker_script::read_all(&options.scripts, &options.folders) {
            kept.parse(&String::from_utf8_lossy(&script.text));
        }
        kept
    }

    /// Adds the `KEEP` commands of a script whose comments have been removed.
    fn parse(&mut self, script: &str) {
        let ignored = Regex::new(r"(?-u)EXCLUDE_FILE\s*\((?u:[^)])*\)").expect("it is valid");
        let spaced = ignored.replace_all(script, " ").replace('(', " ( ").replace(')', " ) ");
        let mut words = spaced.split(|c: char| c.is_whitespace() || ";,{}\"".contains(c));
        let mut next = || words.find(|word| !word.is_empty());
        while let Some(word) = next() {
            if word == "KEEP" {
                let (mut depth, mut names) = (0, Vec::new());
                while let Some(word) = next() {
                    match word {
                        "(" => depth += 1,
                        ")" => depth -= 1,
                        _ if word.starts_with("SORT") => {}
                        name => names.push(name.to_owned()),
                    }
                    if depth <= 0 {
                        break;
                    }
                }
                if !names.is_empty() {
                    self.0.push(Pattern { file: names.remove(0), sections: names });
                }
            }
        }
    }

    /// Why the link keeps this section of `file`, which is an object or a member of an archive.
    pub fn root_kind(&self, file: &str, section: &str) -> Option<RootKind> {
        let has_it = |pattern: &Pattern| {
            let own_name = pattern.file.rsplit([':', '/']).next().unwrap_or_default();
            (pattern.sections.is_empty()
                || pattern.sections.iter().any(|own| matches(own, section)))
                && matches(own_name, file.rsplit('/').next().unwrap_or(file))
        };
        by_name(section).or_else(|| self.0.iter().any(has_it).then_some(RootKind::Keep))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_keeps_what_its_patterns_match() {
        let mut kept = Kept::default();
        kept.parse(
            "SECTIONS { .text : { KEEP(*(.vectors .table.*)) *(.text*)
             KEEP (*boot?.o(SORT_BY_NAME(.boot[0-9])))
             KEEP(*(EXCLUDE_FILE(*end.o) .hooks)) } }",
        );
        for (file, section, is_kept) in [
            ("a.o", ".vectors", true),
            ("a.o", ".table.x", true),
            ("a.o", ".text.f", false),
            ("a.o", ".old", false),
            ("x/boot2.o", ".boot7", true),
            ("a.o", ".boot7", false),
            ("a.o", ".hooks", true),
        ] {
            assert_eq!(kept.root_kind(file, section).is_some(), is_kept, "{section}");
        }
    }
}
