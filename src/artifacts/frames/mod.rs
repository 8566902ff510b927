//! The stack frame and the calls of each function, read from its machine code.
//!
//! Reading machine code needs no flag and no debug info, and so also covers libraries and assembly.
//! Recordings store the result, so fields are only ever added.

mod aarch64;
mod arm;
mod layout;
mod machine;
mod riscv;
mod thumb;
mod walk;
mod x86;

use foldhash::HashMap;
use object::{Architecture, BinaryFormat, Object, ObjectSection};

use self::layout::{Layout, Mapping};
pub(super) use self::machine::signed;
use self::machine::{Machine, Memory};
use self::walk::{Exit, Findings, Function};
use super::contents::{Contents, Frame, Kind, Symbol};
use super::image::ImageSection;
use crate::support::parallel;

/// GCC moves the unlikely code of `f` to `f.cold`, which runs in the frame of `f`.
const COLD_PART: &str = ".cold";
/// With fewer, starting threads takes longer than it saves.
const LEAST_FUNCTIONS_FOR_THREADS: usize = 256;

/// The function that a linker's veneer leads to. There are dozens of kinds of veneer, but each is
/// named after its target.
fn veneer_target(name: &str) -> Option<&str> {
    let name = name.strip_prefix("__")?;
    let of_lld =
        name.split_once('_').filter(|(kind, _)| kind.ends_with("Thunk")).map(|(_, target)| target);
    of_lld.or_else(|| {
        ["_veneer", "_from_thumb", "_from_arm"].iter().find_map(|ending| name.strip_suffix(ending))
    })
}

/// The functions of one image, by address.
struct Functions<'c> {
    contents: &'c Contents,
    by_address: Vec<u32>,
}

impl Functions<'_> {
    fn symbol(&self, index: u32) -> &Symbol {
        &self.contents.symbols[index as usize]
    }

    fn at(&self, address: u64) -> Option<u32> {
        let before =
            self.by_address.partition_point(|&index| self.symbol(index).address <= address);
        let last = self.by_address[..before].last().copied();
        last.filter(|&index| self.symbol(index).range().contains(&address))
    }

    /// The names of the function that an exit leads to.
    fn names<'s>(&'s self, exit: &'s Exit) -> Vec<&'s String> {
        match exit {
            Exit::Named(name) => vec![name],
            Exit::Address(address) => {
                let symbol = self.at(*address).map(|index| self.symbol(index));
                symbol
                    .iter()
                    .flat_map(|symbol| symbol.aliases.iter().chain([&symbol.name]))
                    .collect()
            }
            Exit::Import | Exit::Pointer => Vec::new(),
        }
    }

    fn frame(&self, index: u32, findings: Findings) -> Frame {
        let own = self.symbol(index);
        let is_leaf = findings.exits.iter().all(|&(_, is_tail_call)| is_tail_call);
        let mut frame = Frame {
            symbol: index,
            bytes: findings.depth.max(0) as u64,
            red_zone: if is_leaf { (findings.reach - findings.depth).max(0) as u64 } else { 0 },
            is_dynamic: findings.is_dynamic,
            reaches_unknown_code: findings.is_partial,
            ..Frame::default()
        };
        if let Some(target) = veneer_target(&own.name) {
            frame.named_calls.push(target.to_owned());
            return frame;
        }
        for (exit, is_tail_call) in findings.exits {
            let callee = match exit {
                Exit::Address(address) => match self.at(address) {
                    Some(callee) => callee,
                    // Compilers leave out what cannot be reached, even a return.
                    None if is_tail_call && address == own.range().end => continue,
                    None => {
                        frame.reaches_unknown_code = true;
                        continue;
                    }
                },
                Exit::Named(name) => {
                    frame.named_calls.push(name);
                    continue;
                }
                Exit::Import => {
                    frame.reaches_unknown_code = true;
                    continue;
                }
                Exit::Pointer => {
                    frame.calls_pointer = true;
                    continue;
                }
            };
            let goes_back = own.name.strip_suffix(COLD_PART) == Some(&self.symbol(callee).name);
            if !is_tail_call {
                frame.calls.extend((!goes_back).then_some(callee));
            } else if !goes_back {
                frame.tail_calls.push(callee);
            }
        }
        frame
    }
}

fn machine_of(file: &object::File) -> Option<Machine> {
    let has_push = || {
        let attributes = file.section_by_name(".riscv.attributes").and_then(|own| own.data().ok());
        String::from_utf8_lossy(attributes.unwrap_or_default()).contains("_zcmp")
    };
    match file.architecture() {
        _ if file.format() != BinaryFormat::Elf || !file.is_little_endian() => None,
        Architecture::X86_64 => Some(x86::MACHINE),
        Architecture::Aarch64 => Some(aarch64::MACHINE),
        // Without mapping symbols, only the entry point says which kind of code a program has.
        Architecture::Arm if file.entry() & 1 == 1 => Some(thumb::MACHINE),
        Architecture::Arm => Some(arm::MACHINE),
        Architecture::Riscv32 | Architecture::Riscv64 => {
            Some(riscv::machine(file.is_64(), has_push()))
        }
        _ => None,
    }
}

/// Returns the frames of all functions, in the order of their symbols, or `None` if passdelta
/// cannot read this kind of code.
pub fn read(
    contents: &Contents,
    sections: &[ImageSection],
    data: &[u8],
    is_linked: bool,
) -> Option<Vec<Frame>> {
    let file = object::File::parse(data).ok()?;
    let (usual_machine, layout) = (machine_of(&file)?, Layout::read(&file, sections, is_linked));
    let is_code =
        |&index: &u32| contents.kind(contents.symbols[index as usize].section) == Kind::Code;
    let all: Vec<_> = (0..contents.symbols.len() as u32).filter(is_code).collect();
    let mut functions = Functions { contents, by_address: all.clone() };
    functions.by_address.sort_by_key(|&index| contents.symbols[index as usize].address);
    let mut by_name: HashMap<&str, Vec<&ImageSection>> = HashMap::default();
    for section in sections {
        by_name.entry(&section.section.name).or_default().push(section);
    }
    let constants = sections.iter().filter(|own| is_linked && own.section.kind == Kind::Rodata);
    let constants: Vec<_> = constants.map(|own| (own.section.address, own.data)).collect();
    let is_riscv = matches!(file.architecture(), Architecture::Riscv32 | Architecture::Riscv64);
    let walk_function = |index: u32, prologues: &HashMap<u32, i64>| {
        let left_by = |exit: &Exit| {
            let names = if is_riscv { functions.names(exit) } else { Vec::new() };
            let word_bytes = if file.is_64() { 8 } else { 4 };
            let saved = names.iter().filter_map(|name| riscv::saved_by(name, word_bytes)).max();
            let outlined = || match *exit {
                Exit::Address(address) if !prologues.is_empty() => {
                    prologues.get(&functions.at(address)?).copied()
                }
                _ => None,
            };
            saved.or_else(outlined).unwrap_or(0)
        };
        let symbol = functions.symbol(index);
        let namesakes = by_name.get(&*contents.sections[symbol.section as usize].name)?;
        let later = namesakes.partition_point(|own| own.section.address <= symbol.address);
        let section =
            namesakes[..later].last().filter(|own| !own.bytes(symbol.range()).is_empty())?;
        let mapping = layout.mapping_at(symbol.address);
        let machine = match mapping {
            Some(Mapping::Arm) => &arm::MACHINE,
            Some(Mapping::Thumb) => &thumb::MACHINE,
            Some(Mapping::Data) => return None,
            Some(Mapping::Code) | None => &usual_machine,
        };
        let memory = Memory {
            code: section.data,
            start: section.section.address,
            slots: &layout.slots,
            constants: &constants,
        };
        let findings = walk::walk(&Function {
            range: symbol.range(),
            machine,
            memory: &memory,
            layout: &layout,
            entry_depth: if symbol.name.ends_with(COLD_PART) {
                0
            } else {
                machine.return_address_bytes
            },
            hides_data: machine.has_conditions_and_literals && mapping.is_none(),
            left_by: &left_by,
        });
        Some((index, findings))
    };
    let walk_all = |prologues| {
        let walk = |&index: &u32| walk_function(index, &prologues);
        if all.len() < LEAST_FUNCTIONS_FOR_THREADS {
            return Vec::from_iter(all.iter().filter_map(walk));
        }
        let found = parallel::map(&all, |index| Ok(walk(index))).expect("walking has no errors");
        found.into_iter().flatten().collect()
    };
    let mut found = walk_all(HashMap::default());
    // On RISC-V, the outliner may take a function's prologue, which then leaves a frame behind.
    let is_prologue = |(index, findings): &&(u32, Findings)| {
        is_riscv
            && findings.left > 0
            && functions.symbol(*index).name.starts_with("OUTLINED_FUNCTION")
    };
    let prologues: HashMap<_, _> =
        found.iter().filter(is_prologue).map(|(index, findings)| (*index, findings.left)).collect();
    if !prologues.is_empty() {
        found = walk_all(prologues);
    }
    Some(found.into_iter().map(|(index, findings)| functions.frame(index, findings)).collect())
}
