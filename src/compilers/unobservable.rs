//! Compilers that passdelta knows of and cannot observe, with what works in their place.

use super::call::Call;
use super::executable;
use crate::session::client::Session;

pub const EXECUTABLES: [&str; 2] = ["zig", "mlir-opt"];

pub fn report(call: &Call, session: &Session) {
    let first = call.words.first().and_then(|word| word.to_str()).unwrap_or_default();
    let compiles = matches!(first, "cc" | "c++") || first.starts_with("build");
    let asks = call.words.iter().any(|word| word == "--version");
    if executable::is_called(&call.program, &["zig"]) && compiles && !asks {
        session.skipped(format!(
            "`zig {first}` has LLVM sealed inside it. For the passes, build with clang and the \
             same --target; for the bytes, run `passdelta size` on the program"
        ));
    } else if executable::is_called(&call.program, &["mlir-opt"]) {
        session.idle(
            "mlir-opt runs MLIR's passes, which passdelta does not count. It does count those of \
             opt, llc or clang on what `mlir-translate --mlir-to-llvmir` writes",
        );
    }
}
