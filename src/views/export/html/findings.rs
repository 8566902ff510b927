//! The few things with which the report leads, each with the command to run next.

use serde::Serialize;

use crate::artifacts::contents::Kind;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, Row};
use crate::model::function::FRONT_END;
use crate::model::summary::Summary;
use crate::model::time::account::TimeAccount;
use crate::support::figures::{change, count, counted};
use crate::support::message::shell_line;
use crate::support::shorten;
use crate::views::retained::NamedKeeper;
use crate::views::time::lead;
use crate::views::{byte_tables, phrases, regions};

const NAME_CHARS: usize = 70;
/// A finding about bytes concerns at least one part in so many of the program.
const LEAST_PART: u64 = 50;

#[derive(Serialize)]
pub struct Finding {
    pub text: String,
    pub command: String,
}

pub struct Findings<'a> {
    /// The report's input, as the user named it.
    input: &'a str,
    pub all: Vec<Finding>,
}

fn short(name: &str) -> String {
    shorten::fitted(name, NAME_CHARS)
}

impl<'a> Findings<'a> {
    pub fn new(input: &'a str) -> Self {
        Self { input, all: Vec::new() }
    }

    fn add(&mut self, text: String, subcommand: &str, arguments: &[&str]) {
        let words =
            ["passdelta", subcommand, self.input].into_iter().chain(arguments.iter().copied());
        self.all.push(Finding { text, command: shell_line(words) });
    }

    pub fn add_bytes(&mut self, programs: &Programs, keepers: &[NamedKeeper]) {
        let whole = programs.bytes().total();
        let amount = |bytes: u64| {
            format!("{} ({})", counted(bytes, "byte"), byte_tables::share(bytes, whole))
        };
        let is_large = |row: &&Row| row.bytes.total() >= whole / LEAST_PART;
        for overflow in regions::overflows(programs.recording) {
            self.add(overflow, "advise", &["--patch", "fit.patch"]);
        }
        if let Some(keeper) = keepers.first().filter(|keeper| keeper.bytes >= whole / LEAST_PART) {
            let about = if keeper.is_estimate { "about " } else { "" };
            let (from, to) = (short(&keeper.from), short(&keeper.to));
            let text = format!(
                "The reference from {from} to {to} keeps {about}{} of code that is not yours.",
                amount(keeper.bytes)
            );
            self.add(text, "why", &[&keeper.to]);
        }
        let symbols = programs.rows(Key::Symbol);
        let grown = symbols.iter().take_while(is_large).find_map(|row| {
            Some((
                row,
                row.symbol()?,
                row.blame.as_ref().filter(|blame| *blame.pass != *FRONT_END)?,
            ))
        });
        if let Some((row, symbol, blame)) = grown {
            let text = format!(
                "{} has {}. The pass that added most to it is {}, with {} instructions.",
                short(&row.name()),
                amount(row.bytes.total()),
                blame.pass,
                change(blame.net)
            );
            self.add(text, "show", &[&symbol.name]);
        }
        let generics = programs.rows(Key::Generic);
        if let Some(row) =
            generics.iter().take_while(is_large).find(|row| row.copies(Kind::Code) > 2)
        {
            let text = format!(
                "{} is there in {} copies, with {} in all.",
                short(&row.name()),
                count(row.copies(Kind::Code)),
                amount(row.bytes.total())
            );
            self.add(text, "size", &["--by", "generic"]);
        }
    }

    /// For an input that has no bytes.
    pub fn add_growth(&mut self, summary: &Summary) {
        let grown = summary.units.first().and_then(|unit| unit.functions.first());
        if let Some((function, growth)) =
            grown.and_then(|function| Some((function, function.leading_pass()?)))
        {
            let (start, end) = (count(function.size.start), count(function.size.end));
            let text = format!(
                "{} grew from {start} to {end} instructions, most by {}.",
                short(&function.name.full),
                phrases::growth(growth)
            );
            self.add(text, "show", &[&function.symbol]);
        }
    }

    pub fn add_time(&mut self, account: &TimeAccount, has_bytes: bool) {
        let Some(whole) = &account.build else { return };
        let dominant = lead::dominant(whole, &account.rankings);
        if dominant.is_front_end {
            self.add(dominant.sentences, "time", &["--inside"]);
        } else if has_bytes {
            self.add(dominant.sentences, "advise", &["--for", "time"]);
        } else {
            self.add(dominant.sentences, "time", &[]);
        }
        if has_bytes && self.all.iter().all(|finding| !finding.command.contains("--patch")) {
            let text = "To get a patch and settings whose savings in bytes are measured, let passdelta build again.";
            self.add(text.into(), "advise", &["--patch", "small.patch"]);
        }
    }
}
