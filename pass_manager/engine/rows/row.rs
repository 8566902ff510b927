//! One line of output.

use super::thresholds::percent;
use crate::engine::event::PassRun;

/// What a row describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    /// A change to the module that passed its threshold.
    Module,
    /// A change to a function that passed its threshold.
    Function,
    /// A function's size after any change.
    FunctionHistory,
}

impl RowKind {
    /// The text in the `kind` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Module => "module",
            Self::Function => "function",
            Self::FunctionHistory => "function_history",
        }
    }
}

/// One line of output, without its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// What the row describes.
    pub kind: RowKind,
    /// What was counted.
    pub counter: &'a str,
    /// The part of the pipeline.
    pub stage: &'a str,
    /// The pass.
    pub transform: &'a str,
    /// Its number, duration and ids.
    pub run: PassRun,
    /// The step within the pass, where Swift names one. Only its syntax has a place for it.
    pub subpass: Option<u64>,
    /// The count before the pass.
    pub old: u64,
    /// The count after it.
    pub new: u64,
    /// The mangled name; empty in module rows.
    pub symbol: &'a str,
    /// The demangled name; empty in module rows.
    pub name: &'a str,
}

impl Row<'_> {
    /// The new count less the old one.
    pub fn change(&self) -> i64 {
        self.new.wrapping_sub(self.old) as i64
    }

    /// The change as a percentage of the old count, or 0 if that is 0.
    pub fn delta(&self) -> f64 {
        percent(self.old, self.new)
    }
}
