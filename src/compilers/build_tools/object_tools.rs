//! Assemblers, and the tools that rewrite objects, archives and programs. Their arguments are not
//! understood: the build graph shows what they did, and they run again as they were given.

use std::path::Path;

use crate::compilers::arguments::as_text;
use crate::compilers::call::Call;
use crate::compilers::executable;
use crate::compilers::work::Work;
use crate::recording::times::Phase;

/// A tool that this list misses is reported as a command that `try` cannot follow.
pub const EXECUTABLES: [&str; 6] =
    ["^*objcopy", "^*strip", "^*ranlib", "^*as?.s", "^*as?.S", "^*as?.asm"];

/// What one of these tools works on. This also covers `ar` when it does not add files.
pub fn work(call: &Call) -> Option<Work> {
    let is_called = |names: &[&str]| executable::is_called(&call.program, names);
    let phase = if is_called(&["*as"]) { Phase::CodeGeneration } else { Phase::Link };
    if !is_called(&["*as", "*objcopy", "*strip", "*ranlib", "*ar"])
        || !executable::is_real(&call.program)
    {
        return None;
    }
    let file = call.arguments.inputs().find(|input| input.is_file())?;
    let tool = Path::new(&call.name).file_name()?;
    let name = format!("{} {}", as_text(tool), as_text(file.as_os_str()));
    Some(Work { name, phase, inputs: vec![file.to_owned()], outputs: Vec::new() })
}
