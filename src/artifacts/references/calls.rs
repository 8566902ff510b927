//! Finds the calls that have no relocation, because the assembler knew where their targets are.
//!
//! This looks for the bit patterns of calls and jumps without decoding the instructions between.
//! A match counts only if it leads exactly to the start of a function, which chance rarely does.

use object::Architecture;

use crate::artifacts::frames::signed;

pub struct Call {
    pub offset: usize,
    pub length: usize,
    pub target: u64,
}

/// Decodes `call`, `jmp`, a conditional jump or a relative `lea`, and returns the distance from the
/// start of the instruction to its target.
fn x86_distance(code: &[u8]) -> Option<i64> {
    let length = match *code {
        [0xe8 | 0xe9, ..] => 1,
        [0x0f, 0x80..=0x8f, ..] => 2,
        [0x8d, operands, ..] if operands & 0xc7 == 5 => 2,
        _ => return None,
    };
    Some(i64::from(i32::from_le_bytes(*code[length..].first_chunk()?)) + length as i64 + 4)
}

/// Decodes `bl` or `b.w`, and returns the distance to its target.
fn thumb_distance(code: &[u8]) -> Option<i64> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let (first, second) = (word & 0xffff, word >> 16);
    let sign = first >> 10 & 1;
    let high_bit = |position: u32| !(second >> position ^ sign) & 1;
    let high = sign << 24 | high_bit(13) << 23 | high_bit(11) << 22;
    let distance = signed(high | (first & 0x3ff) << 12 | (second & 0x7ff) << 1, 25);
    (first & 0xf800 == 0xf000 && second & 0x9000 == 0x9000).then_some(distance + 4)
}

/// Decodes `bl` or `b`, and returns the distance to its target.
fn aarch64_distance(code: &[u8]) -> Option<i64> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    (word & 0x7c00_0000 == 0x1400_0000).then(|| signed(word, 26) * 4)
}

/// The possible calls in the `code` of one function, which starts at `address`.
pub fn find(architecture: Architecture, code: &[u8], address: u64) -> impl Iterator<Item = Call> {
    type Distance = fn(&[u8]) -> Option<i64>;
    let (step, distance): (usize, Distance) = match architecture {
        Architecture::X86_64 | Architecture::I386 => (1, x86_distance),
        Architecture::Arm => (2, thumb_distance),
        Architecture::Aarch64 => (4, aarch64_distance),
        // RISC-V has a relocation for every call.
        _ => (usize::MAX, |_| None),
    };
    (0..code.len()).step_by(step).filter_map(move |offset| {
        let target = (address + offset as u64).wrapping_add_signed(distance(&code[offset..])?);
        let length = match code[offset] {
            _ if step > 1 => 4,
            0xe8 | 0xe9 => 5,
            _ => 6,
        };
        Some(Call { offset, length, target })
    })
}
