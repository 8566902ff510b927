//! Unpacks a recording that comes as a `.zip`, `.tar` or `.tar.gz`.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Result, ensure};
use flate2::read::MultiGzDecoder;

use super::folder::is_recording_file;

/// How many times its own size an archive may unpack to. A recording's files are compressed
/// already, or else are text that shrinks about tenfold.
const MAX_EXPANSION: u64 = 100;
const ALWAYS_ALLOWED: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub enum Archive {
    Zip,
    Tar,
    TarGz,
}

impl Archive {
    /// Recognizes an archive by the first bytes of its file.
    pub fn of(start: &[u8]) -> Option<Self> {
        let is_tar = |start: &[u8]| start.get(257..262) == Some(b"ustar");
        let mut unpacked = [0; 262];
        match () {
            () if start.starts_with(b"PK\x03\x04") => Some(Self::Zip),
            () if is_tar(start) => Some(Self::Tar),
            () => (MultiGzDecoder::new(start).read_exact(&mut unpacked).is_ok()
                && is_tar(&unpacked))
            .then_some(Self::TarGz),
        }
    }

    /// Unpacks only the files that belong to a recording, and uses only the last part of each path.
    pub fn unpack(self, mut stream: impl Read, folder: &Path) -> Result<()> {
        let mut packed = tempfile::tempfile_in(folder)?;
        let limit = io::copy(&mut stream, &mut packed)? * MAX_EXPANSION + ALWAYS_ALLOWED;
        packed.rewind()?;
        let (mut room, mut files) = (limit, 0);
        let mut take = |path: &Path, content: &mut dyn Read| {
            let name = path.file_name().filter(|_| is_recording_file(path));
            let mut content = content.take(room);
            match name.map(|name| (name, folder.join(name))) {
                None => io::copy(&mut content, &mut io::sink())?,
                Some((name, mut path)) => {
                    files += 1;
                    if path.exists() {
                        path.set_file_name(files.to_string());
                        fs::create_dir(&path)?;
                        path.push(name);
                    }
                    io::copy(&mut content, &mut File::create(path)?)?
                }
            };
            room = content.limit();
            ensure!(
                room > 0,
                "it unpacks to more than the limit of {MAX_EXPANSION} times its size"
            );
            Ok(())
        };
        let tar: Box<dyn Read> = match self {
            Self::Tar => Box::new(packed),
            Self::TarGz => Box::new(MultiGzDecoder::new(packed)),
            Self::Zip => {
                let mut zip = zip::ZipArchive::new(packed)?;
                for index in 0..zip.len() {
                    let mut entry = zip.by_index(index)?;
                    if let Some(path) = entry.enclosed_name().filter(|_| entry.is_file()) {
                        take(&path, &mut entry)?;
                    }
                }
                Box::new(io::empty())
            }
        };
        for entry in tar::Archive::new(tar.take(limit)).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let path = entry.path()?.into_owned();
                take(&path, &mut entry)?;
            }
        }
        ensure!(files > 0, "it holds no recording; make one with --record DIR");
        Ok(())
    }
}
