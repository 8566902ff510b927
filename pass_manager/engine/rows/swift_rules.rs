//! Picks rows from those that Swift wrote itself.

use super::row::{Row, RowKind};
use super::rules::Rules;
use super::swift::{change, unwrapped};
use super::thresholds::{Measure, Metric, OPCODE_PREFIX};
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::{Counter, INPUT, PassRun};
use crate::engine::tracker::FinishedPass;

impl Rules {
    /// The rows that Swift would have written with these options.
    pub(super) fn swift_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        let Some([number, duration, subpass @ ..]) =
            finished.counters_of(CounterKind::SwiftRun).next().map(|run| &run.values[..])
        else {
            return;
        };
        let run =
            PassRun { number: *number as u64, duration: Some(*duration as u64), ..finished.run };
        let subpass = subpass.first().map(|&number| number as u64);
        let write = &mut |row: &Row| write(&Row { run, subpass, ..*row });
        for counter in finished.counters {
            match (finished.names.kind_of(counter), counter.values.first()) {
                (Some(CounterKind::SwiftHistory), _) => {
                    self.swift_history(finished, counter, write)
                }
                (Some(CounterKind::SwiftChange), _) => {
                    if let Some(measure) = change(finished, counter) {
                        self.swift_change(finished, counter, measure, write);
                    }
                }
                (Some(kind), Some(&count))
                    if self.options.lost_variables
                        && CounterKind::VARIABLES.contains(&kind)
                        && counter
                            .function
                            .is_some_and(|id| self.is_selected(finished.names, id)) =>
                {
                    let measure = (Metric::Other(kind.name()), 0, count as u64);
                    write(&self.row(finished, RowKind::Function, counter.function, measure));
                }
                _ => {}
            }
        }
    }

    /// The rows of a filtered file that its snapshots cannot give.
    pub(super) fn converted_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        let is_recount =
            finished.counters_of(CounterKind::SwiftRun).any(|run| !run.keys.is_empty());
        // A module has one baseline, and a recount is no pass's change.
        if is_recount && !(finished.run.number == 1 && self.options.dump_all) {
            return;
        }
        let baseline = PassRun { number: 0, duration: None, ..finished.run };
        let write = &mut |row: &Row| match is_recount {
            true => write(&Row { transform: INPUT, run: baseline, ..*row }),
            false => write(row),
        };
        let has_history = finished.counters_of(CounterKind::SwiftHistory).next().is_some();
        for counter in finished
            .counters_of(CounterKind::SwiftChange)
            .filter(|counter| counter.function.is_none() || !has_history)
        {
            if let Some((metric, old, new)) = change(finished, counter) {
                let measure = (metric, unwrapped(old as i64), unwrapped(new as i64));
                self.swift_change(finished, counter, measure, write);
            }
        }
    }

    fn swift_history(
        &mut self,
        finished: &FinishedPass,
        counter: &Counter,
        write: &mut dyn FnMut(&Row),
    ) {
        if !counter.function.is_some_and(|id| self.has_history(finished.names, id)) {
            return;
        }
        for (&name, &count) in counter.keys.iter().zip(&counter.values) {
            let name = finished.names.text(name);
            if name
                .strip_prefix(OPCODE_PREFIX)
                .is_none_or(|opcode| self.options.opcodes.includes(opcode))
            {
                let measure = (Metric::named(name), count as u64, count as u64);
                write(&self.row(finished, RowKind::FunctionHistory, counter.function, measure));
            }
        }
    }

    fn swift_change(
        &mut self,
        finished: &FinishedPass,
        counter: &Counter,
        measure: Measure,
        write: &mut dyn FnMut(&Row),
    ) {
        let (kind, is_written) = match counter.function {
            None => (RowKind::Module, self.options.exceeds_module_threshold(measure)),
            Some(id) => (
                RowKind::Function,
                self.options.exceeds_function_threshold(measure)
                    && self.is_selected(finished.names, id),
            ),
        };
        if is_written {
            write(&self.row(finished, kind, counter.function, measure));
        }
    }
}
