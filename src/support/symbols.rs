//! Which symbols are one function, and which functions are one generic.

/// Marks that a linker or a flag appends to a local symbol, each followed by a number.
const LINKER_MARKS: [&str; 3] = [".llvm", ".lto_priv", ".__uniq"];

fn without_number(symbol: &str) -> Option<&str> {
    let (rest, number) = symbol.rsplit_once('.')?;
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    (is_number && !rest.is_empty()).then_some(rest)
}

/// The symbol as it was before link-time optimization made it unique.
pub fn before_linking(symbol: &str) -> &str {
    let unmarked = |rest| LINKER_MARKS.iter().find_map(|mark| str::strip_suffix(rest, mark));
    without_number(symbol).and_then(unmarked).map_or(symbol, before_linking)
}

/// Also without the number that tells a clone or a namesake apart, which changes between builds.
pub fn unnumbered(symbol: &str) -> &str {
    let symbol = before_linking(symbol);
    without_number(symbol).map_or(symbol, before_linking)
}

/// The name that all instances of a generic or template share, or `None` for a plain function.
pub fn generic_name(symbol: &str, short_name: &str) -> Option<String> {
    let shared = without_arguments(short_name);
    (shared != short_name || has_rust_hash(symbol)).then_some(shared)
}

/// Rust's legacy mangling leaves most type arguments out, and tells instances apart by a hash.
fn has_rust_hash(symbol: &str) -> bool {
    let bytes = unnumbered(symbol).as_bytes();
    let ending = &bytes[bytes.len().saturating_sub(20)..];
    ending.len() == 20 && ending.starts_with(b"17h") && ending.ends_with(b"E")
}

/// `Vec<u8>::push` gives `Vec<…>::push`. The brackets of `<T as Trait>` and `operator<` stay.
pub fn without_arguments(name: &str) -> String {
    let mut shared = String::new();
    let mut depth = 0_usize;
    for (at, c) in name.char_indices() {
        let before = &name[..at];
        if depth == 0 {
            shared.push(c);
            let is_operator = before.trim_end_matches('<').ends_with("operator");
            let follows_name =
                before.ends_with(|c: char| c.is_alphanumeric() || "_:)]".contains(c));
            if c == '<' && follows_name && !is_operator && !name[at..].starts_with("<impl ") {
                depth = 1;
            }
        } else if c == '<' {
            depth += 1;
        } else if c == '>' && !before.ends_with('-') {
            depth -= 1;
            if depth == 0 {
                shared.push_str("…>");
            }
        }
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_from_linking_and_cloning_are_dropped() {
        assert_eq!(before_linking("f.__uniq.77.llvm.123"), "f");
        assert_eq!(before_linking("f.constprop.0"), "f.constprop.0");
        assert_eq!(unnumbered("f.constprop.0.lto_priv.2"), "f.constprop");
        assert_eq!(unnumbered("f.resume"), "f.resume");
    }

    #[test]
    fn only_type_arguments_are_dropped() {
        for (name, shared) in [
            ("std::vector<std::pair<int, int> >::push_back", "std::vector<…>::push_back"),
            ("<Vec<u8> as Clone>::clone", "<Vec<…> as Clone>::clone"),
            ("demo::call::<fn(u8) -> u8>", "demo::call::<…>"),
            ("core::num::<impl u8>::pow", "core::num::<impl u8>::pow"),
            ("Box<int>::operator<<", "Box<…>::operator<<"),
        ] {
            assert_eq!(without_arguments(name), shared);
        }
    }
}
