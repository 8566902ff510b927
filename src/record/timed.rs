//! The shim's part in timing: it stays as the parent of a compiler or linker, and reports its end.

use std::env;
use std::path::{self, PathBuf};
use std::process::{self, ExitStatus};

use crate::compilers::call::Call;
use crate::compilers::work::Work;
use crate::compilers::{child, provenance};
use crate::recording::times::Process;
use crate::session::client::Session;
use crate::session::environment::PARENT_VARIABLE;
use crate::session::protocol::Ended;
use crate::support::real_paths::RealPaths;
use crate::support::{clock, status};

pub struct Timed {
    work: Work,
    id: u64,
    parent: Option<u64>,
    /// The command, unless it is a part of another's.
    facts: Vec<(String, String)>,
}

impl Timed {
    pub fn new(call: &Call, work: Work, session: &Session) -> Self {
        let parent = env::var(PARENT_VARIABLE).ok().and_then(|id| id.parse().ok());
        let id = clock::now() << 16 | u64::from(process::id() & 0xffff);
        // SAFETY: the shim has no other thread yet.
        unsafe { env::set_var(PARENT_VARIABLE, id.to_string()) };
        let is_step = parent.is_none() || session.is_wrapped_command();
        let facts =
            if is_step { provenance::command_facts(&call.expanded()).facts } else { Vec::new() };
        Self { work, id, parent, facts }
    }

    /// While the child runs. With cargo's pipelining an input may not be there yet.
    pub fn resolve_inputs(&mut self) {
        let (Work { inputs, are_inputs_real, .. }, mut known) =
            (&mut self.work, RealPaths::default());
        if !*are_inputs_real && let Some(real) = inputs.iter().map(|path| known.get(path)).collect()
        {
            (*inputs, *are_inputs_real) = (real, true);
        }
    }

    /// Calls `finish`, whose time is passdelta's own, before it reports.
    pub fn end(self, exit: ExitStatus, session: &Session, finish: impl FnOnce()) {
        let Self { work, id, parent, facts } = self;
        let Work { name, phase, inputs, are_inputs_real, mut outputs } = work;
        let (now, (cpu, peak_memory)) = (clock::now(), clock::usage_of_children());
        let start = child::first_start().unwrap_or(now);
        let wall = now - start;
        finish();
        let is_new = |time| session.start_time().is_ok_and(|start| time >= start);
        outputs.retain(|path| {
            path.is_file() && path.metadata().and_then(|at| at.modified()).is_ok_and(is_new)
        });
        let real = |paths: Vec<PathBuf>| {
            let mut known = RealPaths::default();
            let real = |path: PathBuf| known.get(&path).or_else(|| path::absolute(path).ok());
            paths.into_iter().filter_map(real).map(Into::into).collect()
        };
        session.ended(Ended {
            process: Process {
                name,
                id,
                parent,
                phase,
                start,
                wall,
                cpu,
                peak_memory,
                ..Process::default()
            },
            status: status::of_process(exit),
            job: session.job.get(),
            was_skipped: session.has_skipped.get(),
            overhead: clock::own_cpu(),
            inputs: match are_inputs_real {
                true => inputs.into_iter().map(Into::into).collect(),
                false => real(inputs),
            },
            outputs: real(outputs),
            alias: provenance::folder_alias(),
            facts,
        });
    }
}
