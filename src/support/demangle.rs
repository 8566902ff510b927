//! Readable names for Rust and C++ symbols.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use foldhash::HashMap;
use passdelta::engine::event::FunctionId;
use passdelta::engine::names::{self, Demangled, Names};
use regex::Regex;

use super::{llvm_demangler, symbols};

/// Back references let a short symbol stand for an enormous name.
const MAX_NAME_BYTES: usize = 1 << 20;
const MOST_REMEMBERED_BYTES: usize = 1 << 20;

/// The command's [`Demangler`](names::Demangler).
pub fn function(names: &Names, function: FunctionId) -> Demangled {
    let given = || names::as_given(names, function);
    match names.readable(function) {
        Some(name) if names.symbol(function).starts_with('$') => swift(name),
        Some(_) => given(),
        None => parse(names.symbol(function)).map_or_else(given, |parsed| parsed.name),
    }
}

#[derive(Clone)]
struct Parsed {
    name: Demangled,
    is_rust: bool,
}

/// A view of bytes asks for each symbol's name many times. This holds the first that were asked for.
#[derive(Default)]
struct Remembered {
    by_symbol: HashMap<Box<str>, Option<Parsed>>,
    bytes: usize,
}

thread_local! {
    static REMEMBERED: RefCell<Remembered> = RefCell::default();
}

/// Anything else is a C name, even if it happens to parse as a C++ type.
fn is_mangled(symbol: &str) -> bool {
    ["_Z", "__Z", "_R", "__R"].iter().any(|prefix| symbol.starts_with(prefix))
}

fn parse(symbol: &str) -> Option<Parsed> {
    if !is_mangled(symbol) {
        return None;
    }
    // Rust's legacy symbols are valid C++ ones too, so Rust goes first.
    let of_rust = rust(symbol).map(|name| Parsed { name, is_rust: true });
    of_rust.or_else(|| cpp(symbol).map(|name| Parsed { name, is_rust: false }))
}

fn parse_once(symbol: &str) -> Option<Parsed> {
    REMEMBERED.with_borrow_mut(|remembered| {
        if let Some(known) = remembered.by_symbol.get(symbol) {
            return known.clone();
        }
        let parsed = parse(symbol);
        if is_mangled(symbol) && remembered.bytes < MOST_REMEMBERED_BYTES {
            remembered.bytes += symbol.len() + parsed.as_ref().map_or(0, |own| own.name.full.len());
            remembered.by_symbol.insert(symbol.into(), parsed.clone());
        }
        parsed
    })
}

/// `None` if the symbol is not mangled in a way that passdelta knows.
pub fn symbol(symbol: &str) -> Option<Demangled> {
    parse_once(symbol).map(|parsed| parsed.name)
}

/// Both names are the symbol itself if it is not mangled.
pub fn or_plain(name: &str) -> Demangled {
    symbol(name).unwrap_or_else(|| Demangled { full: name.to_owned(), short: name.to_owned() })
}

/// Without parameters, or else the symbol itself.
pub fn short(name: &str) -> String {
    symbol(name).map_or_else(|| name.to_owned(), |name| name.short)
}

/// `None` unless the symbol is Rust's.
pub fn rust_path(symbol: &str) -> Option<String> {
    let is_rust = symbol.starts_with("_R") || symbols::has_rust_hash(symbols::base_name(symbol));
    let parsed = is_rust.then(|| parse_once(symbol))?.filter(|parsed| parsed.is_rust);
    parsed.map(|parsed| parsed.name.full)
}

fn rust(symbol: &str) -> Option<Demangled> {
    let mut name = Bounded::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(Demangled { short: name.0.clone(), full: name.0 })
}

fn cpp(symbol: &str) -> Option<Demangled> {
    // Passes name their clones by adding a suffix such as `.resume` or `.llvm.123`.
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let Demangled { full, short } =
        cpp_before_20(mangled).or_else(|| llvm_demangler::demangle(mangled))?;
    Some(Demangled { full: full + suffix, short: short + suffix })
}

fn cpp_before_20(mangled: &str) -> Option<Demangled> {
    let parsed = Symbol::new(mangled).ok()?;
    let spell = |options: DemangleOptions| {
        let mut name = Bounded::default();
        parsed.structured_demangle(&mut name, &options.no_return_type()).ok()?;
        Some(name.0)
    };
    Some(Demangled {
        full: spell(DemangleOptions::new())?,
        short: spell(DemangleOptions::new().no_params())?,
    })
}

/// Shortens what Swift's demangler gave, to a form such as `closure #1 in demo.run`.
fn swift(full: &str) -> Demangled {
    static SCOPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\(extension in [^()]+\):|\(([^() ]+) in _[0-9A-F]+\)").expect("it is valid")
    });
    static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b)<[A-Z][^<>]*>\(.*| ?\(.*| : .*").expect("it is valid")
    });
    let plain = SCOPE.replace_all(full, "$1");
    let parts: Vec<_> = plain.split(" in ").map(|part| SIGNATURE.replace(part, "")).collect();
    Demangled { full: full.to_owned(), short: parts.join(" in ") }
}

#[derive(Default)]
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    fn both(mangled: &str) -> Option<(String, String)> {
        super::symbol(mangled).map(|name| (name.full, name.short))
    }

    #[test]
    fn cpp_names_have_a_form_without_parameters() {
        let (full, short) = both("_ZN5shape4areaEid").unwrap();
        assert_eq!((&*full, &*short), ("shape::area(int, double)", "shape::area"));
        assert_eq!(both("_Z5blinki.resume").unwrap().0, "blink(int).resume");
    }

    #[test]
    fn swift_names_have_a_form_without_types() {
        for (full, short) in [
            ("demo.larger<A where A: Swift.Comparable>(A, A) -> A", "demo.larger"),
            ("closure #1 (Swift.Int) -> () in demo.run() -> ()", "closure #1 in demo.run"),
            ("(extension in demo):Swift.Int.half.getter : Swift.Int", "Swift.Int.half.getter"),
            ("demo.(hidden in _12AB)() -> ()", "demo.hidden"),
        ] {
            assert_eq!(super::swift(full).short, short);
        }
    }

    #[test]
    fn rust_names_lose_their_hash() {
        assert_eq!(both("_ZN4demo3run17h0123456789abcdefE").unwrap().0, "demo::run");
        assert_eq!(both("_RNvCs1234_4demo3run").unwrap().0, "demo::run");
    }

    #[test]
    fn c_names_that_look_like_cpp_types_stay_as_they_are() {
        for name in ["f", "i", "main", "Ss", "_Zebra"] {
            assert_eq!(both(name), None, "{name}");
        }
    }
}
