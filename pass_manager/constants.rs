//! An interning pool for constants that counts its lookups.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::io;

use hashbrown::HashMap;

use crate::engine::counter_kind::CounterKind;
use crate::engine::emitter::Emitter;
use crate::engine::event::{Event, EventSink};
use crate::engine::module_info::IrKind;
use crate::engine::names::as_given;
use crate::engine::rows::NameFilter;
use crate::engine::tables::{Collector, Topic};
use crate::engine::tracker::Tracker;
use crate::pass::trace_value;

/// A value in a [`ConstantPool`]. Floats are equal if their bits are, so `0.0` is not `-0.0` and
/// a NaN equals itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Constant {
    /// An integer.
    Integer {
        /// Its width.
        bits: u32,
        /// Its value, which is kept as it is given.
        value: i128,
    },
    /// A 32-bit float.
    Float(f32),
    /// A 64-bit float.
    Double(f64),
    /// The address of a symbol that the module defines.
    Symbol(String),
    /// The address of a symbol that it does not.
    ExternalSymbol(String),
}

impl Constant {
    fn identity(&self) -> impl Eq + Hash + '_ {
        let content = match self {
            Self::Integer { bits, value } => (*bits, *value, ""),
            Self::Float(value) => (0, value.to_bits().into(), ""),
            Self::Double(value) => (0, value.to_bits().into(), ""),
            Self::Symbol(name) | Self::ExternalSymbol(name) => (0, 0, name.as_str()),
        };
        (std::mem::discriminant(self), content)
    }

    fn value_and_type(&self) -> [String; 2] {
        match self {
            Self::Integer { bits, value } => [value.to_string(), format!("i{bits}")],
            Self::Float(nan) if nan.is_nan() => {
                [format!("nan({:#X})", nan.to_bits()), "float".into()]
            }
            Self::Float(value) => [format!("{value:?}"), "float".into()],
            Self::Double(nan) if nan.is_nan() => {
                [format!("nan({:#X})", nan.to_bits()), "double".into()]
            }
            Self::Double(value) => [format!("{value:?}"), "double".into()],
            Self::Symbol(name) => [name.clone(), "defined symbol".into()],
            Self::ExternalSymbol(name) => [name.clone(), "external symbol".into()],
        }
    }
}

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Constant {}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Stands for a constant of one [`ConstantPool`]. Equal constants have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConstantId(usize);

/// Holds each constant once, and counts how often it is looked up.
///
/// It displays as lines of `count value type`, sorted by type and value. To get them into the
/// report and the recording, give the pool to [`Analysis::constants`](crate::Analysis::constants).
///
/// ```
/// use passdelta::{Constant, ConstantPool};
///
/// let mut pool = ConstantPool::new();
/// let seven = pool.intern(Constant::Integer { bits: 32, value: 7 });
/// assert_eq!(pool.intern(Constant::Integer { bits: 32, value: 7 }), seven);
/// assert_eq!(pool.lookups(seven), 2);
/// assert!(pool.to_string().contains("2  7      i32"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct ConstantPool {
    ids: HashMap<Constant, ConstantId>,
    entries: Vec<(Constant, u64)>,
}

impl ConstantPool {
    /// An empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks a constant up, and adds it if it is new.
    pub fn intern(&mut self, constant: Constant) -> ConstantId {
        let id = *self.ids.entry(constant).or_insert_with_key(|constant| {
            self.entries.push((constant.clone(), 0));
            ConstantId(self.entries.len() - 1)
        });
        self.entries[id.0].1 += 1;
        id
    }

    /// The constant behind an id. This is not a lookup.
    ///
    /// # Panics
    ///
    /// May panic if the id is from another pool.
    pub fn get(&self, id: ConstantId) -> &Constant {
        &self.entries[id.0].0
    }

    /// How often [`intern`](Self::intern) has returned an id.
    ///
    /// # Panics
    ///
    /// May panic if the id is from another pool.
    pub fn lookups(&self, id: ConstantId) -> u64 {
        self.entries[id.0].1
    }

    pub(crate) fn emit(&self, out: &mut Emitter<impl EventSink>) -> io::Result<()> {
        self.entries.iter().try_for_each(|(constant, lookups)| {
            let [value, of_type] = constant.value_and_type();
            out.counter(CounterKind::Constant, None, &[&value, &of_type], &[trace_value(*lookups)])
        })
    }
}

impl Display for ConstantPool {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut events = Emitter::new(Vec::new());
        self.emit(&mut events).or(Err(fmt::Error))?;
        let mut tracker = Tracker::default();
        for event in events.into_sink().into_iter().chain([Event::ModuleEnd]) {
            tracker.apply(event);
        }
        let tally =
            Collector::new("", IrKind(""), NameFilter::default(), as_given).finish(&tracker);
        crate::report::write_topic(&tally, Topic::Constants, out)
    }
}
