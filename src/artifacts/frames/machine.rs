//! As much of a processor's state as it takes to follow its stack pointer.

use std::collections::HashMap;
use std::ops::Range;

/// What is known of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Unknown,
    Number(i64),
    /// An address this many bytes below the start of the frame.
    Stack(i64),
    /// An address in the stack, at a distance that only the running program knows.
    SomewhereInStack,
    /// The sum of two registers. A jump to one goes through a table, and is no call.
    Sum,
    /// The address of a function in a shared library.
    Import,
    /// It was popped alone, as Thumb code does with a return address.
    Popped,
}

impl Value {
    pub fn offset(self, bytes: i64) -> Self {
        match self {
            Self::Number(number) => Self::Number(number.wrapping_add(bytes)),
            Self::Stack(depth) => Self::Stack(depth.wrapping_sub(bytes)),
            Self::SomewhereInStack => self,
            _ => Self::Unknown,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Number(_) | Self::Stack(_), Self::Number(bytes)) => self.offset(bytes),
            (Self::Number(bytes), Self::Stack(_)) => other.offset(bytes),
            _ if self.is_in_stack() || other.is_in_stack() => Self::SomewhereInStack,
            _ => Self::Sum,
        }
    }

    pub fn minus(self, other: Self) -> Self {
        match other {
            Self::Number(bytes) => self.offset(bytes.wrapping_neg()),
            _ if self.is_in_stack() => Self::SomewhereInStack,
            _ => Self::Unknown,
        }
    }

    /// With its low bits cleared. In the stack, that takes as much as it can at worst, given that
    /// the start of a frame is a multiple of `usual`.
    pub fn aligned(self, alignment: i64, usual: i64) -> Self {
        match self {
            Self::Stack(depth) if (1..=1 << 20).contains(&alignment) => {
                let step = alignment.min(usual);
                Self::Stack((depth.wrapping_add(step - 1) & -step).wrapping_add(alignment - step))
            }
            _ if self.is_in_stack() => Self::SomewhereInStack,
            _ => Self::Unknown,
        }
    }

    pub fn with_number(self, change: impl FnOnce(i64) -> i64) -> Self {
        match self {
            Self::Number(number) => Self::Number(change(number)),
            _ => Self::Unknown,
        }
    }

    fn is_in_stack(self) -> bool {
        matches!(self, Self::Stack(_) | Self::SomewhereInStack)
    }
}

/// No frame is larger. A larger figure comes from bytes that are not code.
const MOST_DEPTH: i64 = 1 << 31;

#[derive(Clone)]
pub struct Registers {
    values: [Value; 32],
    /// A bit for each of those that is not unknown.
    known: u32,
    stack_pointer: u32,
    is_32_bits: bool,
    /// How far the stack pointer is below the start of the frame.
    pub depth: i64,
    /// The stack pointer has moved by an amount that only the running program knows.
    pub is_dynamic: bool,
    /// It was loaded from somewhere unknown, as it is in some epilogues and in a switch of stacks.
    pub is_lost: bool,
    /// It was last moved by a push, as for the arguments of a call on x86-64.
    pub has_pushed: bool,
    /// How many of the next instructions are conditional.
    pub conditional: u8,
    /// It was just compared with the end of a loop that touches each page of a large frame.
    pub has_probed: bool,
}

fn each_bit(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

impl Registers {
    pub fn new(machine: &Machine, depth: i64) -> Self {
        Self {
            values: [Value::Unknown; 32],
            known: 0,
            stack_pointer: machine.stack_pointer,
            is_32_bits: machine.address_mask >> 32 == 0,
            depth,
            is_dynamic: false,
            is_lost: false,
            has_pushed: false,
            conditional: 0,
            has_probed: false,
        }
    }

    pub fn get(&self, register: u32) -> Value {
        if register == self.stack_pointer {
            Value::Stack(self.depth)
        } else if self.known >> register & 1 == 1 {
            self.values[register as usize]
        } else {
            Value::Unknown
        }
    }

    pub fn set(&mut self, register: u32, value: Value) {
        if register != self.stack_pointer {
            self.values[register as usize] = match value {
                Value::Number(number) if self.is_32_bits => Value::Number((number as i32).into()),
                _ => value,
            };
            self.known &= !(1 << register);
            self.known |= u32::from(value != Value::Unknown) << register;
            return;
        }
        self.has_pushed = false;
        match value {
            Value::Stack(depth) if depth.unsigned_abs() < MOST_DEPTH as u64 => self.depth = depth,
            // Start-up code points it at the top of the stack.
            Value::Number(_) => self.depth = 0,
            Value::Stack(_) | Value::SomewhereInStack => self.is_dynamic = true,
            _ => self.is_lost = true,
        }
    }

    pub fn add(&mut self, register: u32, bytes: i64) {
        self.set(register, self.get(register).offset(bytes));
    }

    /// `mask` has a bit for each register. That of the stack pointer has no effect.
    pub fn forget(&mut self, mask: u32) {
        self.known &= !mask;
    }

    /// A frame pointer is the same all through a function's body. Other registers are not.
    pub fn forget_all_but_the_stack(&mut self) {
        for register in each_bit(self.known) {
            if !matches!(self.values[register], Value::Stack(_)) {
                self.forget(1 << register);
            }
        }
    }

    /// For a comparison of the stack pointer with `end`. A probing loop ends when they are equal.
    pub fn probe_to(&mut self, end: Value) {
        if matches!(end, Value::Stack(depth) if depth >= self.depth) {
            self.set(self.stack_pointer, end);
            self.has_probed = true;
        }
        self.is_dynamic |= end == Value::SomewhereInStack;
    }

    /// Keeps what is the same in both, and says whether that is less than before.
    pub fn join(&mut self, other: &Self) -> bool {
        let before = self.known;
        self.known &= other.known;
        for register in each_bit(self.known) {
            if self.values[register] != other.values[register] {
                self.known &= !(1 << register);
            }
        }
        self.known != before
    }
}

/// Where an instruction leads.
#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    /// It does nothing, and may be there only to align what follows.
    Padding,
    Call(Value),
    Jump(Value),
    /// A jump, or else on to the next instruction.
    Branch(u64),
    /// A jump through a table, to somewhere in the same function.
    Switch,
    Return,
    Trap,
}

pub struct Step {
    pub length: u64,
    pub flow: Flow,
    /// It may have no effect.
    pub is_conditional: bool,
    /// The constant that it loads from among the instructions.
    pub literal: Option<Range<u64>>,
    /// The deepest place in the stack that it uses, if that is below the stack pointer.
    pub reach: i64,
}

impl Step {
    pub fn new(length: u64, flow: Flow) -> Self {
        Self { length, flow, is_conditional: false, literal: None, reach: 0 }
    }
}

pub fn address(address: u64) -> Value {
    Value::Number(address as i64)
}

/// `count` bits of an instruction, from bit `low` upwards.
pub fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

pub fn signed(value: u32, bits: u32) -> i64 {
    (((value << (32 - bits)) as i32) >> (32 - bits)).into()
}

/// What an instruction can read, beside registers.
pub struct Memory<'m> {
    /// The section that is being read, and its address.
    pub code: &'m [u8],
    pub start: u64,
    /// What each slot of the global offset table holds, by its address.
    pub slots: &'m HashMap<u64, Value>,
    /// The sections of constants, each with its address.
    pub constants: &'m [(u64, &'m [u8])],
}

impl Memory<'_> {
    pub fn code_at(&self, address: u64) -> &[u8] {
        self.code.get(address.wrapping_sub(self.start) as usize..).unwrap_or_default()
    }

    /// Rounds down to a word. The sections of an object are laid out without their alignment.
    pub fn word_start(&self, address: u64) -> u64 {
        address.wrapping_sub(address.wrapping_sub(self.start) & 3)
    }

    pub fn half(&self, address: u64) -> Option<u32> {
        Some(u16::from_le_bytes(*self.code_at(address).first_chunk()?).into())
    }

    pub fn word(&self, address: u64) -> Option<u32> {
        Some(u32::from_le_bytes(*self.code_at(address).first_chunk()?))
    }

    /// A word among the instructions.
    pub fn literal(&self, address: u64) -> Value {
        self.word(address).map_or(Value::Unknown, |word| Value::Number((word as i32).into()))
    }

    pub fn constant_pointer(&self, address: u64) -> Option<u64> {
        self.constants.iter().find_map(|(start, data)| {
            let bytes = data.get(address.checked_sub(*start)? as usize..)?;
            Some(u64::from_le_bytes(*bytes.first_chunk()?))
        })
    }
}

/// One set of instructions.
pub struct Machine {
    pub stack_pointer: u32,
    /// What a call itself puts on the stack.
    pub return_address_bytes: i64,
    /// The registers that a callee may change.
    pub scratch: u32,
    /// Any instruction may be conditional, and constants lie among the instructions.
    pub has_conditions_and_literals: bool,
    /// The bits that an address has.
    pub address_mask: u64,
    /// Carries out the instruction at an address within the function that has this range. `None` if
    /// it cannot be decoded.
    pub step: fn(&Memory, &Range<u64>, u64, &mut Registers) -> Option<Step>,
}
