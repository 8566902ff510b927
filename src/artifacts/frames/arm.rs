//! What Arm's A32 instructions do to the stack, and what they share with Thumb.

use std::ops::Range;

use super::machine::{Flow, Machine, Memory, Registers, Step, Value, address, bits, signed};

pub const SP: u32 = 13;
pub const LR: u32 = 14;
pub const PC: u32 = 15;
pub const ALIGNMENT: i64 = 8;

pub const MACHINE: Machine = Machine {
    stack_pointer: SP,
    return_address_bytes: 0,
    scratch: 0b0101_0000_0000_1111,
    has_conditions_and_literals: true,
    // The lowest bit says whether the target is Thumb code.
    address_mask: 0xffff_fffe,
    step,
};

/// Applies `ldm` or `pop`, which moves its base by `step` for each register in the list.
pub fn load_many(base: u32, list: u32, step: i64, registers: &mut Registers) -> Flow {
    registers.add(base, step * i64::from(list.count_ones()));
    registers.forget(list);
    if list >> PC & 1 == 1 { Flow::Return } else { Flow::Next }
}

/// Applies `vpush`, `vldr` or their like. Returns the addresses of the literal that it loads, if
/// any.
pub fn transfer_floats(word: u32, pc: u64, registers: &mut Registers) -> Option<Range<u64>> {
    let base = bits(word, 16, 4);
    let distance = 4 * i64::from(word & 0xff) * if bits(word, 23, 1) == 1 { 1 } else { -1 };
    if bits(word, 21, 4) == 0b0010 {
        registers.forget(1 << base | 1 << bits(word, 12, 4));
    } else if bits(word, 21, 1) == 1 {
        registers.add(base, distance);
    } else if base == PC {
        let place = pc.wrapping_add_signed(distance);
        return Some(place..place.saturating_add(4 << bits(word, 8, 1)));
    }
    None
}

pub fn with_top_half(value: Value, half: u32) -> Value {
    value.with_number(|number| number & 0xffff | i64::from((half << 16) as i32))
}

fn compute(word: u32, registers: &mut Registers) -> Flow {
    let (written, left) = (bits(word, 12, 4), registers.get(bits(word, 16, 4)));
    let right = if bits(word, 25, 1) == 1 {
        Value::Number(((word & 0xff).rotate_right(2 * bits(word, 8, 4)) as i32).into())
    } else if bits(word, 4, 8) == 0 {
        registers.get(word & 0xf)
    } else {
        Value::Unknown
    };
    let half = bits(word, 16, 4) << 12 | word & 0xfff;
    let value = match (bits(word, 21, 4), right) {
        _ if bits(word, 20, 8) == 0x30 => Value::Number(half.into()),
        _ if bits(word, 20, 8) == 0x34 => with_top_half(registers.get(written), half),
        (0b1000..=0b1011, _) if bits(word, 20, 1) == 1 || written == PC => return Flow::Next,
        (0b0010, _) => left.minus(right),
        (0b0100, _) => left.plus(right),
        (0b1101, _) => right,
        (0b1110, Value::Number(mask)) => left.aligned(mask + 1, ALIGNMENT),
        _ => Value::Unknown,
    };
    match written {
        PC if bits(word, 16, 4) == LR || word & 0xfff == LR => return Flow::Return,
        PC if bits(word, 21, 4) == 0b0100 => return Flow::Switch,
        PC => return Flow::Jump(value),
        _ => registers.set(written, value),
    }
    Flow::Next
}

fn step(memory: &Memory, _: &Range<u64>, at: u64, registers: &mut Registers) -> Option<Step> {
    let (word, pc) = (memory.word(at)?, at.wrapping_add(8));
    let (condition, base, register) = (word >> 28, bits(word, 16, 4), bits(word, 12, 4));
    let (is_load, direction) =
        (bits(word, 20, 1) == 1, if bits(word, 23, 1) == 1 { 1 } else { -1 });
    let writes_back = bits(word, 24, 1) == 0 || bits(word, 21, 1) == 1;
    let target = pc.wrapping_add_signed(4 * signed(word, 24));
    let mut step = Step::new(4, Flow::Next);
    step.is_conditional = condition < 0b1110;
    match bits(word, 25, 3) {
        0b101 if condition == 0b1111 => {
            step.flow = Flow::Call(address(target.wrapping_add(2 * u64::from(bits(word, 24, 1)))));
        }
        _ if condition == 0b1111 => {}
        _ if matches!(word, 0 | 0xe320_f000 | 0xe1a0_0000) => step.flow = Flow::Padding,
        _ if word & 0x0fff_ffff == 0x012f_ff10 | LR => step.flow = Flow::Return,
        _ if word & 0x0fff_fff0 == 0x012f_ff10 => step.flow = Flow::Jump(registers.get(word & 0xf)),
        _ if word & 0x0fff_fff0 == 0x012f_ff30 => step.flow = Flow::Call(registers.get(word & 0xf)),
        _ if word & 0x0ff0_00f0 == 0x07f0_00f0 => step.flow = Flow::Trap,
        _ if word & 0x0fe0_0fff == 0x07c0_001f => {
            registers
                .set(register, registers.get(register).aligned(2 << bits(word, 16, 5), ALIGNMENT));
        }
        // These instructions multiply, or transfer two bytes or two words.
        0b000 if word & 0x90 == 0x90 => {
            if word & 0x60 != 0 && writes_back && bits(word, 22, 1) == 1 {
                registers.add(base, direction * i64::from(bits(word, 8, 4) << 4 | word & 0xf));
            }
            registers.forget(1 << base | 3 << register);
        }
        0b000 | 0b001 => step.flow = compute(word, registers),
        0b011 if word & 0x10 != 0 => registers.forget(1 << base | 1 << register),
        kind @ (0b010 | 0b011) => {
            let (distance, mut value) = (direction * i64::from(word & 0xfff), Value::Unknown);
            if kind == 0b011 {
                registers.forget(u32::from(writes_back) << base);
            } else if base == PC {
                let place = pc.wrapping_add_signed(distance);
                (value, step.literal) =
                    (memory.literal(place), Some(place..place.saturating_add(4)));
            } else if writes_back {
                registers.add(base, distance);
            }
            match register {
                _ if !is_load => {}
                PC if base == SP => step.flow = Flow::Return,
                PC if kind == 0b011 => step.flow = Flow::Switch,
                PC => step.flow = Flow::Jump(value),
                _ => registers.set(register, value),
            }
        }
        0b100 => {
            let each = 4 * direction * i64::from(bits(word, 21, 1));
            if is_load {
                step.flow = load_many(base, word & 0xffff, each, registers);
            } else {
                registers.add(base, each * i64::from((word & 0xffff).count_ones()));
            }
        }
        0b101 if bits(word, 24, 1) == 1 => step.flow = Flow::Call(address(target)),
        0b101 => step.flow = Flow::Jump(address(target)),
        0b110 => step.literal = transfer_floats(word, pc, registers),
        _ => registers.forget(u32::from(is_load && word & 0x10 != 0) << register),
    }
    Some(step)
}
