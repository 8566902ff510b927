//! The flags and subcommands, as clap parses them and prints them in `--help`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use passdelta::StatsFlags;

use crate::compilers::registry;
use crate::model::gate::Limit;
use crate::support::programs;

const RECORDING: &str = "Recording";

/// Tells which optimizer pass grew, shrank or slowed your code.
///
/// With no flag that selects rows, prints the summary.
#[derive(Parser)]
#[command(
    name = "passdelta",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    override_usage = "passdelta [FLAGS] -- COMMAND...\n       passdelta [FLAGS] INPUT...\n       passdelta SUBCOMMAND ...",
    after_help = "Example:\n  passdelta --stats-modules --stats-functions --stats-output-file stats.csv -- cargo build --release"
)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Option<Subcommands>,
    /// A recording, a source file, a program, a saved LLVM or MIR dump, Swift's CSV, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "command", conflicts_with = "command")]
    pub inputs: Vec<PathBuf>,
    /// A compiler or a whole build to run
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub stats: StatsFlags,
    /// Also write each function's bytes in the program
    #[arg(long, conflicts_with = "swift_compat", help_heading = "Rows")]
    pub stats_bytes: bool,
    /// Write only the rows of modules that count this kind of instruction
    #[arg(long, value_name = "NAME", value_parser = unit_names(), help_heading = "Rows")]
    pub stats_only_unit: Option<String>,
    /// Keep the recording in this folder
    #[arg(long, value_name = "DIR", help_heading = RECORDING)]
    pub record: Option<PathBuf>,
    /// Add to that recording and print nothing: for a wrapper that a build calls as its compiler
    #[arg(long, requires_all = ["record", "command"], conflicts_with = "stats_output_file",
        help_heading = RECORDING)]
    pub append: bool,
    /// Run an incremental build, keep the traces of what it leaves alone, and print what changed
    #[arg(long, requires_all = ["record", "command"], conflicts_with_all = ["append", "binary"], help_heading = RECORDING)]
    pub update: bool,
    /// Recount everything after every pass, and fail on any difference from the cache
    #[arg(long, help_heading = RECORDING)]
    pub verify: bool,
    #[command(flatten)]
    pub recording: RecordFlags,
}

/// Flags that matter when a compiler is run.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct RecordFlags {
    /// How to observe an LLVM compiler [default: the probe if it can be built]
    #[arg(long, help_heading = RECORDING)]
    pub route: Option<RouteName>,
    /// Treat this executable as an LLVM tool, whatever its name
    #[arg(long, value_name = "PATH", value_parser = executable, help_heading = RECORDING)]
    pub compiler: Vec<PathBuf>,
    /// Measure this program, library or object [default: all that the build linked or left]
    #[arg(long, value_name = "FILE", help_heading = RECORDING)]
    pub binary: Vec<PathBuf>,
    /// Also record LLVM's machine passes
    #[arg(long, help_heading = RECORDING)]
    pub backend: bool,
    /// Also record rustc's MIR passes
    #[arg(long, help_heading = RECORDING)]
    pub mir: bool,
    /// Measure each loop pass alone, however many loops a function has
    #[arg(long, help_heading = RECORDING)]
    pub no_merge_loop_passes: bool,
    /// Do not interrupt compilers with a timer's signal; machine passes then have no times
    #[arg(long, help_heading = RECORDING)]
    pub no_sampling: bool,
    /// Stop the build after this long, keep what was recorded, and name the running pass. Where a
    /// subcommand builds again, the limit for each command
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true,
        help_heading = RECORDING)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RouteName {
    Probe,
    Dump,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableName {
    Passes,
    Attributes,
    Inlining,
    Constants,
    Variables,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeyName {
    Symbol,
    Section,
    Crate,
    File,
    Generic,
    Source,
    Inlined,
    Line,
    Retained,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FigureName {
    Bytes,
    Ram,
    Stack,
    File,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AimName {
    Size,
    Time,
}

#[derive(Args)]
pub struct Input {
    /// A recording, a source file, a program, a saved dump or Swift's CSV
    pub input: PathBuf,
    #[command(flatten)]
    pub recording: RecordFlags,
}

#[derive(Args)]
pub struct Function {
    /// Its symbol, its demangled name, or a part of either
    pub function: String,
    /// Look only in modules whose name contains this text
    #[arg(long, value_name = "TEXT")]
    pub module: Option<String>,
}

#[derive(Args)]
pub struct RerunFlags {
    /// Run the build without asking, even if the recording was made elsewhere
    #[arg(long)]
    pub yes: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// List this many lines in each table
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

#[derive(Clone)]
pub struct Words(pub Vec<String>);

#[derive(Subcommand)]
pub enum Subcommands {
    /// Which passes and functions grew, shrank and took the time
    Summary {
        #[command(flatten)]
        input: Input,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// List this many lines in each table
        #[arg(long, value_name = "N")]
        top: Option<usize>,
    },
    /// What the bytes of the program are, and which pass put them there
    Size {
        #[command(flatten)]
        input: Input,
        /// What to measure
        #[arg(long, value_name = "FIGURE", default_value = "bytes")]
        of: FigureName,
        /// What to group by; source, inlined and line need debug info [default: symbol, or section for a file]
        #[arg(long, value_name = "KEY")]
        by: Option<KeyName>,
        /// Give the deepest stack from this function, such as a task
        #[arg(long, value_name = "FUNCTION")]
        from: Vec<String>,
        /// List only the names, crates or files that have this text
        #[arg(long, value_name = "TEXT")]
        only: Option<String>,
        /// List this many rows
        #[arg(long, value_name = "N")]
        top: Option<usize>,
        /// Print CSV
        #[arg(long)]
        csv: bool,
    },
    /// Why something is in the program, and what cutting it would free
    Why {
        #[command(flatten)]
        input: Input,
        /// A function, variable, generic, crate, archive or file
        name: String,
        #[command(flatten)]
        answer: RerunFlags,
    },
    /// Where the build's time went: phases, files, passes, functions and generics
    Time {
        #[command(flatten)]
        input: Input,
        /// Run the slowest compiles again with their own timers, to name headers, templates and items
        #[arg(long)]
        inside: bool,
        #[command(flatten)]
        answer: RerunFlags,
    },
    /// One function, pass by pass, and the bytes of what was inlined into it
    Show {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        function: Function,
    },
    /// The IR before and after one change; runs that compile again
    Explain {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        function: Function,
        /// The change to show [default: the function's largest growth]
        #[arg(long, value_name = "N")]
        pass_number: Option<u64>,
        /// Show this pass's largest change
        #[arg(long, value_name = "NAME", conflicts_with = "pass_number")]
        pass: Option<String>,
        /// Print all of a long diff
        #[arg(long)]
        full: bool,
        /// Save only the function as it was before the pass
        #[arg(long, value_name = "FILE", conflicts_with = "save_before")]
        save_function: Option<PathBuf>,
        /// Save the module as it was before the pass, as a reproducer for opt
        #[arg(long, value_name = "FILE")]
        save_before: Option<PathBuf>,
        /// Run the compile without asking, even if the recording was made elsewhere
        #[arg(long)]
        yes: bool,
    },
    /// Build again with a change, in a temporary folder, and compare bytes and time
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Try {
        #[command(flatten)]
        input: Input,
        /// Skip a pass everywhere, or in one function
        #[arg(long, value_name = "PASS[:FUNCTION]", group = "change")]
        skip: Vec<String>,
        /// Give a function the attribute that stops its inlining
        #[arg(long, value_name = "FUNCTION", group = "change")]
        noinline: Vec<String>,
        /// Cut off a function's body, to measure all that only it needs
        #[arg(long, value_name = "FUNCTION", group = "change")]
        without: Vec<String>,
        /// Skip in turn each pass that added code, and print what it costs in bytes
        #[arg(long, group = "change", conflicts_with_all = ["skip", "noinline", "without", "flags", "setting"])]
        each_pass: bool,
        /// Add these flags to each compile and link
        #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = words, group = "change")]
        flags: Vec<Words>,
        /// Take a setting as advise prints it: flags, or a line of the cargo profile such as lto="fat"
        #[arg(long, value_name = "SETTING", allow_hyphen_values = true, group = "change")]
        setting: Vec<String>,
        #[command(flatten)]
        answer: RerunFlags,
    },
    /// Find a patch and settings that make the program smaller or its build faster, by building it again
    Advise {
        #[command(flatten)]
        input: Input,
        /// What to cut: the program's size, or the build's time
        #[arg(long = "for", value_name = "AIM", default_value = "size")]
        aim: AimName,
        /// Search for about this long [default: as long as 30 builds, and at least a minute]
        #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
        budget: Option<Duration>,
        /// A shell command that runs the program, to find its hot code and to judge each change
        #[arg(long, value_name = "COMMAND")]
        bench: Option<String>,
        /// How much slower that command may get
        #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = percent, allow_negative_numbers = true, requires = "bench")]
        max_slowdown: f64,
        /// Find the smallest change that brings the program down to this size
        #[arg(long, value_name = "BYTES")]
        goal: Option<u64>,
        /// Write the edits and any changes to Cargo.toml as a unified diff, for patch -p1 in this folder
        #[arg(long, value_name = "FILE")]
        patch: Option<PathBuf>,
        /// Leave alone the functions that match this
        #[arg(long, value_name = "FUNCTION")]
        keep: Vec<String>,
        /// Spend all the time on edits to the source
        #[arg(long)]
        no_settings: bool,
        #[command(flatten)]
        answer: RerunFlags,
    },
    /// Tables of passes, attributes, inlining, constants or lost variables
    Counters {
        #[command(flatten)]
        input: Input,
        /// Which table to print
        #[arg(long, default_value = "passes")]
        table: TableName,
        /// Print CSV
        #[arg(long)]
        csv: bool,
        #[command(flatten)]
        stats: Box<StatsFlags>,
    },
    /// Compare two recordings
    Diff {
        /// The recording to compare with
        old: PathBuf,
        /// The recording to judge
        new: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print Markdown, for a pull request comment
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        /// Also write the comparison as a page
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
        /// Exit with status 3 if the final instruction count grew by more than this
        #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
        fail_on_growth: Option<f64>,
        /// Exit with status 3 if the bytes grew by more than this: a percentage such as 2%, or a number
        #[arg(long, value_name = "LIMIT", value_parser = byte_limit, allow_negative_numbers = true)]
        fail_on_byte_growth: Option<Limit>,
        /// The same for data and zero-filled memory
        #[arg(long, value_name = "LIMIT", value_parser = byte_limit, allow_negative_numbers = true)]
        fail_on_ram_growth: Option<Limit>,
        /// The same for any one stack frame
        #[arg(long, value_name = "LIMIT", value_parser = byte_limit, allow_negative_numbers = true)]
        fail_on_stack_growth: Option<Limit>,
        /// Exit with status 3 if any code or data differs, addresses aside
        #[arg(long)]
        fail_on_change: bool,
        /// Check the largest causes by compiling both sides again, and list the optimizations that stopped or started
        #[arg(long)]
        confirm: bool,
        /// Run the builds without asking, even if a recording was made elsewhere
        #[arg(long, requires = "confirm")]
        yes: bool,
        /// List this many lines in each table
        #[arg(long, value_name = "N")]
        top: Option<usize>,
        #[command(flatten)]
        recording: RecordFlags,
    },
    /// Write a report: .html, .xlsx, .sqlite, or .json for Perfetto
    Export {
        #[command(flatten)]
        input: Input,
        /// The file to write; its extension chooses the format
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        stats: Box<StatsFlags>,
    },
    /// Which compilers are here, by which route, and what to install
    Doctor,
    /// Print a script that completes passdelta's flags in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder, for a package
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

fn unit_names() -> PossibleValuesParser {
    PossibleValuesParser::new(registry::units().map(|unit| unit.name))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text)
        .filter(|words| !words.is_empty())
        .map(Words)
        .ok_or("give flags as a shell would take them")
}

fn executable(text: &str) -> Result<PathBuf> {
    Ok(fs::canonicalize(programs::find(text.as_ref())?)?)
}

fn percent(text: &str) -> Result<f64, &'static str> {
    StatsFlags::parse_percent(text.strip_suffix('%').unwrap_or(text))
}

fn byte_limit(text: &str) -> Result<Limit, &'static str> {
    match text.strip_suffix('%') {
        Some(number) => StatsFlags::parse_percent(number).map(Limit::Percent),
        None => text
            .parse()
            .map(Limit::Bytes)
            .or(Err("give a percentage such as 2%, or a whole number of bytes")),
    }
}
