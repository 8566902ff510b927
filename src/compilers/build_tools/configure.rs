//! Compiles by which a build system only tries out the compiler.

use std::env;
use std::path::Path;

use super::cargo;
use crate::compilers::arguments::is_listed;
use crate::compilers::call::Call;
use crate::session::client::Session;

/// The folders of CMake's trial compiles, in or one level below `CMakeFiles`.
const CMAKE_FOLDERS: &str = "CMakeTmp CMakeScratch CompilerId* _CMakeLTOTest*";
const OTHER_FOLDERS: &str = "meson-private .sconf_temp";

fn is_in_test_folder(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    (0..parts.len()).any(|index| {
        let above = &parts[index.saturating_sub(2)..index];
        let is_cmakes = above.iter().any(|part| part == "CMakeFiles")
            && !parts[index - 1].ends_with(".dir")
            && !parts[index].ends_with(".dir");
        is_listed(OTHER_FOLDERS, &parts[index])
            || (is_cmakes && is_listed(CMAKE_FOLDERS, &parts[index]))
    })
}

fn files(call: &Call) -> impl Iterator<Item = &Path> {
    call.arguments.inputs().chain(call.arguments.values("-o").map(Path::new))
}

/// Whether a file of the call is named `conftest`. autoconf keeps that name for its trials, and
/// deletes what it makes of them.
pub fn is_conftest(call: &Call) -> bool {
    files(call).any(|file| file.file_stem().is_some_and(|stem| stem == "conftest"))
}

/// Whether the build only wants to learn what the compiler can do.
pub fn is_configure_test(call: &Call, session: &Session) -> bool {
    if session.is_wrapped_command() {
        return false;
    }
    let is_asked_by_build_script = cargo::is_in_build_script()
        && (call.program.ends_with("rustc") || files(call).any(cargo::is_trial_of_cc_crate));
    is_asked_by_build_script
        || is_conftest(call)
        || is_in_test_folder(&env::current_dir().unwrap_or_default())
        || files(call).any(is_in_test_folder)
        || (call.arguments.inputs().eq([Path::new("/dev/null")]))
}
