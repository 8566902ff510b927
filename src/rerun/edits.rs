//! Inlining attributes and loop pragmas, as changes to the lines of C, C++ and Rust.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::bytes::Regex;

use crate::artifacts::debug_calls::Definition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Never,
    Always,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub file: PathBuf,
    /// That of the function or loop, from 1.
    pub line: usize,
    /// The attribute or pragma.
    pub added: String,
    /// The bytes to replace, and their replacement.
    range: std::ops::Range<usize>,
    text: Vec<u8>,
}

/// The user's files, each read once and never written.
#[derive(Default)]
pub struct Sources(BTreeMap<PathBuf, Vec<u8>>);

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("it is valid")
}

/// One line of a file.
struct Line<'t> {
    /// All of the file before it.
    before: &'t [u8],
    text: &'t [u8],
}

impl Line<'_> {
    fn indent(&self) -> usize {
        let mark = if self.text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        self.text.len() - self.text[mark..].trim_ascii_start().len()
    }

    fn insertion(&self, column: usize, text: &str) -> (std::ops::Range<usize>, Vec<u8>) {
        (self.before.len() + column..self.before.len() + column, text.into())
    }

    /// With this line's indentation and ending.
    fn line_above(&self, text: &str) -> (std::ops::Range<usize>, Vec<u8>) {
        let spaces = self.text[..self.indent()]
            .iter()
            .filter(|byte| byte.is_ascii())
            .map(|&byte| char::from(byte));
        let is_dos = self.text.ends_with(b"\r\n") || self.before.ends_with(b"\r\n");
        self.insertion(
            self.indent(),
            &format!("{text}{}\n{}", if is_dos { "\r" } else { "" }, spaces.collect::<String>()),
        )
    }
}

impl Sources {
    pub fn text(&mut self, file: &Path) -> io::Result<&[u8]> {
        Ok(match self.0.entry(file.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => free.insert(fs::read(file)?),
        })
    }

    /// `None` within a C macro.
    fn line(&mut self, file: &Path, number: usize) -> Option<Line<'_>> {
        let all = self.text(file).ok()?;
        let start =
            if number > 1 { memchr::memchr_iter(b'\n', all).nth(number - 2)? + 1 } else { 0 };
        let (before, rest) = all.split_at(start);
        let text = rest.split_inclusive(|&byte| byte == b'\n').next()?;
        let is_macro = [before, text].iter().any(|part| part.trim_ascii_end().ends_with(b"\\"));
        (!is_macro).then_some(Line { before, text })
    }

    /// `None` if the definition is not written out there, as when a macro makes it.
    pub fn attribute(&mut self, definition: &Definition, inlining: Inlining) -> Option<Edit> {
        let line = self.line(&definition.file, definition.line)?;
        let name = if definition.name.starts_with("operator") {
            "operator"
        } else {
            // GCC adds `@MODULE` to what a C++ module exports.
            definition.name.split(['<', '@']).next()?
        };
        let is_rust = definition.file.extension().is_some_and(|ending| ending == "rs");
        let (added, (range, text)) =
            if is_rust { in_rust(&line, name, inlining)? } else { in_c(&line, name, inlining)? };
        Some(Edit {
            file: definition.file.clone(),
            line: definition.line,
            added: added.to_owned(),
            range,
            text,
        })
    }

    pub fn pragma(&mut self, file: &Path, number: usize, pragma: &str) -> Option<Edit> {
        static LOOP: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(for|while|do)\b"));
        let line = self.line(file, number).filter(|line| LOOP.is_match(line.text))?;
        let (range, text) = line.line_above(pragma);
        Some(Edit { file: file.to_owned(), line: number, added: pragma.to_owned(), range, text })
    }

    /// The new text of each file that these edits are in. They came from this.
    pub fn apply<'e>(
        &self,
        edits: impl IntoIterator<Item = &'e Edit>,
    ) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut edits: Vec<_> = edits.into_iter().collect();
        edits.sort_by_key(|edit| (std::cmp::Reverse(edit.range.start), &edit.text));
        let mut files = BTreeMap::new();
        for edit in edits {
            let text = files.entry(edit.file.clone()).or_insert_with(|| self.0[&edit.file].clone());
            text.splice(edit.range.clone(), edit.text.iter().copied());
        }
        files
    }

    /// A unified diff, whose paths start below `root`.
    pub fn patch<'e>(
        &self,
        edits: impl IntoIterator<Item = &'e Edit>,
        root: &Path,
    ) -> io::Result<Vec<u8>> {
        let mut patch = Vec::new();
        for (file, new) in self.apply(edits) {
            let name = file.strip_prefix(root).unwrap_or(&file).as_os_str().as_encoded_bytes();
            for side in ["--- a/", "+++ b/"] {
                // `patch` takes a space for the end of the name, unless a tab follows.
                patch.extend(
                    [side.as_bytes(), name, if name.contains(&b' ') { b"\t\n" } else { b"\n" }]
                        .concat(),
                );
            }
            let diff = similar::TextDiff::from_lines(&self.0[&file][..], &new[..]);
            diff.unified_diff().to_writer(&mut patch)?;
        }
        Ok(patch)
    }
}

type Change = (&'static str, (std::ops::Range<usize>, Vec<u8>));

fn in_rust(line: &Line, name: &str, inlining: Inlining) -> Option<Change> {
    static EARLIER: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(#\[inline(?:\(\w+\))?\])(?:\s|#\[[^\n]*\]|//[^\n]*\n)*$"));
    let qualifiers =
        r#"(?:pub(?:\([^)]*\))?\s+)?(?:(?:default|const|async|unsafe|extern(?:\s+"[^"]*")?)\s+)*"#;
    let start = regex(&format!(r"\b{qualifiers}fn\s+(?:r#)?{}\b", regex::escape(name)))
        .find(line.text)?
        .start();
    let added = if inlining == Inlining::Never { "#[inline(never)]" } else { "#[inline(always)]" };
    let from = line.before.len().saturating_sub(4096);
    let leading = [&line.before[from..], &line.text[..start]].concat();
    Some((
        added,
        match EARLIER.captures(&leading).and_then(|found| found.get(1)) {
            // Whoever wrote that had a reason.
            Some(old)
                if [added, "#[inline(never)]"]
                    .iter()
                    .any(|text| old.as_bytes() == text.as_bytes()) =>
            {
                return None;
            }
            Some(old) => (from + old.start()..from + old.end(), added.into()),
            None if start == line.indent() => line.line_above(added),
            None => line.insertion(start, &format!("{added} ")),
        },
    ))
}

fn in_c(line: &Line, name: &str, inlining: Inlining) -> Option<Change> {
    // What must come before an attribute.
    static BARRIER: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"[;{}"\[(]|\b(?:template|export)\b|[^:]:[^:]|/\*"#));
    static STATIC: LazyLock<Regex> = LazyLock::new(|| regex(r"\bstatic\b"));
    let ending = if name == "operator" { r"\b" } else { r"(?:<[^(]*>)?\s*\)?\s*\(" };
    let pattern = format!(r"(?:^|[^\w:~])((?:\w+(?:<[^<>]*>)?::)*{}){ending}", regex::escape(name));
    let start = regex(&pattern).captures(line.text)?.get(1)?.start();
    let above = line
        .before
        .trim_ascii_end()
        .rsplit(|byte| b"\n;}".contains(byte))
        .next()
        .unwrap_or_default();
    let specifiers = [above, b" ", &line.text[..start]].concat();
    let says = |word: &str| memchr::memmem::find(&specifiers, word.as_bytes()).is_some();
    let added = match inlining {
        _ if says("noinline") || says("always_inline") => return None,
        Inlining::Never => "__attribute__((noinline))",
        Inlining::Always if says("inline") => "__attribute__((always_inline))",
        // GCC warns without `inline`, which changes the meaning of any but a static function.
        Inlining::Always if STATIC.is_match(&specifiers) => "__attribute__((always_inline)) inline",
        Inlining::Always => return None,
    };
    let column = if BARRIER.is_match(&line.text[..start]) { start } else { line.indent() };
    // `inline` cannot follow a `*`.
    let follows_pointer = column == start && specifiers.trim_ascii_end().ends_with(b"*");
    (!(follows_pointer && added.ends_with("inline")))
        .then(|| (added, line.insertion(column, &format!("{added} "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(name: &str, text: &str, line: usize, inlining: Inlining) -> Option<String> {
        let mut sources = Sources([(name.into(), text.into())].into());
        let edit = sources
            .attribute(&Definition { file: name.into(), line, name: "f<int>".into() }, inlining)?;
        let text = String::from_utf8(sources.apply([&edit]).pop_first()?.1).ok()?;
        Some(
            text.replace("__attribute__((noinline))", "N")
                .replace("__attribute__((always_inline))", "A"),
        )
    }

    #[test]
    fn an_attribute_goes_where_c_and_cpp_allow_one() {
        for (text, line, expected) in [
            ("  static int f (int x) {", 1, Some("  N static int f (int x) {")),
            ("static char *\r\nf(void)\r\n", 2, Some("static char *\r\nN f(void)\r\n")),
            (
                "template <class T> T Box<T>::f(T x) {",
                1,
                Some("template <class T> T N Box<T>::f(T x) {"),
            ),
            ("public: int f() {", 1, Some("public: int N f() {")),
            ("export inline int f() {", 1, Some("export inline int N f() {")),
            ("\u{feff}int f() {", 1, Some("\u{feff}N int f() {")),
            ("DEFINE(f, int)", 1, None),
            ("#define M \\\n int f() {}", 2, None),
        ] {
            assert_eq!(edited("a.cpp", text, line, Inlining::Never).as_deref(), expected);
        }
        assert_eq!(
            edited("a.c", "static int f() {", 1, Inlining::Always).unwrap(),
            "A inline static int f() {"
        );
        assert_eq!(edited("a.c", "int f() {", 1, Inlining::Always), None);
    }

    #[test]
    fn a_rust_attribute_replaces_an_earlier_one() {
        for (text, line, expected) in [
            (
                "\tpub(crate) const fn f() {\r\n",
                1,
                "\t#[inline(never)]\r\n\tpub(crate) const fn f() {\r\n",
            ),
            (
                "#[inline]\n/// Doc\n#[must_use]\nfn f<T>() {",
                4,
                "#[inline(never)]\n/// Doc\n#[must_use]\nfn f<T>() {",
            ),
            (
                "#[inline]\nfn g() {}\nimpl A { fn f() {",
                3,
                "#[inline]\nfn g() {}\nimpl A { #[inline(never)] fn f() {",
            ),
        ] {
            assert_eq!(edited("a.rs", text, line, Inlining::Never).unwrap(), expected);
        }
    }
}
