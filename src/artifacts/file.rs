//! Opens an artifact, and finds the objects in it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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

struct SmallFile {
    data: Vec<u8>,
    modified: SystemTime,
}

/// A link has thousands of small inputs, and mapping one costs more than reading it.
fn read_if_small(path: &Path) -> Option<SmallFile> {
    let file = path.metadata().ok().filter(|file| file.is_file() && file.len() < 1 << 16)?;
    let mut data = vec![0; file.len() as usize];
    File::open(path).ok()?.read_exact(&mut data).ok()?;
    Some(SmallFile { data, modified: file.modified().ok()? })
}

/// Small files that were read before they were needed, while there was nothing else to do.
#[derive(Default)]
pub struct ReadAhead(HashMap<OsString, SmallFile>);

impl ReadAhead {
    const MAX_BYTES: usize = 16 << 20;

    /// The paths are real ones.
    pub fn of(paths: &[PathBuf]) -> Self {
        let mut bytes = 0;
        let files = paths.iter().filter_map(|path| Some((path.into(), read_if_small(path)?)));
        let has_room = |(_, file): &(_, SmallFile)| {
            bytes += file.data.len();
            bytes <= Self::MAX_BYTES
        };
        Self(files.take_while(has_room).collect())
    }

    pub fn modified(&self, path: &Path) -> Option<SystemTime> {
        Some(self.0.get(path.as_os_str())?.modified)
    }

    /// As [`for_each_object`], and for any file.
    pub fn for_each_object(
        &self,
        path: &Path,
        wanted: impl FnMut(&str) -> bool,
        visit: impl FnMut(Option<&str>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        match self.0.get(path.as_os_str()) {
            Some(file) => visit_objects(path, &file.data, wanted, visit),
            None => for_each_object(path, wanted, visit),
        }
    }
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
    wanted: impl FnMut(&str) -> bool,
    visit: impl FnMut(Option<&str>, &[u8]) -> Result<()>,
) -> Result<()> {
    match read_if_small(path) {
        Some(file) => visit_objects(path, &file.data, wanted, visit),
        None => visit_objects(path, &map(path)?, wanted, visit),
    }
}

fn visit_objects(
    path: &Path,
    data: &[u8],
    mut wanted: impl FnMut(&str) -> bool,
    mut visit: impl FnMut(Option<&str>, &[u8]) -> Result<()>,
) -> Result<()> {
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
