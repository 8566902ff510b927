//! One module's statistics.

use super::curve::Point;
use super::growth::Name;
use super::totals::{PassTotals, Size};
use crate::recording::Module;

/// One pipeline run.
pub struct ModuleSummary<'a> {
    pub module: &'a Module,
    pub size: Size,
    /// The pass that reached the peak, unless the module was largest at its start.
    pub peak_pass: Option<Name>,
    pub totals: PassTotals,
    /// Whether another pipeline takes this one's output, so that its end is not final.
    pub is_continued: bool,
    /// Only with [`Detail::Timelines`]; thinned if it is long.
    pub curve: Vec<Point>,
    /// These too are only there with timelines.
    pub passes: Vec<(Name, PassTotals)>,
    pub stages: Vec<(Name, PassTotals)>,
}
