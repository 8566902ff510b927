//! The flags that are generated from the table of captures.

use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::engine::capture::{Capture, Flag};

/// The captures whose flags were given.
#[derive(Clone, Debug)]
pub(crate) struct TableFlags(pub Vec<Capture>);

fn arguments() -> impl Iterator<Item = (Capture, Arg)> {
    Capture::ALL.iter().filter_map(|&capture| {
        let Flag::Generated { id, long, help } = capture.flag() else { return None };
        let argument = Arg::new(id).long(long.trim_start_matches('-')).action(ArgAction::SetTrue);
        Some((capture, argument.help(help).help_heading("Tables")))
    })
}

impl clap::Args for TableFlags {
    fn augment_args(command: Command) -> Command {
        command.args(arguments().map(|(_, argument)| argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for TableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = arguments().filter(|(_, flag)| matches.get_flag(flag.get_id().as_str()));
        Ok(Self(given.map(|(capture, _)| capture).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
