//! Turns steps into rows, by the tracker's changes or by Swift's own.

use super::options::RowOptions;
use super::row::Row;
use super::rules::Rules;
use super::swift::Source;
use crate::engine::names::Demangler;
use crate::engine::tracker::FinishedPass;

/// Makes the rows of one module.
pub struct RowMaker(Rules);

impl RowMaker {
    /// Starts a module.
    pub fn new(options: RowOptions, demangler: Demangler) -> Self {
        Self(Rules::new(options, demangler))
    }

    /// Gives each row of this pass run to `write`, until that fails: the functions' rows first, then
    /// the module's.
    #[inline]
    pub fn rows<E>(
        &mut self,
        finished: &FinishedPass,
        mut write: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut written = Ok(());
        if !finished.changes.is_empty()
            || !finished.counters.is_empty()
            || finished.run.memory.is_some()
        {
            self.all_rows(finished, &mut |row| {
                if written.is_ok() {
                    written = write(row);
                }
            });
        }
        written
    }

    fn all_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        let Self(rules) = self;
        if finished.is_baseline {
            rules.source = Source::of(finished);
        }
        if rules.options.swift_compat && rules.source != Source::Other {
            return rules.swift_rows(finished, write);
        }
        rules.tracked_rows(finished, write);
        if rules.source == Source::FilteredSwift {
            rules.converted_rows(finished, write);
        }
    }
}
