//! What the C macros in front of a function may stand for.
//!
//! Every definition counts, whatever `#if` it is under, since a patch must suit other compilers too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;

use crate::compilers::arguments::is_listed;
use crate::rerun::rebuild::Rebuilder;

const SPECIFIERS: &str =
    "static extern inline __inline __inline__ __forceinline constexpr _Noreturn __extension__";
const SOURCE_ENDINGS: &str = "c cc cpp cxx C cppm h hh hpp hxx inc inl ipp tcc def";
const MOST_NESTING: usize = 16;

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("it is valid")
}

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z_]\w*"));

pub fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    WORD.find_iter(text).flat_map(|word| str::from_utf8(word.as_bytes()))
}

struct Definition {
    has_parameters: bool,
    /// The replacement text, without comments.
    body: Vec<u8>,
}

#[derive(Default)]
pub struct Macros(HashMap<String, Vec<Definition>>);

impl Macros {
    /// Collects the macros from a build's command lines, and from all the C and C++ files it reads.
    pub fn of_build(rebuilder: &Rebuilder) -> Self {
        let mut macros = Self::default();
        let options = rebuilder.plan.tasks.iter().flat_map(|task| task.arguments.values("-D"));
        for value in options.collect::<BTreeSet<_>>() {
            macros.add_option(value);
        }
        let is_source = |file: &Path| {
            file.extension()
                .is_some_and(|ending| is_listed(SOURCE_ENDINGS, &ending.to_string_lossy()))
        };
        for file in rebuilder.files_read(is_source).keys() {
            macros.add_file(&fs::read(file).unwrap_or_default());
        }
        macros
    }

    pub fn add_file(&mut self, text: &[u8]) {
        static DEFINE: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:\\\r?\n|[^\n])*)")
        });
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)/\*.*?(?:\*/|$)|//.*|\\\r?\n"));
        for found in DEFINE.captures_iter(text) {
            self.0.entry(String::from_utf8_lossy(&found[1]).into()).or_default().push(Definition {
                has_parameters: found.get(2).is_some(),
                body: COMMENT.replace_all(&found[3], b" ").into_owned(),
            });
        }
    }

    /// Adds the macro that the value of a `-D` defines.
    fn add_option(&mut self, value: &str) {
        let (name, body) = value.split_once('=').unwrap_or((value, "1"));
        self.add_file(format!("#define {name} {body}").as_bytes());
    }

    /// The word itself, and every word that it may expand to.
    pub fn meanings<'m>(&'m self, word: &'m str) -> BTreeSet<&'m str> {
        let (mut found, mut open) = (BTreeSet::new(), vec![word]);
        while let Some(word) = open.pop() {
            if found.insert(word) {
                let definitions = self.0.get(word).into_iter().flatten();
                open.extend(definitions.flat_map(|definition| words(&definition.body)));
            }
        }
        found
    }

    /// Whether `name` is a macro that expands only to attributes and to words such as `static`.
    fn is_decoration(&self, name: &str, depth: usize) -> bool {
        static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
            regex(r#"__attribute__\s*\(\(.*\)\)|__declspec\s*\(.*\)|\[\[.*\]\]|"C""#)
        });
        let is_plain = |definition: &Definition| {
            let rest = ATTRIBUTE.replace_all(&definition.body, b" ");
            let is_specifier =
                |word: &str| is_listed(SPECIFIERS, word) || self.is_decoration(word, depth + 1);
            !definition.has_parameters
                && WORD.replace_all(&rest, b"").trim_ascii().is_empty()
                && words(&rest).all(is_specifier)
        };
        depth < MOST_NESTING
            && !is_listed(SPECIFIERS, name)
            && self.0.get(name).is_some_and(|definitions| definitions.iter().all(is_plain))
    }

    /// The text with spaces in place of macros for attributes and specifiers, which a parser would
    /// take for types.
    pub fn without_decorations(&self, text: &[u8]) -> Vec<u8> {
        let distinct: HashSet<_> = words(text).collect();
        let decorations: HashSet<_> = distinct
            .into_iter()
            .filter(|word| self.is_decoration(word, 0))
            .map(str::as_bytes)
            .collect();
        let mut simplified = text.to_vec();
        let lines = simplified.split_mut(|&byte| byte == b'\n');
        for line in lines.filter(|line| !line.trim_ascii_start().starts_with(b"#")) {
            let found = WORD.find_iter(line).filter(|word| decorations.contains(word.as_bytes()));
            for range in found.map(|word| word.range()).collect::<Vec<_>>() {
                line[range].fill(b' ');
            }
        }
        simplified
    }
}
