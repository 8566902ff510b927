//! Finds the scripts of a link, and gives their memory regions more room.

use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::{Captures, Regex};

use super::regions::Region;

/// How deep scripts may include each other, as in GNU ld.
const MOST_INCLUDES: usize = 10;
/// A region grows by a multiple of this, so that what follows it keeps its alignment.
const ROOM_STEP: u64 = 1 << 16;

pub struct Script {
    pub path: PathBuf,
    /// The script without its comments.
    pub text: Vec<u8>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?s-u){text}")).expect("it is valid")
}

/// Reads the scripts with these names, and all that they include. Each may be in one of the
/// `folders`.
pub fn read_all(names: &[PathBuf], folders: &[PathBuf]) -> Vec<Script> {
    let mut scripts = Vec::new();
    let mut open: Vec<_> = names.iter().rev().map(|name| (name.clone(), 0)).collect();
    while let Some((name, depth)) = open.pop() {
        let in_folders = folders.iter().map(|folder| folder.join(&name));
        let mut paths = [name.clone()].into_iter().chain(in_folders);
        let read = |path: PathBuf| Some((fs::read(&path).ok()?, path.canonicalize().ok()?));
        let Some((text, path)) = paths.find_map(read) else { continue };
        let text = without_comments(&text);
        if depth < MOST_INCLUDES && scripts.iter().all(|known: &Script| known.path != path) {
            open.extend(included(&text).map(|name| (name, depth + 1)));
            scripts.push(Script { path, text });
        }
    }
    scripts
}

/// Removes comments. The `/*` in a pattern of file names such as `*/*.o` does not start one.
fn without_comments(text: &[u8]) -> Vec<u8> {
    pattern(r"(^|[^*])/\*.*?\*/").replace_all(text, b"$1 ").into_owned()
}

fn included(text: &[u8]) -> impl Iterator<Item = PathBuf> {
    let commands = pattern(r#"\bINCLUDE\s+(?:"([^"]+)"|([^\s;]+))"#);
    let names = commands.captures_iter(text).map(|found| found.extract::<1>().1[0]);
    let paths = names.map(|name| Path::new(&*String::from_utf8_lossy(name)).to_owned());
    paths.collect::<Vec<_>>().into_iter()
}

impl Script {
    pub fn has_regions(&self) -> bool {
        pattern(r"\bMEMORY\s*\{").is_match(&self.text)
    }

    /// The script's text, with room to spare in each region that is too small. `None` if it defines
    /// no such region.
    pub fn widened(&self, regions: &[Region]) -> Option<Vec<u8>> {
        let mut text = self.text.clone();
        for region in regions.iter().filter(|region| region.excess() > 0) {
            // Be generous, since scripts often assert that a heap and a stack fit after all else.
            let room = (region.used.min(u32::MAX.into())).next_multiple_of(ROOM_STEP);
            let name = regex::escape(&region.name);
            let up_to_length = pattern(&format!(
                r"(?:^|[^\w.]){name}\s*(?:\([^)]*\))?\s*:\s*(?:ORIGIN|org|o)\s*=.*?\b(?:LENGTH|len|l)\s*="
            ));
            let widen = |found: &Captures| [&found[0], format!(" {room} + ").as_bytes()].concat();
            text = up_to_length.replace(&text, widen).into_owned();
        }
        (text != self.text).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_region_that_is_too_small_is_widened() {
        let text = "MEMORY { BOOT_FLASH (rx) : ORIGIN = 0, LENGTH = 1K /* FLASH : o = 1, l = 2 */\n\
                    FLASH (rx) : ORIGIN = LENGTH(BOOT_FLASH), LENGTH = 4K - 8 RAM : o = 9, l = 7 }";
        let script = Script { path: PathBuf::new(), text: without_comments(text.as_bytes()) };
        let region = |name: &str, used, limit| Region { name: name.into(), used, limit };
        let widened = script.widened(&[region("FLASH", 5000, 4088), region("RAM", 7, 7)]).unwrap();
        let expected = String::from_utf8_lossy(&script.text).replace("= 4K", "= 65536 +  4K");
        assert_eq!(String::from_utf8_lossy(&widened), expected);
        assert!(script.has_regions() && script.widened(&[region("CCM", 2, 1)]).is_none());
    }

    #[test]
    fn included_scripts_are_found_with_and_without_quotes() {
        let text =
            without_comments(b"INCLUDE \"my memory.x\" /* INCLUDE old.x */ INCLUDE device.x");
        assert_eq!(Vec::from_iter(included(&text)), ["my memory.x", "device.x"].map(PathBuf::from));
    }
}
