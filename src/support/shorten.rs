//! Short forms of names, for a terminal. All that is left out is marked by `…`, so that a short
//! form can be typed back.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::message::printable;
use super::name_parts::{without_arguments, words};

const LEAST_OF_METHOD: usize = 8;

static OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\boperator(\(\)|[^\w\s(]*)").expect("it is valid"));

/// Stands for `\w`, whose table of all Unicode letters takes milliseconds to compile. Beyond ASCII,
/// all that a name holds is part of a word, except for the mark of a cut.
const WORD: &str = r"[[:word:][^[:ascii:]…]]";

static CUTS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        // The modules between a crate and a type.
        (r"(\w+)::(?:\w+::){2,}(\w+::\w+)", "$1::…::$2"),
        (r"(\w+)::(?:\w+::)+(\w+(?:<| as |>))", "$1::…::$2"),
        (r"\([^()]{2,}\)( const)?$", "(…)$1"),
        (r" as [\w:…]+::(\w+)", " as …$1"),
        (r" as [\w…]+(?:<…>)?>", "…>"),
        // All but the crate and the method, which its arguments and closures may follow.
        (r"^(<?\w+)::.+?::([^:<{][^:]*(?:::[<{][^:]*)*)$", "$1::…::$2"),
    ]
    .map(|(pattern, with)| (Regex::new(&pattern.replace(r"\w", WORD)).expect("it is valid"), with))
});

/// Fits text on a terminal. A long name first loses what says least, and its crate and method last.
pub fn fitted(text: &str, max_chars: usize) -> String {
    let is_long = |text: &str| text.chars().count() > max_chars;
    // Most names are short, and then the patterns need not be compiled.
    if !is_long(text) {
        return printable(text, max_chars).into_owned();
    }
    let mut text = without_arguments(text);
    for (pattern, with) in CUTS.iter() {
        if !is_long(&text) {
            break;
        }
        text = pattern.replace_all(&text, *with).into_owned();
    }
    printable(&text, max_chars).into_owned()
}

/// The same for the cells of one column. Names that would look alike keep the words in which they
/// first differ.
pub fn fitted_apart(texts: &[&str], max_chars: usize) -> Vec<String> {
    let short: Vec<_> = texts.iter().map(|text| fitted(text, max_chars)).collect();
    let apart = |(own, text): (&String, &&str)| {
        if !own.contains('…') || texts.len() > 1000 {
            return own.clone();
        }
        let twins =
            short.iter().zip(texts).filter(|(other, whole)| *other == own && *whole != text);
        let differs =
            |other: &str| words(text).zip(words(other).chain([""])).position(|(a, b)| a != b);
        let places: BTreeSet<_> = twins.filter_map(|(_, other)| differs(other)).collect();
        if places.is_empty() { own.clone() } else { with_only(text, places, max_chars) }
    };
    short.iter().zip(texts).map(apart).collect()
}

/// The first word, the method and the words at `places`. The method is the first to be cut.
fn with_only(text: &str, mut places: BTreeSet<usize>, max_chars: usize) -> String {
    let mut all: Vec<_> = words(text).collect();
    let generic = without_arguments(text);
    let method = words(generic.split('(').next().unwrap_or_default()).last().unwrap_or_default();
    let at = all.iter().rposition(|word| *word == method).unwrap_or(0);
    if let Some(operator) = OPERATOR.find(text).filter(|_| method == "operator") {
        all[at] = operator.as_str();
    }
    let is_method_same = places.insert(at);
    places.insert(0);
    let joined = |all: &[&str]| {
        let kept: Vec<_> = places.iter().map(|&at| all[at]).collect();
        let start = if text.starts_with(all[0]) { "" } else { "…" };
        let end = if text.ends_with(kept[kept.len() - 1]) { "" } else { "…" };
        format!("{start}{}{end}", kept.join("…"))
    };
    let excess = joined(&all).chars().count().saturating_sub(max_chars);
    if is_method_same {
        let length = all[at].chars().count().saturating_sub(excess).max(LEAST_OF_METHOD);
        all[at] = all[at].char_indices().nth(length).map_or(all[at], |(end, _)| &all[at][..end]);
    }
    printable(&joined(&all), max_chars).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::name_parts::is_shortened_from;

    #[test]
    fn a_long_name_keeps_its_crate_and_method_and_can_be_typed_back() {
        for (name, first, method) in [
            (
                "std::detail::v2::Parser<std::allocator<char> >::term(int, unsigned long)",
                "std",
                "term",
            ),
            (
                "<serde::de::value::Error<T> as serde::de::traits::Visitor>::expecting",
                "<serde",
                "expecting",
            ),
            (
                "<std::backtrace_rs::gimli::Cache>::with_global::<std::sys::print>",
                "<std",
                "with_global",
            ),
            ("clap_builder::parser::parser::Parser::matches", "clap_builder", "matches"),
            ("übersetzer::größen::prüfung::Zähler::zähle_alle", "übersetzer", "zähle_alle"),
        ] {
            for width in 28..name.chars().count() {
                let short = fitted(name, width);
                assert!(
                    short.starts_with(first)
                        && short.contains(method)
                        && short.chars().count() <= width,
                    "{short}"
                );
                assert!(is_shortened_from(&short, name), "{short}");
            }
        }
    }

    #[test]
    fn rows_that_would_look_alike_do_not() {
        let names = [
            "core::ptr::drop_in_place<alloc::vec::Vec<app::Item>>",
            "core::ptr::drop_in_place<alloc::vec::Vec<app::Tag>>",
        ];
        let short = fitted_apart(&names, 30);
        assert_eq!(short, ["core…drop_in_place…Item…", "core…drop_in_place…Tag…"]);
        assert!(is_shortened_from(&short[0], names[0]) && !is_shortened_from(&short[0], names[1]));
    }

    #[test]
    fn several_methods_of_several_instances_all_stay_apart() {
        let methods =
            ["_M_get_insert_hint_unique_pos(int)", "_M_get_insert_unique_pos()", "operator[](int)"];
        let names: Vec<_> = ["int", "long"]
            .iter()
            .flat_map(|key| methods.map(|method| format!("std::_Rb_tree<{key}, char>::{method}")))
            .collect();
        for width in 26..50 {
            let short = fitted_apart(&names.iter().map(String::as_str).collect::<Vec<_>>(), width);
            assert_eq!(short.iter().collect::<BTreeSet<_>>().len(), names.len(), "{short:?}");
            assert!(short[2].contains("operator[]"), "{short:?}");
            for (short, name) in short.iter().zip(&names) {
                assert!(
                    short.chars().count() <= width
                        && (short == name || is_shortened_from(short, name)),
                    "{short}"
                );
            }
        }
    }
}
