//! Whether one change is large enough for a row.

use super::options::RowOptions;

/// What a row counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Metric<'a> {
    Blocks,
    Instructions,
    Functions,
    Memory,
    Stack,
    /// `inst_` and an opcode.
    Opcode(&'a str),
    Other(&'a str),
}

impl<'a> Metric<'a> {
    /// For the rows that Swift wrote itself.
    pub(super) fn named(name: &'a str) -> Self {
        let plain = [Self::Blocks, Self::Instructions, Self::Functions, Self::Memory];
        let other = if name.starts_with(OPCODE_PREFIX) { Self::Opcode } else { Self::Other };
        plain.into_iter().find(|metric| metric.name() == name).unwrap_or(other(name))
    }

    /// The text of the `counter` column.
    pub(super) fn name(self) -> &'a str {
        match self {
            Self::Blocks => "block",
            Self::Instructions => "inst",
            Self::Functions => "functions",
            Self::Memory => "memory",
            Self::Stack => "stack",
            Self::Opcode(name) | Self::Other(name) => name,
        }
    }
}

pub(super) const OPCODE_PREFIX: &str = "inst_";

/// A metric with its value before and after a pass.
pub(super) type Measure<'a> = (Metric<'a>, u64, u64);

pub(super) fn percent(old: u64, new: u64) -> f64 {
    match old {
        0 => 0.0,
        _ => 100.0 * (new as f64 - old as f64) / old as f64,
    }
}

/// Swift divides first, so for it 7 of 100 is a little more than 7%. Its figures are signed.
pub(super) fn swift_percent(old: u64, new: u64) -> f64 {
    match (old as i64 as f64, new as i64 as f64) {
        (0.0, _) => 0.0,
        (old, new) => 100.0 * ((new - old) / old),
    }
}

impl RowOptions {
    fn exceeds(&self, old: u64, new: u64, threshold: f64) -> bool {
        let delta = if self.swift_compat { swift_percent(old, new) } else { percent(old, new) };
        delta.abs() > threshold
    }

    #[inline]
    pub(super) fn exceeds_function_threshold(&self, (metric, old, new): Measure) -> bool {
        if !self.functions || old == new {
            return false;
        }
        let limits = &self.thresholds;
        let (threshold, minimum, absolute) = match metric {
            Metric::Blocks => (limits.function_blocks, limits.function_min_blocks, 0),
            _ => (
                limits.function_instructions,
                limits.function_min_instructions,
                limits.function_absolute,
            ),
        };
        self.dump_all
            || (old > minimum && self.exceeds(old, new, threshold))
            || (absolute > 0 && old.abs_diff(new) >= absolute)
    }

    #[inline]
    pub(super) fn exceeds_module_threshold(&self, (metric, old, new): Measure) -> bool {
        if !self.modules || old == new {
            return false;
        }
        let limits = &self.thresholds;
        let exceeds = |threshold| self.exceeds(old, new, threshold);
        match metric {
            Metric::Blocks => self.dump_all || exceeds(limits.module_blocks),
            Metric::Instructions | Metric::Stack => {
                self.dump_all || exceeds(limits.module_instructions)
            }
            Metric::Functions => self.dump_all || exceeds(limits.module_functions),
            Metric::Memory if self.dump_all => {
                old == 0
                    || exceeds(limits.memory_under_dump_all)
                    || (self.swift_compat && exceeds(limits.memory))
            }
            Metric::Memory => exceeds(limits.memory),
            Metric::Opcode(name) => self.opcodes.includes(&name[OPCODE_PREFIX.len()..]),
            Metric::Other(_) => self.dump_all,
        }
    }
}
