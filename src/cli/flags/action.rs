//! Turns parsed flags into the plain options of the job that they ask for.

use std::io;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::Route;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Topic;

use super::syntax::{
    AimName, Cli, FigureName, Function, Input, KeyName, RecordFlags, RerunFlags, RouteName,
    Subcommands, TableName,
};
use super::typos;
use crate::artifacts::measure::Thoroughness;
use crate::cli::inputs::{RecordOptions, Request};
use crate::cli::main_job::MainJob;
use crate::compilers::registry;
use crate::model::bytes::rows::Key;
use crate::rerun::confirm::ConfirmOptions;
use crate::rerun::excerpt::RunOptions;
use crate::rerun::experiment::Change;
use crate::rerun::inside::InsideOptions;
use crate::rerun::relink::RelinkOptions;
use crate::session::settings::Settings;
use crate::views::{
    advise, counters, diff, explain, export, show, size, summary, time, try_change, why,
};

pub enum Action {
    MainJob(Box<MainJob>),
    View(Request, Box<View>),
    Diff { old: Box<Request>, new: Box<Request>, options: diff::Options },
    Doctor,
    Completions(Vec<u8>),
    ManPages(PathBuf),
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

pub fn write_man_pages(folder: &Path) -> io::Result<()> {
    clap_mangen::generate_to(Cli::command(), folder)
}

/// Exits after `--help` or wrong usage.
pub fn parse() -> Action {
    typos::exit_if_mistyped();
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
        only_unit: registry::units().find(|unit| Some(unit.name) == cli.stats_only_unit.as_deref()),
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
            thoroughness: Thoroughness::Everything,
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
            Self::Time { input, inside, answer: RerunFlags { yes, json, top } } => {
                let inside = inside
                    .then_some(InsideOptions { timeout: input.recording.timeout, has_agreed: yes });
                input.view(&[], View::Time(time::Options { json, top, inside }))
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
                if !figure.needs_frames() {
                    request.options.thoroughness = Thoroughness::BytesOnly;
                }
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
                aim,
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
                        aim: match aim {
                            AimName::Size => advise::Aim::Size,
                            AimName::Time => advise::Aim::Time,
                        },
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
                let options = export::Options {
                    input: input.input.clone(),
                    file: output,
                    rows: stats.row_options(),
                };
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
                let inputs = [old.clone(), new.clone()];
                Action::Diff {
                    old: recording.request(old, &[]).into(),
                    new: recording.request(new, &[]).into(),
                    options: diff::Options {
                        inputs,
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
            Self::ManPages { folder } => Action::ManPages(folder),
            Self::Doctor => Action::Doctor,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "passdelta", &mut script);
                Action::Completions(script)
            }
        }
    }
}
