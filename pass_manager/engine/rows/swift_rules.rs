//! Picks rows from those that Swift wrote itself.

use super::row::{Row, RowKind};
use super::rules::Rules;
use super::swift::{change, unwrapped};
use super::thresholds::{Measure, Metric, OPCODE_PREFIX};
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::{Counter, INPUT, PassRun};
use crate::engine::tracker::Step;

impl Rules {
    /// The rows that Swift would have written with these options.
    pub(super) fn swift_rows(&mut self, step: &Step, write: &mut dyn FnMut(&Row)) {
        let Some([number, duration, subpass @ ..]) =
            step.counters_of(CounterKind::SwiftRun).next().map(|run| &run.values[..])
        else {
            return;
        };
        let run = PassRun { number: *number as u64, duration: Some(*duration as u64), ..step.run };
        let subpass = subpass.first().map(|&number| number as u64);
        let write = &mut |row: &Row| write(&Row { run, subpass, ..*row });
        for counter in step.counters {
            match (step.names.kind_of(counter), counter.values.first()) {
                (Some(CounterKind::SwiftHistory), _) => self.swift_history(step, counter, write),
                (Some(CounterKind::SwiftChange), _) => {
                    if let Some(measure) = change(step, counter) {
                        self.swift_change(step, counter, measure, write);
                    }
                }
                (Some(kind), Some(&count))
                    if self.options.lost_variables
                        && CounterKind::VARIABLES.contains(&kind)
                        && counter.function.is_some_and(|id| self.is_selected(step.names, id)) =>
                {
                    let measure = (Metric::Other(kind.name()), 0, count as u64);
                    write(&self.row(step, RowKind::Function, counter.function, measure));
                }
                _ => {}
            }
        }
    }

    /// The rows of a filtered file that its snapshots cannot give.
    pub(super) fn converted_rows(&mut self, step: &Step, write: &mut dyn FnMut(&Row)) {
        let is_recount = step.counters_of(CounterKind::SwiftRun).any(|run| !run.keys.is_empty());
        // A module has one baseline, and a recount is no pass's change.
        if is_recount && !(step.run.number == 1 && self.options.dump_all) {
            return;
        }
        let baseline = PassRun { number: 0, duration: None, ..step.run };
        let write = &mut |row: &Row| match is_recount {
            true => write(&Row { transform: INPUT, run: baseline, ..*row }),
            false => write(row),
        };
        let has_history = step.counters_of(CounterKind::SwiftHistory).next().is_some();
        for counter in step
            .counters_of(CounterKind::SwiftChange)
            .filter(|counter| counter.function.is_none() || !has_history)
        {
            if let Some((metric, old, new)) = change(step, counter) {
                let measure = (metric, unwrapped(old as i64), unwrapped(new as i64));
                self.swift_change(step, counter, measure, write);
            }
        }
    }

    fn swift_history(&mut self, step: &Step, counter: &Counter, write: &mut dyn FnMut(&Row)) {
        if !counter.function.is_some_and(|id| self.has_history(step.names, id)) {
            return;
        }
        for (&name, &count) in counter.keys.iter().zip(&counter.values) {
            let name = step.names.text(name);
            if name
                .strip_prefix(OPCODE_PREFIX)
                .is_none_or(|opcode| self.options.opcodes.includes(opcode))
            {
                let measure = (Metric::named(name), count as u64, count as u64);
                write(&self.row(step, RowKind::FunctionHistory, counter.function, measure));
            }
        }
    }

    fn swift_change(
        &mut self,
        step: &Step,
        counter: &Counter,
        measure: Measure,
        write: &mut dyn FnMut(&Row),
    ) {
        let (kind, is_written) = match counter.function {
            None => (RowKind::Module, self.options.exceeds_module_threshold(measure)),
            Some(id) => (
                RowKind::Function,
                self.options.exceeds_function_threshold(measure)
                    && self.is_selected(step.names, id),
            ),
        };
        if is_written {
            write(&self.row(step, kind, counter.function, measure));
        }
    }
}
