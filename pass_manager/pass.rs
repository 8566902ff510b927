//! What a running pass has to say.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::engine::capture::Capture;
use crate::engine::counter_kind::CounterKind;
use crate::ir::Ir;
use crate::options::Options;

/// A named counter, declared in one line beside its pass.
///
/// A counter holds no value. Values belong to the [`Analysis`](crate::Analysis) of one compilation,
/// and are listed under the pass that was running.
///
/// ```
/// # #![deny(dead_code)]
/// use passdelta::{Counter, Ir, Pass};
///
/// static FOLDED: Counter = Counter::sum("Number of instructions folded");
/// static WORKLIST: Counter = Counter::maximum("Longest worklist");
///
/// pub fn fold<I: Ir>(pass: &mut Pass<I>) {
///     pass.count(&FOLDED, 1);
///     pass.count(&WORKLIST, 17);
/// }
/// # fn main() {}
/// ```
///
/// The compiler warns of a private counter that nothing uses. Here the warning is made an error:
///
/// ```compile_fail
/// #![deny(dead_code)]
/// # use passdelta::{Counter, Ir, Pass};
/// static FOLDED: Counter = Counter::sum("Number of instructions folded");
/// static WORKLIST: Counter = Counter::maximum("Longest worklist");
///
/// pub fn fold<I: Ir>(pass: &mut Pass<I>) {
///     pass.count(&FOLDED, 1);
/// }
/// # fn main() {}
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counter {
    pub(crate) description: &'static str,
    pub(crate) keeps_maximum: bool,
}

impl Counter {
    /// A counter that adds up its values.
    pub const fn sum(description: &'static str) -> Self {
        Self { description, keeps_maximum: false }
    }

    /// A counter that keeps its largest value.
    pub const fn maximum(description: &'static str) -> Self {
        Self { description, keeps_maximum: true }
    }
}

/// What an attribute is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The function.
    Function,
    /// One of its arguments.
    Argument,
    /// Its return value.
    Return,
    /// A call in it.
    CallSite,
    /// An argument of a call in it.
    CallSiteArgument,
}

/// How a call names its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallKind {
    /// By name, from the start.
    Direct,
    /// By name, since a pass found out which function it is.
    FormerlyIndirect,
    /// Through a pointer.
    StillIndirect,
}

impl CallKind {
    fn key(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::FormerlyIndirect => "formerly indirect",
            Self::StillIndirect => "still indirect",
        }
    }
}

/// A counter event that waits for the end of its pass.
pub(crate) struct Note<Id> {
    pub kind: CounterKind,
    pub function: Option<Id>,
    pub keys: Vec<String>,
    pub values: Vec<i64>,
}

/// Takes what a running pass has to say: which functions it changed, and its counters.
///
/// Naming functions is optional. A pass that says it changed something and names nothing has its
/// own function recounted or, if it is a module pass, all of them. A module pass that names one
/// function must name every one that it changed. However often a function is named, it is recounted
/// once, and the last word on it holds.
///
/// With statistics off, every method returns at once.
pub struct Pass<I: Ir> {
    is_on: bool,
    keeps_attributes: bool,
    keeps_inlining: bool,
    pub(crate) number: u64,
    /// Whether the pass named a function or called `changed_anything`, with statistics on or off.
    pub(crate) reported_change: bool,
    pub(crate) changed_anything: bool,
    /// In order, each with whether it exists afterwards.
    pub(crate) named: Vec<(I::Id, bool)>,
    counters: BTreeMap<Counter, u64>,
    notes: Vec<Note<I::Id>>,
}

impl<I: Ir> Pass<I> {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            is_on: options.is_on(),
            keeps_attributes: options.captures(Capture::Attributes),
            keeps_inlining: options.captures(Capture::Inlining),
            number: 0,
            reported_change: false,
            changed_anything: false,
            named: Vec::new(),
            counters: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    /// The number of this run, as in the column `pass_number`. The first is 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Says that a function's body or name may have changed.
    pub fn invalidated(&mut self, function: &I::Id) {
        self.name(function, true);
    }

    /// Says that a function is new, or has got a body.
    pub fn added(&mut self, function: &I::Id) {
        self.name(function, true);
    }

    /// Says that a function is gone, or has lost its body.
    pub fn deleted(&mut self, function: &I::Id) {
        self.name(function, false);
    }

    /// Says that any function may have been changed, added or deleted. All are recounted.
    pub fn changed_anything(&mut self) {
        (self.reported_change, self.changed_anything) = (true, true);
    }

    /// Adds to a sum, or offers a value to a maximum.
    pub fn count(&mut self, counter: &Counter, value: u64) {
        if self.is_on {
            let total = self.counters.entry(*counter).or_default();
            *total =
                if counter.keeps_maximum { value.max(*total) } else { total.saturating_add(value) };
        }
    }

    /// Counts an attribute that the pass deduced in a function, under [`Options::attributes`]. The
    /// table reads `Number of arguments marked 'nonnull'`.
    pub fn attribute(&mut self, function: &I::Id, position: Position, attribute: impl Display) {
        if self.keeps_attributes {
            let position = match position {
                Position::Function => "functions",
                Position::Argument => "arguments",
                Position::Return => "function returns",
                Position::CallSite => "call sites",
                Position::CallSiteArgument => "call site arguments",
            };
            self.note(CounterKind::Attribute, function, &[&position, &attribute], &[1]);
        }
    }

    /// Counts a call that was inlined and the instructions that it added, under
    /// [`Options::inlining`].
    pub fn inlined(&mut self, caller: &I::Id, kind: CallKind, callee: impl Display, added: i64) {
        if self.keeps_inlining {
            self.note(CounterKind::Calls, caller, &[&"inlined", &kind.key()], &[1]);
            self.note(
                CounterKind::InlinedCallee,
                caller,
                &[&callee],
                &[1, added.signum() * trace_value(added.unsigned_abs())],
            );
        }
    }

    /// Counts a call that was not inlined, under [`Options::inlining`]. Report each call site once,
    /// when the decision is final.
    pub fn not_inlined(&mut self, caller: &I::Id, kind: CallKind, reason: impl Display) {
        if self.keeps_inlining {
            self.note(CounterKind::Calls, caller, &[&"not inlined", &kind.key()], &[1]);
            self.note(CounterKind::NotInlined, caller, &[&reason], &[1]);
        }
    }

    fn name(&mut self, function: &I::Id, exists: bool) {
        self.reported_change = true;
        if self.is_on {
            self.named.push((function.clone(), exists));
        }
    }

    fn note(&mut self, kind: CounterKind, function: &I::Id, keys: &[&dyn Display], values: &[i64]) {
        let keys = keys.iter().map(ToString::to_string).collect();
        self.notes.push(Note {
            kind,
            function: Some(function.clone()),
            keys,
            values: values.into(),
        });
    }

    /// Every counter of the run, which is called `pass`.
    pub(crate) fn take_notes(&mut self, pass: &str) -> Vec<Note<I::Id>> {
        let named = std::mem::take(&mut self.counters).into_iter().map(|(counter, value)| Note {
            kind: if counter.keeps_maximum {
                CounterKind::NamedMaximum
            } else {
                CounterKind::NamedSum
            },
            function: None,
            keys: vec![pass.to_owned(), counter.description.to_owned()],
            values: vec![trace_value(value)],
        });
        named.chain(self.notes.drain(..)).collect()
    }

    pub(crate) fn turn_off(&mut self) {
        (self.is_on, self.keeps_attributes, self.keeps_inlining) = (false, false, false);
    }

    pub(crate) fn start_next(&mut self) {
        self.number += 1;
        (self.reported_change, self.changed_anything) = (false, false);
        self.named.clear();
        self.counters.clear();
        self.notes.clear();
    }
}

/// A count, cut to the 18 digits that a number in a trace may have.
pub(crate) fn trace_value(count: u64) -> i64 {
    count.min(999_999_999_999_999_999) as i64
}

impl<I: Ir> fmt::Debug for Pass<I> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Pass").field("number", &self.number).finish_non_exhaustive()
    }
}
