//! Short forms of names, for a terminal.

use std::sync::LazyLock;

use regex::Regex;

use super::message::printable;
use super::symbols::without_arguments;

/// Fits text on a terminal. A long name first loses what says least: its outer namespaces, then its
/// type arguments, then its parameters.
pub fn fitted(text: &str, max_chars: usize) -> String {
    static NAMESPACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:\w+::)+(\w+::\w)").expect("it is a constant"));
    let cuts: [fn(&str) -> String; 3] = [
        |name| NAMESPACES.replace_all(name, "$1").into_owned(),
        without_arguments,
        |name| match name.strip_suffix(')').and_then(|name| name.rsplit_once('(')) {
            Some((start, rest)) if !rest.is_empty() && start.contains("::") => {
                format!("{start}(…)")
            }
            _ => name.to_owned(),
        },
    ];
    let cut = |text: String, cut: &fn(&str) -> String| {
        if text.chars().count() > max_chars { cut(&text) } else { text }
    };
    printable(&cuts.iter().fold(text.to_owned(), cut), max_chars).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_last_parts() {
        let name = "std::detail::Parser<std::allocator<char> >::term(int, unsigned long)";
        assert_eq!(fitted(name, 80), name);
        assert_eq!(fitted(name, 50), "detail::Parser<…>::term(int, unsigned long)");
        assert_eq!(fitted(name, 30), "detail::Parser<…>::term(…)");
    }
}
