//! Follows every path through one function, to find how deep its stack pointer goes and what it
//! calls.
//!
//! The state at each target of a jump is what all the paths to it agree on. A target is walked
//! again when its state changes, which can happen only once for each register.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::layout::{Layout, Target};
use super::machine::{Flow, Machine, Memory, Registers, Step, Value};

/// The walk starts again for each call that turns out never to return, at most this many times.
const MOST_RESTARTS: usize = 32;

pub struct Function<'a> {
    pub range: Range<u64>,
    pub machine: &'a Machine,
    pub memory: &'a Memory<'a>,
    pub layout: &'a Layout,
    /// The depth of the stack at the function's first instruction.
    pub entry_depth: i64,
    /// The function may have data among its instructions, and nothing says where.
    pub hides_data: bool,
    /// How many bytes a call of the given target leaves on the caller's stack.
    pub left_by: &'a dyn Fn(&Exit) -> i64,
}

/// A way out of the function, other than a return.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Address(u64),
    Named(String),
    Import,
    Pointer,
}

#[derive(Default)]
pub struct Findings {
    pub depth: i64,
    /// The deepest place that the function uses, which may be below the stack pointer.
    pub reach: i64,
    /// How much deeper the stack is when the function returns. Only outlined prologues leave any.
    pub left: i64,
    pub is_dynamic: bool,
    /// Some of the function's code could not be read.
    pub is_partial: bool,
    /// Each exit, and whether the frame is gone by then, as in a tail call.
    pub exits: BTreeSet<(Exit, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Unread,
    Data,
    /// Any byte of an instruction but the first.
    Inside,
    Start {
        depth: i32,
        follows_call: bool,
        has_pushed: bool,
    },
}

struct Walk<'a> {
    function: &'a Function<'a>,
    bytes: Vec<Byte>,
    targets: BTreeMap<u64, Registers>,
    waiting: BTreeSet<u64>,
    /// The addresses that follow a call which never returns.
    no_returns: &'a mut BTreeSet<u64>,
    must_restart: bool,
    /// The state at each jump through a table. `first_call` is the state at the first call.
    switches: BTreeMap<u64, Registers>,
    first_call: Option<Registers>,
    /// The state at each jump through a register that may be a switch or a tail call.
    doubtful_jumps: BTreeMap<u64, Registers>,
    /// The walk is in code that no jump names, so its state is only assumed.
    is_assuming: bool,
    findings: Findings,
}

pub fn walk(function: &Function) -> Findings {
    let mut no_returns = BTreeSet::new();
    loop {
        let may_restart = no_returns.len() < MOST_RESTARTS;
        let mut walk = Walk {
            function,
            bytes: vec![Byte::Unread; (function.range.end - function.range.start) as usize],
            targets: BTreeMap::new(),
            waiting: BTreeSet::new(),
            no_returns: &mut no_returns,
            must_restart: false,
            switches: BTreeMap::new(),
            first_call: None,
            doubtful_jumps: BTreeMap::new(),
            is_assuming: false,
            findings: Findings { depth: function.entry_depth, ..Findings::default() },
        };
        for data in function.layout.data_in(&function.range) {
            walk.mark(data, Byte::Data);
        }
        let entry = Registers::new(function.machine, function.entry_depth);
        walk.walk_from(function.range.start, &entry);
        if !(walk.must_restart && may_restart) {
            walk.findings.is_partial |= walk.must_restart;
            walk.walk_the_rest(&entry);
            return walk.findings;
        }
    }
}

impl Walk<'_> {
    fn byte(&self, address: u64) -> Option<Byte> {
        self.bytes.get(address.wrapping_sub(self.function.range.start) as usize).copied()
    }

    fn mark(&mut self, range: Range<u64>, byte: Byte) {
        let own = &self.function.range;
        let offset = |address: u64| (address.clamp(own.start, own.end) - own.start) as usize;
        self.bytes[offset(range.start)..offset(range.end)].fill(byte);
    }

    fn walk_from(&mut self, address: u64, registers: &Registers) {
        self.arrive(address, registers, false);
        while let Some(next) = self.waiting.pop_first() {
            self.walk_block(next, self.targets[&next].clone());
        }
    }

    /// Walks the cases of switches and the landing pads of exceptions, which no jump names.
    fn walk_the_rest(&mut self, entry: &Registers) {
        self.is_assuming = true;
        let mut has_cases = false;
        for address in self.function.range.clone() {
            if self.byte(address) != Some(Byte::Unread) || self.skip_padding(address, entry) {
                continue;
            }
            has_cases = true;
            if self.function.hides_data {
                self.findings.is_partial |= !self.switches.is_empty();
                break;
            }
            // Without a call there is no landing pad, so the one doubtful jump must lead here.
            if self.switches.is_empty()
                && self.first_call.is_none()
                && self.doubtful_jumps.len() == 1
            {
                self.switches = std::mem::take(&mut self.doubtful_jumps);
            }
            let before = self.switches.range(..address).next_back();
            let switch = before.or(self.switches.first_key_value()).map(|(_, state)| state);
            let mut assumed = switch.or(self.first_call.as_ref()).unwrap_or(entry).clone();
            assumed.forget_all_but_the_stack();
            self.walk_from(address, &assumed);
        }
        // A linker's veneer computes its target as a switch does.
        let is_frameless = |state: &Registers| state.depth <= self.function.entry_depth;
        if !self.doubtful_jumps.is_empty()
            || (!has_cases && self.switches.values().any(is_frameless))
        {
            self.findings.exits.insert((Exit::Pointer, true));
        }
    }

    fn skip_padding(&mut self, address: u64, registers: &Registers) -> bool {
        let step = self.decode(address, &mut registers.clone());
        let padding = step.filter(|step| matches!(step.flow, Flow::Padding | Flow::Trap));
        padding.inspect(|step| self.mark(address..address + step.length, Byte::Data)).is_some()
    }

    fn decode(&self, address: u64, registers: &mut Registers) -> Option<Step> {
        let Function { machine, memory, range, .. } = self.function;
        (machine.step)(memory, range, address, registers)
    }

    /// Whether a call at `depth` can never return, given that a jump reaches the next instruction
    /// at the depth `by_jump`. The only other reason for the two depths to differ is an alloca.
    fn cannot_return(&self, depth: i64, has_pushed: bool, by_jump: i64) -> bool {
        depth < by_jump || (depth > by_jump && (has_pushed || by_jump <= self.function.entry_depth))
    }

    fn arrive(&mut self, address: u64, registers: &Registers, is_backward: bool) {
        if let Some(Byte::Start { depth, follows_call, has_pushed }) = self.byte(address)
            && i64::from(depth) != registers.depth
        {
            if self.is_assuming {
                return;
            }
            if follows_call
                && self.cannot_return(depth.into(), has_pushed, registers.depth)
                && self.no_returns.insert(address)
            {
                self.must_restart = true;
                return;
            }
            if is_backward {
                // Each turn of this loop takes more of the stack.
                self.findings.is_dynamic |= registers.depth > depth.into();
                return;
            }
        }
        let has_changed = match self.targets.get_mut(&address) {
            Some(known) if registers.depth > known.depth && !is_backward => {
                known.depth = registers.depth;
                known.join(registers);
                true
            }
            Some(known) => known.join(registers),
            None => self.targets.insert(address, registers.clone()).is_none(),
        };
        if has_changed {
            self.waiting.insert(address);
        }
    }

    fn walk_block(&mut self, start: u64, mut registers: Registers) {
        let (mut address, mut follows_call) = (start, false);
        let mut next_target = self.target_after(start);
        loop {
            match self.byte(address) {
                None => return self.fall_off_the_end(&registers, follows_call),
                Some(Byte::Data) => return,
                Some(_) if follows_call && self.no_returns.contains(&address) => return,
                Some(Byte::Start { depth, .. })
                    if self.is_assuming && i64::from(depth) != registers.depth =>
                {
                    return;
                }
                Some(_) => {}
            }
            if address != start && address >= next_target {
                match self.targets.get(&address) {
                    Some(known)
                        if follows_call
                            && self.cannot_return(
                                registers.depth,
                                registers.has_pushed,
                                known.depth,
                            ) =>
                    {
                        return;
                    }
                    Some(_) => return self.arrive(address, &registers, false),
                    None => next_target = self.target_after(address),
                }
            }
            let (depth, had_probed) = (registers.depth, std::mem::take(&mut registers.has_probed));
            let has_pushed = registers.has_pushed;
            let before =
                self.function.machine.has_conditions_and_literals.then(|| registers.clone());
            let Some(step) = self.decode(address, &mut registers) else {
                self.findings.is_partial = true;
                return self.mark(address..self.function.range.end.min(address + 1), Byte::Data);
            };
            let instruction = address..address + step.length;
            self.mark(instruction.clone(), Byte::Inside);
            self.mark(
                address..address + 1,
                Byte::Start { depth: depth as i32, follows_call, has_pushed },
            );
            if let Some(literal) = step.literal.clone() {
                self.mark(literal, Byte::Data);
            }
            if !registers.is_dynamic {
                self.findings.depth = self.findings.depth.max(registers.depth);
            }
            self.findings.reach = self.findings.reach.max(step.reach);
            self.findings.is_dynamic |= registers.is_dynamic;
            let ends_probing = (had_probed || registers.has_probed)
                && matches!(step.flow, Flow::Branch(target) if target < address);
            let goes_on = ends_probing || self.follow(step.flow, &instruction, &mut registers);
            match before.filter(|_| step.is_conditional) {
                Some(before) => {
                    registers.join(&before);
                    registers.depth = before.depth;
                }
                None if !goes_on => return,
                None => {}
            }
            match step.flow {
                Flow::Padding => {}
                Flow::Call(_) => follows_call = !step.is_conditional,
                Flow::Branch(_) | Flow::Jump(_) => {
                    (follows_call, next_target) = (false, self.target_after(address));
                }
                _ => follows_call = false,
            }
            address = instruction.end;
        }
    }

    fn target_after(&self, address: u64) -> u64 {
        self.targets.range(address + 1..).next().map_or(u64::MAX, |(&target, _)| target)
    }

    /// Assembly may run on into the next function.
    fn fall_off_the_end(&mut self, registers: &Registers, follows_call: bool) {
        if !follows_call && !self.is_assuming && registers.depth == self.function.entry_depth {
            self.findings.exits.insert((Exit::Address(self.function.range.end), true));
        }
    }

    fn exit_to(&self, target: Value, instruction: &Range<u64>) -> Exit {
        // An object's section may be laid out at an odd address. The lowest bit of an address then
        // does not mark Thumb code.
        let mask = self.function.machine.address_mask | self.function.memory.start & 1;
        match (self.function.layout.relocation_in(instruction.clone()), target) {
            (Some(Target::Address(address)), _) => Exit::Address(*address),
            (Some(Target::Named(name)), _) => Exit::Named(name.clone()),
            (None, Value::Number(address)) => Exit::Address(address as u64 & mask),
            (None, Value::Import) => Exit::Import,
            (None, _) => Exit::Pointer,
        }
    }

    /// Returns whether the next instruction may run after this one.
    fn follow(&mut self, flow: Flow, instruction: &Range<u64>, registers: &mut Registers) -> bool {
        let own = &self.function.range;
        let has_no_frame = registers.depth <= self.function.entry_depth || registers.is_lost;
        let (exit, goes_on) = match flow {
            Flow::Next | Flow::Padding => return true,
            Flow::Trap => return false,
            Flow::Return => {
                self.findings.left =
                    self.findings.left.max(registers.depth - self.function.entry_depth);
                return false;
            }
            Flow::Switch | Flow::Jump(Value::Sum) => {
                self.switches.insert(instruction.start, registers.clone());
                return false;
            }
            Flow::Call(target) => match self.exit_to(target, instruction) {
                exit @ Exit::Address(to) if to != own.start && own.contains(&to) => {
                    // A call into the function's own body is a retpoline on x86-64, and a far jump
                    // in Thumb code.
                    if self.function.machine.return_address_bytes > 0 {
                        self.findings.exits.insert((Exit::Pointer, true));
                    }
                    (exit, false)
                }
                exit => {
                    self.findings.is_dynamic |= registers.is_lost;
                    let left = (self.function.left_by)(&exit);
                    registers.forget(self.function.machine.scratch);
                    registers.depth += left;
                    // What a callee leaves on the stack is part of this frame, and must not count
                    // twice.
                    self.findings.exits.insert((exit, left > 0 && has_no_frame));
                    self.first_call.get_or_insert_with(|| registers.clone());
                    return true;
                }
            },
            Flow::Jump(target) => (self.exit_to(target, instruction), false),
            Flow::Branch(target) => (self.exit_to(Value::Number(target as i64), instruction), true),
        };
        match exit {
            Exit::Address(target) if own.contains(&target) => {
                self.findings.is_dynamic |= registers.is_lost;
                self.arrive(target, registers, target <= instruction.start);
            }
            Exit::Pointer if has_no_frame => {
                self.doubtful_jumps.insert(instruction.start, registers.clone());
            }
            Exit::Pointer => _ = self.switches.insert(instruction.start, registers.clone()),
            exit => _ = self.findings.exits.insert((exit, has_no_frame)),
        }
        goes_on
    }
}
