//! What the instructions of AArch64 do to the stack.

use std::ops::Range;

use super::machine::{Flow, Machine, Memory, Registers, Step, Value, address, bits, signed};

/// The stack pointer's number. In most instructions, it means the zero register instead.
const SP: u32 = 31;
const ALIGNMENT: i64 = 16;

pub const MACHINE: Machine = Machine {
    stack_pointer: SP,
    return_address_bytes: 0,
    scratch: 0x4007_ffff,
    has_conditions_and_literals: false,
    address_mask: u64::MAX,
    step,
};

fn transfer(word: u32, registers: &mut Registers) {
    let (base, is_vector) = (bits(word, 5, 5), bits(word, 26, 1) == 1);
    let is_pair = bits(word, 27, 3) == 0b101;
    if is_pair && bits(word, 23, 1) == 1 {
        let size = if is_vector { 4 << (word >> 30) } else { 4 << (word >> 31) };
        registers.add(base, size * signed(word >> 15, 7));
    } else if word & 0x3b20_0400 == 0x3800_0400 {
        registers.add(base, signed(word >> 12, 9));
    }
    let is_store = if is_pair { bits(word, 22, 1) == 0 } else { word & 0x38c0_0000 == 0x3800_0000 };
    if !is_store && !is_vector {
        registers.forget(1 << (word & 31) | u32::from(is_pair) << bits(word, 10, 5));
    }
}

fn compute(word: u32, registers: &mut Registers) {
    let (written, source) = (word & 31, bits(word, 5, 5));
    let (left, is_difference) = (registers.get(source), bits(word, 30, 1) == 1);
    let combine = |right| if is_difference { left.minus(right) } else { left.plus(right) };
    let other = registers.get(bits(word, 16, 5));
    match word {
        _ if word & 0xbf80_0000 == 0x9100_0000 => {
            let bytes = i64::from(bits(word, 10, 12) << (12 * bits(word, 22, 1)));
            registers.set(written, left.offset(if is_difference { -bytes } else { bytes }));
        }
        _ if word & 0xbfe0_0000 == 0x8b20_0000 => {
            registers
                .set(written, combine(other.with_number(|number| number << bits(word, 10, 3))));
        }
        _ if word & 0xffe0_ffff == 0xeb20_63ff => registers.probe_to(other),
        // This is `and` with a mask of high bits.
        _ if word & 0xffc0_0000 == 0x9240_0000 => {
            let (rotation, ones) = (bits(word, 16, 6), bits(word, 10, 6) + 1);
            let alignment = if rotation == ones && ones > 32 { 1 << (64 - ones) } else { 0 };
            registers.set(written, left.aligned(alignment, ALIGNMENT));
        }
        // These are `addvl` and `addpl`, which count in vectors of a length that is not known.
        _ if word & 0xffa0_f81f == 0x0420_501f => registers.set(SP, Value::SomewhereInStack),
        _ if written == SP => {}
        _ if word & 0xbf20_0000 == 0x8b00_0000 && source != SP => {
            registers.set(written, combine(Value::Unknown));
        }
        _ if word & 0x5f80_0000 == 0x5280_0000 => {
            let shift = 16 * bits(word, 21, 2);
            let kept = if bits(word, 29, 1) == 1 { registers.get(written) } else { address(0) };
            let insert =
                |own: i64| own & !(0xffff << shift) | i64::from(bits(word, 5, 16)) << shift;
            registers.set(written, kept.with_number(insert));
        }
        _ => registers.forget(1 << written),
    }
}

fn step(memory: &Memory, _: &Range<u64>, at: u64, registers: &mut Registers) -> Option<Step> {
    let word = memory.word(at)?;
    let target = |low: u32, count: u32| at.wrapping_add_signed(4 * signed(word >> low, count));
    let flow = match word {
        0 | 0xd503_201f => Flow::Padding,
        _ if word >> 26 == 0b10_0101 => Flow::Call(address(target(0, 26))),
        _ if word >> 26 == 0b00_0101 => Flow::Jump(address(target(0, 26))),
        _ if word >> 24 == 0x54 || bits(word, 25, 6) == 0b01_1010 => Flow::Branch(target(5, 19)),
        _ if bits(word, 25, 6) == 0b01_1011 => Flow::Branch(target(5, 14)),
        _ if word >> 25 == 0b110_1011 => match bits(word, 21, 3) {
            0 => Flow::Jump(registers.get(bits(word, 5, 5))),
            1 => Flow::Call(Value::Unknown),
            _ => Flow::Return,
        },
        _ if word >> 21 == 0b110_1010_0001 => Flow::Trap,
        _ if word & 0x0a00_0000 == 0x0800_0000 => {
            transfer(word, registers);
            Flow::Next
        }
        _ => {
            compute(word, registers);
            Flow::Next
        }
    };
    Some(Step::new(4, flow))
}
