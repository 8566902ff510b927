//! Finds the separate files that hold an ELF file's debug info, in the places where GDB looks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::Object;

use super::file;

pub const FOLDERS_VARIABLE: &str = "PASSDELTA_DEBUG_PATH";
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub struct DebugFile {
    pub path: PathBuf,
    pub data: Mmap,
}

pub enum Search {
    Found(DebugFile),
    /// The object names this file, which does not exist or is from another build.
    Missing(PathBuf),
    NoneIsNamed,
}

/// Finds the file that `objcopy --only-keep-debug` made from the object `data` at `path`.
pub fn separate(path: &Path, data: &[u8]) -> Search {
    let Ok(object) = object::File::parse(data) else { return Search::NoneIsNamed };
    if object.section_by_name(".debug_info").is_some() {
        return Search::NoneIsNamed;
    }
    let (id, link) = (object.build_id().ok().flatten(), object.gnu_debuglink().ok().flatten());
    let mut candidates = id.map(by_build_id).unwrap_or_default();
    if let Some((name, _)) = link {
        let (folder, name) = (real_folder(path), as_path(name));
        candidates.extend([folder.join(name), folder.join(".debug").join(name)]);
        let below = folder.strip_prefix("/").unwrap_or(&folder);
        candidates.extend(debug_folders().iter().map(|root| root.join(below).join(name)));
    }
    let fits = |candidate: &[u8]| {
        let Ok(debug) = object::File::parse(candidate) else { return false };
        // The program itself has the same build id, and may even have the debug file's name.
        let has_more =
            debug.section_by_name(".debug_info").is_some() || debug.symbol_table().is_some();
        let is_of_this_build = match (id, debug.build_id().ok().flatten()) {
            (Some(id), Some(debug_id)) => id == debug_id,
            _ => link.is_some_and(|(_, expected)| checksum(candidate) == expected),
        };
        has_more && is_of_this_build && candidate != data
    };
    match (first_fitting(candidates, fits), link) {
        (Some(found), _) => Search::Found(found),
        (None, Some((name, _))) => Search::Missing(as_path(name).to_owned()),
        (None, None) => Search::NoneIsNamed,
    }
}

/// Finds the file into which `dwz` has moved the debug info that this object shares with others.
pub fn supplementary(path: &Path, data: &[u8]) -> Search {
    let link = object::File::parse(data).and_then(|object| object.gnu_debugaltlink());
    let Ok(Some((name, id))) = link else { return Search::NoneIsNamed };
    let name = as_path(name);
    let mut candidates = vec![real_folder(path).join(name)];
    candidates.extend(by_build_id(id));
    if let Ok(below) = name.strip_prefix(SYSTEM_FOLDER) {
        candidates.extend(debug_folders().iter().map(|root| root.join(below)));
    }
    let fits = |candidate: &[u8]| {
        object::File::parse(candidate).and_then(|object| object.build_id()) == Ok(Some(id))
    };
    first_fitting(candidates, fits).map_or(Search::Missing(name.to_owned()), Search::Found)
}

fn first_fitting(candidates: Vec<PathBuf>, fits: impl Fn(&[u8]) -> bool) -> Option<DebugFile> {
    let open = |path: PathBuf| Some(DebugFile { data: file::map(&path).ok()?, path });
    candidates.into_iter().filter_map(open).find(|candidate| fits(&candidate.data))
}

fn debug_folders() -> Vec<PathBuf> {
    let listed = std::env::var_os(FOLDERS_VARIABLE).unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
    listed.chain([SYSTEM_FOLDER.into()]).collect()
}

fn by_build_id(id: &[u8]) -> Vec<PathBuf> {
    let Some((first, rest)) = id.split_first() else { return Vec::new() };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let name = format!(".build-id/{first:02x}/{rest}.debug");
    debug_folders().iter().map(|root| root.join(&name)).collect()
}

fn real_folder(path: &Path) -> PathBuf {
    let mut folder = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    folder.pop();
    folder
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn checksum(data: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(data);
    crc.sum()
}
