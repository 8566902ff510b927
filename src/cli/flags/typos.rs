//! A first word that is no subcommand is an input, so clap cannot tell that it was mistyped.

use std::env;
use std::path::Path;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::syntax::Cli;

/// A short word is near only at one slip of the hand, and a longer one at two.
fn distance_if_near(word: &str, name: &str) -> Option<usize> {
    let distance = strsim::damerau_levenshtein(&word.to_lowercase(), name);
    let is_start = word.len() >= 3 && name.starts_with(word);
    (is_start || distance <= if word.len() > 4 { 2 } else { 1 }).then_some(distance)
}

pub fn exit_if_mistyped() {
    let Some(word) = env::args_os().nth(1).and_then(|word| word.into_string().ok()) else { return };
    if !word.chars().all(|c| c.is_ascii_alphabetic()) || Path::new(&word).exists() {
        return;
    }
    let mut command = Cli::command();
    let names =
        command.get_subcommands().filter(|own| !own.is_hide_set()).map(|own| own.get_name());
    let nearest = names.filter_map(|name| Some((distance_if_near(&word, name)?, name))).min();
    if let Some((_, name)) = nearest.filter(|&(_, name)| name != word) {
        let text = format!("`{word}` is neither a subcommand nor a file. Did you mean `{name}`?");
        command.error(ErrorKind::InvalidSubcommand, text).exit();
    }
}
