//! A compile can run any code, so one that was recorded elsewhere runs only if the user agrees.

use std::io;

use anyhow::{Result, ensure};
use passdelta::engine::module_info::ModuleInfo;

use crate::compilers::rerun::Compile;
use crate::native::cache::Cache;
use crate::recording::signature::Signer;
use crate::support::message::{self, printable};

/// Shows the command, and asks unless this user has signed it or has said yes already.
pub fn obtain(compile: &Compile, info: &ModuleInfo, cache: &Cache, has_agreed: bool) -> Result<()> {
    announce(compile);
    match has_agreed || Signer::of(cache.folder())?.has_signed(info) {
        true => Ok(()),
        false => ask_permission(),
    }
}

/// The same for a whole build, of which only the unsigned commands are shown.
pub fn obtain_for_all(
    commands: &[(Compile, ModuleInfo)],
    cache: &Cache,
    has_agreed: bool,
) -> Result<()> {
    let signer = Signer::of(cache.folder())?;
    let unsigned = commands.iter().filter(|(_, info)| !has_agreed && !signer.has_signed(info));
    if unsigned.map(|(compile, _)| announce(compile)).count() > 0 {
        ask_permission()
    } else {
        Ok(())
    }
}

fn announce(compile: &Compile) {
    let variables = compile
        .environment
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
