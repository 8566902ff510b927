//! The shim's part in a link with memory regions: it has the linker report their use, and gets the
//! image of a link that overflows by linking again with more room.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, thread};

use anyhow::Result;

use crate::artifacts::linker_script::{self, Script};
use crate::artifacts::regions::{self, Region};
use crate::compilers::call::Call;
use crate::compilers::child;
use crate::compilers::registry::LinkCommand;
use crate::native::cache::Cache;
use crate::native::confinement;
use crate::native::overlay_folder::{self, Overlay};
use crate::session::variables;

/// A region that has been widened may overlap the next.
pub const ALLOW_OVERLAP: &str = "--no-check-sections";

/// While this lives, the shim's standard output, and so the linker's, goes to a file.
pub struct RegionWatch {
    scripts: Vec<Script>,
    /// The user has asked for the table too.
    keeps_table: bool,
    printed: File,
    standard_output: OwnedFd,
}

#[derive(Default)]
pub struct Regions {
    pub all: Vec<Region>,
    scripts: Vec<Script>,
}

/// gold, mold and lld before 17 would fail on the option.
fn knows_the_option(linker: &Call, link: &LinkCommand) -> bool {
    let flavor = link.flavor.iter().flat_map(|flavor| ["-flavor", flavor]);
    let mut help =
        linker.with_unrecorded(Vec::new()).with_words(flavor.chain(["--help"])).command();
    let help =
        help.env(variables::SHIM, "").env_remove(variables::FILES).stdin(Stdio::null()).output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains(regions::OPTION))
}

impl RegionWatch {
    /// `None` if the link has no regions, or its linker cannot report them.
    pub fn start(link: &LinkCommand, call: &mut Call, scratch: &Path) -> Option<Self> {
        let scripts = linker_script::read_all(&link.options.scripts, &link.options.folders);
        let keeps_table = link.prints_regions;
        if !scripts.iter().any(Script::has_regions)
            || !(keeps_table || knows_the_option(call, link))
        {
            return None;
        }
        let printed = tempfile::tempfile_in(scratch).ok()?;
        let standard_output = io::stdout().as_fd().try_clone_to_owned().ok()?;
        rustix::stdio::dup2_stdout(&printed).ok()?;
        call.unrecorded.extend((!keeps_table).then(|| regions::OPTION.into()));
        Some(Self { scripts, keeps_table, printed, standard_output })
    }

    /// Passes on what the linker has printed for the user.
    pub fn finish(mut self) -> Regions {
        let mut printed = Vec::new();
        let _ = self.printed.rewind().and_then(|()| self.printed.read_to_end(&mut printed));
        let mut rest = printed.clone();
        let all = regions::take_from(&mut rest);
        let _ = rustix::stdio::dup2_stdout(&self.standard_output);
        let _ = File::from(self.standard_output).write_all(if self.keeps_table {
            &printed
        } else {
            &rest
        });
        Regions { all, scripts: self.scripts }
    }
}

/// A link that would have overflowed.
pub struct RoomyLink {
    pub image: PathBuf,
    pub map: PathBuf,
    _overlay: Overlay,
}

impl Regions {
    pub fn overflow(&self) -> bool {
        regions::overflows(&self.all)
    }

    /// Has commands in the overlay with this folder find scripts with more room.
    pub fn widen_in(&self, overlay: &Path) -> io::Result<()> {
        for script in &self.scripts {
            if let Some(text) = script.widened(&self.all) {
                fs::write(overlay_folder::make_room_in(overlay, &script.path)?, text)?;
            }
        }
        Ok(())
    }

    /// Links again, unobserved and writing only in `folder`. `None` if it fails even so.
    pub fn link_with_room(
        &self,
        linker: &Call,
        output: &Path,
        folder: &Path,
    ) -> Result<Option<RoomyLink>> {
        let folder = folder.canonicalize()?;
        let (cache, overlay) = (Cache::open()?, Overlay::new(&folder)?);
        self.widen_in(overlay.folder())?;
        let map = folder.join("roomy-map");
        let map_option = [OsStr::new("-Map="), map.as_os_str()].into_iter().collect();
        let unrecorded: Vec<OsString> = vec![ALLOW_OVERLAP.into(), map_option];
        let mut command = linker.with_unrecorded(unrecorded).command();
        // The interposer comes first, to keep the objects that LTO deletes.
        let preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        command.env("LD_PRELOAD", [preloaded, cache.overlay()?.into()].join(OsStr::new(":")));
        command.env(variables::OVERLAY, overlay.folder()).env(variables::WRITABLE, &folder);
        command.env("TMPDIR", overlay.temporary_folder()).env(variables::RESCUE, &folder);
        command.env(variables::SHIM, "").env_remove(variables::FILES);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // Confinement cannot be undone, so it is for a thread of its own.
        let confined = || {
            confinement::confine_this_thread(std::slice::from_ref(&folder))?;
            child::run(&mut command)
        };
        let exit =
            thread::scope(|scope| scope.spawn(confined).join().expect("linking does not panic"))?;
        let image = overlay.copy_of(output);
        Ok(exit.success().then_some(RoomyLink { image, map, _overlay: overlay }))
    }
}
