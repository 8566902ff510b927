//! Finds which bytes a linker has deleted from a section of RISC-V code, which moves its symbols.
//!
//! A linker may delete bytes only where a relocation allows it. The program's own instruction at
//! each such place tells whether it did, so this needs nothing from the linker but its output.

use object::{Architecture, Object, ObjectSection, RelocationFlags, SectionIndex, elf};

const OPCODE: u8 = 0x7f;
const AUIPC: u8 = 0x17;
/// The opcode and the destination register of `lui` and `auipc`.
const OPCODE_AND_REGISTER: u16 = 0x0fff;
/// The bits that identify `c.lui` and its destination register.
const SHORT_LUI_MASK: u16 = 0xef83;
const SHORT_LUI: u16 = 0x6001;
const REGISTER: u16 = 0x0f80;

struct Deletion {
    /// The offset of the relocation in the object's section.
    offset: u64,
    /// The bytes that were deleted here and at all earlier offsets.
    total: u64,
}

pub struct Deletions(Vec<Deletion>);

impl Deletions {
    /// Compares a section of `object` with `linked`, the bytes that it has become at `address`.
    /// Returns `None` for another architecture, or if the deletions that are found do not explain
    /// the new size.
    pub fn find(object: &[u8], index: SectionIndex, linked: &[u8], address: u64) -> Option<Self> {
        let file = object::File::parse(object).ok()?;
        if !matches!(file.architecture(), Architecture::Riscv32 | Architecture::Riscv64) {
            return None;
        }
        let section = file.section_by_index(index).ok()?;
        let original = section.data().ok()?;
        let mut relocations: Vec<_> = section.relocations().collect();
        relocations.sort_by_key(|(offset, _)| *offset);
        let (mut deletions, mut total, mut previous) = (Vec::new(), 0, None);
        for (offset, relocation) in relocations {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
            // R_RISCV_RELAX follows the relocation that it is about.
            let deleted = match (r_type, previous.replace(r_type)) {
                (elf::R_RISCV_ALIGN, _) => {
                    let start = address.checked_add(offset.checked_sub(total)?)?;
                    unneeded_padding(relocation.addend().try_into().ok()?, start)?
                }
                (elf::R_RISCV_RELAX, Some(relaxed)) => {
                    let new = linked.get(offset.checked_sub(total)? as usize..)?;
                    deleted_by(relaxed, original.get(offset as usize..)?, new)?
                }
                _ => 0,
            };
            total = total.checked_add(deleted)?;
            deletions.push(Deletion { offset, total });
        }
        (original.len().checked_sub(linked.len())? as u64 == total).then_some(Self(deletions))
    }

    pub fn new_offset(&self, offset: u64) -> u64 {
        let before = &self.0[..self.0.partition_point(|deletion| deletion.offset < offset)];
        offset.saturating_sub(before.last().map_or(0, |deletion| deletion.total))
    }
}

/// How much of the `reserved` padding at `start` the linker deletes. The assembler has left as many
/// bytes as the worst address would need.
fn unneeded_padding(reserved: u64, start: u64) -> Option<u64> {
    let alignment = (reserved + 1).checked_next_power_of_two()?;
    reserved.checked_sub(start.checked_next_multiple_of(alignment)? - start)
}

/// How many bytes the linker deleted at one relocation. `old` and `new` both start at the relocated
/// instruction.
fn deleted_by(relocation: elf::RelocationType, old: &[u8], new: &[u8]) -> Option<u64> {
    let first_half = |code: &[u8]| Some(u16::from_le_bytes(*code.first_chunk()?));
    Some(match relocation {
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => match *new.first()? {
            byte if byte & OPCODE == AUIPC => 0,
            // Only an instruction of four bytes has both of its lowest bits set.
            byte if byte & 3 == 3 => 4,
            _ => 6,
        },
        elf::R_RISCV_HI20 | elf::R_RISCV_PCREL_HI20 | elf::R_RISCV_TPREL_HI20 => {
            let (old, new) = (first_half(old)?, first_half(new)?);
            if (old ^ new) & OPCODE_AND_REGISTER == 0 {
                0
            } else if new & SHORT_LUI_MASK == SHORT_LUI | old & REGISTER {
                2
            } else {
                4
            }
        }
        elf::R_RISCV_TPREL_ADD if old.get(..4) != new.get(..4) => 4,
        _ => 0,
    })
}
