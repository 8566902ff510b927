//! The shim's part in a link: it asks for a map, and measures the output while the inputs exist.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus};

use anyhow::Result;
use rustix::process::{Resource, getrlimit};

use super::regions::{RegionWatch, Regions};
use crate::artifacts::file::ReadAhead;
use crate::artifacts::measure::{Link, Thoroughness};
use crate::compilers::call::Call;
use crate::compilers::registry::{LinkCommand, MapFile};
use crate::recording::Measurement;
use crate::recording::graph::Stamp;
use crate::session::client::Session;
use crate::session::protocol::Linked;
use crate::session::variables;
use crate::support::output;

pub struct ObservedLink {
    command: LinkCommand,
    map: Option<PathBuf>,
    /// In memory, since a linker fails if it cannot write its map.
    _own_map: Option<File>,
    /// Holds a link to that map, and the inputs that the linker deletes.
    folder: PathBuf,
    read_ahead: ReadAhead,
    watch: Option<RegionWatch>,
    regions: Regions,
}

#[cfg(target_os = "linux")]
fn file_in_memory() -> Option<File> {
    rustix::fs::memfd_create("map", rustix::fs::MemfdFlags::CLOEXEC).ok().map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn file_in_memory() -> Option<File> {
    None
}

/// The file that a linker wrote for `-Map=WORD`. GNU ld names it after the output if the word is a
/// folder or has a `%`. Other linkers take the word as it is, so the newer of the two is meant.
fn written_map(word: &Path, output: &Path) -> Option<PathBuf> {
    let mut halves = word.as_os_str().as_bytes().splitn(2, |&byte| byte == b'%');
    let expanded = match (halves.next(), halves.next()) {
        (Some(before), Some(after)) => {
            let ending = if after.is_empty() { b".map" } else { after };
            OsString::from_vec([before, output.as_os_str().as_bytes(), ending].concat()).into()
        }
        _ => word.join(output.file_name()?).with_added_extension("map"),
    };
    let files = [word.to_owned(), expanded].into_iter().filter(|path| path.is_file());
    files.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok())
}

impl ObservedLink {
    pub fn new(command: LinkCommand, call: &mut Call, session: &Session) -> Self {
        let may_add =
            matches!(command.map, MapFile::Unused) && getrlimit(Resource::Fsize).current.is_none();
        let folder = session.folder().join(format!("link-{}", process::id()));
        let own_map = (fs::create_dir(&folder).is_ok() && may_add).then(file_in_memory).flatten();
        // lld first tries to make a file beside the map, which it could not in /proc.
        let own_path = own_map.as_ref().and_then(|file| {
            let path = folder.join("map");
            symlink(format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()), &path).ok()?;
            // Another user's or namespace's /proc would not have it.
            File::create(&path).is_ok().then_some(path)
        });
        call.unrecorded.extend(own_path.as_ref().map(|path| {
            let mut flag = OsString::from("-Map=");
            flag.push(path);
            flag
        }));
        let map = match &command.map {
            MapFile::Users(path) => Some(path.clone()),
            MapFile::Unused | MapFile::Unavailable => own_path,
        };
        let watch = RegionWatch::start(&command, call, &folder);
        Self {
            command,
            map,
            _own_map: own_map,
            folder,
            read_ahead: ReadAhead::default(),
            watch,
            regions: Regions::default(),
        }
    }

    pub fn prepare(&self, linker: &mut Command) {
        linker.env(variables::RESCUE, &self.folder);
    }

    /// While the linker runs.
    pub fn read_inputs(&mut self, session: &Session) {
        self.read_ahead = ReadAhead::of(&self.command.inputs);
        let start = session.start_time().ok();
        let is_old =
            |path: &&PathBuf| self.read_ahead.modified(path).is_some_and(|time| Some(time) < start);
        let old = self.command.inputs.iter().filter(is_old);
        session.linking(old.filter_map(|path| Some(path.to_str()?.to_owned())).collect());
    }

    /// As soon as the linker has ended.
    pub fn take_regions(&mut self) {
        self.regions = self.watch.take().map(RegionWatch::finish).unwrap_or_default();
    }

    pub fn measure(&self, linker: &Call, exit: ExitStatus, session: &Session) {
        let measured = if exit.success() {
            self.measure_output(session)
        } else if self.regions.overflow() {
            self.measure_overflow(linker, session)
        } else {
            Ok(())
        };
        if let Err(error) = measured {
            session.lost(format!(
                "the bytes of {} could not be kept: {error}",
                self.command.output.display()
            ));
        }
    }

    fn measure_output(&self, session: &Session) -> Result<()> {
        let output = self.command.output.canonicalize().ok().filter(|path| path.is_file());
        let Some(output) = output else { return Ok(()) };
        let map = self.map.as_deref().and_then(|word| written_map(word, &self.command.output));
        self.report(&output, &output, map, session)
    }

    fn measure_overflow(&self, linker: &Call, session: &Session) -> Result<()> {
        let named = &self.command.output;
        let output =
            output::parent(named).canonicalize()?.join(named.file_name().unwrap_or_default());
        let Some(roomy) = self.regions.link_with_room(linker, &output, &self.folder)? else {
            session.note(format!(
                "{} is not measured: its link overflows, but also fails when its regions are larger",
                named.display()
            ));
            return Ok(());
        };
        self.report(&output, &roomy.image, Some(roomy.map.clone()), session)
    }

    /// `image` is the file that has what the linker was to write at `output`.
    fn report(
        &self,
        output: &Path,
        image: &Path,
        map: Option<PathBuf>,
        session: &Session,
    ) -> Result<()> {
        let map = map.and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let link = Link {
            map: &String::from_utf8_lossy(&map),
            inputs: &self.command.inputs,
            read_ahead: &self.read_ahead,
            build_start: session.start_time()?,
            rescued: &self.folder,
            options: &self.command.options,
        };
        let mut measurement =
            Measurement::take(image, Some(&link), Thoroughness::Everything, session.folder())?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        measurement.header.inputs = link.inputs.iter().map(text).collect();
        measurement.header.regions.clone_from(&self.regions.all);
        session.linked(Linked {
            stamp: Stamp::from(&image.metadata()?),
            process: env::var(variables::PARENT).ok().and_then(|id| id.parse().ok()),
            path: output.into(),
            measurement,
        });
        Ok(())
    }
}

impl Drop for ObservedLink {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
