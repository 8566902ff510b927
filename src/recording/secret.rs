//! The key that only this user has on this machine, and what a recording does with it.
//!
//! A signature shows that a command was recorded here and is unedited. A user or host name would
//! prove nothing, since anyone can write those. A seal keeps a command's environment, which may hold
//! passwords, from everyone that the recording is shared with.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use passdelta::engine::module_info::{ModuleInfo, fact};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const NONCE_BYTES: usize = 24;

pub struct Secret(Vec<u8>);

/// Encrypted text: a nonce, and then text that was compressed with zstd and encrypted with
/// XChaCha20-Poly1305.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sealed(#[serde(with = "hex")] Vec<u8>);

impl Secret {
    /// Loads the secret from `folder`, which must be the user's own, and makes it if it is not
    /// there.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join("secret");
        if !path.exists() {
            let mut secret = [0; 32];
            File::open("/dev/urandom")?.read_exact(&mut secret)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&secret)?;
            // If another passdelta got there first, its secret stands.
            let _ = file.persist_noclobber(&path);
        }
        Ok(Self(fs::read(path)?))
    }

    /// Signs a command. The signature covers every fact that decides what a rerun starts.
    pub fn signature(&self, info: &ModuleInfo) -> String {
        let mut command = Sha256::new();
        for key in [fact::DIRECTORY, fact::PROGRAM, fact::ARGUMENT, fact::ENVIRONMENT] {
            for text in info.all(key) {
                command.update(format!("{key} {} {text}", text.len()));
            }
        }
        let signed = Sha256::new().chain_update(&self.0).chain_update(command.finalize());
        hex::encode(&signed.finalize()[..16])
    }

    pub fn has_signed(&self, info: &ModuleInfo) -> bool {
        info.get(fact::SIGNATURE) == Some(&self.signature(info))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&Sha256::new().chain_update("key").chain_update(&self.0).finalize())
    }

    /// Encrypts `text`. The nonce is a keyed hash of the text, so different texts never share one.
    pub fn seal(&self, text: &[u8]) -> Option<Sealed> {
        let packed = zstd::bulk::compress(text, 1).ok()?;
        let hash = Sha256::new().chain_update("nonce").chain_update(&self.0).chain_update(&packed);
        let nonce = XNonce::try_from(&hash.finalize()[..NONCE_BYTES]).ok()?;
        let encrypted = self.cipher().encrypt(&nonce, &packed[..]).ok()?;
        Some(Sealed([&nonce[..], &encrypted].concat()))
    }

    /// Decrypts a seal. Returns `None` if another secret made it, or if it has been edited.
    pub fn unseal(&self, sealed: &Sealed) -> Option<Vec<u8>> {
        let (nonce, encrypted) = sealed.0.split_at_checked(NONCE_BYTES)?;
        let packed = self.cipher().decrypt(&XNonce::try_from(nonce).ok()?, encrypted).ok()?;
        zstd::decode_all(&packed[..]).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_secret_opens_a_seal() {
        let (own, other) = (Secret(vec![1; 32]), Secret(vec![2; 32]));
        let mut sealed = own.seal(b"TOKEN=hunter2").unwrap();
        assert!(memchr::memmem::find(&sealed.0, b"hunter2").is_none());
        assert_eq!(own.unseal(&sealed).unwrap(), b"TOKEN=hunter2");
        assert_eq!(other.unseal(&sealed), None);
        *sealed.0.last_mut().unwrap() ^= 1;
        assert_eq!(own.unseal(&sealed), None);
    }
}
