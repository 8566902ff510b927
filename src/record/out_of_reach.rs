//! Explains a build that went where passdelta cannot follow. native/interposer/reach.c reports it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::session::layout::OUT_OF_REACH_FILE;
use crate::support::message::printable;

pub fn reasons(session: &Path) -> BTreeSet<String> {
    let report = fs::read(session.join(OUT_OF_REACH_FILE)).unwrap_or_default();
    let reason = |line: &str| {
        let (kind, program) = line.split_at_checked(1)?;
        let program = printable(program, 300);
        Some(match kind {
            "u" => format!(
                "{program} changed to another user, whose compilers cannot reach passdelta's \
                 private files; run passdelta as that user"
            ),
            _ => format!(
                "{program} made a sandbox in which passdelta's temporary folder is hidden; run \
                 passdelta inside the sandbox, or set TMPDIR to a folder that it shares"
            ),
        })
    };
    String::from_utf8_lossy(&report).lines().filter_map(reason).collect()
}
