//! Reads WebAssembly. A module's size is that of its code and data sections, as for `llvm-size`.

use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use object::{SectionIndex, SymbolKind};
use wasmparser::{
    BinaryReader, DataKind, KnownCustom, Linking, Name, Parser, Payload, SymbolFlags, SymbolInfo,
    TypeRef,
};

use super::contents::{Kind, Section};
use super::image::{Image, ImageSection, ImageSymbol};
use super::link_map::Placement;
use super::wasm_memory::{self, Memory, Segment};

pub const MAGIC: &[u8; 4] = b"\0asm";
const CODE: &str = "CODE";
const DATA: &str = "DATA";
/// The magic number, the version and the layer.
const HEADER_BYTES: usize = 8;
const MODULE_SECTION: u8 = 1;
const COMPONENT_SECTION: u8 = 4;

/// The parts of a wasm module. Ranges are offsets in the file.
#[derive(Default)]
struct Module<'d> {
    code: Range<usize>,
    data: Range<usize>,
    imported_functions: u32,
    imported_globals: u32,
    base_global: Option<u32>,
    start_function: Option<u32>,
    passive_addresses: HashMap<u32, u64>,
    /// The function bodies, each including the length that precedes it.
    bodies: Vec<Range<usize>>,
    /// The data segments, each with its address in memory if that is known.
    segments: Vec<(Option<u64>, Range<usize>)>,
    /// Each function's name, and whether the function is local.
    function_names: HashMap<u32, (&'d str, bool)>,
    /// Each data symbol's name, its segment, and its range within the segment.
    data_symbols: Vec<(&'d str, u32, Range<usize>)>,
    is_object: bool,
}

fn offsets(range: Range<impl TryInto<usize>>) -> Range<usize> {
    range.start.try_into().unwrap_or(0)..range.end.try_into().unwrap_or(0)
}

impl<'d> Module<'d> {
    fn read(&mut self, payload: Payload<'d>) -> Result<()> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if import.name == "__memory_base" {
                        self.base_global = Some(self.imported_globals);
                    }
                    self.imported_functions += u32::from(matches!(import.ty, TypeRef::Func(_)));
                    self.imported_globals += u32::from(matches!(import.ty, TypeRef::Global(_)));
                }
            }
            Payload::StartSection { func, .. } => self.start_function = Some(func),
            Payload::CodeSectionStart { unchecked_range, size, .. } => {
                self.code = offsets(unchecked_range);
                // The first body starts after the count of bodies.
                self.bodies.push(0..self.code.end.saturating_sub(size as usize));
            }
            Payload::CodeSectionEntry(body) => {
                let index = self.imported_functions as usize + self.bodies.len() - 1;
                if self.start_function == Some(index as u32) {
                    self.passive_addresses = wasm_memory::passive_addresses(&body);
                }
                let start = self.bodies.last().map_or(0, |before| before.end);
                self.bodies.push(start..offsets(body.range()).end);
            }
            Payload::DataSection(segments) => {
                self.data = offsets(segments.range());
                for (index, segment) in (0..).zip(segments) {
                    let segment = segment?;
                    let address = match segment.kind {
                        DataKind::Active { offset_expr, .. } => {
                            Some(wasm_memory::active_address(&offset_expr))
                        }
                        DataKind::Passive => self.passive_addresses.get(&index).copied(),
                    };
                    let end = offsets(segment.range).end;
                    self.segments.push((address, end - segment.data.len()..end));
                }
            }
            Payload::CustomSection(section) => self.read_names(section.as_known())?,
            _ => {}
        }
        Ok(())
    }

    fn read_names(&mut self, section: KnownCustom<'d>) -> Result<()> {
        match section {
            KnownCustom::Name(tables) => {
                for table in tables {
                    let Name::Function(names) = table? else { continue };
                    for naming in names {
                        let naming = naming?;
                        self.function_names.entry(naming.index).or_insert((naming.name, true));
                    }
                }
            }
            KnownCustom::Linking(tables) => {
                self.is_object = true;
                for table in tables {
                    let Linking::SymbolTable(symbols) = table? else { continue };
                    for symbol in symbols {
                        match symbol? {
                            SymbolInfo::Func { flags, index, name: Some(name) } => {
                                let is_local = flags.contains(SymbolFlags::BINDING_LOCAL);
                                self.function_names.insert(index, (name, is_local));
                            }
                            SymbolInfo::Data { name, symbol: Some(at), .. } => {
                                let start = at.offset as usize;
                                self.data_symbols.push((
                                    name,
                                    at.index,
                                    start..start + at.size as usize,
                                ));
                            }
                            _ => {}
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Parses a module, with its code at the address `base` and its data after the code. Any
/// `placements` from the link's map are moved to such addresses too. They then stand in for the
/// module's own names, which the linker has demangled.
pub fn parse<'d>(data: &'d [u8], base: u64, placements: &mut Vec<Placement>) -> Result<Image<'d>> {
    let mut module = Module::default();
    for payload in Parser::new(0).parse_all(data) {
        module.read(payload?)?;
    }
    let bodies = module.bodies.get(1..).unwrap_or_default();
    let data_base = base + module.code.len() as u64;
    let in_code = |offset: usize| base + (offset - module.code.start) as u64;
    let in_data = |offset: usize| data_base + (offset - module.data.start) as u64;
    let section = |name: &str, kind, address, range: &Range<usize>| ImageSection {
        section: Section { name: name.to_owned(), kind, address, size: range.len() as u64 },
        data: data.get(range.clone()).unwrap_or_default(),
        index: SectionIndex(0),
        alignment: 1,
        is_writable: kind == Kind::Data,
        pieces: None,
    };
    let sections = vec![
        section(CODE, Kind::Code, base, &module.code),
        section(DATA, Kind::Data, data_base, &module.data),
    ];

    let segments = module.segments.iter().filter_map(|(address, range)| {
        Some(Segment {
            memory_address: (*address)?,
            range: in_data(range.start)..in_data(range.end),
        })
    });
    let memory = Memory { segments: segments.collect(), base_global: module.base_global };

    let has_every_body =
        placements.iter().filter(|part| part.output == CODE).count() == bodies.len();
    let mut unplaced = bodies.iter().filter(|_| has_every_body);
    placements.retain_mut(|part| {
        let place = match part.output {
            CODE => unplaced.next().map(|body| (CODE, in_code(body.start), body.len() as u64)),
            output if output.starts_with("CUSTOM(") => None,
            _ => memory.image_address(part.address).map(|address| (DATA, address, part.size)),
        };
        place.map(|place| (part.output, part.address, part.size) = place).is_some()
    });

    let symbol = |name: &'d str, section, address, range: &Range<usize>, is_local| ImageSymbol {
        name: name.into(),
        section,
        address,
        size: range.len() as u64,
        kind: SymbolKind::Unknown,
        is_local,
        source: None,
    };
    let functions = (module.imported_functions..).zip(bodies).filter_map(|(index, body)| {
        let &(name, is_local) = module.function_names.get(&index).filter(|_| !has_every_body)?;
        Some(symbol(name, 0, in_code(body.start), body, is_local))
    });
    let variables = module.data_symbols.iter().filter_map(|(name, segment, range)| {
        let (_, segment) = module.segments.get(*segment as usize)?;
        Some(symbol(name, 1, in_data(segment.start + range.start), range, false))
    });
    let symbols = functions.chain(variables).collect();
    Ok(Image {
        sections,
        symbols,
        is_linked: !module.is_object,
        wasm_memory: Some(memory),
        ..Image::default()
    })
}

/// Whether the file is a component, which holds modules, as `wasm32-wasip2` makes.
pub fn is_component(data: &[u8]) -> bool {
    Parser::is_component(data)
}

/// The modules in a component, including those of nested components.
pub fn modules_in(component: &[u8]) -> Result<Vec<&[u8]>> {
    let (mut modules, mut unread) = (Vec::new(), vec![component]);
    while let Some(component) = unread.pop() {
        let mut reader = BinaryReader::new(component, 0);
        reader.read_bytes(HEADER_BYTES)?;
        while !reader.eof() {
            let (id, size) = (reader.read_u8()?, reader.read_var_u32()?);
            let content = reader.read_bytes(size as usize)?;
            match id {
                MODULE_SECTION => modules.push(content),
                COMPONENT_SECTION => unread.push(content),
                _ => {}
            }
        }
    }
    Ok(modules)
}

/// The custom sections, which hold the debug info.
pub fn custom_sections(data: &[u8]) -> HashMap<&str, &[u8]> {
    let custom = |payload| match payload {
        Ok(Payload::CustomSection(section)) => Some((section.name(), section.data())),
        _ => None,
    };
    Parser::new(0).parse_all(data).filter_map(custom).collect()
}
