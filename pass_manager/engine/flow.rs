//! Tells code that only moved between functions from new code.
//!
//! Code has moved if, in one pass run, functions gained what others lost with their bodies, as in
//! inlining the last call; or if new functions gained what others lost, as in outlining.

use super::tracker::FunctionChange;

/// The instructions that one pass run added and removed.
#[derive(Clone, Copy, Default)]
pub struct Flow {
    /// In the functions that grew.
    pub added: u64,
    /// In those that shrank.
    pub removed: u64,
    /// The part of both that only moved.
    pub moved: u64,
}

/// LLVM's inliner leaves one instruction in a dead callee, for a later pass to erase.
fn is_emptied(change: &FunctionChange) -> bool {
    change.new.instructions <= 1
}

impl Flow {
    /// Of the changes of one pass run.
    #[inline]
    pub fn of<'a>(changes: impl IntoIterator<Item = &'a FunctionChange>) -> Self {
        let mut flow = Self::default();
        let (mut into_new, mut from_emptied) = (0, 0);
        for change in changes {
            let amount = change.growth().unsigned_abs();
            if change.growth() > 0 {
                flow.added += amount;
                into_new += if change.old.is_defined() { 0 } else { amount };
            } else {
                flow.removed += amount;
                from_emptied += if is_emptied(change) { amount } else { 0 };
            }
        }
        flow.moved = flow.added.min(from_emptied).max(flow.removed.min(into_new));
        flow
    }

    /// The moved instructions that this function gained, or lost if negative. A run that changes
    /// several functions does not say which got what, so they share in proportion.
    pub fn moved_in(&self, change: &FunctionChange) -> i64 {
        let all = if change.growth() > 0 { self.added } else { self.removed };
        (i128::from(change.growth()) * i128::from(self.moved) / i128::from(all.max(1))) as i64
    }
}
