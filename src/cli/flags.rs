//! The command line. No other file knows clap.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use passdelta::StatsFlags;
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::Route;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Topic;

use super::inputs::{RecordOptions, Request};
use super::main_job::MainJob;
use crate::model::bytes::rows::Key;
use crate::model::gate::Limit;
use crate::rerun::confirm::ConfirmOptions;
use crate::rerun::excerpt::RunOptions;
use crate::rerun::experiment::Change;
use crate::rerun::relink::RelinkOptions;
use crate::session::settings::Settings;
use crate::support::programs;
use crate::views::{
    advise, counters, diff, explain, export, show, size, summary, time, try_change, why,
};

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
struct Cli {
    #[command(subcommand)]
    subcommand: Option<Subcommands>,
    /// A recording, a source file, a program, a saved LLVM or MIR dump, Swift's CSV, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "command", conflicts_with = "command")]
    inputs: Vec<PathBuf>,
    /// A compiler or a whole build to run
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    stats: StatsFlags,
    /// Also write each function's bytes in the program
    #[arg(long, conflicts_with = "swift_compat", help_heading = "Rows")]
    stats_bytes: bool,
    /// Keep the recording in this folder
    #[arg(long, value_name = "DIR", help_heading = RECORDING)]
    record: Option<PathBuf>,
    /// Add to that recording and print nothing: for a wrapper that a build calls as its compiler
    #[arg(long, requires_all = ["record", "command"], conflicts_with = "stats_output_file",
        help_heading = RECORDING)]
    append: bool,
    /// Run an incremental build, keep the traces of what it leaves alone, and print what changed
    #[arg(long, requires_all = ["record", "command"], conflicts_with_all = ["append", "binary"], help_heading = RECORDING)]
    update: bool,
    /// Recount everything after every pass, and fail on any difference from the cache
    #[arg(long, help_heading = RECORDING)]
    verify: bool,
    #[command(flatten)]
    recording: RecordFlags,
}

/// Flags that matter when a compiler is run.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
struct RecordFlags {
    /// How to observe an LLVM compiler [default: the probe if it can be built]
    #[arg(long, help_heading = RECORDING)]
    route: Option<RouteName>,
    /// Treat this executable as an LLVM tool, whatever its name
    #[arg(long, value_name = "PATH", value_parser = executable, help_heading = RECORDING)]
    compiler: Vec<PathBuf>,
    /// Measure this program, library or object [default: all that the build linked or left]
    #[arg(long, value_name = "FILE", help_heading = RECORDING)]
    binary: Vec<PathBuf>,
    /// Also record LLVM's machine passes
    #[arg(long, help_heading = RECORDING)]
    backend: bool,
    /// Also record rustc's MIR passes
    #[arg(long, help_heading = RECORDING)]
    mir: bool,
    /// Measure each loop pass alone, however many loops a function has
    #[arg(long, help_heading = RECORDING)]
    no_merge_loop_passes: bool,
    /// Do not interrupt compilers with a timer's signal; machine passes then have no times
    #[arg(long, help_heading = RECORDING)]
    no_sampling: bool,
    /// Stop the build after this long, keep what was recorded, and name the running pass. For try,
    /// advise and explain, the limit for each command that runs again
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true,
        help_heading = RECORDING)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RouteName {
    Probe,
    Dump,
}

#[derive(Clone, Copy, ValueEnum)]
enum TableName {
    Passes,
    Attributes,
    Inlining,
    Constants,
    Variables,
}

#[derive(Clone, Copy, ValueEnum)]
enum KeyName {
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
enum FigureName {
    Bytes,
    Ram,
    Stack,
    File,
}

#[derive(Args)]
struct Input {
    /// A recording, a source file, a program, a saved dump or Swift's CSV
    input: PathBuf,
    #[command(flatten)]
    recording: RecordFlags,
}

#[derive(Args)]
struct Function {
    /// Its symbol, its demangled name, or a part of either
    function: String,
    /// Look only in modules whose name contains this text
    #[arg(long, value_name = "TEXT")]
    module: Option<String>,
}

#[derive(Args)]
struct RerunFlags {
    /// Run the build without asking, even if the recording was made elsewhere
    #[arg(long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List this many lines in each table
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[derive(Clone)]
struct Words(Vec<String>);

#[derive(Subcommand)]
enum Subcommands {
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
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// List this many lines in each table
        #[arg(long, value_name = "N")]
        top: Option<usize>,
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
    /// Find a patch and settings that make the program smaller, by building it again
    Advise {
        #[command(flatten)]
        input: Input,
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

pub enum Action {
    MainJob(Box<MainJob>),
    View(Request, Box<View>),
    Diff { old: Box<Request>, new: Box<Request>, options: diff::Options },
    Doctor,
    Completions(Vec<u8>),
}

pub enum View {
    Summary(summary::Options),
    Size(size::Options),
    Why(why::Options),
    Time(time::Options),
    Try(try_change::Options),
    Advise(advise::Options),
    Show(show::Options),
    Explain(explain::Options),
    Counters(counters::Options),
    Export(export::Options),
}

/// Exits after `--help` or wrong usage.
pub fn parse() -> Action {
    let cli = Cli::parse();
    if let Some(subcommand) = cli.subcommand {
        if let Subcommands::Counters { stats, .. } | Subcommands::Export { stats, .. } = &subcommand
            && stats.output_file().is_some()
        {
            let advice =
                "--stats-output-file is for rows; redirect `counters`, or give `export` -o";
            Cli::command().error(clap::error::ErrorKind::ArgumentConflict, advice).exit();
        }
        return subcommand.action();
    }
    let rows = cli.stats.row_options();
    let mut captures = cli.stats.captures();
    captures.extend(cli.verify.then_some(Capture::Verify));
    let mut options = cli.recording.options(&captures, &rows.filter);
    options.settings.is_one_command = cli.append;
    Action::MainJob(Box::new(MainJob {
        command: cli.command,
        inputs: cli.inputs,
        options,
        rows,
        with_bytes: cli.stats_bytes,
        output: cli.stats.output_file().map(PathBuf::from),
        record: cli.record,
        append: cli.append,
        update: cli.update,
        verify: cli.verify,
    }))
}

impl RecordFlags {
    fn route(&self) -> Option<Route> {
        self.route.map(|name| match name {
            RouteName::Probe => Route::Probe,
            RouteName::Dump => Route::Dump,
        })
    }

    fn options(&self, captures: &[Capture], filter: &NameFilter) -> RecordOptions {
        let settings = Settings {
            route: self.route(),
            compilers: self.compiler.clone(),
            captures: captures
                .iter()
                .copied()
                .chain(self.backend.then_some(Capture::Backend))
                .collect(),
            no_merge_loop_passes: self.no_merge_loop_passes,
            no_sampling: self.no_sampling,
            mir: self.mir,
            is_one_command: false,
            is_rerun: false,
            only_function: filter.exact.clone(),
            only_functions: filter.substring.clone(),
            only_functions_regex: filter.regex.as_ref().map(ToString::to_string),
        };
        let needs_debug_info = settings.wants(Capture::Variables);
        RecordOptions {
            settings,
            timeout: self.timeout,
            binaries: self.binary.clone(),
            needs_debug_info,
        }
    }

    fn request(&self, path: PathBuf, captures: &[Capture]) -> Request {
        Request { path, options: self.options(captures, &NameFilter::default()) }
    }
}

impl Input {
    fn view(self, captures: &[Capture], view: View) -> Action {
        Action::View(self.recording.request(self.input, captures), Box::new(view))
    }
}

impl TableName {
    fn topic(self) -> Topic {
        match self {
            Self::Passes => Topic::Passes,
            Self::Attributes => Topic::Attributes,
            Self::Inlining => Topic::Inlining,
            Self::Constants => Topic::Constants,
            Self::Variables => Topic::Variables,
        }
    }
}

impl KeyName {
    fn by(self) -> size::By {
        size::By::Recorded(match self {
            Self::Symbol => Key::Symbol,
            Self::Section => Key::Section,
            Self::Crate => Key::Crate,
            Self::File => Key::File,
            Self::Generic => Key::Generic,
            Self::Source => return size::By::Source,
            Self::Inlined => return size::By::InlinedFunction,
            Self::Line => return size::By::Line,
            Self::Retained => return size::By::Retained,
        })
    }
}

impl Subcommands {
    fn action(self) -> Action {
        match self {
            Self::Summary { input, json, top } => {
                input.view(&[], View::Summary(summary::Options { json, top }))
            }
            Self::Time { input, json, top } => {
                input.view(&[], View::Time(time::Options { json, top }))
            }
            Self::Why { input, name, answer: RerunFlags { yes, json, top } } => {
                let relink = RelinkOptions { timeout: input.recording.timeout, has_agreed: yes };
                input.view(&[], View::Why(why::Options { name, json, top, relink }))
            }
            Self::Size { input, of, by, from, only, top, csv } => {
                let relink = RelinkOptions { timeout: input.recording.timeout, has_agreed: false };
                let (figure, usual_key) = match of {
                    FigureName::Bytes => (size::Figure::Bytes, KeyName::Symbol),
                    FigureName::Ram => (size::Figure::Ram, KeyName::Symbol),
                    FigureName::Stack => (size::Figure::Stack, KeyName::Symbol),
                    FigureName::File => (size::Figure::File, KeyName::Section),
                };
                let by = by.unwrap_or(usual_key);
                let options = size::Options { figure, by: by.by(), top, csv, only, from, relink };
                if let Some(conflict) = options.conflict() {
                    Cli::command().error(clap::error::ErrorKind::ArgumentConflict, conflict).exit();
                }
                let mut request = input.recording.request(input.input, &[]);
                request.options.needs_debug_info =
                    matches!(by, KeyName::Source | KeyName::Inlined | KeyName::Line);
                Action::View(request, Box::new(View::Size(options)))
            }
            Self::Show { input, function: Function { function, module } } => {
                input.view(&[], View::Show(show::Options { function, module }))
            }
            Self::Explain {
                input,
                function,
                pass_number,
                pass,
                full,
                save_function,
                save_before,
                yes,
            } => {
                let Function { function, module } = function;
                let RecordOptions { settings, timeout, .. } =
                    input.recording.options(&[], &NameFilter::default());
                let run = RunOptions { settings, timeout, has_agreed: yes };
                let (extracts, save_before) =
                    (save_function.is_some(), save_before.or(save_function));
                let options = explain::Options {
                    function,
                    module,
                    pass_number,
                    pass,
                    full,
                    extracts,
                    save_before,
                    run,
                };
                input.view(&[], View::Explain(options))
            }
            Self::Try {
                input,
                skip,
                noinline,
                without,
                each_pass,
                flags,
                setting,
                answer: RerunFlags { yes, json, top },
            } => {
                let change = Change {
                    skip,
                    noinline,
                    without,
                    flags: flags.into_iter().flat_map(|words| words.0).collect(),
                    settings: setting,
                };
                let timeout = input.recording.timeout;
                input.view(
                    &[],
                    View::Try(try_change::Options { change, each_pass, timeout, yes, json, top }),
                )
            }
            Self::Advise {
                input,
                budget,
                bench,
                max_slowdown,
                goal,
                patch,
                keep,
                no_settings,
                answer: RerunFlags { yes, json, top },
            } => {
                let (with_settings, timeout) = (!no_settings, input.recording.timeout);
                input.view(
                    &[],
                    View::Advise(advise::Options {
                        budget,
                        bench,
                        max_slowdown,
                        goal,
                        keep,
                        patch,
                        with_settings,
                        timeout,
                        yes,
                        json,
                        top,
                    }),
                )
            }
            Self::Counters { input, table, csv, stats } => {
                let (table, rows) = (table.topic(), stats.row_options());
                let options =
                    counters::Options { table, csv, filter: rows.filter, raw_text: rows.raw_text };
                input.view(table.capture().as_slice(), View::Counters(options))
            }
            Self::Export { input, output, stats } => {
                let options = export::Options { file: output, rows: stats.row_options() };
                input.view(&stats.captures(), View::Export(options))
            }
            Self::Diff {
                old,
                new,
                json,
                markdown,
                html,
                fail_on_growth,
                fail_on_byte_growth,
                fail_on_ram_growth,
                fail_on_stack_growth,
                fail_on_change,
                confirm,
                yes,
                top,
                recording,
            } => {
                let format = match (json, markdown) {
                    (true, _) => diff::Format::Json,
                    (_, true) => diff::Format::Markdown,
                    _ => diff::Format::Text,
                };
                Action::Diff {
                    old: recording.request(old, &[]).into(),
                    new: recording.request(new, &[]).into(),
                    options: diff::Options {
                        format,
                        html,
                        fail_on_growth,
                        fail_on_byte_growth,
                        fail_on_ram_growth,
                        fail_on_stack_growth,
                        fail_on_change,
                        confirm: confirm.then_some(ConfirmOptions {
                            timeout: recording.timeout,
                            has_agreed: yes,
                        }),
                        top,
                    },
                }
            }
            Self::Doctor => Action::Doctor,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "passdelta", &mut script);
                Action::Completions(script)
            }
        }
    }
}
