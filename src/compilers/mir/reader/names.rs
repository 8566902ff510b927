//! Readable names for bodies, as near as can be to the demangled symbols of the same functions.
//!
//! A dump names an `impl` only by its place, `<impl at src/lib.rs:4:1: 4:20>`, so its type and
//! trait are read from the source. Where the source is missing or does not fit, rustc's text stays.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::{Captures, Regex};

use super::body::Body;
use super::file_name::split_body;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// The full paths of the traits that can be derived or are in the prelude. Symbols spell a trait by
/// where it is defined, which the source of an `impl` does not tell.
const TRAITS: &str = "core::clone::Clone core::cmp::PartialEq core::cmp::Eq core::cmp::PartialOrd \
    core::cmp::Ord core::hash::Hash core::default::Default core::fmt::Debug core::fmt::Display \
    core::convert::From core::convert::TryFrom core::convert::AsRef core::convert::AsMut \
    core::ops::drop::Drop core::iter::traits::iterator::Iterator \
    core::iter::traits::collect::IntoIterator core::iter::traits::collect::FromIterator";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed and valid")
}

static PLACE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"<impl at (.+?):(\d+):(\d+): (\d+):(\d+)>"));
static TYPE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[^/\n]*?\b(?:struct|enum|union)\s+(\w+)"));
static LIFETIMES: LazyLock<Regex> = LazyLock::new(|| regex(r"<('\w+,? ?)+>|'\w+,? ?"));

/// The text of a source file, unless it is not a regular file or is too large.
pub fn read_source(path: &Path) -> Option<String> {
    let is_source = |file: fs::Metadata| file.is_file() && file.len() <= MAX_SOURCE_BYTES;
    fs::metadata(path).is_ok_and(is_source).then(|| fs::read_to_string(path).ok())?
}

struct Source {
    text: String,
    line_starts: Vec<usize>,
    types: HashSet<String>,
}

impl Source {
    fn read(path: &Path) -> Option<Self> {
        let text = read_source(path)?.trim_start_matches('\u{feff}').to_owned();
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|found| found.0 + 1)).collect();
        let types = TYPE.captures_iter(&text).map(|groups| groups[1].to_owned()).collect();
        Some(Self { text, line_starts, types })
    }

    /// The byte offset of a place. Lines and columns count from 1, and columns count characters.
    fn offset(&self, line: &str, column: &str) -> Option<usize> {
        let index = |text: &str| text.parse::<usize>().ok()?.checked_sub(1);
        let start = *self.line_starts.get(index(line)?)?;
        Some(start + self.text[start..].char_indices().nth(index(column)?)?.0)
    }

    /// The trait and the type of the `impl` or the `derive` at this place.
    fn implementation(&self, place: &Captures) -> Option<(Option<String>, String)> {
        let (start, end) = (self.offset(&place[2], &place[3])?, self.offset(&place[4], &place[5])?);
        let text = Vec::from_iter(self.text.get(start..end)?.split_whitespace()).join(" ");
        if text.contains(['$', '/', '!']) {
            return None;
        }
        let header = text.trim_start_matches("unsafe ").strip_prefix("impl");
        let Some(header) = header.filter(|text| text.starts_with([' ', '<'])) else {
            let is_path = text.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
            let is_derived = is_path && self.text[end..].trim_start().starts_with([',', ')']);
            let of_type = TYPE.captures(&self.text[end..]).filter(|_| is_derived)?;
            return Some((Some(text), of_type[1].to_owned()));
        };
        let header = after_generics(header)?.split(" where ").next()?;
        let header = LIFETIMES.replace_all(header.trim(), "");
        Some(match header.split_once(" for ") {
            Some((of_trait, of_type)) => (Some(of_trait.to_owned()), of_type.to_owned()),
            None => (None, header.into_owned()),
        })
    }
}

fn after_generics(header: &str) -> Option<&str> {
    let mut depth = 0_isize;
    let end = header.char_indices().find(|&(at, c)| {
        depth += isize::from(c == '<') - isize::from(c == '>' && !header[..at].ends_with('-'));
        depth == 0
    })?;
    header.get(end.0 + 1..)
}

fn full_trait(written: &str) -> String {
    let (path, arguments) = written.split_at(written.find('<').unwrap_or(written.len()));
    let name = |path| str::rsplit(path, "::").next();
    let known = TRAITS.split_whitespace().find(|known| name(known) == name(path));
    format!("{}{arguments}", known.unwrap_or(path))
}

pub struct Namer<'a> {
    root: &'a Path,
    sources: HashMap<String, Option<Source>>,
}

impl<'a> Namer<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, sources: HashMap::default() }
    }

    pub fn readable(&mut self, symbol: &str, body: &Body) -> String {
        let (of_crate, item, dropped) = split_body(symbol);
        let mut name = format!("{of_crate}::");
        if let Some(in_file_name) = dropped {
            let argument = body.signature.as_deref().and_then(|text| text.split_once("mut "));
            let of_type = argument.and_then(|(_, rest)| rest.rsplit_once(") -> ()"));
            let of_type = of_type.map_or(in_file_name, |(of_type, _)| of_type);
            return format!("{name}{}<{of_type}>", item.replace('-', "::"));
        }
        let mut done = 0;
        for place in PLACE.captures_iter(&body.path) {
            name += &body.path[done..place.get_match().start()];
            done = place.get_match().end();
            name = self.with_impl(&name, &place).unwrap_or_else(|| name + &place[0]);
        }
        name + &body.path[done..]
    }

    /// The readable name of the `impl` at `place` in `module`, which must end in `::`.
    fn with_impl(&mut self, module: &str, place: &Captures) -> Option<String> {
        let source = self.sources.entry(place[1].to_owned());
        let source =
            source.or_insert_with_key(|file| Source::read(&self.root.join(file))).as_ref()?;
        let (of_trait, of_type) = source.implementation(place)?;
        let is_declared_here = source.types.contains(of_type.split('<').next()?);
        Some(match (of_trait.as_deref().map(full_trait), is_declared_here) {
            (Some(of_trait), true) => format!("<{module}{of_type} as {of_trait}>"),
            (Some(of_trait), false) => format!("{module}<impl {of_trait} for {of_type}>"),
            (None, true) => format!("{module}{of_type}"),
            (None, false) => format!("{module}<impl {of_type}>"),
        })
    }
}
