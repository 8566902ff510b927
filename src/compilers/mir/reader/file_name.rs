//! What the name of a dump file tells: `BODY.PHASE-NUMBER.PASS.before.mir`.

/// MIR's phases in order. Each has two indices for file names: the one since rustc split the index
/// into dialect and phase, and the one before.
const PHASES: [(&str, [&str; 2]); 6] = [
    ("built", ["1-1", "001"]),
    ("analysis", ["2-1", "002"]),
    ("analysis-post-cleanup", ["2-2", "003"]),
    ("runtime", ["3-1", "004"]),
    ("runtime-post-cleanup", ["3-2", "005"]),
    ("runtime-optimized", ["3-3", "006"]),
];

/// The passes that only shims go through in the first phase.
const SHIM_PASSES: &str = "MentionedItems AddMovesForPackedDrops Derefer RemoveNoopLandingPads \
    SimplifyCfg-make_shim InstSimplify-before-inline ForceInline AbortUnwindingCalls AddCallGuards";

/// The longest name that a file system takes. rustc silently skips a file with a longer name.
pub const MAX_NAME_BYTES: usize = 255;
/// What follows the body's name in the shortest file name, and in the longest.
pub const SHORTEST_ENDING: &str = ".1-1-000.built.after.mir";
pub const LONGEST_ENDING: &str = ".3-2-009.SimplifyCfg-after-unreachable-enum-branching.before.mir";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Phase(usize);

impl Phase {
    pub fn name(self) -> &'static str {
        PHASES[self.0].0
    }
}

/// Where a dump stands in the life of its body.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub phase: Phase,
    pub number: u32,
    pub is_after: bool,
    pub pass: String,
}

impl Position {
    pub fn is_of_shim(&self) -> bool {
        self.phase == Phase(0) && SHIM_PASSES.split_whitespace().any(|pass| pass == self.pass)
    }
}

/// The body and the position, or `None` for a file that is no part of a body's history.
pub fn parse(name: &str) -> Option<(&str, Position)> {
    let mut parts = name.strip_suffix(".mir")?.rsplitn(4, '.');
    let (side, pass, place, body) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    let (phase, number) = place.rsplit_once('-')?;
    // No pass runs in the last phase, and a function's shims overwrite the dump that opens it.
    let phase = PHASES[..PHASES.len() - 1].iter().position(|entry| entry.1.contains(&phase))?;
    let position = Position {
        phase: Phase(phase),
        number: number.parse().ok()?,
        is_after: side == "after",
        pass: pass.to_owned(),
    };
    // macOS leaves a `._NAME` beside each file that it archives.
    (["before", "after"].contains(&side) && !body.starts_with("._")).then_some((body, position))
}

/// A body's crate, its path with `-` between the parts, and the type that it drops if it is glue.
pub fn split_body(body: &str) -> (&str, &str, Option<&str>) {
    let mut parts = body.splitn(3, '.');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default(), parts.next())
}

/// The body out of which a constant was promoted.
pub fn promoted_from(body: &str) -> Option<&str> {
    Some(body.strip_suffix(']')?.rsplit_once("-promoted[")?.0)
}
