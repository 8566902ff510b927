//! Divides an artifact's whole file by the purpose of its bytes, whether or not they are loaded.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSection, SectionFlags, elf};
use serde::{Deserialize, Serialize};
use wasmparser::{Parser, Payload};

use super::{file, wasm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    Loaded,
    Symbols,
    Debug,
    /// Headers, padding, an object's relocations, and notes for tools.
    Other,
}

impl PartKind {
    pub const ALL: [Self; 4] = [Self::Loaded, Self::Symbols, Self::Debug, Self::Other];

    pub fn name(self) -> &'static str {
        ["loaded", "symbols", "debug", "other"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePart {
    pub name: String,
    pub kind: PartKind,
    pub bytes: u64,
}

const REST: &str = "(headers and padding)";

fn kind_of(name: &str, is_loaded: bool) -> PartKind {
    let described = name.strip_prefix(".rela").or(name.strip_prefix(".rel")).unwrap_or(name);
    match name {
        _ if is_loaded => PartKind::Loaded,
        ".symtab" | ".strtab" | ".symtab_shndx" | "name" => PartKind::Symbols,
        _ if described.trim_start_matches(['.', '_', 'z']).starts_with("debug") => PartKind::Debug,
        _ => PartKind::Other,
    }
}

/// Shortens `.text.f` to `.text`, since an object may have a section for each function.
fn family(name: &str) -> &str {
    name.match_indices('.').nth(1).map_or(name, |(dot, _)| &name[..dot])
}

/// The parts of the file at `path`. Their sizes add up to the file's length.
pub fn read(path: &Path) -> Result<Vec<FilePart>> {
    let mut sizes: BTreeMap<(PartKind, String), u64> = BTreeMap::new();
    let mut rest = path.metadata()?.len();
    let mut add = |kind: PartKind, name: &str, bytes: u64| {
        let bytes = bytes.min(rest);
        *sizes.entry((kind, name.to_owned())).or_default() += bytes;
        rest -= bytes;
    };
    let read_object = |_: Option<&str>, data: &[u8]| {
        if data.starts_with(wasm::MAGIC) {
            for payload in Parser::new(0).parse_all(data) {
                let (name, is_loaded, range) = match payload? {
                    Payload::CustomSection(section) => (section.name(), false, section.range()),
                    Payload::CodeSectionStart { unchecked_range, .. } => {
                        ("code", true, unchecked_range)
                    }
                    Payload::DataSection(section) => ("data", true, section.range()),
                    _ => continue,
                };
                add(kind_of(name, is_loaded), name, range.end - range.start);
            }
        } else if let Ok(file) = object::File::parse(data) {
            for section in file.sections() {
                let name = String::from_utf8_lossy(section.name_bytes()?);
                let is_loaded = match section.flags() {
                    SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_ALLOC),
                    _ => kind_of(&name, false) == PartKind::Other,
                };
                let is_object = file.kind() == object::ObjectKind::Relocatable;
                let bytes = section.file_range().map_or(0, |(_, length)| length);
                add(
                    kind_of(&name, is_loaded),
                    if is_object { family(&name) } else { &name },
                    bytes,
                );
            }
        }
        Ok(())
    };
    file::for_each_object(path, |_| true, read_object)?;
    add(PartKind::Other, REST, u64::MAX);
    sizes.retain(|_, bytes| *bytes > 0);
    Ok(sizes.into_iter().map(|((kind, name), bytes)| FilePart { name, kind, bytes }).collect())
}
