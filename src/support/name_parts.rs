//! Takes demangled names apart.

use std::sync::LazyLock;

use regex::Regex;

/// How much of `<<int>` or `<< <int>` is the name of an operator.
fn operator_length(rest: &str) -> usize {
    let symbol =
        ["<=>", "<<=", "<<", "<=", "<"].into_iter().find(|symbol| rest.starts_with(symbol));
    match symbol {
        Some("<<") if rest[2..].starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)) => 1,
        Some(symbol) => symbol.len(),
        None => rest.len() - rest.trim_start_matches(|c| "=>+-*/%^&|!~".contains(c)).len(),
    }
}

/// `Vec<u8>::push` gives `Vec<…>::push`. The brackets of `<T as Trait>` and `operator<` stay.
pub fn without_arguments(name: &str) -> String {
    let (mut shared, mut depth, mut operator_end) = (String::new(), 0_usize, None);
    for (at, c) in name.char_indices() {
        let before = &name[..at];
        if depth == 0 {
            shared.push(c);
            if before.ends_with("operator") {
                operator_end = Some(at + operator_length(&name[at..]));
            }
            let follows_name = before
                .ends_with(|c: char| c.is_alphanumeric() || "_:)]".contains(c))
                || operator_end == Some(before.trim_end().len());
            let is_operator =
                before.ends_with("operator") || operator_end.is_some_and(|end| at < end);
            depth = usize::from(
                c == '<' && follows_name && !is_operator && !name[at..].starts_with("<impl "),
            );
        } else if c == '<' {
            depth += 1;
        } else if c == '>' && !before.ends_with('-') {
            depth -= 1;
            shared.push_str(if depth == 0 { "…>" } else { "" });
        }
    }
    shared
}

/// The path as people say it: `<alloc::Vec<u8> as Clone>::clone::<T>` gives `alloc::Vec::clone`.
pub fn plain_path(short_name: &str) -> String {
    static TRAIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(" as [^<>]*>").expect("it is valid"));
    let bare = without_arguments(short_name).replace("::<…>", "").replace("<…>", "");
    let path = TRAIT.replace_all(&bare, "");
    match path.strip_prefix('<') {
        Some(rest) => rest.replacen(">::", "::", 1),
        None => path.trim_end().to_owned(),
    }
}

pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether `shown` is what is left of `name` where each `…` stands for some text.
pub fn is_shortened_from(shown: &str, name: &str) -> bool {
    let mut pieces = shown.split('…');
    let Some(mut rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return false };
    pieces.all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some())
        && rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_type_arguments_are_dropped() {
        for (name, shared) in [
            ("std::vector<std::pair<int, int> >::push_back", "std::vector<…>::push_back"),
            ("<Vec<u8> as Clone>::clone", "<Vec<…> as Clone>::clone"),
            ("demo::call::<fn(u8) -> u8>", "demo::call::<…>"),
            ("core::num::<impl u8>::pow", "core::num::<impl u8>::pow"),
            ("Box<int>::operator<<", "Box<…>::operator<<"),
            ("operator<< <Box<int> >", "operator<< <…>"),
            ("operator<<<char>", "operator<<<…>"),
            ("ns::operator< <int>", "ns::operator< <…>"),
            ("operator<<int>", "operator<<…>"),
            ("operator==<int>", "operator==<…>"),
        ] {
            assert_eq!(without_arguments(name), shared);
        }
    }

    #[test]
    fn a_plain_path_has_the_type_and_the_method() {
        assert_eq!(
            plain_path("<alloc::Vec<u8> as core::Clone<T>>::clone::<T>"),
            "alloc::Vec::clone"
        );
        assert_eq!(plain_path("<alloc::Vec<u8>>::reserve"), "alloc::Vec::reserve");
        assert_eq!(plain_path("detail::lexer<json<int>, char>::scan"), "detail::lexer::scan");
    }
}
