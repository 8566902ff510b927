//! Short forms of names, for a terminal. All that is left out is marked by `…`, so that a short
//! form can be typed back.

use std::sync::LazyLock;

use regex::Regex;

use super::message::printable;
use super::name_parts::{without_arguments, words};

static CUTS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        // The modules between a crate and a type.
        (r"\b(\w+)::(?:\w+::){2,}(\w+::\w+)", "$1::…::$2"),
        (r"\b(\w+)::(?:\w+::)+(\w+(?:<| as |>))", "$1::…::$2"),
        (r"\([^()]{2,}\)( const)?$", "(…)$1"),
        (r" as [\w:…]+::(\w+)", " as …$1"),
        (r" as [\w…]+(?:<…>)?>", "…>"),
        // All but the crate and the method.
        (r"^(<?\w+)::.+::([^:]+)$", "$1::…::$2"),
    ]
    .map(|(pattern, with)| (Regex::new(pattern).expect("it is valid"), with))
});

/// Fits text on a terminal. A long name first loses what says least, and its crate and method last.
pub fn fitted(text: &str, max_chars: usize) -> String {
    let is_long = |text: &str| text.chars().count() > max_chars;
    let mut text = if is_long(text) { without_arguments(text) } else { text.to_owned() };
    for (pattern, with) in CUTS.iter() {
        if !is_long(&text) {
            break;
        }
        text = pattern.replace_all(&text, *with).into_owned();
    }
    printable(&text, max_chars).into_owned()
}

/// The same for the cells of one column. Names that would look alike keep a word in which they differ.
pub fn fitted_apart(texts: &[&str], max_chars: usize) -> Vec<String> {
    let short: Vec<_> = texts.iter().map(|text| fitted(text, max_chars)).collect();
    let apart = |(own, text): (&String, &&str)| {
        let twins =
            short.iter().zip(texts).filter(|(other, whole)| *other == own && *whole != text);
        let differs =
            |other: &&str| words(text).zip(words(other).chain([""])).position(|(a, b)| a != b);
        let Some(place) = twins.filter_map(|(_, other)| differs(other)).max() else {
            return own.clone();
        };
        let all: Vec<_> = words(text).collect();
        let generic = without_arguments(text);
        let method =
            words(generic.split('(').next().unwrap_or_default()).last().unwrap_or_default();
        let at = all.iter().rposition(|word| *word == method).unwrap_or(0);
        let mut kept = vec![0, place, at];
        kept.sort_unstable();
        kept.dedup();
        let kept: Vec<_> = kept.into_iter().map(|at| all[at]).collect();
        let start = if text.starts_with(all[0]) { "" } else { "…" };
        let end = if text.ends_with(kept[kept.len() - 1]) { "" } else { "…" };
        printable(&format!("{start}{}{end}", kept.join("…")), max_chars).into_owned()
    };
    let has_cut = |(own, _): &(&String, &&str)| own.contains('…') && texts.len() <= 1000;
    short
        .iter()
        .zip(texts)
        .map(|pair| if has_cut(&pair) { apart(pair) } else { pair.0.clone() })
        .collect()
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
            ("clap_builder::parser::parser::Parser::matches", "clap_builder", "matches"),
        ] {
            for width in 28..name.len() {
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
}
