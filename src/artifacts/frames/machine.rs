//! As much of a processor's state as it takes to follow its stack pointer.

use std::ops::Range;

use foldhash::HashMap;

/// What is known of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Unknown,
    Number(i64),
    /// An address this many bytes below the start of the frame.
    Stack(i64),
    /// An address in the stack, at a distance that only the running program knows.
    SomewhereInStack,
    /// The sum of two registers. A jump to such a sum goes through a table, and is not a call.
    Sum,
    /// The address of a function in a shared library.
    Import,
    /// A value that was popped on its own, as Thumb code does with a return address.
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

    /// The value with its low bits cleared. An address in the stack moves as far as it can at
    /// worst, given that the start of a frame is a multiple of `usual`.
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

/// No real frame is deeper than this. A larger figure comes from bytes that are not code.
const MOST_DEPTH: i64 = 1 << 31;

#[derive(Clone)]
pub struct Registers {
    values: [Value; 32],
    /// A bit for each register whose entry in `values` is known.
    known: u32,
    stack_pointer: u32,
    is_32_bits: bool,
    /// How far the stack pointer is below the start of the frame.
    pub depth: i64,
    /// The stack pointer has moved by an amount that only the running program knows.
    pub is_dynamic: bool,
    /// The stack pointer was loaded from somewhere unknown, as in some epilogues and in a switch of
    /// stacks.
    pub is_lost: bool,
    /// The stack pointer was last moved by a push, as for the arguments of a call on x86-64.
    pub has_pushed: bool,
    /// How many of the next instructions are conditional.
    pub conditional: u8,
    /// The stack pointer was just compared with the end of a loop that touches each page of a large
    /// frame.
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
            // Start-up code sets the stack pointer to a constant, the top of the stack.
            Value::Number(_) => self.depth = 0,
            Value::Stack(_) | Value::SomewhereInStack => self.is_dynamic = true,
            _ => self.is_lost = true,
        }
    }

    pub fn add(&mut self, register: u32, bytes: i64) {
        self.set(register, self.get(register).offset(bytes));
    }

    /// Makes the registers in `mask` unknown. The stack pointer's bit has no effect.
    pub fn forget(&mut self, mask: u32) {
        self.known &= !mask;
    }

    /// Keeps only the registers that point into the stack, because a frame pointer is the same all
    /// through a function's body, and other registers are not.
    pub fn forget_all_but_the_stack(&mut self) {
        for register in each_bit(self.known) {
            if !matches!(self.values[register], Value::Stack(_)) {
                self.forget(1 << register);
            }
        }
    }

    /// Handles a comparison of the stack pointer with `end`. A loop that probes the stack ends when
    /// the two are equal.
    pub fn probe_to(&mut self, end: Value) {
        if matches!(end, Value::Stack(depth) if depth >= self.depth) {
            self.set(self.stack_pointer, end);
            self.has_probed = true;
        }
        self.is_dynamic |= end == Value::SomewhereInStack;
    }

    /// Keeps only the values that both states agree on. Returns whether any was forgotten.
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
    /// The instruction does nothing, and may be there only to align what follows.
    Padding,
    Call(Value),
    Jump(Value),
    /// A conditional jump, which may also go on to the next instruction.
    Branch(u64),
    /// A jump through a table, to somewhere in the same function.
    Switch,
    Return,
    Trap,
}

pub struct Step {
    pub length: u64,
    pub flow: Flow,
    /// The instruction runs only under a condition, so it may have no effect.
    pub is_conditional: bool,
    /// The addresses of the constant that it loads from among the instructions, if any.
    pub literal: Option<Range<u64>>,
    /// The deepest place in the stack that the instruction uses, if below the stack pointer.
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

/// What an instruction can read, besides registers.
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

    /// Rounds down to a word, counted from the start of the section, because an object's sections
    /// are laid out without their alignment.
    pub fn word_start(&self, address: u64) -> u64 {
        address.wrapping_sub(address.wrapping_sub(self.start) & 3)
    }

    pub fn half(&self, address: u64) -> Option<u32> {
        Some(u16::from_le_bytes(*self.code_at(address).first_chunk()?).into())
    }

    pub fn word(&self, address: u64) -> Option<u32> {
        Some(u32::from_le_bytes(*self.code_at(address).first_chunk()?))
    }

    /// The value of a constant word that lies among the instructions.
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

/// What the walk needs to know about one instruction set.
pub struct Machine {
    pub stack_pointer: u32,
    /// What a call itself puts on the stack.
    pub return_address_bytes: i64,
    /// A bit for each register that a callee may change.
    pub scratch: u32,
    /// Any instruction may be conditional, and constants lie among the instructions.
    pub has_conditions_and_literals: bool,
    /// The bits of a value that make up an address.
    pub address_mask: u64,
    /// Applies the instruction at an address to the registers. The range is that of the function
    /// around it. Returns `None` if the instruction cannot be decoded.
    pub step: fn(&Memory, &Range<u64>, u64, &mut Registers) -> Option<Step>,
}
