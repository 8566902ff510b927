//! What Arm's Thumb instructions do to the stack.

use std::ops::Range;

use super::arm::{self, ALIGNMENT, LR, PC, SP, load_many};
use super::machine::{Flow, Machine, Memory, Registers, Step, Value, address, bits, signed};

pub const MACHINE: Machine = Machine { step, ..arm::MACHINE };

fn step(memory: &Memory, _: &Range<u64>, at: u64, registers: &mut Registers) -> Option<Step> {
    let first = memory.half(at)?;
    let is_wide = first >> 11 >= 0b11101;
    let mut step = Step::new(if is_wide { 4 } else { 2 }, Flow::Next);
    step.is_conditional = registers.conditional > 0;
    registers.conditional = registers.conditional.saturating_sub(1);
    let mut instruction = Thumb { memory, pc: at.wrapping_add(4), registers, literal: None };
    step.flow = if is_wide {
        instruction.wide(first, memory.half(at.wrapping_add(2))?)
    } else {
        instruction.narrow(first)
    };
    step.literal = instruction.literal;
    Some(step)
}

struct Thumb<'a> {
    memory: &'a Memory<'a>,
    /// The value that the instruction reads from `pc`, which is its own address plus 4.
    pc: u64,
    registers: &'a mut Registers,
    literal: Option<Range<u64>>,
}

/// Decodes the constant operand of a wide data-processing instruction.
fn expand_constant(field: u32) -> u32 {
    let byte = field & 0xff;
    match field >> 8 {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (0x80 | field & 0x7f).rotate_right(field >> 7),
    }
}

impl Thumb<'_> {
    fn load_literal(&mut self, distance: i64, bytes: u64) -> Value {
        let place = self.memory.word_start(self.pc).wrapping_add_signed(distance);
        self.literal = Some(place..place.saturating_add(bytes));
        self.memory.literal(place)
    }

    fn target(&self, distance: i64) -> u64 {
        self.pc.wrapping_add_signed(distance)
    }

    fn narrow(&mut self, word: u32) -> Flow {
        let (low, middle, high) = (bits(word, 0, 3), bits(word, 3, 3), bits(word, 8, 3));
        let byte = i64::from(word & 0xff);
        let get = |register| self.registers.get(register);
        let (written, value) = match word >> 11 {
            // Without wide instructions, code aligns the stack pointer by shifting right and then
            // left. The first shift is given the whole effect.
            0b00001 if matches!(get(middle), Value::Stack(_)) => {
                (low, get(middle).aligned(1 << bits(word, 6, 5), ALIGNMENT))
            }
            0b00000 if matches!(get(middle), Value::Stack(_)) => (low, get(middle)),
            0b00000 => (low, get(middle).with_number(|number| number << bits(word, 6, 5))),
            0b00001 | 0b00010 => (low, Value::Unknown),
            0b00011 => {
                let field = bits(word, 6, 3);
                let other = if word & 0x400 == 0 { get(field) } else { address(field.into()) };
                let is_sum = word & 0x200 == 0;
                (low, if is_sum { get(middle).plus(other) } else { get(middle).minus(other) })
            }
            0b00100 => (high, Value::Number(byte)),
            0b00110 => (high, get(high).offset(byte)),
            0b00111 => (high, get(high).offset(-byte)),
            0b01000 if word & 0x400 != 0 => return self.with_high_registers(word),
            0b01000 if bits(word, 6, 4) == 0b1001 => (low, Value::Number(0).minus(get(middle))),
            0b01000 if matches!(bits(word, 6, 4), 0b1000 | 0b1010 | 0b1011) => return Flow::Next,
            0b01000 | 0b01101 | 0b01111 | 0b10001 => (low, Value::Unknown),
            0b01010 | 0b01011 if bits(word, 9, 3) >= 3 => (low, Value::Unknown),
            0b01001 => (high, self.load_literal(4 * byte, 4)),
            0b10011 | 0b10100 | 0b11000 => (high, Value::Unknown),
            0b10101 => (high, get(SP).offset(4 * byte)),
            0b10110 | 0b10111 => return self.miscellaneous(word),
            0b11001 => {
                self.registers.forget(word & 0xff);
                (high, Value::Unknown)
            }
            0b11010 | 0b11011 => {
                return match bits(word, 8, 4) {
                    0b1110 => Flow::Trap,
                    0b1111 => Flow::Next,
                    _ => Flow::Branch(self.target(2 * signed(word, 8))),
                };
            }
            0b11100 => return Flow::Jump(address(self.target(2 * signed(word, 11)))),
            _ => return Flow::Next,
        };
        self.registers.set(written, value);
        if word == 0 { Flow::Padding } else { Flow::Next }
    }

    fn with_high_registers(&mut self, word: u32) -> Flow {
        let (written, read) = (bits(word, 7, 1) << 3 | bits(word, 0, 3), bits(word, 3, 4));
        let source = self.registers.get(read);
        match bits(word, 8, 2) {
            0b00 | 0b10 if written == PC => {
                return if read == LR { Flow::Return } else { Flow::Switch };
            }
            0b00 => self.registers.set(written, self.registers.get(written).plus(source)),
            0b10 if written == read => return Flow::Padding,
            0b10 => self.registers.set(written, source),
            0b11 if word & 0x80 != 0 => return Flow::Call(source),
            0b11 if read == LR || source == Value::Popped => return Flow::Return,
            0b11 => return Flow::Jump(source),
            _ => {}
        }
        Flow::Next
    }

    fn miscellaneous(&mut self, word: u32) -> Flow {
        let (list, has_last) = (word & 0xff, bits(word, 8, 1));
        match bits(word, 8, 4) {
            0b0000 if word & 0x80 == 0 => self.registers.add(SP, 4 * i64::from(word & 0x7f)),
            0b0000 => self.registers.add(SP, -4 * i64::from(word & 0x7f)),
            0b0001 | 0b0011 | 0b1001 | 0b1011 => {
                let distance = bits(word, 9, 1) << 6 | bits(word, 3, 5) << 1;
                return Flow::Branch(self.target(distance.into()));
            }
            0b0010 | 0b1010 => self.registers.forget(1 << bits(word, 0, 3)),
            0b0100 | 0b0101 => self.registers.add(SP, -4 * i64::from(list.count_ones() + has_last)),
            0b1100 if list.is_power_of_two() => {
                self.registers.add(SP, 4);
                self.registers.set(list.trailing_zeros(), Value::Popped);
            }
            0b1100 | 0b1101 => return load_many(SP, list | has_last << PC, 4, self.registers),
            0b1111 if list == 0 => return Flow::Padding,
            0b1111 if word & 0xf != 0 => {
                self.registers.conditional = 4 - word.trailing_zeros() as u8;
            }
            _ => {}
        }
        Flow::Next
    }

    fn wide(&mut self, first: u32, second: u32) -> Flow {
        match first >> 9 {
            0b111_0100 => return self.transfer_several(first, second),
            0b111_0101 => self.with_shifted_register(first, second),
            0b111_0110 | 0b111_1110 => {
                self.literal = arm::transfer_floats(
                    first << 16 | second,
                    self.memory.word_start(self.pc),
                    self.registers,
                );
            }
            0b111_0111 | 0b111_1111 if first & 0x10 != 0 && second & 0x10 != 0 => {
                self.registers.forget(1 << (second >> 12));
            }
            0b111_1000..=0b111_1011 if second & 0x8000 != 0 => return self.branch(first, second),
            0b111_1000..=0b111_1011 => self.with_constant(first, second),
            0b111_1100 => return self.transfer_one(first, second),
            0b111_1101 => self.registers.forget(1 << bits(second, 8, 4) | 1 << (second >> 12)),
            _ => {}
        }
        Flow::Next
    }

    fn transfer_several(&mut self, first: u32, second: u32) -> Flow {
        let (base, is_load, writes_back) = (first & 0xf, first & 0x10 != 0, first & 0x20 != 0);
        let direction = if first & 0x80 != 0 { 4 } else { -4 };
        if first & 0x40 == 0 {
            let step = if writes_back { direction } else { 0 };
            if is_load {
                return load_many(base, second, step, self.registers);
            }
            self.registers.add(base, step * i64::from(second.count_ones()));
        } else if first & 0xfff0 == 0xe8d0 && second & 0xffe0 == 0xf000 {
            return Flow::Switch;
        } else {
            let distance = direction * i64::from(second & 0xff);
            if base == PC {
                self.load_literal(distance, 8);
            } else if writes_back {
                self.registers.add(base, distance);
            }
            let is_exclusive = first & 0x120 == 0;
            if is_load || is_exclusive {
                self.registers.forget(1 << (second >> 12) | 1 << bits(second, 8, 4));
                self.registers.forget(u32::from(is_exclusive) << (second & 0xf));
            }
        }
        Flow::Next
    }

    fn with_shifted_register(&mut self, first: u32, second: u32) {
        let (left, mut right) = (self.registers.get(first & 0xf), self.registers.get(second & 0xf));
        if second & 0x70f0 != 0 {
            right = Value::Unknown;
        }
        let value = match bits(first, 5, 4) {
            0b0010 if first & 0xf == PC => right,
            0b1000 => left.plus(right),
            0b1101 => left.minus(right),
            _ => Value::Unknown,
        };
        self.write(bits(second, 8, 4), value);
    }

    /// As a destination, the number of `pc` means that only the flags are set.
    fn write(&mut self, register: u32, value: Value) {
        if register != PC {
            self.registers.set(register, value);
        }
    }

    fn with_constant(&mut self, first: u32, second: u32) {
        let (source, written) = (first & 0xf, bits(second, 8, 4));
        let field = bits(first, 10, 1) << 11 | bits(second, 12, 3) << 8 | second & 0xff;
        let left = self.registers.get(source);
        let value = if first & 0x200 == 0 {
            let constant = i64::from(expand_constant(field) as i32);
            match bits(first, 5, 4) {
                0b0001 => left.aligned(constant + 1, ALIGNMENT),
                0b0010 if source == PC => Value::Number(constant),
                0b1000 => left.offset(constant),
                0b1101 => left.offset(-constant),
                _ => Value::Unknown,
            }
        } else {
            let (own, half) = (self.registers.get(written), source << 12 | field);
            match bits(first, 4, 5) {
                0b00000 => left.offset(field.into()),
                0b01010 => left.offset(-i64::from(field)),
                0b00100 => Value::Number(half.into()),
                0b01100 => arm::with_top_half(own, half),
                0b10110 if source == PC => own.aligned(2 << (second & 0x1f), ALIGNMENT),
                _ => Value::Unknown,
            }
        };
        self.write(written, value);
    }

    fn branch(&mut self, first: u32, second: u32) -> Flow {
        let (sign, low) = (bits(first, 10, 1), bits(second, 0, 11) << 1);
        let (j1, j2) = (bits(second, 13, 1), bits(second, 11, 1));
        let high = sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22;
        let far = self.target(signed(high | bits(first, 0, 10) << 12 | low, 25));
        match second & 0x5000 {
            0x5000 => Flow::Call(address(far)),
            0x4000 if second & 1 == 0 => Flow::Call(address(self.memory.word_start(far))),
            // These are the loop instructions of Armv8.1-M. Other paths reach their targets too.
            0x4000 => Flow::Next,
            0x1000 => Flow::Jump(address(far)),
            _ if bits(first, 7, 3) != 0b111 => {
                let distance = sign << 20 | j2 << 19 | j1 << 18 | bits(first, 0, 6) << 12 | low;
                Flow::Branch(self.target(signed(distance, 21)))
            }
            _ if first == 0xf3af && second == 0x8000 => Flow::Padding,
            _ if first == 0xf3de => Flow::Return,
            _ if first & 0xfff0 == 0xf7f0 => Flow::Trap,
            _ => {
                self.registers.forget(u32::from(first & 0xffe0 == 0xf3e0) << bits(second, 8, 4));
                Flow::Next
            }
        }
    }

    fn transfer_one(&mut self, first: u32, second: u32) -> Flow {
        let (base, register, is_load) = (first & 0xf, second >> 12, first & 0x10 != 0);
        let is_word = bits(first, 5, 2) == 2;
        let mut value = Value::Unknown;
        if base == PC {
            let distance = i64::from(second & 0xfff) * if first & 0x80 != 0 { 1 } else { -1 };
            value = self.load_literal(distance, 4);
        } else if first & 0x80 == 0 && second & 0x900 == 0x900 {
            let direction = if second & 0x200 != 0 { 1 } else { -1 };
            self.registers.add(base, direction * i64::from(second & 0xff));
        }
        match register {
            _ if !is_load => {}
            PC if !is_word => {}
            PC if base == SP => return Flow::Return,
            PC if first & 0x80 == 0 && second & 0xff0 == 0x020 => return Flow::Switch,
            PC => return Flow::Jump(value),
            _ => self.registers.set(register, if is_word { value } else { Value::Unknown }),
        }
        Flow::Next
    }
}
