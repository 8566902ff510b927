//! Files that are checked before the work and replaced in one step after it.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::message;
use super::scratch::Scratch;

/// What becomes of an earlier result at the same path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OverwritePolicy {
    Replace,
    /// The run failed: the earlier result stays, and the new one is `NAME.partial`.
    KeepEarlier,
    /// The compiler died, which makes the new result the answer: the earlier is `NAME.previous`.
    MoveEarlierAside,
}

impl OverwritePolicy {
    /// Makes room for a new result at a `path` that holds one, and says where to put it.
    pub fn make_room(self, path: &Path, remove: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        match self {
            Self::Replace => Ok(path.to_owned()),
            Self::KeepEarlier => {
                let partial = with_infix(path, "partial");
                message::note(format_args!(
                    "the run failed, so {} is unchanged; what was recorded is in {}",
                    path.display(),
                    partial.display()
                ));
                Ok(partial)
            }
            Self::MoveEarlierAside => {
                let previous = with_infix(path, "previous");
                remove(&previous)?;
                fs::rename(path, &previous)?;
                message::note(format_args!("the earlier result is now {}", previous.display()));
                Ok(path.to_owned())
            }
        }
    }
}

/// `stats.csv` becomes `stats.INFIX.csv`.
fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let mut extension = OsString::from(infix);
    if let Some(ending) = path.extension() {
        extension.push(".");
        extension.push(ending);
    }
    path.with_extension(extension)
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// A file that can be written.
pub struct OutputFile {
    path: PathBuf,
    /// A device or a pipe, which is written as it is.
    is_stream: bool,
}

impl OutputFile {
    /// Leaves nothing behind.
    pub fn check(path: &Path) -> Result<Self> {
        Self::try_check(path).with_context(|| {
            format!(
                "cannot write {}; name a file in a folder that you can write to",
                path.display()
            )
        })
    }

    fn try_check(path: &Path) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|file| file.is_dir())
            || path.as_os_str().as_encoded_bytes().ends_with(b"/")
        {
            bail!("it is a folder");
        }
        let is_stream = existing.as_ref().is_some_and(|file| !file.is_file())
            || ["/dev/stdout", "/dev/stderr", "/dev/fd"]
                .iter()
                .any(|stream| path.starts_with(stream));
        let mut path = path.to_owned();
        if !is_stream {
            if existing.is_some() {
                OpenOptions::new().append(true).open(&path)?;
            }
            if path.is_symlink() {
                path = fs::canonicalize(&path).unwrap_or(path);
            }
            tempfile::tempfile_in(parent(&path))?;
        }
        Ok(Self { path, is_stream })
    }

    /// Nothing at the path changes unless `write` succeeds.
    pub fn write<T>(
        &self,
        policy: OverwritePolicy,
        write: impl FnOnce(&mut File) -> Result<T>,
    ) -> Result<T> {
        let context = || format!("cannot write {}", self.path.display());
        if self.is_stream {
            return write(&mut OpenOptions::new().append(true).open(&self.path)?);
        }
        // The build may have removed it, as `make clean` does.
        fs::create_dir_all(parent(&self.path)).with_context(context)?;
        let scratch = Scratch::inside(parent(&self.path)).with_context(context)?;
        let unfinished = scratch.path().join("unfinished");
        let result = write(&mut File::create(&unfinished).with_context(context)?);
        let result = result.with_context(|| format!("{} was not written", self.path.display()))?;
        let mut destination = self.path.clone();
        if let Ok(existing) = fs::metadata(&self.path) {
            fs::set_permissions(&unfinished, existing.permissions()).with_context(context)?;
            if existing.len() > 0 {
                destination = policy.make_room(&self.path, |_| Ok(())).with_context(context)?;
            }
        }
        fs::rename(unfinished, destination).with_context(context)?;
        Ok(result)
    }
}
