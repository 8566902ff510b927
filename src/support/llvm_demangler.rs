//! LLVM's own demangler, for the C++20 symbols that no Rust library reads. A machine that has
//! compiled them with clang has it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::LazyLock;

use passdelta::engine::names::Demangled;

/// `llvm::itaniumDemangle(std::string_view, bool)`, as it is from LLVM 18 on.
const SYMBOL: &CStr = c"_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb";
type Demangle = unsafe extern "C" fn(usize, *const u8, bool) -> *mut c_char;
/// It recurses, and has no limit of its own.
const MAX_SYMBOL_BYTES: usize = 4096;

static DEMANGLE: LazyLock<Option<Demangle>> = LazyLock::new(|| {
    let names = (18..40)
        .rev()
        .flat_map(|major| [format!("libLLVM.so.{major}.1"), format!("libLLVM-{major}.so")]);
    names.filter_map(|name| CString::new(name).ok()).find_map(|name| {
        // SAFETY: both strings end in NUL, the library stays loaded, and the symbol spells the type.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
            let found =
                if library.is_null() { library } else { libc::dlsym(library, SYMBOL.as_ptr()) };
            std::mem::transmute::<*mut c_void, Option<Demangle>>(found)
        }
    })
});

pub fn demangle(symbol: &str) -> Option<Demangled> {
    // A constraint, or a template parameter that is declared in the name.
    let is_recent = ["Tk", "Tn", "Tp", "Tt", "Ty", "Q"].iter().any(|code| symbol.contains(code));
    let demangle = (is_recent && symbol.len() <= MAX_SYMBOL_BYTES).then(|| *DEMANGLE)??;
    // SAFETY: it reads only that many bytes, and returns null or a string from malloc.
    let spell = |with_parameters| unsafe {
        let text = demangle(symbol.len(), symbol.as_ptr(), with_parameters);
        let name = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        libc::free(text.cast());
        name
    };
    let (full, short) = (spell(true)?, spell(false)?);
    // Without the return type and the constraint, as other names are.
    let full = &full[full.find(&short).unwrap_or(0)..];
    let end = full
        .get(short.len()..)
        .and_then(|rest| rest.find(" requires "))
        .map_or(full.len(), |at| short.len() + at);
    Some(Demangled { full: full[..end].to_owned(), short })
}
