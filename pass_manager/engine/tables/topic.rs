//! The groups of tables.

use crate::engine::capture::Capture;

/// A group of tables that is asked for by one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// What each pass did, and the named counters.
    Passes,
    /// Which pass added which attribute.
    Attributes,
    /// Which calls were inlined, and why the others were not.
    Inlining,
    /// How often each constant is used.
    Constants,
    /// The debug variables that lost their location.
    Variables,
}

impl Topic {
    /// Every topic, in the order of printing.
    pub const ALL: [Self; 5] =
        [Self::Passes, Self::Attributes, Self::Inlining, Self::Constants, Self::Variables];

    /// The capture that fills it, or `None` if sizes are enough.
    pub fn capture(self) -> Option<Capture> {
        match self {
            Self::Passes => None,
            Self::Attributes => Some(Capture::Attributes),
            Self::Inlining => Some(Capture::Inlining),
            Self::Constants => Some(Capture::Constants),
            Self::Variables => Some(Capture::Variables),
        }
    }
}
