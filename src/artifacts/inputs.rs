//! What a link's map and input objects say about its output: where each part came from and, if the
//! output is stripped, what it is called.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use object::SymbolKind;

use super::contents::{Contents, Kind, Origin, Role};
use super::file::ReadAhead;
use super::image::{Image, ImageSymbol};
use super::link_map::{LinkMap, Placement, split_member};
use super::merged::Pool;
use super::part::Part;
use super::references::collected::{Collected, InputSection};
use super::references::elf::{self, ObjectInLink};
use super::references::keep::{Kept, LinkOptions};
use super::relaxation::Deletions;
use super::{lto, namesakes, section_names, wasm};
use crate::support::real_paths::RealPaths;

/// A link that has just ended. Its inputs are still there.
pub struct Link<'l> {
    pub map: &'l str,
    /// The files on the link's command line.
    pub inputs: &'l [PathBuf],
    /// The inputs that have already been read.
    pub read_ahead: &'l ReadAhead,
    /// An input that is older than this was not built by this build.
    pub build_start: SystemTime,
    /// A folder with the inputs that the linker itself made and deleted, under their file names.
    pub rescued: &'l Path,
    pub options: &'l LinkOptions,
}

/// An object that went into the output.
struct Input<'d> {
    data: &'d [u8],
    /// Empty if the object was not parsed.
    image: Image<'d>,
    origin: u32,
    /// The object's parts, as indices into `Inputs::parts`.
    parts: Vec<usize>,
}

/// The index of a part, and that of the section in its object that the part came from.
struct Pair {
    part: usize,
    section: usize,
}

#[derive(Default)]
pub struct Inputs<'m> {
    pub origins: Vec<Origin>,
    pub parts: Vec<Part<'m>>,
    /// The parts with pooled strings and constants, whose origins a map does not know.
    pub pooled_parts: Vec<Part<'m>>,
    pub pool: Pool,
    /// The symbols of the inputs. Empty unless they were asked for.
    pub symbols: Vec<ImageSymbol<'static>>,
    /// The relocations of all inputs. `None` if some input could not be read.
    pub collected: Option<Collected>,
    /// The origins of the anonymous constants in a merged object, by their modules' tags.
    tagged: HashMap<String, u32>,
}

impl Link<'_> {
    /// An input's real path, and when it was written.
    fn find(&self, path: &Path, real: &mut RealPaths) -> Option<(PathBuf, SystemTime)> {
        let likely = real.in_real_folder(path)?;
        match self.read_ahead.modified(&likely) {
            Some(modified) => Some((likely, modified)),
            None => {
                real.with_metadata(path).and_then(|(at, file)| Some((at, file.modified().ok()?)))
            }
        }
    }

    fn origin(&self, path: &str, member: Option<&str>, real: &mut RealPaths) -> Origin {
        let (real, modified) = self.find(Path::new(path), real).unzip();
        let mut origin = Origin {
            path: real.map_or(path.to_owned(), |real| real.to_string_lossy().into_owned()),
            member: member.map(str::to_owned),
            is_prebuilt: modified
                .is_some_and(|time| time < self.build_start || time > SystemTime::now()),
            ..Origin::default()
        };
        origin.is_merged = lto::is_merged(&origin);
        origin
    }
}

impl<'m> Inputs<'m> {
    pub fn read(link: &Link, mut map: LinkMap<'m>, output: &Image, wants_symbols: bool) -> Self {
        let mut inputs = Self::default();
        let mut real = RealPaths::default();
        let origin = |file: &&str| {
            let (path, member) = split_member(file);
            link.origin(path, member, &mut real)
        };
        inputs.origins = map.files.iter().map(origin).collect();
        let mut by_name: HashMap<&str, Vec<u32>> = HashMap::default();
        for (index, section) in (0..).zip(&output.sections) {
            by_name.entry(&section.section.name).or_default().push(index);
        }
        for Placement { output: output_name, address, size, file, name, listing } in
            std::mem::take(&mut map.placements)
        {
            let output_section = |index: u32| &output.sections[index as usize].section;
            let mut named = by_name.get(output_name).into_iter().flatten().copied();
            let Some(section) =
                named.find(|&index| output_section(index).range().contains(&address))
            else {
                continue;
            };
            let kind = match output_section(section).kind {
                Kind::Code => section_names::data_kind(name).unwrap_or(Kind::Code),
                kind => kind,
            };
            let part = Part { section, address, size, origin: file, name, kind, listing };
            let is_linkers_own = matches!(map.files[file as usize], "<internal>" | "linker stubs");
            if section_names::pieces(name).is_some()
                || (is_linkers_own && kind != output_section(section).kind)
            {
                inputs.pooled_parts.push(part);
            } else if !is_linkers_own {
                inputs.parts.push(part);
            }
        }
        if lto::is_one_unit(link.inputs) {
            inputs.trace_constants(link);
        }
        inputs.collected = (!inputs.parts.is_empty()).then(Collected::default);
        let unread = inputs.read_objects(link, &map, output, wants_symbols);
        let is_unread = |part: &Part| {
            unread.contains(&part.origin) && section_names::role(part.name) == Role::Anonymous
        };
        if inputs.parts.iter().any(is_unread) {
            inputs.collected = None;
        }
        if wants_symbols {
            inputs.name_after_sections(&unread);
        }
        for part in
            inputs.parts.iter_mut().filter(|part| inputs.origins[part.origin as usize].is_merged)
        {
            let tagged =
                section_names::module_tag(part.name).and_then(|tag| inputs.tagged.get(tag));
            part.origin = *tagged.unwrap_or(&part.origin);
        }
        inputs
    }

    /// Finds the crates of the anonymous constants after rustc's fat LTO.
    fn trace_constants(&mut self, link: &Link) {
        for origin in &mut self.origins {
            origin.is_merged |= origin.member.is_none() && origin.path.ends_with(".rcgu.o");
        }
        let merged = self.parts.iter().filter(|part| self.origins[part.origin as usize].is_merged);
        let tags: BTreeMap<_, _> = merged
            .filter_map(|part| Some((section_names::module_tag(part.name)?, part.origin)))
            .collect();
        let names: Vec<_> = tags.keys().copied().collect();
        let holders = lto::sole_holders(&names, &lto::rlibs_beside(link.inputs));
        let mut real = RealPaths::default();
        for ((tag, merged), holder) in tags.into_iter().zip(holders) {
            // The crate that is being linked has no rlib.
            let holder = holder.unwrap_or_else(|| self.origins[merged as usize].clone());
            self.tagged.insert(tag.to_owned(), self.origins.len() as u32);
            self.origins.push(link.origin(&holder.path, holder.member.as_deref(), &mut real));
        }
    }

    /// Reads the objects that the map names. Returns the origins that could not be read, such as
    /// those of LLVM's LTO, which leaves no files.
    fn read_objects(
        &mut self,
        link: &Link,
        map: &LinkMap,
        output: &Image,
        wants_symbols: bool,
    ) -> HashSet<u32> {
        let (count, kept) = (map.files.len(), Kept::read(link.options));
        let mut files: Vec<(String, HashMap<Option<String>, u32>)> = Vec::new();
        let mut positions = HashMap::default();
        for (index, origin) in (0..).zip(&self.origins[..count]) {
            let position = *positions.entry(&origin.path).or_insert(files.len());
            files.extend(
                (position == files.len()).then(|| (origin.path.clone(), HashMap::default())),
            );
            files[position].1.insert(origin.member.clone(), index);
        }
        let mut parts_by_origin = vec![Vec::new(); count];
        for (index, part) in self.parts.iter().enumerate() {
            parts_by_origin[part.origin as usize].push(index);
        }
        let mut unread: HashSet<_> = (0..count as u32).collect();
        let rescued = fs::read_dir(link.rescued).into_iter().flatten().flatten();
        let rescued: HashSet<_> = rescued.map(|entry| entry.file_name()).collect();
        for (path, members) in files {
            let name = Path::new(&path).file_name().filter(|&name| rescued.contains(name));
            let path = name.map_or(PathBuf::from(&path), |name| link.rescued.join(name));
            let visit = |member: Option<&str>, objects: &[&[u8]]| {
                let Some(&origin) = members.get(&member.map(str::to_owned)) else { return };
                unread.remove(&origin);
                for input in
                    self.find_linked(origin, &parts_by_origin[origin as usize], objects, output)
                {
                    // For wasm, the map already says all that the objects could.
                    if input.image.wasm_memory.is_some() || input.image.sections.is_empty() {
                        unread.insert(input.origin);
                        continue;
                    }
                    self.read_object(input.origin, &input.image);
                    self.take_kinds(&input, output);
                    let pairs = self.pair_sections(&input);
                    if wants_symbols {
                        self.take_symbols(&input, &pairs, output);
                    }
                    let keeps_personalities = !map.is_from_gnu;
                    let in_link = ObjectInLink {
                        origin: input.origin,
                        options: link.options,
                        keeps_personalities,
                    };
                    self.take_relocations(&input, &pairs, output, &kept, &in_link);
                }
            };
            let is_wanted = |name: &str| members.contains_key(&Some(name.to_owned()));
            // An input that cannot be read stays unread.
            let _ = link.read_ahead.for_each_name(&path, is_wanted, visit);
        }
        unread
    }

    /// An archive can have several `objects` with this origin's name. Returns the ones that the
    /// `parts` came from, and gives each an origin of its own.
    fn find_linked<'d>(
        &mut self,
        origin: u32,
        parts: &[usize],
        objects: &[&'d [u8]],
        output: &Image,
    ) -> Vec<Input<'d>> {
        let parse = |&data: &&'d [u8]| {
            let image = if !data.starts_with(wasm::MAGIC) {
                Image::parse(data, 0).ok()
            } else if objects.len() > 1 {
                wasm::parse(data, 0, &mut Vec::new()).ok()
            } else {
                None
            };
            Input { data, image: image.unwrap_or_default(), origin, parts: Vec::new() }
        };
        let mut all: Vec<_> = objects.iter().map(parse).collect();
        if all.len() == 1 || parts.is_empty() {
            all[0].parts = parts.to_vec();
            all.truncate(1);
            return all;
        }
        let images: Vec<_> = all.iter().map(|input| &input.image).collect();
        let placed: Vec<_> = parts.iter().map(|&index| &self.parts[index]).collect();
        for (&part, member) in parts.iter().zip(namesakes::assign(&placed, &images, output)) {
            all[member].parts.push(part);
        }
        let mut linked = Vec::new();
        for (position, mut input) in (0..).zip(all).filter(|(_, input)| !input.parts.is_empty()) {
            if !linked.is_empty() {
                input.origin = self.origins.len() as u32;
                self.origins.push(self.origins[origin as usize].clone());
            }
            self.origins[input.origin as usize].earlier_namesakes = position;
            for &part in &input.parts {
                self.parts[part].origin = input.origin;
            }
            linked.push(input);
        }
        linked
    }

    fn read_object(&mut self, index: u32, object: &Image) {
        let origin = &mut self.origins[index as usize];
        if let [source] = &object.sources[..] {
            origin.source.get_or_insert_with(|| source.clone());
        }
        origin.is_merged |= lto::is_merged(origin);
        origin.is_partial_link = object.sources.len() > 1 && !origin.is_merged;
        let symbols = object.symbols.iter().filter(|_| origin.is_merged);
        let tagged: HashMap<_, _> = symbols
            .filter_map(|at| {
                Some((at.address, *self.tagged.get(section_names::module_tag(&at.name)?)?))
            })
            .collect();
        for section in &object.sections {
            self.pool.add(section, |address| *tagged.get(&address).unwrap_or(&index));
        }
    }

    /// An input section's flags say better than its name whether it is code.
    fn take_kinds(&mut self, input: &Input, output: &Image) {
        for &index in &input.parts {
            let part = &mut self.parts[index];
            if output.sections[part.section as usize].section.kind == Kind::Code
                && !part.name.starts_with(".text")
                && let Some(own) =
                    input.image.sections.iter().find(|own| own.section.name == part.name)
            {
                // Among code, zero-filled memory takes room in the file.
                part.kind =
                    if own.section.kind == Kind::Bss { Kind::Data } else { own.section.kind };
            }
        }
    }

    /// Finds, for each part of an object, the section that it came from.
    fn pair_sections(&self, input: &Input) -> Vec<Pair> {
        let (object, mut pairs) = (&input.image, Vec::new());
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
        for (index, section) in object.sections.iter().enumerate().rev() {
            by_name.entry(&section.section.name).or_default().push(index);
        }
        for &part in &input.parts {
            let Part { name, size, .. } = self.parts[part];
            let Some(namesakes) = by_name.get_mut(name).filter(|all| !all.is_empty()) else {
                continue;
            };
            let fitting =
                namesakes.iter().rposition(|&index| object.sections[index].section.size == size);
            pairs.push(Pair {
                part,
                section: namesakes.remove(fitting.unwrap_or(namesakes.len() - 1)),
            });
        }
        pairs
    }

    fn take_relocations(
        &mut self,
        input: &Input,
        pairs: &[Pair],
        output: &Image,
        kept: &Kept,
        link: &ObjectInLink,
    ) {
        let Some(collected) = &mut self.collected else { return };
        let origin = &self.origins[input.origin as usize];
        let file = origin.member.as_ref().unwrap_or(&origin.path);
        let mut placed = Vec::new();
        for pair in pairs {
            let (part, own) = (&self.parts[pair.part], &input.image.sections[pair.section]);
            if section_names::is_unwind_index(part.name) {
                continue;
            }
            let id = collected.add_section(InputSection {
                name: part.name.to_owned(),
                output: output.sections[part.section as usize].section.name.clone(),
                range: part.range(),
                kind: part.kind,
                origin: Some(input.origin),
                root: kept.root_kind(file, part.name),
            });
            placed.push((own.index, id));
        }
        if elf::read_object(collected, input.data, &placed, link).is_err() {
            self.collected = None;
        }
    }

    /// Moves an object's symbols to where its sections went.
    fn take_symbols(&mut self, input: &Input, pairs: &[Pair], output: &Image) {
        let (object, symbols_by_section) = (&input.image, input.image.symbols_by_section());
        for &Pair { part, section: index } in pairs {
            let (part, own) = (&self.parts[part], &object.sections[index]);
            let deletions = LazyCell::new(|| {
                let linked = output.sections[part.section as usize].bytes(part.range());
                Deletions::find(input.data, own.index, linked, part.address)
            });
            // A linker that relaxes code moves all but the two ends of a section.
            let new_offset = |offset: u64| match offset {
                _ if offset == 0 || own.section.size == part.size => Some(offset),
                _ if offset == own.section.size => Some(part.size),
                _ => Some(deletions.as_ref()?.new_offset(offset)),
            };
            for &symbol in &symbols_by_section[index] {
                let offset = symbol.address - own.section.address;
                let (Some(start), Some(end)) =
                    (new_offset(offset), new_offset(offset + symbol.size))
                else {
                    continue;
                };
                self.symbols.push(ImageSymbol {
                    name: symbol.name.to_string().into(),
                    section: part.section,
                    address: part.address + start,
                    size: end.saturating_sub(start),
                    kind: symbol.kind,
                    is_local: symbol.is_local,
                    source: None,
                });
            }
        }
    }

    fn name_after_sections(&mut self, origins: &HashSet<u32>) {
        let is_code = |part: &Part| part.kind == Kind::Code;
        let parts = || self.parts.iter().filter(|part| origins.contains(&part.origin));
        let name = |part: &Part<'m>| {
            // In a wasm module, a function's part has the function's own name.
            let is_bare = is_code(part) && !part.name.starts_with('.');
            section_names::symbol(part.name).or(is_bare.then_some(part.name))
        };
        let functions: HashSet<_> = parts().filter(|part| is_code(part)).filter_map(name).collect();
        self.symbols.extend(parts().filter_map(|part| {
            // A function's tables are in sections named after it, and are not symbols.
            let name = name(part).filter(|name| is_code(part) || !functions.contains(name))?;
            let Part { section, address, size, .. } = *part;
            let name = name.to_owned().into();
            let kind = SymbolKind::Unknown;
            Some(ImageSymbol { name, section, address, size, kind, is_local: true, source: None })
        }));
    }
}

/// Attributes each data symbol of an object that LTO merged to the input that defined it.
pub fn trace_data(link: &Link, contents: &mut Contents) {
    let is_wanted = |at: &usize| {
        let symbol = &contents.symbols[*at];
        contents.kind(symbol.section) != Kind::Code
            && symbol.origin.is_some_and(|origin| contents.origins[origin as usize].is_merged)
    };
    let wanted: Vec<_> = (0..contents.symbols.len()).filter(is_wanted).collect();
    let name = |at: usize| crate::support::symbols::unnumbered(&contents.symbols[at].name);
    let names: Vec<_> =
        wanted.iter().map(|&at| name(at)).collect::<BTreeSet<_>>().into_iter().collect();
    let holders = lto::sole_holders(&names, link.inputs);
    let holder = |at: usize| Some((at, holders[names.binary_search(&name(at)).ok()?].as_ref()?));
    let found: Vec<_> = wanted.into_iter().filter_map(holder).collect();
    let (mut known, mut real) = (HashMap::default(), RealPaths::default());
    for (at, &Origin { ref path, ref member, earlier_namesakes, .. }) in found {
        let origin = known.entry((path, member, earlier_namesakes)).or_insert_with(|| {
            let origin = link.origin(path, member.as_deref(), &mut real);
            contents.origins.push(Origin { earlier_namesakes, ..origin });
            contents.origins.len() as u32 - 1
        });
        contents.symbols[at].origin = Some(*origin);
    }
}
