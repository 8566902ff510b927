//! Reads the relocations of a WebAssembly module that was linked with `--emit-relocs`.

use std::collections::BTreeSet;

use anyhow::Result;
use wasmparser::{
    ExternalKind, KnownCustom, Linking, Parser, Payload, RelocationEntry, RelocationType,
    SymbolInfo, TypeRef,
};

use super::RootKind;
use super::collected::{Collected, Source, Target, Use};
use crate::artifacts::contents::Contents;

/// The parts of a module that references are made from. Addresses are as in its `Contents`.
#[derive(Default)]
struct Module<'d> {
    imported_functions: u32,
    bodies: Vec<u64>,
    segments: Vec<u64>,
    symbols: Vec<SymbolInfo<'d>>,
    /// The functions that are exported or run at the start.
    roots: Vec<(u32, RootKind)>,
    /// Each relocation, with the address that it patches.
    relocations: Vec<(u64, RelocationEntry)>,
    has_symbol_table: bool,
}

impl<'d> Module<'d> {
    fn parse(data: &'d [u8], code_address: u64, data_address: u64) -> Result<Self> {
        let (mut module, mut code_start) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(data) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        module.imported_functions +=
                            u32::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        let kind = if export.name == "_start" {
                            RootKind::Entry
                        } else {
                            RootKind::Export
                        };
                        module.roots.extend(
                            (export.kind == ExternalKind::Func).then_some((export.index, kind)),
                        );
                    }
                }
                Payload::StartSection { func, .. } => module.roots.push((func, RootKind::Entry)),
                Payload::CodeSectionStart { unchecked_range, .. } => {
                    code_start = unchecked_range.start
                }
                Payload::CodeSectionEntry(body) => {
                    module.bodies.push(code_address + (body.range().start - code_start));
                }
                Payload::DataSection(segments) => {
                    let start = segments.range().start;
                    for segment in segments {
                        let segment = segment?;
                        let offset = segment.range.end - segment.data.len() as u64 - start;
                        module.segments.push(data_address + offset);
                    }
                }
                Payload::CustomSection(section) => {
                    let base = match section.name() {
                        "reloc.CODE" => Some(code_address),
                        "reloc.DATA" => Some(data_address),
                        _ => None,
                    };
                    module.read_custom(section.as_known(), base)?;
                }
                _ => {}
            }
        }
        Ok(module)
    }

    /// `base` is the address of the section that these relocations are for.
    fn read_custom(&mut self, section: KnownCustom<'d>, base: Option<u64>) -> Result<()> {
        match (section, base) {
            (KnownCustom::Reloc(relocations), Some(base)) => {
                for entry in relocations.entries() {
                    let entry = entry?;
                    // This kind holds the index of a type, where all others hold that of a symbol.
                    if entry.ty != RelocationType::TypeIndexLeb {
                        self.relocations.push((base + u64::from(entry.offset), entry));
                    }
                }
            }
            (KnownCustom::Linking(tables), _) => {
                self.has_symbol_table = true;
                for table in tables {
                    if let Linking::SymbolTable(symbols) = table? {
                        self.symbols = symbols.into_iter().collect::<Result<_, _>>()?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn function_address(&self, index: u32) -> Option<u64> {
        self.bodies.get(index.checked_sub(self.imported_functions)? as usize).copied()
    }

    fn symbol_address(&self, index: u32) -> Option<u64> {
        match self.symbols.get(index as usize)? {
            SymbolInfo::Func { index, .. } => self.function_address(*index),
            SymbolInfo::Data { symbol: Some(data), .. } => {
                Some(self.segments.get(data.index as usize)? + u64::from(data.offset))
            }
            _ => None,
        }
    }
}

pub fn read_program(data: &[u8], contents: &Contents) -> Result<Option<Collected>> {
    let [code, memory] = &contents.sections[..] else { return Ok(None) };
    let module = Module::parse(data, code.address, memory.address)?;
    if !module.has_symbol_table {
        return Ok(None);
    }
    let mut collected = Collected::default();
    collected.is_from_output = true;
    let symbols = 0..module.symbols.len() as u32;
    let mut targets: BTreeSet<_> =
        symbols.filter_map(|index| module.symbol_address(index)).collect();
    targets.extend(&module.bodies);
    let mut sections = collected.cut_at_symbols(contents, &code.name, &targets);
    sections.extend(collected.cut_at_symbols(contents, &memory.name, &targets));
    for (address, entry) in &module.relocations {
        let target = module.symbol_address(entry.index);
        let target = target.and_then(|address| collected.place_at(&sections, address));
        if let Some((from, to)) = collected.place_at(&sections, *address).zip(target) {
            collected
                .uses
                .push(Use { source: Source::Relocation(from), target: Target::Place(to) });
        }
    }
    for &(function, kind) in &module.roots {
        let address = module.function_address(function);
        if let Some(place) = address.and_then(|address| collected.place_at(&sections, address)) {
            collected.sections[place.section.0].root = Some(kind);
        }
    }
    Ok(Some(collected))
}
