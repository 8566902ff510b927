//! Code that a recorded compile made, though none of its functions became that code: outlined
//! functions, thunks and inline assembly.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::program::Program;
use crate::artifacts::contents::Kind;

/// As LLVM calls the pass.
const MACHINE_OUTLINER: &str = "Machine Outliner";

/// Marks all code in the objects that the build compiled. `outputs` are those of its compiles.
pub fn mark_compiled(program: &mut Program, outputs: &HashSet<PathBuf>) {
    let contents = &program.contents;
    let is_output = |path: &String| outputs.contains(Path::new(path));
    let mut is_compiled: Vec<_> =
        contents.origins.iter().map(|origin| is_output(&origin.path)).collect();
    for (symbol, recorded) in contents.symbols.iter().zip(&program.recorded) {
        if let Some(index) = symbol.origin.filter(|_| recorded.is_compiled) {
            let origin = &contents.origins[index as usize];
            is_compiled[index as usize] |= !origin.is_prebuilt && !origin.is_partial_link;
        }
    }
    for (symbol, recorded) in contents.symbols.iter().zip(&mut program.recorded) {
        if !recorded.is_compiled
            && contents.kind(symbol.section) == Kind::Code
            && symbol.origin.is_some_and(|origin| is_compiled[origin as usize])
        {
            recorded.is_compiled = true;
            recorded.made_by =
                symbol.name.starts_with("OUTLINED_FUNCTION_").then_some(MACHINE_OUTLINER);
        }
    }
}
