//! The one parser of command lines. Each program describes its own options in a [`Syntax`].

use std::ffi::{OsStr, OsString};
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use passdelta::engine::trace::bytes_as_text;

use super::response_file::ResponseFiles;

/// Lists have spaces between their names, and a name that ends in `*` stands for all that start so.
pub struct Syntax {
    /// Options whose value is the next word, unless it follows `=`. Any option's may follow `=`.
    pub separate: &'static str,
    /// Options whose value may also follow at once, as in `-ofile`.
    pub joined: &'static str,
    /// Other options that start like one of `joined`.
    pub lookalikes: &'static str,
    pub response_files: ResponseFiles,
    /// Whether the words after `--` are for another program. Otherwise they are inputs.
    pub passes_on: bool,
}

impl Syntax {
    /// For a program that is not known.
    pub const PLAIN: Self = Self {
        separate: "",
        joined: "",
        lookalikes: "",
        response_files: ResponseFiles::None,
        passes_on: false,
    };

    /// An option's name, and its value if that is in the same word.
    fn split<'w>(&self, word: &'w str) -> (&'w str, Option<&'w str>) {
        let (name, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let prefix = self.joined.split_whitespace().find(|prefix| word.starts_with(prefix));
        match prefix {
            Some(prefix)
                if word != prefix
                    && !is_listed(self.lookalikes, name)
                    && (name == prefix || !is_listed(self.separate, name)) =>
            {
                (&word[..prefix.len()], Some(&word[prefix.len()..]))
            }
            _ => (name, value),
        }
    }
}

/// Whether a list, written as in a [`Syntax`], has this name.
pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| match entry.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => entry == name,
    })
}

/// An option with its value, or an input.
#[derive(Clone)]
pub struct Argument {
    /// `None` for an input.
    pub option: Option<String>,
    pub value: Option<String>,
    /// As they were given: one, or two for a separate value.
    pub words: Vec<OsString>,
}

impl Argument {
    /// Whether it is one of these options, listed as in a [`Syntax`].
    pub fn is(&self, options: &str) -> bool {
        self.option.as_deref().is_some_and(|name| is_listed(options, name))
    }

    pub fn input(&self) -> Option<&Path> {
        self.option.is_none().then(|| Path::new(&self.words[0]))
    }
}

#[derive(Clone)]
pub struct Arguments {
    /// `--` is among them, as an option, unless it starts `passed_on`.
    pub all: Vec<Argument>,
    pub passed_on: Vec<OsString>,
}

pub fn as_text(word: &OsStr) -> String {
    bytes_as_text(word.as_encoded_bytes())
}

impl Arguments {
    /// With the response files that are in `directory`.
    pub fn read(words: &[OsString], syntax: &Syntax, directory: &Path) -> Self {
        Self::parse(syntax.response_files.expand(words, directory), syntax)
    }

    /// Opens no file, so `@FILE` is an input.
    pub fn parse(words: impl IntoIterator<Item = impl Into<OsString>>, syntax: &Syntax) -> Self {
        let mut words = words.into_iter().map(Into::into);
        let (mut all, mut takes_options) = (Vec::new(), true);
        while let Some(word) = words.next() {
            let text = as_text(&word);
            if text == "--" && syntax.passes_on {
                return Self { all, passed_on: iter::once(word).chain(words).collect() };
            }
            let mut argument = Argument { option: None, value: None, words: vec![word] };
            if takes_options && text.starts_with('-') && text != "-" {
                takes_options = text != "--";
                let (name, value) = syntax.split(&text);
                if value.is_none() && is_listed(syntax.separate, name) {
                    argument.words.extend(words.next());
                }
                let separate = argument.words.get(1).map(|word| as_text(word));
                argument.value = value.map(str::to_owned).or(separate);
                argument.option = Some(name.to_owned());
            }
            all.push(argument);
        }
        Self { all, passed_on: Vec::new() }
    }

    /// Whether any of these options is given.
    pub fn has(&self, options: &str) -> bool {
        self.all.iter().any(|argument| argument.is(options))
    }

    pub fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a str> {
        let given = self.all.iter().filter(move |argument| argument.is(options));
        given.filter_map(|argument| argument.value.as_deref())
    }

    /// The last one, which overrides the others.
    pub fn value<'a>(&'a self, options: &'a str) -> Option<&'a str> {
        self.values(options).last()
    }

    /// The same for a path, which need not be UTF-8.
    pub fn path(&self, options: &str) -> Option<PathBuf> {
        let argument =
            self.all.iter().rfind(|argument| argument.is(options) && argument.value.is_some())?;
        let (option, word) = (argument.option.as_ref()?, argument.words.last()?.as_bytes());
        let joined = word.get(option.len()..).filter(|_| argument.words.len() == 1);
        let has_sign = !argument.value.as_ref()?.starts_with('=');
        let path = joined.map(|rest| rest.strip_prefix(b"=").filter(|_| has_sign).unwrap_or(rest));
        Some(OsStr::from_bytes(path.unwrap_or(word)).into())
    }

    /// For a pair such as `-flto` and `-fno-lto`, of which the later wins.
    pub fn is_turned_on(&self, on: &str, off: &str) -> bool {
        let last = self.all.iter().rfind(|argument| argument.is(on) || argument.is(off));
        last.is_some_and(|argument| argument.is(on))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().filter_map(Argument::input)
    }

    /// The first response file that could not be read.
    pub fn unread_file(&self) -> Option<&str> {
        self.inputs().find_map(|input| input.to_str()?.strip_prefix('@'))
    }

    /// The words of the arguments that `keep` accepts.
    pub fn words_where(&self, keep: impl Fn(&Argument) -> bool) -> Vec<OsString> {
        let kept = self.all.iter().filter(|argument| keep(argument));
        kept.flat_map(|argument| argument.words.iter().cloned()).collect()
    }
}

/// `[OPTION VALUE]` for each option, and each input as it is.
#[cfg(test)]
pub fn described(line: &str, syntax: &Syntax) -> String {
    let arguments = Arguments::parse(line.split(' '), syntax);
    let again = [arguments.words_where(|_| true), arguments.passed_on.clone()].concat();
    assert_eq!(again.join(OsStr::new(" ")), line);
    let describe = |argument: &Argument| match (&argument.option, &argument.value) {
        (Some(option), Some(value)) => format!("[{option} {value}]"),
        (Some(option), None) => format!("[{option}]"),
        (None, _) => as_text(&argument.words[0]),
    };
    arguments.all.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const SYNTAX: Syntax = Syntax {
        separate: "-o -only --out -X*",
        joined: "-o",
        lookalikes: "-obj*",
        response_files: ResponseFiles::Words,
        passes_on: false,
    };

    #[test]
    fn words_become_options_values_and_inputs() {
        for (line, expected) in [
            ("-c a.c -o a.o", "[-c] a.c [-o a.o]"),
            ("-oa.o -o=a -oa=b", "[-o a.o] [-o =a] [-o a=b]"),
            ("--out a --out=b=c --other=d e", "[--out a] [--out b=c] [--other d] e"),
            ("-Xtool -ofile -only x -only=y", "[-Xtool -ofile] [-only x] [-only y]"),
            ("-object a.c", "[-object] a.c"),
            ("- -o - -o", "- [-o -] [-o]"),
            ("-c -- -o --", "[-c] [--] -o --"),
            ("-o -- -c", "[-o --] [-c]"),
        ] {
            assert_eq!(described(line, &SYNTAX), expected);
        }
        assert_eq!(described("a -c -- -o b", &Syntax { passes_on: true, ..SYNTAX }), "a [-c]");
    }

    #[test]
    fn the_last_option_wins() {
        for (line, output, is_on) in [
            ("-o a -ob", Some("b"), false),
            ("-o a --out=b -flto -fno-lto", Some("b"), false),
            ("-fno-lto -flto=thin -Xtool -fno-lto", None, true),
        ] {
            let arguments = Arguments::parse(line.split(' '), &SYNTAX);
            assert_eq!(arguments.value("-o --out"), output, "{line}");
            assert_eq!(arguments.is_turned_on("-flto", "-fno-lto"), is_on, "{line}");
        }
    }

    #[test]
    fn an_option_and_its_value_may_be_on_either_side_of_a_response_file() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("flags"), "'my a.c' -o").unwrap();
        let words = ["@flags", "a.o", "-Xtool", "@rpath", "@gone"].map(OsString::from);
        let arguments = Arguments::read(&words, &SYNTAX, folder.path());
        assert_eq!(arguments.value("-o"), Some("a.o"));
        assert_eq!(arguments.inputs().next(), Some(Path::new("my a.c")));
        assert_eq!(arguments.unread_file(), Some("gone"));
    }
}
