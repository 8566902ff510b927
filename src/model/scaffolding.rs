//! Some passes only put code into a form that others need, and later passes take that out again.
//! Neither side of this is growth or shrinking that lasts.

use passdelta::engine::event::OpcodeId;
use passdelta::engine::tracker::FunctionChange;

/// What such passes have added to one function and is still there: the pass, by any number that
/// the caller knows it by, the opcode if it is known, and how many.
#[derive(Default)]
pub struct Scaffolding(Vec<(usize, Option<OpcodeId>, u64)>);

fn counts(change: &FunctionChange, opcode: Option<OpcodeId>) -> (u64, u64) {
    match opcode {
        Some(opcode) => (change.old.opcode(opcode), change.new.opcode(opcode)),
        None => (change.old.instructions, change.new.instructions),
    }
}

impl Scaffolding {
    pub fn put_up(&mut self, pass: usize, change: &FunctionChange) {
        let opcodes = change.new.opcodes.iter().map(|&(opcode, _)| Some(opcode));
        let mut left = change.growth().max(0) as u64;
        for opcode in opcodes.chain(change.new.opcodes.is_empty().then_some(None)) {
            let (old, new) = counts(change, opcode);
            let added = new.saturating_sub(old).min(left);
            left -= added;
            self.add(pass, opcode, added);
        }
    }

    fn add(&mut self, pass: usize, opcode: Option<OpcodeId>, amount: u64) {
        match self.0.iter_mut().find(|known| (known.0, known.1) == (pass, opcode)) {
            Some(known) => known.2 += amount,
            None => self.0.extend((amount > 0).then_some((pass, opcode, amount))),
        }
    }

    /// Gives `undo` each pass, and how much of what it added this change has removed. That is at
    /// most what the function shrank by, so that no pass is blamed for more than it added.
    pub fn take_down(&mut self, change: &FunctionChange, mut undo: impl FnMut(usize, u64)) {
        let mut shrinking = (-change.growth()).max(0) as u64;
        let mut taken: Vec<(Option<OpcodeId>, u64)> = Vec::new();
        let mut replaced = Vec::new();
        for (pass, opcode, standing) in &mut self.0 {
            let (old, new) = counts(change, *opcode);
            let earlier: u64 = taken.iter().filter(|at| at.0 == *opcode).map(|at| at.1).sum();
            let removed = (old.saturating_sub(new) - earlier).min(*standing);
            if removed > 0 {
                *standing -= removed;
                taken.push((*opcode, removed));
                let undone = removed.min(shrinking);
                shrinking -= undone;
                undo(*pass, undone);
                replaced.push((*pass, removed - undone));
            }
        }
        // Other instructions took its place, so it goes when the function next shrinks.
        replaced.into_iter().for_each(|(pass, amount)| self.add(pass, None, amount));
        self.0.retain(|&(.., standing)| standing > 0);
    }
}
