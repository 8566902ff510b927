//! rustc's MIR passes, from the files of `-Zdump-mir`: as a compile writes them, or saved.

mod filter;
mod long_names;
mod reader;
mod unstable;
pub mod watcher;

use anyhow::Result;

use super::family::{Family, UnitName};
use super::importer::{Importer, Recognition, Sample, Saved};
use crate::recording::TraceOutput;

pub const FAMILY: Family = Family {
    units: &[UnitName::new("mir", reader::UNIT)],
    routes: &[watcher::ROUTE],
    importers: &[&SavedDumps],
    opcodes: "AscribeUserType Assert Assign BackwardIncompatibleDropHint Call \
        ConstEvalCounter CoroutineDrop Coverage Deinit Drop FakeRead FalseEdge FalseUnwind Goto \
        InlineAsm Intrinsic Nop Other PlaceMention Retag Return SetDiscriminant StorageDead StorageLive \
        SwitchInt TailCall Unreachable UnwindResume UnwindTerminate Yield",
    ..Family::EMPTY
};

struct SavedDumps;

impl Importer for SavedDumps {
    fn description(&self) -> &'static str {
        "a folder of rustc's MIR dumps"
    }

    fn recognizes(&self, sample: Sample) -> Recognition {
        let has_dumps = matches!(sample, Sample::Folder(folder) if reader::recognizes(folder));
        if has_dumps { Recognition::Yes } else { Recognition::No }
    }

    fn import(&self, saved: Saved, traces: &TraceOutput) -> Result<()> {
        reader::import(saved.folder()?, traces)
    }
}
