//! WebAssembly. Its size is that of its code and data sections, as for `llvm-size`.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use wasmparser::{
    DataKind, KnownCustom, Linking, Name, Operator, Parser, Payload, SymbolFlags, SymbolInfo,
    TypeRef,
};

use super::contents::{Kind, Section};
use super::image::{Image, ImageSection, ImageSymbol};
use super::link_map::Placement;

pub const MAGIC: &[u8; 4] = b"\0asm";
const CODE: &str = "CODE";
const DATA: &str = "DATA";

/// Ranges are offsets in the file.
#[derive(Default)]
struct Module<'d> {
    code: Range<usize>,
    data: Range<usize>,
    imported_functions: u32,
    /// Each with the length that precedes it.
    bodies: Vec<Range<usize>>,
    /// Each with its address in memory, if that is fixed.
    segments: Vec<(Option<u64>, Range<usize>)>,
    /// Each with whether it is local.
    function_names: HashMap<u32, (&'d str, bool)>,
    /// Name, segment, and range in that.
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
                    self.imported_functions += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::CodeSectionStart { unchecked_range, size, .. } => {
                self.code = offsets(unchecked_range);
                // The first body starts after the count.
                self.bodies.push(0..self.code.end.saturating_sub(size as usize));
            }
            Payload::CodeSectionEntry(body) => {
                let start = self.bodies.last().map_or(0, |before| before.end);
                self.bodies.push(start..offsets(body.range()).end);
            }
            Payload::DataSection(segments) => {
                self.data = offsets(segments.range());
                for segment in segments {
                    let segment = segment?;
                    let address = match segment.kind {
                        DataKind::Active { offset_expr, .. } => {
                            match offset_expr.get_operators_reader().read()? {
                                Operator::I32Const { value } => Some(u64::from(value as u32)),
                                Operator::I64Const { value } => Some(value as u64),
                                _ => None,
                            }
                        }
                        DataKind::Passive => None,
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

/// The code starts at `base`, and the data follows it. The `placements` of its link's map, if there
/// are any, get such addresses, and stand in for its names, which the linker has demangled.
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
        alignment: 1,
        pieces: None,
    };
    let sections = vec![
        section(CODE, Kind::Code, base, &module.code),
        section(DATA, Kind::Data, data_base, &module.data),
    ];

    let has_every_body = placements.iter().filter(|at| at.output == CODE).count() == bodies.len();
    let mut unplaced = bodies.iter().filter(|_| has_every_body);
    placements.retain_mut(|at| {
        let in_segment = |(address, range): &(Option<u64>, Range<usize>)| {
            let offset = at.address.checked_sub((*address)?)?;
            (offset + at.size <= range.len() as u64)
                .then(|| (DATA, in_data(range.start) + offset, at.size))
        };
        let place = match at.output {
            CODE => unplaced.next().map(|body| (CODE, in_code(body.start), body.len() as u64)),
            output if output.starts_with('.') => module.segments.iter().find_map(in_segment),
            _ => None,
        };
        place.map(|place| (at.output, at.address, at.size) = place).is_some()
    });

    let symbol = |name: &'d str, section, address, range: &Range<usize>, is_local| ImageSymbol {
        name: name.into(),
        section,
        address,
        size: range.len() as u64,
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
    Ok(Image { sections, symbols, is_linked: !module.is_object, ..Image::default() })
}

/// The custom sections, which hold the debug info.
pub fn custom_sections(data: &[u8]) -> HashMap<&str, &[u8]> {
    let custom = |payload| match payload {
        Ok(Payload::CustomSection(section)) => Some((section.name(), section.data())),
        _ => None,
    };
    Parser::new(0).parse_all(data).filter_map(custom).collect()
}
