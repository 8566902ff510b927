//! Tells the sources of toolchains and downloaded dependencies from the user's own.

use std::path::{Component, Path, PathBuf};

const SYSTEM_FOLDERS: [&str; 6] =
    ["/rustc", "/rust/deps", "/usr/include", "/usr/lib", "/usr/local/include", "/usr/local/lib"];
/// These may lie anywhere, since toolchains and cargo's home do.
const INNER_FOLDERS: [&str; 7] = [
    "/lib/rustlib/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/sysroot/usr/include/",
    "/registry/src/",
    "/git/checkouts/",
];

pub fn is_of_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

pub fn is_library(path: &Path) -> bool {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    let text = plain.to_string_lossy();
    is_of_system(&plain) || INNER_FOLDERS.iter().any(|folder| text.contains(folder))
}
