//! The memory regions of a recording's programs, alone or against those of another build.

use serde::Serialize;

use crate::artifacts::regions::Region;
use crate::recording::Recording;

#[derive(Clone, Copy)]
pub struct ArtifactRegion<'r> {
    pub artifact: &'r str,
    pub region: &'r Region,
}

pub fn all(recording: &Recording) -> Vec<ArtifactRegion<'_>> {
    let mut all = Vec::new();
    for artifact in recording.artifacts() {
        let regions = artifact.header.regions.iter();
        all.extend(regions.map(|region| ArtifactRegion { artifact: &artifact.label, region }));
    }
    all
}

#[derive(Clone, Copy, Serialize)]
pub struct RegionUse {
    pub used: u64,
    pub limit: u64,
    pub over: u64,
}

impl From<&Region> for RegionUse {
    fn from(region: &Region) -> Self {
        Self { used: region.used, limit: region.limit, over: region.excess() }
    }
}

/// One region in two builds. A side is `None` if that build has no such region.
#[derive(Serialize)]
pub struct RegionChange {
    pub artifact: String,
    pub name: String,
    pub old: Option<RegionUse>,
    pub new: Option<RegionUse>,
}

pub fn has_one_artifact(regions: &[ArtifactRegion]) -> bool {
    regions.iter().all(|own| own.artifact == regions[0].artifact)
}

/// Pairs the regions of two builds. Programs match if they have the same name, or if each is the
/// only one in its build with regions.
pub fn changes(old: &[ArtifactRegion], new: &[ArtifactRegion]) -> Vec<RegionChange> {
    let are_alone = has_one_artifact(old) && has_one_artifact(new);
    let find = |side: &[ArtifactRegion], wanted: &ArtifactRegion| {
        let is_same = |own: &&ArtifactRegion| {
            own.region.name == wanted.region.name && (are_alone || own.artifact == wanted.artifact)
        };
        side.iter().find(is_same).map(|own| own.region.into())
    };
    let gone = old.iter().filter(|own| find(new, own).is_none());
    let change = |own: &ArtifactRegion| RegionChange {
        artifact: own.artifact.to_owned(),
        name: own.region.name.clone(),
        old: find(old, own),
        new: find(new, own),
    };
    new.iter().chain(gone).map(change).collect()
}
