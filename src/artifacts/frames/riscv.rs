//! What the instructions of RISC-V do to the stack.

use std::ops::Range;

use super::machine::{Flow, Machine, Memory, Registers, Step, Value, address, bits, signed};

const ZERO: u32 = 0;
const RA: u32 = 1;
const SP: u32 = 2;
/// Outlined code, and the routines that save registers, return through this register.
const T0: u32 = 5;
const ALIGNMENT: i64 = 16;

/// `has_push` says that the code uses the extension Zcmp, which reuses other instructions'
/// encodings.
pub fn machine(is_64: bool, has_push: bool) -> Machine {
    Machine {
        stack_pointer: SP,
        return_address_bytes: 0,
        scratch: 0xf003_fce2,
        has_conditions_and_literals: false,
        address_mask: if is_64 { u64::MAX } else { u32::MAX.into() },
        step: match (is_64, has_push) {
            (false, false) => step::<4, false>,
            (false, true) => step::<4, true>,
            (true, false) => step::<8, false>,
            (true, true) => step::<8, true>,
        },
    }
}

/// What `__riscv_save_N` takes of its caller's stack, for the return address and N registers.
pub fn saved_by(callee: &str, word_bytes: i64) -> Option<i64> {
    let count: u8 = callee.strip_prefix("__riscv_save_")?.parse().ok()?;
    Some(((i64::from(count) + 1) * word_bytes + ALIGNMENT - 1) & -ALIGNMENT)
}

fn get(registers: &Registers, register: u32) -> Value {
    if register == ZERO { Value::Number(0) } else { registers.get(register) }
}

/// Extracts a field whose bits are scattered over an instruction. For each bit of the instruction
/// from `top` downwards, `places` gives its position in the field.
fn gather(word: u32, top: u32, places: &[u32]) -> u32 {
    places.iter().zip((0..=top).rev()).map(|(place, bit)| bits(word, bit, 1) << place).sum()
}

fn jump(link: u32, base: u32, target: Value) -> Flow {
    match (link, base) {
        (ZERO, RA | T0) => Flow::Return,
        (ZERO, _) => Flow::Jump(target),
        _ => Flow::Call(target),
    }
}

fn push_or_pop(word: u32, word_bytes: i64, registers: &mut Registers) -> Flow {
    let count = match bits(word, 4, 4) {
        15 => 13,
        list => i64::from(list) - 3,
    };
    let saved = (count * word_bytes + ALIGNMENT - 1) & -ALIGNMENT;
    let bytes = saved + ALIGNMENT * i64::from(bits(word, 2, 2));
    match bits(word, 8, 5) {
        0b11000 => registers.add(SP, -bytes),
        0b11010 => registers.add(SP, bytes),
        0b11100 | 0b11110 => return Flow::Return,
        _ => {}
    }
    registers.forget(if bits(word, 8, 5) == 0b11000 { 0 } else { u32::MAX });
    Flow::Next
}

fn compressed(word: u32, at: u64, word_bytes: i64, registers: &mut Registers) -> Flow {
    let (full, other) = (bits(word, 7, 5), bits(word, 2, 5));
    let (high, low) = (8 + bits(word, 7, 3), 8 + bits(word, 2, 3));
    let constant = signed(bits(word, 12, 1) << 5 | other, 6);
    let far = || signed(gather(word, 12, &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5]), 12);
    let (written, value) = match (word & 3, word >> 13) {
        _ if word <= 1 => return Flow::Padding,
        (0, 0) => {
            (low, registers.get(SP).offset(gather(word, 12, &[5, 4, 9, 8, 7, 6, 2, 3]).into()))
        }
        (0, 2..=4) => (low, Value::Unknown),
        (1, 1) if word_bytes == 4 => return Flow::Call(address(at.wrapping_add_signed(far()))),
        (1, 0 | 1) => (full, get(registers, full).offset(constant)),
        (1, 2) => (full, Value::Number(constant)),
        (1, 3) if full == SP => {
            let bytes = signed(bits(word, 12, 1) << 9 | gather(word, 6, &[4, 6, 8, 7, 5]), 10);
            (SP, registers.get(SP).offset(bytes))
        }
        (1, 3) => (full, Value::Number(constant << 12)),
        (1, 4) if word & 0x1c60 == 0x0c00 => (high, registers.get(high).minus(registers.get(low))),
        (1, 4) if bits(word, 10, 2) == 2 => {
            (high, registers.get(high).aligned(-constant, ALIGNMENT))
        }
        (1, 4) => (high, Value::Unknown),
        (1, 5) => return Flow::Jump(address(at.wrapping_add_signed(far()))),
        (1, _) => {
            let distance = gather(word, 12, &[8, 4, 3]) | gather(word, 6, &[7, 6, 2, 1, 5]);
            return Flow::Branch(at.wrapping_add_signed(signed(distance, 9)));
        }
        (2, 0) => (full, get(registers, full).with_number(|number| number << (constant & 63))),
        (2, 2) => (full, Value::Unknown),
        (2, 3) if word_bytes == 8 => (full, Value::Unknown),
        (2, 4) if full == ZERO => return Flow::Next,
        (2, 4) if other == ZERO => return jump(bits(word, 12, 1), full, registers.get(full)),
        (2, 4) if bits(word, 12, 1) == 0 => (full, registers.get(other)),
        (2, 4) => (full, registers.get(full).plus(registers.get(other))),
        _ => return Flow::Next,
    };
    registers.set(written, value);
    Flow::Next
}

fn uncompressed(word: u32, at: u64, registers: &mut Registers) -> Flow {
    let (written, base, function) = (bits(word, 7, 5), bits(word, 15, 5), bits(word, 12, 3));
    let (left, right) = (get(registers, base), get(registers, bits(word, 20, 5)));
    let (constant, upper) = (signed(word >> 20, 12), signed(word & !0xfff, 32));
    let value = match word & 0x7f {
        _ if word == 0x13 => return Flow::Padding,
        _ if word == 0xc000_1073 => return Flow::Trap,
        _ if word & 0xcfff_ffff == 0x0020_0073 => return Flow::Return,
        0x37 => Value::Number(upper),
        0x17 => address(at.wrapping_add_signed(upper)),
        0x6f => {
            let distance = word >> 31 << 20
                | word & 0xff000
                | bits(word, 20, 1) << 11
                | bits(word, 21, 10) << 1;
            return jump(written, ZERO, address(at.wrapping_add_signed(signed(distance, 21))));
        }
        0x67 => return jump(written, base, left.offset(constant)),
        0x63 => {
            if base == SP {
                registers.probe_to(right);
            }
            let distance =
                gather(word, 31, &[12, 10, 9, 8, 7, 6, 5]) | gather(word, 11, &[4, 3, 2, 1, 11]);
            return Flow::Branch(at.wrapping_add_signed(signed(distance, 13)));
        }
        0x13 | 0x1b if function == 0 => left.offset(constant),
        0x13 if function == 1 && constant < 64 => {
            left.with_number(|number| number << (constant & 63))
        }
        0x13 if function == 7 => left.aligned(-constant, ALIGNMENT),
        0x33 if function == 0 && word >> 25 == 0 => left.plus(right),
        0x33 if function == 0 && word >> 25 == 0x20 => left.minus(right),
        // These instructions store to memory, or write no integer register.
        0x23 | 0x27 | 0x07 | 0x0f | 0x43 | 0x47 | 0x4b | 0x4f => return Flow::Next,
        0x53 | 0x57 => {
            registers.forget(1 << written);
            return Flow::Next;
        }
        _ => Value::Unknown,
    };
    registers.set(written, value);
    Flow::Next
}

fn step<const WORD_BYTES: i64, const HAS_PUSH: bool>(
    memory: &Memory,
    _: &Range<u64>,
    at: u64,
    registers: &mut Registers,
) -> Option<Step> {
    let half = memory.half(at)?;
    if half & 3 != 3 {
        let flow = if HAS_PUSH && half & 0xe003 == 0xa002 {
            push_or_pop(half, WORD_BYTES, registers)
        } else {
            compressed(half, at, WORD_BYTES, registers)
        };
        return Some(Step::new(2, flow));
    }
    let word = memory.word(at)?;
    // A far call is `auipc` and `jalr`, and has one relocation.
    let is_far_call = |next: &u32| next & 0x7f == 0x67 && bits(*next, 15, 5) == bits(word, 7, 5);
    let next =
        memory.word(at.wrapping_add(4)).filter(|next| word & 0x7f == 0x17 && is_far_call(next));
    Some(match next {
        Some(next) => {
            let target = at.wrapping_add_signed(signed(word & !0xfff, 32) + signed(next >> 20, 12));
            Step::new(8, jump(bits(next, 7, 5), ZERO, address(target)))
        }
        None => Step::new(4, uncompressed(word, at, registers)),
    })
}
