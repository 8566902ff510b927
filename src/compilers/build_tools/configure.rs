//! Compiles by which a build system only tries out the compiler.

use std::env;
use std::path::Path;

use crate::compilers::call::Call;
use crate::session::client::Session;

/// Parts of the paths at which build systems try out the compiler.
const TEST_FOLDERS: [&str; 5] = [
    "CMakeFiles/CMakeTmp",
    "CMakeFiles/CMakeScratch",
    "/CompilerId",
    "/_CMakeLTOTest",
    "meson-private",
];
/// The stems of the files that autoconf, CMake and the `cc` crate try it on.
const TEST_FILES: [&str; 5] = [
    "conftest",
    "CMakeCCompilerABI",
    "CMakeCXXCompilerABI",
    "flag_check",
    "detect_compiler_family",
];

/// Whether the build only wants to learn what the compiler can do.
pub fn is_configure_test(call: &Call, session: &Session) -> bool {
    if session.is_wrapped_command() {
        return false;
    }
    let directory = env::current_dir().unwrap_or_default();
    let is_in_test_folder = |path: &str| TEST_FOLDERS.iter().any(|part| path.contains(part));
    let is_test_file = |word: &str| {
        let stem = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
        // The `cc` crate puts a number in front.
        TEST_FILES.contains(&stem.trim_start_matches(|c: char| c.is_ascii_digit()))
    };
    let words = call.arguments.all.iter().filter_map(|argument| argument.words.last());
    let mut files = words.map(|word| word.to_string_lossy()).filter(|word| !word.starts_with('-'));
    // cargo sets this for build scripts as they run, so rustc is being asked by one.
    let is_asked_by_build_script =
        call.program.ends_with("rustc") && env::var_os("CARGO_CFG_TARGET_OS").is_some();
    is_asked_by_build_script
        || is_in_test_folder(&directory.to_string_lossy())
        || files.any(|word| is_in_test_folder(&word) || is_test_file(&word))
        || call.arguments.inputs().any(|input| input == Path::new("/dev/null"))
}
