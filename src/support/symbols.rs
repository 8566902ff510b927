//! Which symbols are one function, and which functions are one generic.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::name_parts::without_arguments;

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

/// Without any suffix, such as `.cold` or `.constprop.0`: the function that it was made from.
pub fn base_name(symbol: &str) -> &str {
    // Rust's legacy symbols have dots of their own, before their hash.
    let start = symbol.rfind("17h").filter(|_| symbol.starts_with("_ZN")).unwrap_or(1);
    let dot = symbol.bytes().skip(start).position(|byte| byte == b'.');
    dot.map_or(symbol, |dot| &symbol[..start + dot])
}

/// Whether a linker keeps only one of the copies that several files compile: C++ with external
/// linkage. C's and Rust's copies are local, and each of them ships.
pub fn is_merged_by_linker(symbol: &str) -> bool {
    static LOCAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^_ZZ?(N[0-9A-Za-z_]*?[0-9a-z_])?L[0-9]|_GLOBAL__N|\$_[0-9]|\.")
            .expect("it is valid")
    });
    symbol.starts_with("_Z") && !has_rust_hash(symbol) && !LOCAL.is_match(symbol)
}

/// One program may have both of Rust's manglings, since the standard library comes compiled. They
/// spell a generic differently, and the older one says less, so its spelling is used for both.
fn as_in_legacy_mangling(generic: &str) -> String {
    static CHANGES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            ("drop_in_place::<…>", "drop_in_place<…>"),
            ("::<…>", ""),
            (r"^<([\w:]+::\w+(?:<…>)?)>::", "$1::"),
            (r"\{closure#[0-9]+\}", "{{closure}}"),
        ]
        .map(|(pattern, with)| (Regex::new(pattern).expect("it is valid"), with))
    });
    CHANGES.iter().fold(generic.to_owned(), |name, (pattern, with)| {
        pattern.replace_all(&name, *with).into_owned()
    })
}

/// The name that all instances of a generic or template share, or `None` for a plain function.
pub fn generic_name(symbol: &str, short_name: &str) -> Option<String> {
    let shared = without_arguments(short_name);
    if has_rust_hash(symbol) {
        return Some(shared);
    }
    let is_rust = symbol.starts_with("_R") || symbol.starts_with("__R");
    (shared != short_name).then(|| if is_rust { as_in_legacy_mangling(&shared) } else { shared })
}

/// Takes symbols with their names. If several instances have one name, says how to tell them apart.
pub fn hint_on_lookalikes<'s>(
    functions: impl Iterator<Item = (&'s str, impl AsRef<str>)>,
) -> Option<&'static str> {
    let mut seen: HashMap<String, &str> = HashMap::default();
    let mut hashed = functions.filter(|(symbol, _)| has_rust_hash(symbol));
    let has_twins = hashed.any(|(symbol, name)| {
        seen.insert(name.as_ref().to_owned(), unnumbered(symbol))
            .is_some_and(|other| other != unnumbered(symbol))
    });
    has_twins.then_some("Instances of one name differ in their types. To see those, build with -Csymbol-mangling-version=v0.")
}

/// Rust's legacy mangling leaves most type arguments out, and tells instances apart by a hash.
pub fn has_rust_hash(symbol: &str) -> bool {
    let bytes = unnumbered(symbol).as_bytes();
    let ending = &bytes[bytes.len().saturating_sub(20)..];
    ending.len() == 20 && ending.starts_with(b"17h") && ending.ends_with(b"E")
}

/// A demangled or plain name without what marks a specialized or partial copy of a function.
pub fn without_clone_marks(name: &str) -> &str {
    const MARKS: [&str; 8] = [
        ".isra",
        ".constprop",
        ".part",
        ".cold",
        ".specialized",
        ".argelim",
        ".argprom",
        ".localalias",
    ];
    let name = unnumbered(name);
    MARKS.iter().find_map(|mark| name.strip_suffix(mark)).map_or(name, without_clone_marks)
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
        assert_eq!(base_name("f.constprop.0.cold"), "f");
        assert_eq!(
            base_name("_ZN4a..b17h0123456789abcdefE.llvm.1"),
            "_ZN4a..b17h0123456789abcdefE"
        );
    }

    #[test]
    fn both_of_rusts_manglings_give_one_generic() {
        for (legacy, v0) in [
            ("core::ptr::drop_in_place<app::A>", "core::ptr::drop_in_place::<app::B>"),
            ("core::sort::quicksort", "core::sort::quicksort::<u8, app::F>"),
            ("alloc::vec::Vec<T,A>::push", "<alloc::vec::Vec<u8>>::push"),
            (
                "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop",
                "<alloc::vec::Vec<u8> as core::ops::Drop>::drop",
            ),
            (
                "std::once::Once::call::{{closure}}",
                "<std::once::Once>::call::<app::F>::{closure#0}",
            ),
        ] {
            assert_eq!(
                generic_name("_ZN1a17h0123456789abcdefE", legacy),
                generic_name("_RINv", v0)
            );
        }
    }

    #[test]
    fn only_external_cpp_functions_are_merged() {
        for symbol in
            ["_Z1fv", "_ZNSt6vectorIiSaIiEE9push_backERKi", "_ZN3URL5parseEv", "_Z1fILi3EEvv"]
        {
            assert!(is_merged_by_linker(symbol), "{symbol}");
        }
        for symbol in ["f", "_ZL1fv", "_ZN2nsL1fEv", "_ZN12_GLOBAL__N_11fEv", "_Z1fv.isra.0"] {
            assert!(!is_merged_by_linker(symbol), "{symbol}");
        }
    }
}
