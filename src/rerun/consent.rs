//! A compile can run any code, so one that was recorded elsewhere runs only if the user agrees.

use std::io;

use anyhow::{Result, ensure};
use passdelta::engine::module_info::ModuleInfo;

use super::task::Task;
use crate::compilers::invocation::Invocation;
use crate::recording::secret::Secret;
use crate::support::message::{self, printable};

/// Shows the command, and asks unless this user has signed it or has said yes already.
pub fn obtain(
    compile: &Invocation,
    info: &ModuleInfo,
    secret: &Secret,
    has_agreed: bool,
) -> Result<()> {
    announce(compile);
    if has_agreed || secret.has_signed(info) { Ok(()) } else { ask_permission() }
}

/// The same for the tasks of a build, of which only the unsigned ones are shown.
pub fn obtain_for_all<'t>(
    tasks: impl IntoIterator<Item = &'t Task<'t>>,
    secret: &Secret,
    has_agreed: bool,
) -> Result<()> {
    let is_unsigned = |task: &&Task| task.obstacle.is_none() && !secret.has_signed(&task.facts);
    let unsigned: Vec<_> =
        tasks.into_iter().filter(|task| !has_agreed && is_unsigned(task)).collect();
    for task in &unsigned {
        announce(&task.invocation);
    }
    if unsigned.is_empty() { Ok(()) } else { ask_permission() }
}

fn announce(compile: &Invocation) {
    let variables = compile
        .public_variables
        .iter()
        .map(|(name, value)| format!("{name}={} ", message::shell_line([value.as_str()])));
    let words: Vec<_> = compile.words.iter().map(|word| word.to_string_lossy()).collect();
    // Everything that will run is shown whole, including a program that differs from its name.
    let text = format!(
        "{}{}",
        variables.collect::<String>(),
        message::shell_line(words.iter().map(|word| &**word))
    );
    let place = format!("{} in {}", compile.program.display(), compile.directory.display());
    let whole = |text| printable(text, usize::MAX);
    message::note(format_args!("running {}:\n  {}", whole(&place), whole(&text)));
}

fn ask_permission() -> Result<()> {
    message::note(
        "this recording was not made by this user on this machine, and a compile can run any \
         code. Run the command above? [y/N]",
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let agrees = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    ensure!(agrees, "nothing was run; if you trust the command, answer y or pass --yes");
    Ok(())
}
