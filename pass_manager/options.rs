//! What to measure, and where it goes.

use std::path::PathBuf;

use regex::Regex;

use crate::engine::capture::Capture;
use crate::engine::rows::{Opcodes, RowOptions};
use crate::error::Error;

/// What to measure, and where it goes. Each method does what the flag of the same name does.
///
/// Statistics are off until a method turns something on. With the feature `clap`, options also come
/// from the command line, by way of `StatsFlags`.
///
/// ```
/// use passdelta::{Options, Threshold};
///
/// let options = Options::new()
///     .functions()
///     .threshold(Threshold::FunctionAbsolute(10))
///     .output_file("stats.csv");
/// assert!(options.is_on() && !Options::new().is_on());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) rows: RowOptions,
    pub(crate) destination: Destination,
    pub(crate) recording: Option<PathBuf>,
    pub(crate) counters: bool,
    /// Names from [`capture`].
    pub(crate) captures: Vec<Capture>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Destination {
    #[default]
    Stderr,
    Stdout,
    File(PathBuf),
    Report,
}

/// How large a change must be to earn a row. See [`Options::threshold`].
///
/// A function earns a row when its change exceeds the percentage and its old count exceeds the
/// minimum, or else when it reaches [`FunctionAbsolute`](Self::FunctionAbsolute).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// Percent of the module's blocks. The default is 1.
    ModuleBlocks(f64),
    /// Percent of the module's instructions. The default is 1.
    ModuleInstructions(f64),
    /// Percent of the module's functions. The default is 1.
    ModuleFunctions(f64),
    /// Percent of the process's memory. The default is 5, or 1 under [`Options::dump_all`].
    Memory(f64),
    /// Percent of a function's blocks. The default is 200.
    FunctionBlocks(f64),
    /// Percent of a function's instructions. The default is 200.
    FunctionInstructions(f64),
    /// The minimum of a function's blocks. The default is 50.
    FunctionMinBlocks(u64),
    /// The minimum of a function's instructions. The default is 300.
    FunctionMinInstructions(u64),
    /// Instructions that a function gains or loses. The default is 100, and 0 is off.
    FunctionAbsolute(u64),
}

impl Options {
    /// Statistics off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether anything is to be measured.
    pub fn is_on(&self) -> bool {
        self.selected_rows().is_some()
            || self.recording.is_some()
            || self.counters
            || !self.captures.is_empty()
    }

    /// Writes a row when a pass changes the module's size, or the process's memory.
    pub fn modules(mut self) -> Self {
        self.rows.modules = true;
        self
    }

    /// Writes a row when a pass changes a function's size.
    pub fn functions(mut self) -> Self {
        self.rows.functions = true;
        self
    }

    /// Writes history rows: each function's size at the start and after every change.
    pub fn history(mut self) -> Self {
        self.rows.history = true;
        self
    }

    /// Writes module, function and history rows for every change, with no thresholds.
    pub fn dump_all(mut self) -> Self {
        self.rows = self.rows.with_every_change();
        self
    }

    /// Follows the function with exactly this name, with function and history rows. Wins over the
    /// other two name filters.
    pub fn only_function(mut self, name: impl Into<String>) -> Self {
        self.rows.filter.exact = Some(name.into());
        self.functions().history()
    }

    /// Follows the functions whose name contains this text.
    pub fn only_functions(mut self, text: impl Into<String>) -> Self {
        self.rows.filter.substring = Some(text.into());
        self.functions().history()
    }

    /// Follows the functions whose name matches this regular expression.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`] if it is not one.
    pub fn only_functions_regex(mut self, pattern: &str) -> Result<Self, Error> {
        let regex = Regex::new(pattern).map_err(|error| Error::InvalidOption(error.to_string()))?;
        self.rows.filter.regex = Some(regex);
        Ok(self.functions().history())
    }

    /// Gives these opcodes counters of their own in module and history rows. `all` is every one.
    pub fn only_instructions(mut self, opcodes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.rows.opcodes = Opcodes::named(opcodes.into_iter().map(Into::into).collect());
        self
    }

    /// Writes a row when a pass leaves debug variables without a location. Needs
    /// [`Ir::variables`](crate::Ir::variables).
    pub fn lost_variables(mut self) -> Self {
        self.rows.lost_variables = true;
        self.capture(Capture::Variables)
    }

    /// Adds the counter `stack` to the rows: the bytes that [`Ir::count`](crate::Ir::count) gives to
    /// [`Census::stack_object`](crate::Census::stack_object).
    pub fn stack(mut self) -> Self {
        self.rows.stack = true;
        self.capture(Capture::Stack)
    }

    /// Sets one threshold, and leaves the others as they are.
    pub fn threshold(mut self, threshold: Threshold) -> Self {
        let limits = &mut self.rows.thresholds;
        match threshold {
            Threshold::ModuleBlocks(percent) => limits.module_blocks = percent,
            Threshold::ModuleInstructions(percent) => limits.module_instructions = percent,
            Threshold::ModuleFunctions(percent) => limits.module_functions = percent,
            Threshold::Memory(percent) => {
                (limits.memory, limits.memory_under_dump_all) = (percent, percent);
            }
            Threshold::FunctionBlocks(percent) => limits.function_blocks = percent,
            Threshold::FunctionInstructions(percent) => limits.function_instructions = percent,
            Threshold::FunctionMinBlocks(count) => limits.function_min_blocks = count,
            Threshold::FunctionMinInstructions(count) => limits.function_min_instructions = count,
            Threshold::FunctionAbsolute(count) => limits.function_absolute = count,
        }
        self
    }

    /// Puts no `'` before text that a spreadsheet would run as a formula.
    pub fn raw_text(mut self) -> Self {
        self.rows.raw_text = true;
        self
    }

    /// Puts the table of passes and their [`Counter`](crate::Counter)s in the
    /// [`Report`](crate::Report).
    pub fn counters(mut self) -> Self {
        self.counters = true;
        self
    }

    /// Keeps what passes tell [`Pass::attribute`](crate::Pass::attribute), and reports its table.
    pub fn attributes(self) -> Self {
        self.capture(Capture::Attributes)
    }

    /// Keeps what passes tell [`Pass::inlined`](crate::Pass::inlined) and
    /// [`Pass::not_inlined`](crate::Pass::not_inlined), and reports their tables.
    pub fn inlining(self) -> Self {
        self.capture(Capture::Inlining)
    }

    /// Keeps what [`Analysis::constants`](crate::Analysis::constants) is given, and reports its table.
    pub fn constants(self) -> Self {
        self.capture(Capture::Constants)
    }

    /// Recounts every function after every pass, to find a pass that misreports its changes.
    pub fn verify(self) -> Self {
        self.capture(Capture::Verify)
    }

    /// Writes rows to this file instead of standard error; `-` is standard output. If no rows are
    /// selected, module and function rows are.
    ///
    /// Rows go to `FILE.partial`, which replaces the file when the compilation finishes. The file
    /// holds one compilation: [`record`](Self::record) gathers several.
    pub fn output_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.destination = match file.into() {
            file if file.as_os_str() == "-" => Destination::Stdout,
            file => Destination::File(file),
        };
        self
    }

    /// Keeps rows in memory for [`Report::rows`](crate::Report::rows) instead of writing them. If no
    /// rows are selected, module and function rows are.
    pub fn keep_rows(mut self) -> Self {
        self.destination = Destination::Report;
        self
    }

    /// Adds the compilation to the recording in this folder, which every `passdelta` subcommand
    /// reads. Threads and processes can share a folder. What it holds already stays.
    pub fn record(mut self, folder: impl Into<PathBuf>) -> Self {
        self.recording = Some(folder.into());
        self
    }

    fn capture(mut self, capture: Capture) -> Self {
        if !self.captures(capture) {
            self.captures.push(capture);
        }
        self
    }

    pub(crate) fn captures(&self, capture: Capture) -> bool {
        self.captures.contains(&capture)
    }

    /// `None` if no rows are to be written.
    pub(crate) fn selected_rows(&self) -> Option<RowOptions> {
        let (modules, functions) = if self.rows.selects_rows() {
            (self.rows.modules, self.rows.functions)
        } else if self.rows.opcodes != Opcodes::None {
            (true, false)
        } else if self.destination != Destination::Stderr {
            // Swift's rules write nothing that was not asked for.
            (!self.rows.swift_compat, !self.rows.swift_compat)
        } else {
            return None;
        };
        Some(RowOptions { modules, functions, ..self.rows.clone() })
    }
}

#[cfg(feature = "clap")]
impl From<&crate::flags::StatsFlags> for Options {
    fn from(flags: &crate::flags::StatsFlags) -> Self {
        let mut captures = flags.captures();
        // Instructions have no identity here, so their creation cannot be seen.
        captures.retain(|&capture| capture != Capture::Churn);
        let options = Self { rows: flags.row_options(), captures, ..Self::new() };
        match flags.output_file() {
            Some(file) => options.output_file(file),
            None => options,
        }
    }
}
