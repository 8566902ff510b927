//! Where a build keeps its settings, and so whether a patch can change them.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::lab::Lab;
use crate::recording::secret::Secret;
use crate::rerun::cargo_run::Cargo;
use crate::rerun::edits::manifest;
use crate::rerun::plan::Plan;

pub enum BuildTool {
    Cargo(Cargo),
    /// cargo made the build, and this is why it cannot run again.
    CargoOutOfReach(&'static str),
    Other,
}

/// The Cargo.toml that has the profiles.
pub struct Manifest {
    pub path: PathBuf,
    profile: String,
}

impl BuildTool {
    pub fn find(plan: &Plan, secret: &Secret) -> Self {
        if Cargo::has_built(plan) {
            Cargo::find(plan, secret).map_or_else(Self::CargoOutOfReach, Self::Cargo)
        } else {
            Self::Other
        }
    }

    /// `None` unless a patch can reach it.
    pub fn manifest(&self, lab: &Lab) -> Result<Option<Manifest>> {
        let Self::Cargo(cargo) = self else { return Ok(None) };
        let path = cargo.manifest(lab.rebuilder)?;
        Ok(path.starts_with(&lab.options.root).then(|| Manifest { path, profile: cargo.profile() }))
    }
}

impl Manifest {
    /// Its text with these lines in the build's profile.
    pub fn with_lines(&self, lines: &[String]) -> Result<Vec<u8>> {
        let text = fs::read_to_string(&self.path)?;
        Ok(manifest::with_profile_lines(&text, &self.profile, lines)?.into())
    }
}
