//! Measures a file, which gives its [`Contents`].

use std::path::Path;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::contents::{Contents, Kind, Origin, Owner, Role};
use super::debug_files::{self, Search};
use super::file::{self, BITCODE};
use super::image::{FIRST_ADDRESS, Image, ImageSymbol};
pub use super::inputs::Link;
use super::inputs::{self, Inputs};
use super::ledger::{Extent, Ledger, extent_at};
use super::link_map::LinkMap;
use super::part::Part;
use super::references::References;
use super::references::assemble::assemble;
use super::references::collected::Collected;
use super::{checksums, data_in_code, frames, lto, section_names, tables, wasm};

#[derive(Default)]
pub struct Measured {
    pub contents: Contents,
    /// Present only for an ELF program whose link was seen, and whose inputs could all be read.
    pub references: Option<References>,
    pub code_hash: String,
    /// The file is a program or a shared library.
    pub is_linked: bool,
    /// The file is or holds an object with only intermediate code, which has no bytes until it is
    /// linked.
    pub awaits_lto: bool,
}

/// How much of a file is measured.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Thoroughness {
    /// Only the owner of each byte is found.
    BytesOnly,
    /// The checksum and the stack frame of each symbol are read too.
    #[default]
    Everything,
}

/// Calls `visit` with each object that has machine code, and its member name. Returns a hash of
/// that code and of the sections' sizes, and whether any object was left out because it awaits LTO.
pub(super) fn for_each_image(
    path: &Path,
    mut visit: impl FnMut(Option<&str>, &[u8], Image) -> Result<()>,
) -> Result<(String, bool)> {
    let (mut hasher, mut base, mut awaits_lto) = (Sha256::new(), FIRST_ADDRESS, false);
    file::for_each_object(
        path,
        |_| true,
        |member, data| {
            if !file::is_object_code(data) {
                awaits_lto |= data.starts_with(BITCODE);
                let is_expected = member.is_some() || awaits_lto;
                ensure!(
                    is_expected,
                    "it is no program, library or object in a format that passdelta reads"
                );
                return Ok(());
            }
            let objects =
                if wasm::is_component(data) { wasm::modules_in(data)? } else { vec![data] };
            for data in objects {
                let image = if data.starts_with(wasm::MAGIC) {
                    wasm::parse(data, base, &mut Vec::new())?
                } else {
                    Image::parse(data, base)?
                };
                awaits_lto |= image.is_slim_lto;
                for section in &image.sections {
                    hasher.update(section.section.size.to_le_bytes());
                    hasher.update(if section.section.kind == Kind::Code {
                        section.data
                    } else {
                        &[]
                    });
                    base = base.saturating_add(section.section.size);
                }
                if !image.is_slim_lto {
                    visit(member, data, image)?;
                }
            }
            Ok(())
        },
    )?;
    Ok((hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect(), awaits_lto))
}

/// A hash of a file's code, which stays the same when symbols or debug info are stripped.
pub fn code_hash(path: &Path) -> Result<String> {
    Ok(for_each_image(path, |_, _, _| Ok(()))?.0)
}

/// Measures the file at `path`. Without its `link`, a program's bytes have only the origins that
/// its symbol table gives.
pub fn file(path: &Path, link: Option<&Link>, thoroughness: Thoroughness) -> Result<Measured> {
    let mut measured = Measured::default();
    let mut seen: HashMap<Option<String>, u32> = HashMap::default();
    let (code_hash, awaits_lto) = for_each_image(path, |member, data, image| {
        measured.is_linked = image.is_linked;
        let sections = image.sections.clone();
        // No addresses have been patched into an object yet.
        let mut relocated = (!image.is_linked).then(Vec::new);
        let mut contents = match link {
            _ if !image.is_linked => {
                let count = seen.entry(member.map(str::to_owned)).or_default();
                *count += 1;
                object(path, member, *count - 1, image)
            }
            Some(link) => {
                let linked = linked(link, data, image)?;
                (measured.references, relocated) = (linked.references, linked.relocated);
                linked.contents
            }
            None => alone(path, data, image),
        };
        if thoroughness == Thoroughness::Everything {
            checksums::add(
                &mut contents,
                &sections,
                data,
                relocated.as_deref(),
                measured.references.as_ref(),
            );
            contents.frames = frames::read(&contents, &sections, data, measured.is_linked);
        }
        append(&mut measured.contents, contents);
        Ok(())
    })?;
    ensure!(measured.contents.unattributed().is_some(), "its sections have impossible sizes");
    Ok(Measured { code_hash, awaits_lto, ..measured })
}

fn object(path: &Path, member: Option<&str>, earlier_namesakes: u32, image: Image) -> Contents {
    let sections: Vec<_> = image.sections.iter().map(|section| section.section.clone()).collect();
    let mut inputs = Inputs::default();
    inputs.origins.push(Origin {
        path: path.to_string_lossy().into_owned(),
        member: member.map(str::to_owned),
        earlier_namesakes,
        source: image.sources.first().cloned(),
        is_merged: image.sources.len() > 1,
        is_partial_link: image.sources.len() > 1,
        ..Origin::default()
    });
    inputs.parts.extend((0..).zip(&sections).map(|(index, section)| Part {
        section: index,
        address: section.address,
        size: section.size,
        origin: 0,
        name: &section.name,
        kind: section.kind,
        listing: "",
    }));
    Contents { is_stripped: false, ..attribute(image, inputs, None) }
}

fn alone(path: &Path, data: &[u8], mut image: Image) -> Contents {
    if image.sources.is_empty()
        && let Search::Found(debug_file) = debug_files::separate(path, data)
    {
        // If the debug file is damaged, the program simply stays stripped.
        let _ = image.take_symbols_from(&debug_file.data);
    }
    attribute(image, Inputs::default(), None)
}

struct Linked {
    contents: Contents,
    references: Option<References>,
    /// The addresses that the linker has patched.
    relocated: Option<Vec<u64>>,
}

fn linked<'d>(link: &Link, data: &'d [u8], mut image: Image<'d>) -> Result<Linked> {
    let mut map = LinkMap::parse(link.map);
    if data.starts_with(wasm::MAGIC) {
        image = wasm::parse(data, image.sections[0].section.address, &mut map.placements)?;
    }
    let is_code =
        |symbol: &ImageSymbol| image.sections[symbol.section as usize].section.kind == Kind::Code;
    // `-x` strips only the local symbols.
    let is_stripped = !image.symbols.iter().any(|symbol| symbol.is_local && is_code(symbol));
    let mut inputs = Inputs::read(link, map, &image, is_stripped);
    let collected = inputs.collected.take();
    let sections = Image {
        symbols: Vec::new(),
        sources: Vec::new(),
        sections: image.sections.clone(),
        wasm_memory: None,
        ..image
    };
    let contents = attribute(image, inputs, Some(link));
    let relocated = collected.as_ref().map(Collected::relocated);
    let references = collected.map(|mut collected| {
        collected.require(&link.options.required);
        let keeps_whole_objects = !link.options.collects_sections;
        References { keeps_whole_objects, ..assemble(collected, &contents, data, &sections) }
    });
    Ok(Linked { contents, references, relocated })
}

fn attribute(mut image: Image, mut inputs: Inputs, link: Option<&Link>) -> Contents {
    let is_stripped = image.sources.is_empty()
        && inputs.symbols.is_empty()
        && !image.symbols.iter().any(|symbol| symbol.is_local)
        && inputs.parts.is_empty();
    image.symbols.extend(std::mem::take(&mut inputs.symbols));
    data_in_code::cut(&mut image, &mut inputs.parts, &inputs.pooled_parts);
    let mut ledger = Ledger::new(image.sections.iter().map(|cut| cut.section.clone()).collect());
    inputs.parts.sort_unstable_by_key(|part| (part.section, part.address));
    let extents: Vec<_> = inputs.parts.iter().map(extent).collect();
    let symbols = std::mem::take(&mut image.symbols);

    let placed =
        |symbol: &ImageSymbol| match extent_at(&extents, symbol.section, symbol.address)?.owner {
            Owner::Origin(origin) => Some(origin),
            Owner::Symbol(_) | Owner::Nobody => None,
        };
    for symbol in &symbols {
        if let (Some(source), Some(origin)) = (symbol.source, placed(symbol)) {
            let origin = &mut inputs.origins[origin as usize];
            origin.source.get_or_insert_with(|| image.sources[source as usize].clone());
        }
    }
    // Without a map, a local symbol comes from the source that the symbol table lists before it.
    let first_source = inputs.origins.len() as u32;
    let sources = image.sources.iter().filter(|_| extents.is_empty());
    inputs
        .origins
        .extend(sources.map(|name| Origin { source: Some(name.clone()), ..Origin::default() }));
    inputs.origins.iter_mut().for_each(|origin| origin.is_merged |= lto::is_merged(origin));
    ledger.add_symbols(symbols, |symbol| match extents.is_empty() {
        true => symbol.source.map(|source| first_source + source),
        false => placed(symbol),
    });
    ledger.contents.origins = std::mem::take(&mut inputs.origins);
    ledger.contents.is_stripped = is_stripped;
    ledger.extents = extents;
    give_tables_to_functions(&inputs.parts, &mut ledger);
    if let Some(link) = link {
        inputs::trace_data(link, &mut ledger.contents);
    }
    share_the_rest(&image, &inputs, &mut ledger);
    ledger.finish()
}

fn extent(part: &Part) -> Extent {
    Extent { section: part.section, range: part.range(), owner: Owner::Origin(part.origin) }
}

/// A section such as `.rodata.f` or `.gcc_except_table.f` belongs to the function `f`.
fn give_tables_to_functions(parts: &[Part], ledger: &mut Ledger) {
    let contents = &ledger.contents;
    let mut tables: HashMap<_, Vec<usize>> = HashMap::default();
    for (at, part) in
        parts.iter().enumerate().filter(|(_, part)| contents.kind(part.section) != Kind::Code)
    {
        if let Some(function) = section_names::served_function(part.name) {
            tables.entry((Some(part.origin), function)).or_default().push(at);
        }
    }
    for (index, symbol) in (0..).zip(&contents.symbols) {
        for &at in tables.get(&(symbol.origin, &*symbol.name)).into_iter().flatten() {
            ledger.extents[at].owner = Owner::Symbol(index);
        }
    }
}

/// Gives owners to the bytes that no symbol has, going from the surest evidence to the weakest.
fn share_the_rest(image: &Image, inputs: &Inputs, ledger: &mut Ledger) {
    let sections = || (0..).zip(&image.sections);
    let roles: Vec<_> =
        image.sections.iter().map(|at| section_names::role(&at.section.name)).collect();
    if image.is_linked {
        tables::share(image, ledger);
    }
    for (index, section) in sections() {
        // GNU ld's map wrongly says that the linker's own tables are from the first input.
        if image.is_linked && roles[index as usize] == Role::Linker {
            ledger.share(index, section.section.range(), Role::Linker, Owner::Nobody);
        } else if section.section.kind == Kind::Code {
            ledger.share_padding(index, section.alignment);
        }
    }
    for (at, part) in inputs.parts.iter().enumerate() {
        let Extent { section, ref range, owner } = ledger.extents[at];
        let role = match section_names::role(part.name) {
            Role::Unwind => Role::Unwind,
            _ => Role::Anonymous,
        };
        ledger.share(section, range.clone(), role, owner);
    }
    for (index, section) in sections() {
        if roles[index as usize] == Role::Unwind {
            ledger.share(index, section.section.range(), Role::Unwind, Owner::Nobody);
        } else if !inputs.parts.is_empty() {
            inputs.pool.share(index, section, ledger);
            ledger.share_padding(index, section.alignment);
        }
    }
}

/// Adds the contents of one more member to those of an archive.
fn append(all: &mut Contents, mut more: Contents) {
    if all.sections.is_empty() {
        return *all = more;
    }
    let [sections, origins, symbols] =
        [all.sections.len(), all.origins.len(), all.symbols.len()].map(|count| count as u32);
    for symbol in &mut more.symbols {
        symbol.section += sections;
        symbol.origin = symbol.origin.map(|origin| origin + origins);
    }
    for share in &mut more.shares {
        share.section += sections;
        share.owner = match share.owner {
            Owner::Symbol(symbol) => Owner::Symbol(symbol + symbols),
            Owner::Origin(origin) => Owner::Origin(origin + origins),
            Owner::Nobody => Owner::Nobody,
        };
    }
    for frame in more.frames.iter_mut().flatten() {
        for symbol in frame.calls.iter_mut().chain(&mut frame.tail_calls).chain([&mut frame.symbol])
        {
            *symbol += symbols;
        }
    }
    all.frames = all.frames.take().zip(more.frames).map(|(mut own, its)| {
        own.extend(its);
        own
    });
    all.data_checksum =
        all.data_checksum.zip(more.data_checksum).map(|(own, its)| own.wrapping_add(its));
    all.sections.append(&mut more.sections);
    all.origins.append(&mut more.origins);
    all.symbols.append(&mut more.symbols);
    all.shares.append(&mut more.shares);
}
