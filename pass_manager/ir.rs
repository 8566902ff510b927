//! How an IR describes itself.

use std::fmt::{self, Display, Write as _};
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};

/// A module of your IR, as far as the statistics need to know it.
///
/// The [front page](crate) has an implementation.
pub trait Ir {
    /// Identifies a function while it exists: an index, a key or its name. An id may be used
    /// again once its function is deleted.
    type Id: Clone + Eq + Hash;

    /// What the instructions are. `passdelta` never adds counts of different units together.
    const UNIT: &'static str = "instructions";

    /// Every function that has a body. Rows follow this order.
    fn functions(&self) -> impl Iterator<Item = Self::Id>;

    /// A function's symbol. Of functions that share one, the later get ` #2`, ` #3` and so on.
    fn name(&self, function: &Self::Id) -> impl Display;

    /// Tells `census` of each block and instruction in a function.
    fn count(&self, function: &Self::Id, census: &mut Census);

    /// Tells `variables` of each debug variable that has a location in a function. Called only
    /// under [`Options::lost_variables`](crate::Options::lost_variables).
    fn variables(&self, function: &Self::Id, variables: &mut Variables) {
        let _ = (function, variables);
    }
}

/// Takes the blocks and instructions of one function, in any order. See [`Ir::count`].
#[derive(Debug)]
pub struct Census {
    blocks: u64,
    stack_bytes: u64,
    /// Every opcode seen in the module, with its position in `names`.
    positions: HashMap<String, usize>,
    names: Vec<String>,
    counts: Vec<u64>,
    /// The positions whose count is not zero.
    present: Vec<usize>,
    spelling: String,
}

impl Census {
    pub(crate) fn new() -> Self {
        Self {
            blocks: 0,
            stack_bytes: 0,
            positions: HashMap::new(),
            names: Vec::new(),
            counts: Vec::new(),
            present: Vec::new(),
            spelling: String::new(),
        }
    }

    /// Counts a block.
    pub fn block(&mut self) {
        self.blocks += 1;
    }

    /// Counts an instruction. Leave out debug records, so that debug info changes no count.
    pub fn instruction(&mut self, opcode: impl Display) {
        self.spelling.clear();
        let _: fmt::Result = write!(self.spelling, "{opcode}");
        let position = *self.positions.entry_ref(self.spelling.as_str()).or_insert_with(|| {
            self.names.push(self.spelling.clone());
            self.counts.push(0);
            self.names.len() - 1
        });
        if self.counts[position] == 0 {
            self.present.push(position);
        }
        self.counts[position] += 1;
    }

    /// Counts a variable or slot that has a fixed size and lives in the function's stack frame. That
    /// matters only under [`Options::stack`](crate::Options::stack).
    pub fn stack_object(&mut self, bytes: u64) {
        self.stack_bytes = self.stack_bytes.saturating_add(bytes);
    }

    /// The bytes of the stack objects since the last call.
    pub(crate) fn take_stack(&mut self) -> u64 {
        std::mem::take(&mut self.stack_bytes)
    }

    /// The blocks, and the instructions by opcode, since the last call.
    pub(crate) fn take(&mut self) -> (u64, impl Iterator<Item = (&str, u64)>) {
        let (names, counts) = (&self.names, &mut self.counts);
        let take =
            move |position: usize| (&*names[position], std::mem::take(&mut counts[position]));
        (std::mem::take(&mut self.blocks), self.present.drain(..).map(take))
    }
}

/// Takes the debug variables of one function. See [`Ir::variables`].
///
/// A pass loses a variable when the variable has a location before it and none after it, unless the
/// pass removed all the code of the variable's scope. Scopes are numbers of your choice, which must
/// stay the same from pass to pass; give each inlined copy its own. Scope 0 is the function itself.
#[derive(Debug)]
pub struct Variables {
    located: HashSet<Variable>,
    scopes: HashSet<u64>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Variable {
    pub name: String,
    pub place: String,
    scope: u64,
}

impl Variables {
    pub(crate) fn new() -> Self {
        Self { located: HashSet::new(), scopes: HashSet::new() }
    }

    /// Notes a variable that has a location. `place` is where it is declared, as `file:line`.
    /// Noting one again changes nothing.
    pub fn located(&mut self, scope: u64, name: impl Display, place: impl Display) {
        self.located.insert(Variable { name: name.to_string(), place: place.to_string(), scope });
    }

    /// Notes a scope that still holds code, in itself or in a scope inside it.
    pub fn scope(&mut self, scope: u64) {
        self.scopes.insert(scope);
    }

    pub(crate) fn len(&self) -> usize {
        self.located.len()
    }

    /// Those that are here and, with their scope alive, not in `later`.
    pub(crate) fn lost_in<'a>(&'a self, later: &'a Self) -> Vec<&'a Variable> {
        let has_code =
            |variable: &&Variable| variable.scope == 0 || later.scopes.contains(&variable.scope);
        let mut lost: Vec<_> = self.located.difference(&later.located).filter(has_code).collect();
        lost.sort();
        lost
    }
}
