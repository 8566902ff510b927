//! Opens an artifact, and finds the objects in it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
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

/// Reads a file if it is small. A link has thousands of small inputs, and mapping such a file costs
/// more than reading it.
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

    /// Reads the small files among `paths`, which must be real paths, up to `MAX_BYTES` in all.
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

    /// Calls `visit` with the file itself or, for an archive, once for each `wanted` name with all
    /// the members of that name, in order.
    pub fn for_each_name(
        &self,
        path: &Path,
        wanted: impl FnMut(&str) -> bool,
        visit: impl FnMut(Option<&str>, &[&[u8]]),
    ) -> Result<()> {
        match self.0.get(path.as_os_str()) {
            Some(file) => visit_names(path, &file.data, wanted, visit),
            None => with_data(path, |data| visit_names(path, data, wanted, visit)),
        }
    }
}

fn with_data(path: &Path, read: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    match read_if_small(path) {
        Some(file) => read(&file.data),
        None => read(&map(path)?),
    }
}

fn visit_names(
    path: &Path,
    data: &[u8],
    mut wanted: impl FnMut(&str) -> bool,
    mut visit: impl FnMut(Option<&str>, &[&[u8]]),
) -> Result<()> {
    // The members of a thin archive are named by their paths, so no two share a name.
    if !data.starts_with(&object::archive::MAGIC) {
        return visit_objects(path, data, wanted, |name, object| {
            visit(name, &[object]);
            Ok(())
        });
    }
    let (mut names, mut members) = (Vec::new(), HashMap::<_, Vec<_>>::default());
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        if wanted(&name) {
            let namesakes = members.entry(member.name()).or_default();
            if namesakes.is_empty() {
                names.push(member.name());
            }
            namesakes.push(member.data(data)?);
        }
    }
    for name in names {
        visit(Some(&String::from_utf8_lossy(name)), &members[name]);
    }
    Ok(())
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

/// Whether a file is LLVM bitcode, or an archive that contains some.
pub fn holds_bitcode(path: &Path) -> bool {
    // On Darwin, bitcode has a wrapper with its own magic number.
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

/// The names of an archive's members, as far as it can be read. Any other file has none.
pub fn member_names(path: &Path) -> HashSet<String> {
    let mut names = HashSet::default();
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
    with_data(path, |data| visit_objects(path, data, wanted, visit))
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
