//! The `--stats-*` flags, for any command built on clap.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::engine::capture::Capture;
use crate::engine::rows::{NameFilter, Opcodes, RowOptions, Thresholds};
use crate::table_flags::TableFlags;

const ROWS: &str = "Rows";
const THRESHOLDS: &str = "Thresholds";
const DEFAULT: Thresholds = Thresholds::DEFAULT;

/// The `--stats-*` flags. Add them to a command with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct StatsFlags {
    /// Write a row when a pass changes the module's size
    #[arg(long, help_heading = ROWS)]
    stats_modules: bool,
    /// Write a row when a pass changes a function's size
    #[arg(long, help_heading = ROWS)]
    stats_functions: bool,
    /// Write every change, with no thresholds; implies both and --stats-history
    #[arg(long, help_heading = ROWS)]
    stats_dump_all: bool,
    /// Write rows to this file; - is standard output
    #[arg(long, value_name = "FILE", help_heading = ROWS)]
    stats_output_file: Option<PathBuf>,
    /// Follow one function: its symbol, or its demangled name without hash or parameters
    #[arg(long, value_name = "NAME", help_heading = ROWS)]
    stats_only_function: Option<String>,
    /// Follow the functions whose symbol or demangled name contains this text
    #[arg(long, value_name = "TEXT", help_heading = ROWS)]
    stats_only_functions: Option<String>,
    /// Follow the functions whose symbol or demangled name matches this regular expression
    #[arg(long, value_name = "RE", help_heading = ROWS)]
    stats_only_functions_regex: Option<Regex>,
    /// Write history rows for every function
    #[arg(long, help_heading = ROWS)]
    stats_history: bool,
    /// Count these opcodes too: names with commas between them, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = ROWS)]
    stats_only_instructions: Vec<String>,
    /// Write a row when a pass leaves debug variables without a location
    #[arg(long, help_heading = ROWS)]
    stats_lost_variables: bool,
    /// Also count the bytes of each function's fixed stack objects
    #[arg(long, conflicts_with = "swift_compat", help_heading = ROWS)]
    stats_stack: bool,
    /// Follow Swift's row rules and file syntax
    #[arg(long, help_heading = ROWS)]
    swift_compat: bool,
    /// Put no ' before text that a spreadsheet would run as a formula
    #[arg(long, help_heading = ROWS)]
    raw_text: bool,

    #[command(flatten)]
    tables: TableFlags,

    /// Change in the module's blocks that a row must exceed
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        default_value_t = DEFAULT.module_blocks, help_heading = THRESHOLDS)]
    stats_block_count_delta_threshold: f64,
    /// Change in the module's instructions that a row must exceed
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        default_value_t = DEFAULT.module_instructions, help_heading = THRESHOLDS)]
    stats_inst_count_delta_threshold: f64,
    /// Change in the module's functions that a row must exceed
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        default_value_t = DEFAULT.module_functions, help_heading = THRESHOLDS)]
    stats_function_count_delta_threshold: f64,
    /// Change in the compiler's memory that a row must exceed
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        default_value_t = DEFAULT.memory, help_heading = THRESHOLDS)]
    stats_used_memory_delta_threshold: f64,
    /// The same under --stats-dump-all
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        default_value_t = DEFAULT.memory_under_dump_all, help_heading = THRESHOLDS)]
    stats_used_memory_min_threshold: f64,
    /// Change in a function's blocks that a row must exceed [default: 200]
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        help_heading = THRESHOLDS)]
    stats_func_block_count_delta_threshold: Option<f64>,
    /// Change in a function's instructions that a row must exceed [default: 200]
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true,
        help_heading = THRESHOLDS)]
    stats_func_inst_count_delta_threshold: Option<f64>,
    /// Blocks that a function must exceed before the pass [default: 50]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true,
        help_heading = THRESHOLDS)]
    stats_func_block_count_min_threshold: Option<u64>,
    /// Instructions that a function must exceed before the pass [default: 300]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true,
        help_heading = THRESHOLDS)]
    stats_func_inst_count_min_threshold: Option<u64>,
    /// Also write a row when a function changes by this many instructions; 0 is off
    /// [default: 100, or 0 if one of the four above is given]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true,
        help_heading = THRESHOLDS)]
    stats_func_abs_threshold: Option<u64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let value = text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    value.ok_or("give a percentage of 0 or more, such as 5 or 0.25")
}

fn count(text: &str) -> Result<u64, &'static str> {
    text.parse().or(Err("give a whole number of 0 or more"))
}

#[doc(hidden)]
impl StatsFlags {
    /// Reads a percentage as the thresholds do.
    pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
        percent(text)
    }

    /// The value of `--stats-output-file`.
    pub fn output_file(&self) -> Option<&Path> {
        self.stats_output_file.as_deref()
    }

    /// The optional measurements that these flags need.
    pub fn captures(&self) -> Vec<Capture> {
        let variables = self.stats_lost_variables.then_some(Capture::Variables);
        let churn = self.stats_dump_all.then_some(Capture::Churn);
        let stack = self.stats_stack.then_some(Capture::Stack);
        variables
            .into_iter()
            .chain(stack)
            .chain(self.tables.0.iter().copied())
            .chain(churn)
            .collect()
    }

    /// The rows that these flags select.
    pub fn row_options(&self) -> RowOptions {
        let filter = NameFilter {
            exact: self.stats_only_function.clone(),
            meant_symbols: Vec::new(),
            substring: self.stats_only_functions.clone(),
            regex: self.stats_only_functions_regex.clone(),
        };
        let follows_functions = self.stats_dump_all || filter.wanted().is_some();
        let mut options = RowOptions {
            modules: self.stats_modules || self.stats_dump_all,
            functions: self.stats_functions || follows_functions,
            history: self.stats_history || follows_functions,
            lost_variables: self.stats_lost_variables,
            stack: self.stats_stack,
            dump_all: self.stats_dump_all,
            opcodes: self.opcodes(),
            filter,
            thresholds: self.thresholds(),
            raw_text: self.raw_text,
            swift_compat: self.swift_compat,
        };
        if self.swift_compat {
            options.functions =
                self.stats_functions || self.stats_dump_all || self.stats_lost_variables;
            options.history = self.stats_functions || self.stats_history;
            options.thresholds.function_absolute = 0;
            return options;
        }
        // Opcode counters appear in module and history rows only.
        options.modules |= options.opcodes != Opcodes::None && !options.selects_rows();
        options
    }

    fn opcodes(&self) -> Opcodes {
        let names = self.stats_only_instructions.iter().map(|name| name.trim().to_owned());
        Opcodes::named(names.filter(|name| !name.is_empty()).collect())
    }

    fn thresholds(&self) -> Thresholds {
        let blocks = self.stats_func_block_count_delta_threshold;
        let instructions = self.stats_func_inst_count_delta_threshold;
        let min_blocks = self.stats_func_block_count_min_threshold;
        let min_instructions = self.stats_func_inst_count_min_threshold;
        let sets_own_rule =
            blocks.or(instructions).is_some() || min_blocks.or(min_instructions).is_some();
        let default_absolute = if sets_own_rule { 0 } else { DEFAULT.function_absolute };
        Thresholds {
            module_blocks: self.stats_block_count_delta_threshold,
            module_instructions: self.stats_inst_count_delta_threshold,
            module_functions: self.stats_function_count_delta_threshold,
            memory: self.stats_used_memory_delta_threshold,
            memory_under_dump_all: self.stats_used_memory_min_threshold,
            function_blocks: blocks.unwrap_or(DEFAULT.function_blocks),
            function_instructions: instructions.unwrap_or(DEFAULT.function_instructions),
            function_min_blocks: min_blocks.unwrap_or(DEFAULT.function_min_blocks),
            function_min_instructions: min_instructions
                .unwrap_or(DEFAULT.function_min_instructions),
            function_absolute: self.stats_func_abs_threshold.unwrap_or(default_absolute),
        }
    }
}
