//! Gets the references of a program whose recording has none, by linking it again with its
//! relocations. That is needed for WebAssembly, and where the linker itself did the LTO.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::consent;
use super::plan::Plan;
use super::rebuild::{Rebuilder, Variation};
use super::sizes;
use crate::artifacts::contents::{Contents, Kind};
use crate::artifacts::measure::{self, Thoroughness};
use crate::artifacts::references::References;
use crate::model::bytes::program::Program;
use crate::model::retained::graph::references_at_hand;
use crate::native::cache::Cache;
use crate::record::bare_session::BareSession;
use crate::recording::Recording;
use crate::recording::secret::Secret;
use crate::session::settings::Settings;
use crate::session::variables;
use crate::support::message;

/// Code that has moved may be aligned differently, by up to this many bytes.
const MOST_PADDING: u64 = 128;

#[derive(Clone, Copy, Default)]
pub struct RelinkOptions {
    pub timeout: Option<Duration>,
    pub has_agreed: bool,
}

/// From the recording, from the program's own relocations, or from a new link.
pub fn references(
    recording: &Recording,
    program: &Program,
    options: RelinkOptions,
) -> Result<References> {
    if let Some(references) = references_at_hand(program)? {
        return Ok(references);
    }
    let (artifact, label) = (program.artifact, &program.artifact.label);
    let advice = "`passdelta --record DIR -- COMMAND`";
    ensure!(
        artifact.header.is_linked,
        "{label} is not linked, so nothing decides yet what stays of it; record a link that uses it"
    );
    ensure!(
        !artifact.predates_references(),
        "this recording has no references for {label}, since an earlier passdelta made it; record the build again"
    );
    let graph = recording.graph()?;
    let is_its = |part: &Option<String>| part.is_some() && *part == artifact.header.part_of;
    let Some(output) = graph.output_ids().find(|&output| is_its(&graph[output].artifact)) else {
        bail!(
            "{label} has no relocations, which show its references; record its link with {advice}, or link it with -Wl,--emit-relocs"
        );
    };
    message::note(format_args!(
        "linking {label} again in a temporary folder, to read its references"
    ));
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plan = Plan::leading_to(graph, &[output.command], &secret)?;
    let task = plan.task_of(output);
    if let Some(obstacle) = &plan[task].obstacle {
        bail!("the references of {label} cannot be read, since {} {obstacle}", plan[task].name);
    }
    consent::obtain_for_all(&plan.tasks, &secret, options.has_agreed)?;
    let mut rebuilder = Rebuilder::new(&plan, &cache, options.timeout)?;
    rebuilder.session = Some(BareSession::start(Settings::default())?);
    let variables = vec![(variables::RELOCATIONS, "1".into())];
    let variation = Variation { variables, tasks: [task].into(), ..Variation::default() };
    let built = rebuilder.build_outputs(&variation, &[output]);
    let built = built.with_context(|| format!("{label} cannot be linked with its relocations"))?;
    let file = built.file(output);
    // Keeping relocations moves sections, so the new program is matched to the old one by names.
    let contents = measure::file(&file, None, Thoroughness::BytesOnly)?.contents;
    let code = |contents: &Contents| contents.bytes().of(Kind::Code);
    if code(&contents).abs_diff(code(&program.contents)) > MOST_PADDING {
        let ran = built.ran.keys().copied().collect();
        bail!(
            "linking {label} again gives other code: {}",
            sizes::why_it_differs(&rebuilder, &ran, None)
        );
    }
    let references = References::from_program(&file, &contents)?;
    let references = references.with_context(|| {
        format!("the linker of {label} leaves no relocations that passdelta reads")
    })?;
    Ok(references.moved(&contents, &program.contents))
}
