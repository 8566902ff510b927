//! What the instructions of x86-64 do to the stack.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::machine::{Flow, Machine, Memory, Registers, Step, Value, address};

const RAX: u32 = 0;
const RDX: u32 = 2;
const RSP: u32 = 4;
const RBP: u32 = 5;
const ALIGNMENT: i64 = 16;
/// A function that calls no other may use this many bytes below the stack pointer.
const RED_ZONE: i64 = 128;

pub const MACHINE: Machine = Machine {
    stack_pointer: RSP,
    return_address_bytes: 8,
    scratch: 0b1111_1100_0111,
    has_conditions_and_literals: false,
    address_mask: u64::MAX,
    step,
};

fn number(register: Register) -> Option<u32> {
    register.is_gpr().then(|| register.full_register().number() as u32)
}

fn value_of(register: Register, registers: &Registers) -> Value {
    if register.is_gpr64() { registers.get(register.number() as u32) } else { Value::Unknown }
}

/// The address of the instruction's memory operand, without any index.
fn base_address(instruction: &Instruction, registers: &Registers) -> Value {
    value_of(instruction.memory_base(), registers)
        .offset(instruction.memory_displacement64() as i64)
}

fn operand(instruction: &Instruction, index: u32, memory: &Memory, registers: &Registers) -> Value {
    match instruction.op_kind(index) {
        OpKind::Register => value_of(instruction.op_register(index), registers),
        OpKind::NearBranch64 => address(instruction.near_branch64()),
        OpKind::Immediate8to64 | OpKind::Immediate32to64 => address(instruction.immediate(index)),
        OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
            let slot = memory.slots.get(&instruction.ip_rel_memory_address());
            slot.copied().unwrap_or(Value::Unknown)
        }
        _ => Value::Unknown,
    }
}

/// Whether the instruction is `jmp *TABLE(,%reg,8)`, with a table whose first entry is an address
/// in this function.
fn is_switch(instruction: &Instruction, memory: &Memory, function: &Range<u64>) -> bool {
    let first = || memory.constant_pointer(instruction.memory_displacement64());
    instruction.op0_kind() == OpKind::Memory
        && instruction.memory_base() == Register::None
        && first().is_some_and(|target| target != function.start && function.contains(&target))
}

fn compute(instruction: &Instruction, memory: &Memory, registers: &mut Registers) {
    let mnemonic = instruction.mnemonic();
    let source = |registers: &Registers| operand(instruction, 1, memory, registers);
    match mnemonic {
        Mnemonic::Push | Mnemonic::Pushfq => {
            registers.add(RSP, -8);
            registers.has_pushed = true;
            return;
        }
        Mnemonic::Pop | Mnemonic::Popfq => registers.add(RSP, 8),
        Mnemonic::Leave => {
            registers.set(RSP, registers.get(RBP).offset(8));
            return registers.forget(1 << RBP);
        }
        Mnemonic::Cmp if instruction.op0_register() == Register::RSP => {
            return registers.probe_to(source(registers));
        }
        // With the operands in this order, this is clang's loop that touches the pages of a dynamic
        // alloca.
        Mnemonic::Cmp if instruction.op1_register() == Register::RSP => {
            let end = operand(instruction, 0, memory, registers);
            registers.is_dynamic |= matches!(end, Value::Stack(_) | Value::SomewhereInStack);
            return;
        }
        Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt => return,
        Mnemonic::Xchg | Mnemonic::Xadd | Mnemonic::Mulx => {
            registers.forget(number(instruction.op1_register()).map_or(0, |other| 1 << other));
        }
        Mnemonic::Mul | Mnemonic::Imul | Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Cmpxchg => {
            registers.forget(1 << RAX | 1 << RDX);
        }
        _ => {}
    }
    let Some(written) = number(instruction.op0_register()) else { return };
    let own = registers.get(written);
    let value = match mnemonic {
        _ if !instruction.op0_register().is_gpr64() => Value::Unknown,
        // Following every constant would only make loops slower to walk.
        Mnemonic::Mov if instruction.op1_kind() == OpKind::Immediate32to64 => Value::Unknown,
        Mnemonic::Mov => source(registers),
        Mnemonic::Lea if instruction.memory_index() == Register::None => {
            base_address(instruction, registers)
        }
        Mnemonic::Add if instruction.op1_kind() == OpKind::Register => own.plus(source(registers)),
        Mnemonic::Add => match source(registers) {
            Value::Number(bytes) => own.offset(bytes),
            _ => Value::Unknown,
        },
        Mnemonic::Sub => own.minus(source(registers)),
        Mnemonic::And => match source(registers) {
            Value::Number(mask) => own.aligned(mask.wrapping_neg(), ALIGNMENT),
            _ => Value::Unknown,
        },
        _ => Value::Unknown,
    };
    registers.set(written, value);
}

fn step(
    memory: &Memory,
    function: &Range<u64>,
    at: u64,
    registers: &mut Registers,
) -> Option<Step> {
    let instruction = Decoder::with_ip(64, memory.code_at(at), at, DecoderOptions::NONE).decode();
    if instruction.is_invalid() {
        return None;
    }
    let mut step = Step::new(instruction.len() as u64, Flow::Next);
    let target = || operand(&instruction, 0, memory, registers);
    step.flow = match instruction.flow_control() {
        FlowControl::Next if instruction.mnemonic() == Mnemonic::Nop => Flow::Padding,
        FlowControl::Next => {
            if matches!(instruction.memory_base(), Register::RSP | Register::RBP)
                && let Value::Stack(depth) = base_address(&instruction, registers)
                && depth <= registers.depth + RED_ZONE
            {
                step.reach = depth;
            }
            compute(&instruction, memory, registers);
            Flow::Next
        }
        // This is `syscall`, whose frame is on the kernel's stack.
        FlowControl::Call if instruction.op_count() == 0 => Flow::Next,
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(target()),
        FlowControl::IndirectBranch if is_switch(&instruction, memory, function) => Flow::Switch,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump(target()),
        FlowControl::ConditionalBranch => Flow::Branch(instruction.near_branch64()),
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Trap,
        FlowControl::Interrupt if instruction.mnemonic() == Mnemonic::Int3 => Flow::Padding,
        FlowControl::Interrupt | FlowControl::XbeginXabortXend => Flow::Next,
    };
    Some(step)
}
