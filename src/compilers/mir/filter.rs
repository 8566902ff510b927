//! Turns the name filters into texts for `-Zdump-mir`, which takes only substrings.
//!
//! rustc looks for them in a path that has no crate, type or trait: `ast::<impl at FILE:4:1>::new`.
//! So only one word of a filter is passed down, and the rows are filtered again as usual.

use crate::session::settings::Settings;
use crate::support::demangle;

/// Words of names and symbols that rustc's path spells differently, or leaves out.
const NOT_IN_PATH: [&str; 7] =
    ["as", "for", "impl", "closure", "constant", "constructor", "promoted"];

/// The texts to pass to rustc, which dumps a body if its path has any of them. `None` if all bodies
/// must be dumped.
pub fn texts(settings: &Settings, crate_name: &str) -> Option<Vec<String>> {
    if let Some(name) = &settings.only_function {
        return of_name(&demangle::symbol(name).map_or(name.clone(), |name| name.full), "");
    }
    let of_substring = settings.only_functions.as_ref().and_then(|text| of_name(text, crate_name));
    of_substring.or_else(|| of_regex(settings.only_functions_regex.as_ref()?, crate_name))
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The texts for a name, taken from its last word. A word that is part of `crate_name` is in every
/// name, and so filters nothing.
fn of_name(text: &str, crate_name: &str) -> Option<Vec<String>> {
    let is_in_path =
        |word: &&str| word.starts_with(|c: char| !c.is_numeric()) && !NOT_IN_PATH.contains(word);
    let word = text.rsplit(|c| !is_word_char(c)).find(is_in_path)?;
    if crate_name.contains(word) || word == "all" {
        return None;
    }
    let (before, after) = text.rsplit_once(word)?;
    let is_in_brackets = after.contains('>') || before.rfind('<') > before.rfind('>');
    let may_be_type = is_in_brackets || word.contains(char::is_uppercase);
    let of_types = ["<impl", "ptr::drop_"].into_iter().filter(|_| may_be_type);
    Some([word].into_iter().chain(of_types).map(str::to_owned).collect())
}

/// The texts for a regex. Only alternatives of plain text, with anchors and `.*`, are understood.
fn of_regex(pattern: &str, crate_name: &str) -> Option<Vec<String>> {
    let of_alternative = |alternative: &str| {
        let text = alternative.trim_start_matches('^').trim_end_matches('$').replace(".*", " ");
        let is_plain = text.chars().all(|c| is_word_char(c) || " :<>".contains(c));
        is_plain.then(|| of_name(&text, crate_name))?
    };
    Some(pattern.split('|').map(of_alternative).collect::<Option<Vec<_>>>()?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_narrowed_to_its_last_word() {
        for (text, expected) in [
            ("demo::hir::Hir::concat", Some("concat")),
            ("<demo::Hir as core::fmt::Debug>::fmt", Some("fmt")),
            ("demo::sum::{{closure}}", Some("sum")),
            ("demo.hir-{impl#3}-new-promoted[0]", Some("new")),
            ("Parser::", Some("Parser|<impl|ptr::drop_")),
            ("core::ptr::drop_in_place<u8>", Some("u8|<impl|ptr::drop_")),
            ("dem", None),
            ("{closure#0}", None),
        ] {
            assert_eq!(
                of_name(text, "demo").map(|texts| texts.join("|")).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_regex_is_passed_down_only_if_every_match_has_a_known_word() {
        for (pattern, expected) in [
            ("^demo::.*parse$|lex", Some("parse|lex")),
            ("parse?", None),
            ("(?i)parse", None),
            ("lex|", None),
        ] {
            assert_eq!(
                of_regex(pattern, "demo").map(|texts| texts.join("|")).as_deref(),
                expected,
                "{pattern}"
            );
        }
    }
}
