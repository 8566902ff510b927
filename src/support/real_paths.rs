//! `fs::canonicalize` for the thousands of inputs of a link, which share a few folders.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

/// Resolves each folder once, so it must not outlive a change to them.
#[derive(Default)]
pub struct RealPaths(HashMap<PathBuf, Option<PathBuf>>);

impl RealPaths {
    /// `None` if there is no such file.
    pub fn with_metadata(&mut self, path: &Path) -> Option<(PathBuf, Metadata)> {
        let metadata = path.symlink_metadata().ok()?;
        match metadata.is_file() {
            true => Some((self.in_real_folder(path)?, metadata)),
            false => Some((fs::canonicalize(path).ok()?, path.metadata().ok()?)),
        }
    }

    /// Does not look at the file itself, which may be a link or absent.
    pub fn in_real_folder(&mut self, path: &Path) -> Option<PathBuf> {
        let (folder, name) = (path.parent()?, path.file_name()?);
        let resolve = |folder: &PathBuf| fs::canonicalize(Path::new(".").join(folder)).ok();
        let real = self.0.entry(folder.to_owned()).or_insert_with_key(resolve).as_ref()?;
        Some(real.join(name))
    }

    pub fn get(&mut self, path: &Path) -> Option<PathBuf> {
        self.with_metadata(path).map(|(real, _)| real)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn it_agrees_with_canonicalize() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir_all(at("a/b")).unwrap();
        fs::write(at("a/x.o"), "").unwrap();
        symlink("a/b", at("deep")).unwrap();
        symlink("a/x.o", at("link.o")).unwrap();
        symlink("gone", at("broken.o")).unwrap();
        let names = ["a/x.o", "deep/../x.o", "link.o", "broken.o", "a/y.o", "deep", "deep/.."];
        let mut real = super::RealPaths::default();
        for path in names.map(at).into_iter().chain(["Cargo.toml".into(), "src/main.rs".into()]) {
            assert_eq!(real.get(&path), fs::canonicalize(&path).ok(), "{path:?}");
        }
    }
}
