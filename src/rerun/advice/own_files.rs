//! Which of the files that a build reads a patch may change.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::bytes::Regex;

use crate::compilers::arguments::is_listed;
use crate::recording::graph;
use crate::rerun::rebuild::Rebuilder;
use crate::support::library_paths::is_of_system;

/// Where projects keep code that is not theirs, or that their build makes.
const FOREIGN_FOLDERS: &str = ".cargo .rustup 3rdparty _deps deps extern external node_modules subprojects \
    target third-party third_party thirdparty vcpkg_installed vendor";
/// CMake, Meson and cargo leave one of these in a folder that they fill.
const BUILD_FOLDER_MARKS: [&str; 3] = ["CMakeCache.txt", "meson-info", "CACHEDIR.TAG"];
const HEAD_BYTES: u64 = 1024;

/// For a file that was generated before the recording began.
fn says_it_is_generated(file: &Path) -> bool {
    static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)@generated|do not (edit|modify)|auto-?generated|automatically generated|generated (by|from)|made by gnu bison";
        Regex::new(pattern).expect("it is valid")
    });
    let mut head = Vec::new();
    File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_ok()
        && NOTICE.is_match(&head)
}

/// Whether a file is below `root`, and in no folder of foreign or built files.
pub fn is_in_project(file: &Path, root: &Path) -> bool {
    let is_foreign = |folder: &Path| {
        folder.file_name().is_some_and(|name| is_listed(FOREIGN_FOLDERS, &name.to_string_lossy()))
            || BUILD_FOLDER_MARKS.iter().any(|mark| folder.join(mark).exists())
    };
    file.starts_with(root)
        && !file.ancestors().skip(1).take_while(|folder| *folder != root).any(is_foreign)
}

/// They have real paths.
pub fn find(rebuilder: &Rebuilder, root: &Path) -> BTreeSet<PathBuf> {
    let named = rebuilder.plan.tasks.iter().flat_map(|task| {
        task.arguments.values("-isystem").map(|folder| task.invocation.directory.join(folder))
    });
    let named: BTreeSet<_> = named.collect();
    let system: Vec<_> = named.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let (plan, graph) = (rebuilder.plan, &rebuilder.plan.graph);
    // The times of files are coarse, so one that was saved just before may have that of the start.
    let mut written = HashSet::default();
    for command in plan.tasks.iter().map(|task| &graph[task.command]) {
        let is_new = |file: &&graph::File| {
            file.stamp()
                .zip(command.build_start)
                .is_some_and(|(stamp, start)| stamp.modified > start)
        };
        written.extend(
            command.reads.iter().map(|&file| &graph[file]).filter(is_new).map(|file| &*file.path),
        );
    }
    let is_own = |file: &Path| {
        is_in_project(file, root)
            && !is_of_system(file)
            && !system.iter().any(|folder| file.starts_with(folder))
            && !written.contains(file)
            && file.is_file()
            && !says_it_is_generated(file)
    };
    rebuilder.files_read(is_own).into_keys().collect()
}
