//! Tells whether a file is the real executable of a program.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::elf::ProgramHeader;

use crate::artifacts::file;

/// Whether `program`, with its links resolved, has one of these names, perhaps with a version. A
/// `*` stands for a target's prefix, if there is one.
pub fn is_called(program: &Path, names: &[&str]) -> bool {
    let file = program.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let file = file.strip_suffix(".real").unwrap_or(file);
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    let after_prefixes =
        || file.match_indices('-').map(|(dash, _)| &file[dash + 1..]).chain([file]);
    names.iter().any(|name| match name.strip_prefix('*') {
        Some(name) => after_prefixes().any(|rest| rest.strip_prefix(name).is_some_and(is_version)),
        None => file.strip_prefix(name).is_some_and(is_version),
    })
}

/// Scripts and proxies are not observed: what they start is.
pub fn is_real(program: &Path) -> bool {
    starts_with(program, b"\x7fELF") && !is_rustup_proxy(program)
}

/// Whether `path` is a regular file with this signature.
pub fn starts_with(path: &Path, signature: &[u8; 4]) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *signature
}

/// Whether it is an ELF file that no dynamic loader runs, so that nothing can be preloaded into it.
pub fn is_static(program: &Path) -> bool {
    let Ok(data) = file::map(program) else { return false };
    match object::File::parse(&*data) {
        Ok(object::File::Elf64(elf)) => {
            let mut segments = elf.elf_program_headers().iter();
            !segments.any(|segment| segment.p_type(elf.endian()) == object::elf::PT_INTERP)
        }
        // The overlay is built only for the word size of passdelta itself.
        Ok(object::File::Elf32(_)) => cfg!(target_pointer_width = "64"),
        _ => false,
    }
}

/// rustup's proxies are hard links to it, or copies of it. Its `gcc-ld/ld.lld` only starts
/// `rust-lld`.
fn is_rustup_proxy(program: &Path) -> bool {
    let size = |path: &Path| fs::metadata(path).ok().map(|file| file.size());
    program.parent().is_some_and(|folder| folder.ends_with("gcc-ld"))
        || size(&program.with_file_name("rustup")) == size(program)
}
