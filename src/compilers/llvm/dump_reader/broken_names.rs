//! Rejoins a banner that a line feed in a function's name has broken, since LLVM escapes nothing in
//! banners.

use super::names::Names;

/// Keeps the search short in a hostile log.
const MAX_FRAGMENTS: usize = 64;

#[derive(Default)]
pub struct BrokenNames {
    /// What stands before each line feed in a name.
    fragments: Vec<Vec<u8>>,
    names_searched: usize,
    /// The lines so far of a banner that goes on.
    pub unfinished: Vec<u8>,
}

impl BrokenNames {
    /// Keeps the line if it is a banner that goes on in the next line, and returns whether it did.
    pub fn keep(&mut self, line: &[u8], symbols: &Names) -> bool {
        if !matches!(line, [b'*' | b'R', ..] | [b' ', b'R', ..] | [b';', b' ', b'*', ..]) {
            return false;
        }
        for name in (self.names_searched..symbols.count()).map(|index| symbols.get(index)) {
            let fragments = memchr::memchr_iter(b'\n', name).map(|end| name[..end].to_vec());
            self.fragments.extend(fragments.take(MAX_FRAGMENTS - self.fragments.len()));
        }
        self.names_searched = symbols.count();
        let ends_line =
            |fragment: &Vec<u8>| matches!(line.strip_suffix(&**fragment), Some([.., b' ' | b'(']));
        let is_broken = self.fragments.iter().any(ends_line);
        if is_broken {
            self.unfinished = [line, b"\n"].concat();
        }
        is_broken
    }
}
