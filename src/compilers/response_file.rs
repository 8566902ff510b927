//! Expands `@FILE` arguments as compilers do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// GCC's limit, which also ends a file that names itself.
const MAX_FILES: usize = 2000;

/// How a program reads `@FILE`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResponseFiles {
    None,
    /// Words with quotes and backslashes, which may name further files. GCC's and LLVM's way.
    Words,
    /// One argument on each line.
    Lines,
}

impl ResponseFiles {
    /// A word stays as it is unless it names a regular file: reading a pipe would empty it.
    pub fn expand(self, words: &[OsString], directory: &Path) -> Vec<OsString> {
        let mut waiting: Vec<_> = words.iter().rev().cloned().collect();
        let (mut expanded, mut files) = (Vec::new(), 0);
        while let Some(word) = waiting.pop() {
            let name = word.as_bytes().strip_prefix(b"@");
            let name = name.filter(|_| self != Self::None && files < MAX_FILES);
            let path = name.map(|name| directory.join(OsStr::from_bytes(name)));
            let Some(Ok(text)) = path.filter(|path| path.is_file()).map(fs::read) else {
                expanded.push(word);
                continue;
            };
            files += 1;
            match self {
                Self::Lines => {
                    expanded.extend(String::from_utf8_lossy(&text).lines().map(OsString::from));
                }
                Self::Words | Self::None => waiting.extend(split_words(&text).into_iter().rev()),
            }
        }
        expanded
    }
}

/// Unlike in a shell, `#` starts no comment, and a backslash escapes within single quotes too.
fn split_words(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_split_as_their_programs_split_them() {
        use ResponseFiles::{Lines, None, Words};
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("inner"), "-g b.c").unwrap();
        for (style, text, expected) in [
            (Words, "-O2  a.c\r\n-c\n", "-O2|a.c|-c"),
            (Words, r#""my file.c" 'it'\''s' a\ b "" -DX="1 2""#, "my file.c|it's|a b||-DX=1 2"),
            (Words, r"#1.c 'a\'b'", "#1.c|a'b"),
            (Words, "\u{feff}-c @inner @missing", "-c|-g|b.c|@missing"),
            (Words, "@file", "@file"),
            (Words, "@.", "@."),
            (Lines, "--cfg\r\nfeature=\"a b\"\n@inner\n", "--cfg|feature=\"a b\"|@inner"),
            (None, "-c", "@file"),
        ] {
            fs::write(folder.path().join("file"), text).unwrap();
            let words = style.expand(&["<".into(), "@file".into(), ">".into()], folder.path());
            assert_eq!(words.join(OsStr::new("|")), *format!("<|{expected}|>"), "{text}");
        }
    }
}
