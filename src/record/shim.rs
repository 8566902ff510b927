//! The process that stands in front of each compiler of a build.
//!
//! It is this executable with a flag of its own. It decides how the compile is observed, and then
//! runs the compiler as a child, to time it. It becomes any other program.
//!
//! Whatever goes wrong here, the compile runs exactly once and keeps its own streams and status. Only
//! a link that overflows a region is done again, where it leaves no trace.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, ExitCode, ExitStatus};
use std::{env, fs, io, panic};

use super::link::ObservedLink;
use super::regions::{ALLOW_OVERLAP, RegionWatch};
use super::timed::Timed;
use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::compilers::{child, registry};
use crate::session::client::Session;
use crate::session::variables;
use crate::support::{interrupt, message, scratch, status};

pub fn main() -> ExitCode {
    let Some(mut call) = Call::from_own_arguments() else {
        return status::WRONG_USAGE.into();
    };
    let Some(session) = Session::join() else { return cannot_run(&call, &call.command().exec()) };
    let is_recorded = !session.settings.is_rerun;
    if !is_recorded && env::var_os(variables::RELOCATIONS).is_some() {
        call = registry::link_with_relocations(&call).unwrap_or(call);
    }
    if let Some(report) = env::var_os(variables::REGIONS).filter(|_| !is_recorded)
        && let Some(watch) = registry::any_link_of(&call)
            .and_then(|link| RegionWatch::start(&link, &mut call, session.folder()))
    {
        return link_again(&call, watch, report.as_ref(), &session)
            .map_or_else(|error| cannot_run(&call, &error), end_like);
    }
    let link = is_recorded.then(|| registry::link_of(&call, &session)).flatten();
    let work = is_recorded.then(|| registry::work_of(&call, link.as_ref(), &session)).flatten();
    let timed = work.map(|(call, work)| Timed::new(&call, work, &session));
    let mut link = link.map(|link| ObservedLink::new(link, &mut call, &session));
    let exit = match registry::observe(call.clone(), &session) {
        Decision::Ran(exit) => exit,
        Decision::Exec(mut command) if link.is_none() && timed.is_none() => {
            return cannot_run(&call, &command.exec());
        }
        Decision::Exec(mut command) => {
            if let Some(link) = &link {
                link.prepare(&mut command);
            }
            let running = match child::spawn(&mut command) {
                Ok(running) => running,
                Err(error) => return cannot_run(&call, &error),
            };
            if let Some(link) = &mut link {
                link.read_inputs(&session);
            }
            child::wait(running)
        }
    };
    keep_status_on_panic(exit);
    if let Some(link) = &mut link {
        link.take_regions();
    }
    let measure = || {
        if let Some(link) = link {
            link.measure(&call, exit, &session);
        }
    };
    match timed {
        Some(timed) => timed.end(exit, &session, measure),
        None => measure(),
    }
    end_like(exit)
}

/// For a link with regions in a build that runs again. There, an image that does not fit is still
/// a result.
fn link_again(
    call: &Call,
    watch: RegionWatch,
    report: &Path,
    session: &Session,
) -> io::Result<ExitStatus> {
    let link = |call: Call| match registry::observe(call, session) {
        Decision::Ran(exit) => Ok(exit),
        Decision::Exec(mut command) => child::run(&mut command),
    };
    let exit = link(call.clone());
    let regions = watch.finish();
    fs::write(report, serde_json::to_vec(&regions.all)?)?;
    match env::var_os(variables::OVERLAY) {
        Some(overlay) if regions.overflow() => {
            regions.widen_in(overlay.as_ref())?;
            link(call.with_unrecorded(vec![ALLOW_OVERLAP.into()]))
        }
        _ => exit,
    }
}

/// The compile or link has ended, so a fault in measuring its result must not fail the build.
fn keep_status_on_panic(exit: ExitStatus) {
    panic::set_hook(Box::new(move |panic| {
        if let Some(session) = Session::join() {
            session.lost(format!("a result could not be measured, as passdelta {panic}"));
        }
        scratch::remove_all();
        end_like(exit);
        process::exit(status::of_process(exit).into());
    }));
}

fn cannot_run(call: &Call, error: &io::Error) -> ExitCode {
    message::note(format_args!("error: cannot run {}: {error}", call.program.display()));
    status::FAILURE.into()
}

fn end_like(exit: ExitStatus) -> ExitCode {
    if let Some(signal) = exit.signal() {
        interrupt::die_of(signal);
    }
    status::of_process(exit).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_after_the_compile_leaves_its_status_and_messages_alone() {
        // The hook ends the process, so the test runs itself again to have one to end.
        if let Ok(code) = env::var("COMPILER_STATUS") {
            keep_status_on_panic(ExitStatus::from_raw(code.parse::<i32>().unwrap() << 8));
            panic!("while measuring");
        }
        for code in [0, 3] {
            let mut again = process::Command::new(env::current_exe().unwrap());
            again.args(["a_panic_after_the_compile", "--nocapture"]);
            let ended = again.env("COMPILER_STATUS", code.to_string()).output().unwrap();
            assert_eq!((ended.status.code(), &*ended.stderr), (Some(code), &b""[..]));
        }
    }
}
