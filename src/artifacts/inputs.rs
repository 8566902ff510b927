//! What a link's map and input objects say about its output: where each part came from and, if the
//! output is stripped, what it is called.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::contents::{Contents, Kind, Origin};
use super::file::ReadAhead;
use super::image::{Image, ImageSymbol};
use super::link_map::{LinkMap, Placement, split_member};
use super::merged::Pool;
use super::{lto, section_names};
use crate::support::real_paths::RealPaths;

/// A link that has just ended. Its inputs are still there.
pub struct Link<'l> {
    pub map: &'l str,
    /// The files on its command line.
    pub inputs: &'l [PathBuf],
    /// Some of those files.
    pub read_ahead: &'l ReadAhead,
    /// Inputs that are older were not built by this build.
    pub build_start: SystemTime,
    /// Holds the inputs that the linker itself has made and deleted, under their file names.
    pub rescued: &'l Path,
}

/// An input section, in a section of the output.
pub struct Part<'m> {
    pub section: u32,
    pub address: u64,
    pub size: u64,
    pub origin: u32,
    pub name: &'m str,
}

#[derive(Default)]
pub struct Inputs<'m> {
    pub origins: Vec<Origin>,
    /// Without pooled strings and constants, of which maps say nothing useful.
    pub parts: Vec<Part<'m>>,
    pub pool: Pool,
    /// Only if they were asked for.
    pub symbols: Vec<ImageSymbol<'static>>,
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
    pub fn read(link: &Link, map: LinkMap<'m>, output: &Image, wants_symbols: bool) -> Self {
        let mut inputs = Self::default();
        let mut real = RealPaths::default();
        let origin = |file: &&str| {
            let (path, member) = split_member(file);
            link.origin(path, member, &mut real)
        };
        inputs.origins = map.files.iter().map(origin).collect();
        let mut by_name: HashMap<&str, Vec<u32>> = HashMap::new();
        for (index, section) in (0..).zip(&output.sections) {
            by_name.entry(&section.section.name).or_default().push(index);
        }
        let part = |placement: Placement<'m>| {
            let Placement { output: name_of_output, address, size, file, name } = placement;
            let holds = |&at: &u32| output.sections[at as usize].section.range().contains(&address);
            let section = by_name.get(name_of_output)?.iter().copied().find(holds)?;
            let is_linkers_own = matches!(map.files[file as usize], "<internal>" | "linker stubs");
            (!is_linkers_own && section_names::pieces(name).is_none()).then_some(Part {
                section,
                address,
                size,
                origin: file,
                name,
            })
        };
        inputs.parts = map.placements.into_iter().filter_map(part).collect();
        if lto::is_one_unit(link.inputs) {
            inputs.trace_constants(link);
        }
        let unread = inputs.read_objects(link, map.files.len(), wants_symbols);
        if wants_symbols {
            inputs.name_after_sections(&unread, output);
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

    /// Reads the first `count` origins. Returns those that have no file, as LLVM's LTO leaves none.
    fn read_objects(&mut self, link: &Link, count: usize, wants_symbols: bool) -> HashSet<u32> {
        let mut files: Vec<(String, HashMap<Option<String>, u32>)> = Vec::new();
        let mut positions = HashMap::new();
        for (index, origin) in (0..).zip(&self.origins[..count]) {
            let position = *positions.entry(&origin.path).or_insert(files.len());
            files.extend((position == files.len()).then(|| (origin.path.clone(), HashMap::new())));
            files[position].1.insert(origin.member.clone(), index);
        }
        let mut parts_of = vec![Vec::new(); count];
        self.parts
            .iter()
            .enumerate()
            .for_each(|(at, part)| parts_of[part.origin as usize].push(at));
        let mut unread: HashSet<_> = (0..count as u32).collect();
        let rescued = fs::read_dir(link.rescued).into_iter().flatten().flatten();
        let rescued: HashSet<_> = rescued.map(|entry| entry.file_name()).collect();
        for (path, members) in files {
            let name = Path::new(&path).file_name().filter(|&name| rescued.contains(name));
            let path = name.map_or(PathBuf::from(&path), |name| link.rescued.join(name));
            let visit = |member: Option<&str>, data: &[u8]| {
                let origin = members.get(&member.map(str::to_owned));
                let is_wasm = data.starts_with(super::wasm::MAGIC);
                if let (Some(&origin), false, Ok(object)) = (origin, is_wasm, Image::parse(data, 0))
                {
                    unread.remove(&origin);
                    self.read_object(origin, &object);
                    if wants_symbols {
                        self.take_symbols(&parts_of[origin as usize], &object);
                    }
                }
                Ok(())
            };
            let _ = link.read_ahead.for_each_object(
                &path,
                |name| members.contains_key(&Some(name.to_owned())),
                visit,
            );
        }
        unread
    }

    fn read_object(&mut self, index: u32, object: &Image) {
        let origin = &mut self.origins[index as usize];
        if let [source] = &object.sources[..] {
            origin.source.get_or_insert_with(|| source.clone());
        }
        origin.is_merged |= lto::is_merged(origin);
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

    /// Moves an object's symbols to where its sections went.
    fn take_symbols(&mut self, parts: &[usize], object: &Image) {
        let mut symbols_of = vec![Vec::new(); object.sections.len()];
        object.symbols.iter().for_each(|symbol| symbols_of[symbol.section as usize].push(symbol));
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, section) in object.sections.iter().enumerate().rev() {
            by_name.entry(&section.section.name).or_default().push(index);
        }
        for part in parts.iter().map(|&at| &self.parts[at]) {
            let Some(namesakes) = by_name.get_mut(part.name).filter(|all| !all.is_empty()) else {
                continue;
            };
            let fitting =
                namesakes.iter().rposition(|&at| object.sections[at].section.size == part.size);
            let index = namesakes.remove(fitting.unwrap_or(namesakes.len() - 1));
            let section = &object.sections[index].section;
            for &symbol in &symbols_of[index] {
                // Where the linker has relaxed code, only a symbol that fills its section is known.
                let size = match (fitting, symbol.size == section.size) {
                    (_, true) => part.size,
                    (Some(_), false) => symbol.size,
                    (None, false) => continue,
                };
                self.symbols.push(ImageSymbol {
                    name: symbol.name.to_string().into(),
                    section: part.section,
                    address: part.address + (symbol.address - section.address),
                    size,
                    is_local: symbol.is_local,
                    source: None,
                });
            }
        }
    }

    fn name_after_sections(&mut self, origins: &HashSet<u32>, output: &Image) {
        let is_code =
            |part: &Part| output.sections[part.section as usize].section.kind == Kind::Code;
        let parts = || self.parts.iter().filter(|part| origins.contains(&part.origin));
        let name = |part: &Part<'m>| {
            // A function's part of a wasm module is called as the function is.
            let is_bare = is_code(part) && !part.name.starts_with('.');
            section_names::symbol(part.name).or(is_bare.then_some(part.name))
        };
        let functions: HashSet<_> = parts().filter(|part| is_code(part)).filter_map(name).collect();
        self.symbols.extend(parts().filter_map(|part| {
            // A function's tables are in sections of its name.
            let name = name(part).filter(|name| is_code(part) || !functions.contains(name))?;
            let Part { section, address, size, .. } = *part;
            let name = name.to_owned().into();
            Some(ImageSymbol { name, section, address, size, is_local: true, source: None })
        }));
    }
}

/// Gives the data symbols of merged objects to the inputs that defined them.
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
    let (mut known, mut real) = (HashMap::new(), RealPaths::default());
    for (at, Origin { path, member, .. }) in found {
        let origin = known.entry((path, member)).or_insert_with(|| {
            contents.origins.push(link.origin(path, member.as_deref(), &mut real));
            contents.origins.len() as u32 - 1
        });
        contents.symbols[at].origin = Some(*origin);
    }
}
