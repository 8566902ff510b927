//! Shows that a compile was recorded by this user on this machine, and that it and its sources are
//! unedited.
//!
//! A user or host name in a recording would prove nothing, since anyone can write those.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use passdelta::engine::module_info::{ModuleInfo, fact};
use sha2::{Digest, Sha256};

pub struct Signer {
    secret: Vec<u8>,
}

impl Signer {
    /// `folder` is the user's own, and holds the secret.
    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.join("secret");
        if !path.exists() {
            let mut secret = [0; 32];
            File::open("/dev/urandom")?.read_exact(&mut secret)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&secret)?;
            // If another passdelta got there first, its secret stands.
            let _ = file.persist_noclobber(&path);
        }
        Ok(Self { secret: fs::read(path)? })
    }

    /// Covers every fact that decides what `explain` runs.
    pub fn signature(&self, info: &ModuleInfo) -> String {
        let mut command = Sha256::new();
        for key in [fact::DIRECTORY, fact::PROGRAM, fact::ARGUMENT, fact::ENVIRONMENT] {
            for text in info.all(key) {
                command.update(format!("{key} {} {text}", text.len()));
            }
        }
        let signed = Sha256::new().chain_update(&self.secret).chain_update(command.finalize());
        hex(&signed.finalize()[..16])
    }

    pub fn has_signed(&self, info: &ModuleInfo) -> bool {
        info.get(fact::SIGNATURE) == Some(&self.signature(info))
    }
}

/// The first part of a [`fact::SOURCE`].
pub fn content_hash(path: &Path) -> Option<String> {
    let content = fs::read(Some(path).filter(|path| path.is_file())?).ok()?;
    Some(hex(&Sha256::digest(content)[..8]))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
