//! The user's own folder of built probes. Its files get loaded into compilers, so no one else may
//! be able to write there.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;

use super::embedded::{CARGO_WATCHER, HEADERLESS_PROBE, INTERPOSER, OVERLAY, PROBE_SOURCES};
use crate::session::toolchain::Toolchain;
use crate::session::variables;
use crate::support::scratch::Scratch;
use crate::support::{message, output};

/// The environment variables that choose how probes are built.
const BUILD_SETTINGS: [&str; 2] = [variables::CXX, variables::LLVM_INCLUDE];

pub struct Cache {
    folder: PathBuf,
    /// For files that are needed only while a probe is built or tried.
    scratch: Scratch,
}

/// A short name for whatever decides a cached file's content.
pub fn key(parts: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Cache {
    /// Without a usable cache, probes are built for this run alone.
    pub fn open() -> Result<Self> {
        let scratch = Scratch::new()?;
        let folder = private_folder().unwrap_or_else(|error| {
            message::warn(format_args!(
                "no probe is cached: {error:#}; set PASSDELTA_CACHE_DIR to a folder of your own"
            ));
            scratch.path().to_owned()
        });
        Ok(Self { folder, scratch })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn llvm_probe(&self) -> Result<PathBuf> {
        ensure!(!HEADERLESS_PROBE.is_empty(), "this platform has no probe without headers");
        install(self.folder(), "probe", HEADERLESS_PROBE)
    }

    pub fn overlay(&self) -> Result<PathBuf> {
        install(output::parent(&self.interposer_copies()?[0]), "overlay", OVERLAY)
    }

    pub fn cargo_watcher(&self) -> Result<PathBuf> {
        install(output::parent(&self.interposer_copies()?[0]), "cargo-watch", CARGO_WATCHER)
    }

    /// Adds the interposer to this process's `LD_PRELOAD`, for a command.
    pub fn preload_into(&self, command: &mut Command) -> Result<()> {
        self.preload_after(&env::var_os("LD_PRELOAD").unwrap_or_default(), command)
    }

    /// Adds the interposer to these libraries, in place of an outer passdelta's. It sees to
    /// `ASAN_OPTIONS` itself, and to keeping its variables in place.
    pub fn preload_after(&self, preloaded: &OsStr, command: &mut Command) -> Result<()> {
        let copies = self.interposer_copies()?;
        let preload = without_interposer(preloaded);
        command.env("LD_PRELOAD", env::join_paths(preload.iter().chain(copies.first()))?);
        command.env(variables::PRELOAD, env::join_paths(copies)?);
        Ok(())
    }

    /// The library to preload is in the cache, since a build may leave daemons behind. A spare
    /// copy is for a build that deletes the cache.
    fn interposer_copies(&self) -> Result<Vec<PathBuf>> {
        ensure!(cfg!(target_os = "linux"), "running a compiler is supported on Linux only");
        let mut copies = Vec::new();
        // LD_PRELOAD has no quoting.
        let is_usable =
            |folder: &&Path| !folder.to_string_lossy().contains([' ', ':']) && can_execute(folder);
        for folder in [self.folder(), self.scratch()].into_iter().filter(is_usable) {
            match install(folder, "interposer", INTERPOSER) {
                Err(_) if !copies.is_empty() => {}
                installed => copies.push(installed?),
            }
        }
        ensure!(
            !copies.is_empty(),
            "set PASSDELTA_CACHE_DIR to a path without spaces or colons that is not mounted noexec"
        );
        Ok(copies)
    }

    /// A path of a cached library that stays valid if the cache is deleted during the build.
    fn pinned(&self, library: &Path) -> Option<PathBuf> {
        let path = self.scratch().join(library.file_name()?);
        let is_there = || {
            path.exists()
                || fs::hard_link(library, &path).is_ok()
                || fs::read(library).is_ok_and(|bytes| write_atomically(&path, &bytes).is_ok())
        };
        (can_execute(self.scratch()) && is_there()).then_some(path)
    }

    /// What `prepare` gave for this build of a compiler and of the probes, if it gave a probe.
    /// Asking a compiler for its version costs more than all the counting in a small compile.
    pub fn toolchain(
        &self,
        program: &Path,
        kind: impl Hash,
        prepare: impl FnOnce() -> Result<Toolchain>,
    ) -> Result<Toolchain> {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let mut toolchain = self.saved_toolchain(program, kind, prepare)?;
        if let Ok(probe) = &mut toolchain.probe
            && let Some(pinned) = self.pinned(Path::new(&probe.library))
        {
            probe.library = pinned.into();
        }
        Ok(toolchain)
    }

    fn saved_toolchain(
        &self,
        program: &Path,
        kind: impl Hash,
        prepare: impl FnOnce() -> Result<Toolchain>,
    ) -> Result<Toolchain> {
        let file = fs::metadata(program)?;
        let identity = (program, file.ino(), file.size(), file.mtime(), file.mtime_nsec());
        let name =
            key((identity, kind, BUILD_SETTINGS.map(env::var_os), PROBE_SOURCES, INTERPOSER));
        let path = self.folder.join(format!("compiler-{name}.json"));
        let saved = serde_json::from_slice::<Toolchain>(&fs::read(&path).unwrap_or_default());
        if let Ok(known) = saved
            && known.probe.as_ref().is_ok_and(|probe| Path::new(&probe.library).is_file())
        {
            return Ok(known);
        }
        let toolchain = prepare()?;
        if toolchain.probe.is_ok() {
            // A failure only costs time in the next run.
            let _ = write_atomically(&path, &serde_json::to_vec(&toolchain)?);
        }
        Ok(toolchain)
    }
}

/// The libraries in a value of `LD_PRELOAD`, other than the interposer that this process has.
pub fn without_interposer(preloaded: &OsStr) -> Vec<PathBuf> {
    without_libraries(preloaded, &env::var_os(variables::PRELOAD).unwrap_or_default())
}

/// The same where the paths of the interposer's copies are not in this process's environment.
pub fn without_libraries(preloaded: &OsStr, copies: &OsStr) -> Vec<PathBuf> {
    let is_users = |library: &PathBuf| {
        !library.as_os_str().is_empty() && env::split_paths(copies).all(|copy| copy != *library)
    };
    env::split_paths(preloaded).filter(is_users).collect()
}

fn install(folder: &Path, name: &str, library: &[u8]) -> Result<PathBuf> {
    #[cfg(feature = "wide-tests")]
    if let Some(sanitized) = env::var_os(variables::SANITIZED) {
        return Ok(Path::new(&sanitized).join(name).with_extension("so"));
    }
    let path = folder.join(format!("{name}-{}.so", key(library)));
    if !fs::read(&path).is_ok_and(|bytes| bytes == library) {
        write_atomically(&path, library)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}

fn can_execute(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(mount) = rustix::fs::statvfs(folder) {
        return !mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC);
    }
    folder.is_dir()
}

fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(output::parent(path))?;
    file.write_all(bytes)?;
    // Readable, so that a command of the build that runs as another user is at worst unobserved.
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(path)?;
    Ok(())
}

fn private_folder() -> Result<PathBuf> {
    let folder = match env::var_os(variables::CACHE_DIR).filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => etcetera::choose_base_strategy()?.cache_dir().join("passdelta"),
    };
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    created.with_context(|| format!("cannot create {}", folder.display()))?;
    let folder = fs::canonicalize(folder)?;
    let metadata = fs::metadata(&folder)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        bail!("{} belongs to another user", folder.display());
    }
    if metadata.mode() & 0o022 != 0 {
        bail!("other users can write to {}", folder.display());
    }
    ensure!(can_execute(&folder), "{} is mounted noexec", folder.display());
    if metadata.mode() & 0o777 != 0o700 {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}
