//! A real pass that hangs, crashes or lies, and C code for it to meet.

use std::fs::File;
use std::path::Path;

use crate::common::{CommandExt, Sandbox, fixture};

/// The path of `fixtures/faulty/passes.cpp`, built for LLVM 22.
pub fn plugin() -> String {
    let source = fixture("faulty/passes.cpp");
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faulty-llvm.so");
    let lock = File::create(library.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if modified(&library) < modified(&source) {
        let flags =
            "g++ -std=c++17 -fPIC -shared -fno-rtti -DNDEBUG -isystem /usr/lib/llvm-22/include";
        Sandbox::new().line(flags).arg(source).arg("-o").arg(&library).ok();
    }
    library.into_os_string().into_string().unwrap()
}

/// A function that full unrolling takes from 9 to 49 instructions. One more is folded away
/// before the faulty pass runs.
pub fn victim(name: &str) -> String {
    format!(
        "void set(int, int);\n\
         void {name}(int base) {{ for (int i = 0; i < 24; i++) set(i, base + i * 5); }}\n"
    )
}

/// The command that compiles `source` with the faulty pass.
pub fn compile(source: &str) -> String {
    format!("clang-22 -O2 -fno-crash-diagnostics -fpass-plugin={} -c {source}", plugin())
}
