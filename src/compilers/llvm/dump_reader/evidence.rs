//! What a log reveals about the flags that made it, and so about what it may leave out.

use super::banner::{Banner, Dialect, Kind};
use super::passes::Role;

/// A log of this many passes or fewer, one of which runs twice in a row, shows only chosen ones.
const FEW_PASSES: usize = 4;

#[derive(Default)]
pub struct Evidence {
    /// The log comes from `-print-changed`, which also names the passes that it prints nothing for.
    pub lists_unchanged: bool,
    /// Each pass has a line at its start.
    pub announces_passes: bool,
    /// The log comes from the new pass manager, so legacy banners belong to the back end.
    pub is_modern: bool,
    pub reached_back_end: bool,
    pub shows_functions: bool,
    pub filters_functions: bool,
    /// The log's first dump follows a pass that may have changed something.
    pub lacks_input: bool,
    pub repeats_a_pass: bool,
    shows_idle_passes: bool,
    is_legacy: bool,
    is_commented: bool,
}

/// What the reader of a module's rows should know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    SelectedPasses,
    MayLackPasses,
    FilteredFunctions,
    NoInput,
    Unattributed,
    UnseenChanges,
}

impl Evidence {
    pub fn note(&mut self, banner: &Banner, role: Role) {
        self.is_legacy |= banner.dialect == Dialect::Legacy;
        self.is_modern |= banner.dialect != Dialect::Legacy;
        self.is_commented |= banner.dialect == Dialect::Commented;
        self.shows_idle_passes |= role == Role::Idle;
        self.announces_passes |= banner.kind == Kind::Running;
        self.lists_unchanged |=
            matches!(banner.kind, Kind::Unchanged | Kind::NotShown | Kind::Invalidated);
    }

    pub fn lists_every_pass(&self) -> bool {
        self.lists_unchanged || self.announces_passes || self.shows_idle_passes
    }

    /// Whether the log may come from `-print-changed=quiet`, which names only the passes that it
    /// prints a dump for.
    pub fn may_be_quiet(&self) -> bool {
        !self.lists_every_pass() && !self.is_commented && !self.is_legacy
    }

    /// Neither `-print-changed=quiet` nor the legacy pass manager mentions a pass that destroyed
    /// its loop.
    pub fn may_hide_loop_passes(&self) -> bool {
        self.is_legacy || self.may_be_quiet()
    }

    pub fn caveats(&self, distinct_passes: usize) -> Vec<Caveat> {
        let is_selected =
            !self.lists_every_pass() && self.repeats_a_pass && distinct_passes <= FEW_PASSES;
        let may_lack_passes = !self.lists_every_pass() && !is_selected;
        let all = [
            (is_selected, Caveat::SelectedPasses),
            (may_lack_passes, Caveat::MayLackPasses),
            (self.filters_functions, Caveat::FilteredFunctions),
            (self.lacks_input, Caveat::NoInput),
        ];
        all.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat)).collect()
    }
}

impl Caveat {
    /// Continues a sentence that starts with the log's name.
    pub fn text(self) -> &'static str {
        match self {
            Self::SelectedPasses => {
                "shows only chosen passes, as -print-after=PASS does, so a change between two of \
                 its dumps is (unattributed)"
            }
            Self::MayLackPasses => {
                "does not list the passes that changed nothing. If it leaves out others too, as \
                 -print-after=PASS does, their changes land on the next pass that it shows"
            }
            Self::FilteredFunctions => {
                "shows only some functions, as -filter-print-funcs does; totals cover only those"
            }
            Self::NoInput => {
                "does not show the IR before its first pass, so (input) is the first size it shows"
            }
            Self::Unattributed => {
                "does not show which pass made some changes, which are (unattributed)"
            }
            Self::UnseenChanges => {
                "does not show some functions after the last pass that may have changed them, so \
                 their final sizes may be out of date"
            }
        }
    }
}
