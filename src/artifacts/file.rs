//! Opens an artifact, and finds the objects in it.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use memmap2::Mmap;
use object::FileKind;
use object::read::archive::ArchiveFile;

use super::wasm;

pub const BITCODE: &[u8; 4] = b"BC\xc0\xde";

pub fn map(path: &Path) -> Result<Mmap> {
    // Opening a pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    // SAFETY: the map is only read, and whatever wrote the file has ended.
    Ok(unsafe { Mmap::map(&File::open(path)?)? })
}

fn is_archive(data: &[u8]) -> bool {
    data.starts_with(&object::archive::MAGIC) || data.starts_with(&object::archive::THIN_MAGIC)
}

/// Whether a file that starts like this is meant to be a program, library or object.
pub fn is_object_code(start: &[u8]) -> bool {
    let is_pe = start.starts_with(b"MZ") && start.contains(&0);
    [&object::elf::ELFMAG, wasm::MAGIC].iter().any(|magic| start.starts_with(*magic))
        || is_archive(start)
        || is_pe
        || FileKind::parse(start).is_ok()
}

pub fn holds_object_code(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && is_object_code(&start)
}

/// Whether a file is LLVM's bitcode, or an archive with some.
pub fn holds_bitcode(path: &Path) -> bool {
    // Darwin's has a wrapper.
    let is_bitcode =
        |data: &[u8]| data.starts_with(BITCODE) || data.starts_with(b"\xde\xc0\x17\x0b");
    let mut found = false;
    let _ = for_each_object(
        path,
        |_| true,
        |_, data| {
            found |= is_bitcode(data);
            Ok(())
        },
    );
    found
}

/// The names in an archive, as far as it can be read. Any other file has none.
pub fn member_names(path: &Path) -> HashSet<String> {
    let mut names = HashSet::new();
    let note = |name: &str| {
        names.insert(name.to_owned());
        false
    };
    let _ = for_each_object(path, note, |_, _| Ok(()));
    names
}

/// Gives `visit` the file itself, or each member of an archive whose name is `wanted`.
pub fn for_each_object(
    path: &Path,
    mut wanted: impl FnMut(&str) -> bool,
    mut visit: impl FnMut(Option<&str>, &[u8]) -> Result<()>,
) -> Result<()> {
    // A link has thousands of small inputs, and mapping one costs more than reading it.
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 16);
    let data: &[u8] = if is_small { &std::fs::read(path)? } else { &map(path)? };
    if !is_archive(data) {
        return visit(None, data);
    }
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        match (wanted(&name), member.is_thin()) {
            (false, _) => {}
            (true, true) => visit(Some(&name), &map(&path.with_file_name(&*name))?)?,
            (true, false) => visit(Some(&name), member.data(data)?)?,
        }
    }
    Ok(())
}
