//! Turns steps into rows, by the tracker's changes or by Swift's own.

use super::options::RowOptions;
use super::row::Row;
use super::rules::Rules;
use super::swift::Source;
use crate::engine::names::Demangler;
use crate::engine::tracker::Step;

/// Makes the rows of one module.
pub struct RowMaker(Rules);

impl RowMaker {
    /// Starts a module.
    pub fn new(options: RowOptions, demangler: Demangler) -> Self {
        Self(Rules::new(options, demangler))
    }

    /// Gives each row of this step to `write`, until that fails: the functions' rows first, then
    /// the module's.
    #[inline]
    pub fn rows<E>(
        &mut self,
        step: &Step,
        mut write: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut written = Ok(());
        if !step.changes.is_empty() || !step.counters.is_empty() || step.run.memory.is_some() {
            self.all_rows(step, &mut |row| {
                if written.is_ok() {
                    written = write(row);
                }
            });
        }
        written
    }

    fn all_rows(&mut self, step: &Step, write: &mut dyn FnMut(&Row)) {
        let Self(rules) = self;
        if step.is_baseline {
            rules.source = Source::of(step);
        }
        if rules.options.swift_compat && rules.source != Source::Other {
            return rules.swift_rows(step, write);
        }
        rules.tracked_rows(step, write);
        if rules.source == Source::FilteredSwift {
            rules.converted_rows(step, write);
        }
    }
}
