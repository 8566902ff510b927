//! The user's files, each read and parsed once and never written, and the edits that can be made to them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::c_family::{self, CFile};
use super::cold_runs;
pub use super::cold_runs::Temperatures;
use super::edit::{Change, Edit, Inlining, Obstacle, Splice};
use super::macros::Macros;
use super::rust;
use super::syntax::Parsed;
use crate::artifacts::debug_calls::Definition;
use crate::compilers::arguments::{as_text, is_listed};
use crate::compilers::dialect::Directive;
use crate::support::line_diff;

/// The new text of some files, by real path.
pub type Texts = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
pub struct Sources {
    macros: Macros,
    files: BTreeMap<PathBuf, Parsed>,
    /// The user has named the function, so its forced inlining in Rust may be replaced.
    pub may_override: bool,
}

/// An edit for all the functions in some lines.
pub struct ColdRun {
    pub lines: RangeInclusive<usize>,
    pub edit: Edit,
}

fn has_ending(file: &Path, endings: &str) -> bool {
    file.extension().is_some_and(|ending| is_listed(endings, &as_text(ending)))
}

fn edit(file: &Path, line: usize, change: Change) -> Edit {
    Edit { file: file.to_owned(), line, added: change.added, splices: change.splices }
}

impl Sources {
    pub fn new(macros: Macros) -> Self {
        Self { macros, ..Self::default() }
    }

    fn parsed(&mut self, file: &Path) -> Result<&Parsed, Obstacle> {
        if !self.files.contains_key(file) {
            let text = fs::read(file).or(Err("its file cannot be read"))?;
            let parsed = if has_ending(file, "rs") {
                rust::parse(text)
            } else {
                c_family::parse(text, has_ending(file, "c"), &self.macros)
            };
            self.files.insert(file.to_owned(), parsed);
        }
        Ok(&self.files[file])
    }

    fn c_file(&mut self, file: &Path) -> Result<CFile<'_>, Obstacle> {
        if has_ending(file, "rs") {
            return Err("Rust has no such attribute");
        }
        self.parsed(file)?;
        let is_header = !has_ending(file, "c cc cpp cxx C");
        Ok(CFile { parsed: &self.files[file], macros: &self.macros, is_header })
    }

    /// The edit that forces or forbids the inlining of a function. Its `symbols` show whether it is
    /// C++.
    pub fn inlining_attribute(
        &mut self,
        definition: &Definition,
        symbols: &BTreeSet<String>,
        inlining: Inlining,
    ) -> Result<Edit, Obstacle> {
        let Definition { file, line, name } = definition;
        let change = if has_ending(file, "rs") {
            let may_override = self.may_override;
            rust::attribute(self.parsed(file)?, *line, name, inlining, may_override)
        } else {
            let is_cpp = has_ending(file, "cc cpp cxx C cppm hh hpp hxx")
                || symbols.iter().any(|symbol| symbol.starts_with("_Z"));
            self.c_file(file)?.inlining_attribute(*line, name, is_cpp, inlining)
        };
        Ok(edit(file, *line, change?))
    }

    pub fn plain_attribute(&mut self, definition: &Definition, attribute: &str) -> Option<Edit> {
        let Definition { file, line, name } = definition;
        Some(edit(file, *line, self.c_file(file).ok()?.plain_attribute(*line, name, attribute)?))
    }

    pub fn above_loop(&mut self, file: &Path, line: usize, pragma: &Directive) -> Option<Edit> {
        Some(edit(file, line, self.c_file(file).ok()?.above_loop(line, pragma)?))
    }

    pub fn above_call(
        &mut self,
        file: &Path,
        line: usize,
        callee: &str,
        attribute: &Directive,
    ) -> Option<Edit> {
        Some(edit(file, line, self.c_file(file).ok()?.above_call(line, callee, attribute)?))
    }

    pub fn cold_runs(
        &mut self,
        file: &Path,
        temperatures: &Temperatures,
        ends: &[Directive; 2],
    ) -> Vec<ColdRun> {
        let runs = self.c_file(file).map(|parsed| cold_runs::find(parsed, temperatures, ends));
        let runs = runs.unwrap_or_default().into_iter();
        runs.map(|run| ColdRun {
            edit: edit(file, *run.lines.start(), run.change),
            lines: run.lines,
        })
        .collect()
    }

    /// The lines at which `edit` stands in its file, once `all` have been applied.
    pub fn lines_after(&self, edit: &Edit, all: &[&Edit]) -> RangeInclusive<usize> {
        let breaks = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count() as isize;
        let added = |splice: &Splice| {
            breaks(splice.text.as_bytes())
                - breaks(&self.files[&edit.file].text[splice.range.clone()])
        };
        let start = edit.splices.iter().map(|splice| splice.range.start).min();
        let in_file = all.iter().filter(|other| other.file == edit.file);
        let splices = in_file.flat_map(|other| &other.splices);
        let above = splices.filter(|splice| Some(splice.range.start) < start);
        let first = edit.line.saturating_add_signed(above.map(added).sum());
        first..=first.saturating_add_signed(edit.splices.iter().map(added).sum::<isize>().max(0))
    }

    /// Returns the edited text of each file. The edits must have come from these sources.
    pub fn apply<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Texts {
        let splices = edits
            .into_iter()
            .flat_map(|edit| edit.splices.iter().map(|splice| (&edit.file, splice)));
        let mut splices: Vec<_> = splices.collect();
        // Splice from the end backwards, so that the offsets stay valid. At one offset, the splice
        // that is applied last ends up first in the text.
        splices.sort_by_key(|(_, splice)| {
            (
                Reverse((splice.range.start, splice.range.end)),
                splice.is_whole_lines(),
                Reverse(&splice.text),
            )
        });
        let mut texts = Texts::new();
        for (file, splice) in splices {
            let text = texts.entry(file.clone()).or_insert_with(|| self.files[file].text.clone());
            text.splice(splice.range.clone(), splice.text.bytes());
        }
        texts
    }
}

/// A unified diff from the user's files to these texts, whose paths start below `root`.
pub fn patch(texts: &Texts, root: &Path) -> io::Result<Vec<u8>> {
    let mut patch = Vec::new();
    for (file, new) in texts {
        let name = file.strip_prefix(root).unwrap_or(file).as_os_str().as_encoded_bytes();
        // `patch` takes a space for the end of the name, unless a tab follows the name.
        let ending: &[u8] = if name.contains(&b' ') { b"\t\n" } else { b"\n" };
        for side in ["--- a/", "+++ b/"] {
            patch.extend([side.as_bytes(), name, ending].concat());
        }
        patch.extend(line_diff::unified(&fs::read(file)?, new));
    }
    Ok(patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACROS: &str = "#define API extern\n#define SINLINE static MY_INLINE\n#define MY_INLINE inline\n\
        #define FORCE inline __attribute__((always_inline)) /* fast */\n";

    /// The text after the edits that `make` returns, with N and A standing for the attributes.
    fn edited(
        name: &str,
        text: &str,
        make: impl Fn(&mut Sources, &Path) -> Result<Vec<Edit>, Obstacle>,
    ) -> Result<String, Obstacle> {
        let (folder, mut macros) = (tempfile::tempdir().unwrap(), Macros::default());
        let file = folder.path().join(name);
        fs::write(&file, text).unwrap();
        macros.add_file(MACROS.as_bytes());
        let mut sources = Sources::new(macros);
        let edits = make(&mut sources, &file)?;
        let text = String::from_utf8(sources.apply(&edits).remove(&file).unwrap()).unwrap();
        Ok(text
            .replace("__attribute__((__noinline__))", "N")
            .replace("__attribute__((__noinline__, __unused__))", "NU")
            .replace("__attribute__((__always_inline__))", "A"))
    }

    /// The function is on the last line that has an `f` or a lambda.
    fn with_attribute(name: &str, text: &str, inlining: Inlining) -> Result<String, Obstacle> {
        let function = if text.contains("= [") { "operator()" } else { "f<int>" };
        let lines: Vec<_> = text.lines().collect();
        let has_it =
            |line: &&str| ["f(", "f (", "f<", "(f,", "= ["].iter().any(|part| line.contains(part));
        let line = lines.iter().rposition(has_it).unwrap() + 1;
        edited(name, text, |sources, file| {
            let definition = Definition { file: file.into(), line, name: function.into() };
            Ok(vec![sources.inlining_attribute(&definition, &BTreeSet::new(), inlining)?])
        })
    }

    #[test]
    fn an_attribute_goes_where_c_and_cpp_allow_one() {
        for (name, text, expected) in [
            ("a.c", "  static int f (int x) {}", "  N static int f (int x) {}"),
            ("a.c", "static char *\r\nf(void)\r\n{}", "N static char *\r\nf(void)\r\n{}"),
            ("a.c", "\u{feff}int f() {}", "\u{feff}N int f() {}"),
            ("a.c", "API int f() {}", "API N int f() {}"),
            ("a.c", "/* noinline */ int f(int naked) {}", "/* noinline */ N int f(int naked) {}"),
            ("a.c", "static inline int f() {}", "N static int f() {}"),
            ("a.c", "inline static int f() {}", "N static int f() {}"),
            ("a.h", "static inline int f() {}", "NU static int f() {}"),
            ("a.c", "SINLINE int f() {}", "static N int f() {}"),
            (
                "a.cpp",
                "template <class T> T Box<T>::f(T x) {}",
                "template <class T> N T Box<T>::f(T x) {}",
            ),
            ("a.cpp", "class C { public: int f() {} };", "class C { public: N int f() {} };"),
            ("a.cpp", "[[nodiscard]] inline int f() {}", "[[nodiscard]] N inline int f() {}"),
            ("a.cpp", "auto g = [](int x) -> int {};", "auto g = [](int x) N -> int {};"),
            ("a.cpp", "export inline int f() {}", "export N inline int f() {}"),
            ("a.cpp", "auto g = [&] {};", "auto g = [&] () N {};"),
        ] {
            assert_eq!(
                with_attribute(name, text, Inlining::Never).as_deref(),
                Ok(expected),
                "{text}"
            );
        }
        let forced = with_attribute("a.c", "static int f() {}", Inlining::Always);
        assert_eq!(forced.unwrap(), "A static inline int f() {}");
    }

    #[test]
    fn an_edit_is_found_at_its_line_when_others_have_moved_it() {
        let folder = tempfile::tempdir().unwrap();
        let (file, mut sources) = (folder.path().join("a.c"), Sources::default());
        fs::write(&file, "void f() {\nfor (;;) {}\n}\nstatic int g() {}\n").unwrap();
        let pragma = Directive { guard: "#if 1", text: "#pragma" };
        let on_loop = sources.above_loop(&file, 2, &pragma).unwrap();
        let g = Definition { file: file.clone(), line: 4, name: "g".into() };
        let on_g = sources.inlining_attribute(&g, &BTreeSet::new(), Inlining::Never).unwrap();
        let all = [&on_loop, &on_g];
        let text = String::from_utf8(sources.apply(all).remove(&file).unwrap()).unwrap();
        let line_of = |part| text.lines().position(|line| line.contains(part)).unwrap() + 1;
        assert_eq!(sources.lines_after(&on_loop, &all), 2..=line_of("for"));
        assert_eq!(sources.lines_after(&on_g, &all), line_of("g()")..=line_of("g()"));
    }

    #[test]
    fn an_operator_is_told_from_others_on_its_line() {
        let line = "struct A { A operator<(A) {} A operator <<(A) {} A operator()() {} operator int() {} };";
        for (name, edited_one) in [
            ("operator<", "N A operator<("),
            ("operator<<", "N A operator <<"),
            ("operator()<int>", "N A operator()"),
            ("operator int", "N operator int"),
        ] {
            let text = edited("a.cpp", line, |sources, file| {
                let definition = Definition { file: file.into(), line: 1, name: name.into() };
                Ok(vec![sources.inlining_attribute(
                    &definition,
                    &BTreeSet::new(),
                    Inlining::Never,
                )?])
            });
            assert!(text.as_ref().unwrap().contains(edited_one), "{name}: {text:?}");
        }
    }

    #[test]
    fn what_must_stay_as_it_is_gets_its_reason() {
        for (text, inlining, reason) in [
            ("// Has a static buffer.\nint f() {}", Inlining::Always, "other files"),
            ("FORCE static int f() {}", Inlining::Never, "forced"),
            (
                "static void f(void) __attribute__((naked));\nstatic void f(void) {}",
                Inlining::Always,
                "naked",
            ),
            ("inline int f() {}", Inlining::Never, "each file"),
            ("DEFINE(f, int)", Inlining::Never, "a macro"),
            ("#define M \\\n int f() {}", Inlining::Never, "a macro"),
        ] {
            let obstacle = with_attribute("a.c", text, inlining).unwrap_err();
            assert!(obstacle.contains(reason), "{text}: {obstacle}");
        }
    }

    #[test]
    fn a_rust_attribute_replaces_an_earlier_one() {
        for (text, expected) in [
            (
                "\tpub(crate) const fn f() {}\r\n",
                "\t#[inline(never)]\r\n\tpub(crate) const fn f() {}\r\n",
            ),
            (
                "#[inline]\n/// Doc\n#[must_use]\nfn f<T>() {}",
                "#[inline(never)]\n/// Doc\n#[must_use]\nfn f<T>() {}",
            ),
            (
                "#[inline]\nfn g() {}\nimpl A { fn f() {} }",
                "#[inline]\nfn g() {}\nimpl A { #[inline(never)] fn f() {} }",
            ),
            ("// #[inline]\nfn f() {}", "// #[inline]\n#[inline(never)]\nfn f() {}"),
        ] {
            assert_eq!(with_attribute("a.rs", text, Inlining::Never).unwrap(), expected);
        }
        assert!(with_attribute("a.rs", "#[inline(always)]\nfn f() {}", Inlining::Never).is_err());
    }

    #[test]
    fn a_cold_run_ends_at_a_hot_function_its_prototype_and_an_include() {
        let text = "// About a.\nAPI\nint a() {}\nint x;\nint b() {} // b\nstatic int hot();\nint c() {}\n\
                    #include <d.h>\n#if X\nint d() {}\nstatic int hot() {}\n#endif\n";
        let temperatures = Temperatures {
            cold_lines: [3, 5, 7, 10].into(),
            hot_lines: [11].into(),
            hot_names: ["hot"].into(),
        };
        let ends = ["<", ">"].map(|text| Directive { guard: "#if G", text });
        let result = edited("a.c", text, |sources, file| {
            Ok(sources
                .cold_runs(file, &temperatures, &ends)
                .into_iter()
                .map(|run| run.edit)
                .collect())
        });
        assert_eq!(
            result.unwrap().replace("#if G\n<\n#endif\n", "<").replace("#if G\n>\n#endif\n", ">"),
            "<// About a.\nAPI\nint a() {}\nint x;\nint b() {} // b\n>static int hot();\n<int c() {}\n\
             >#include <d.h>\n#if X\n<int d() {}\n>static int hot() {}\n#endif\n"
        );
    }
}
