//! The references of a program that has kept its own relocations.

use std::path::Path;

use anyhow::Result;

use super::assemble::assemble;
use super::{References, elf, wasm};
use crate::artifacts::contents::Contents;
use crate::artifacts::measure;

impl References {
    /// Reads the references of the program at `path`, which has these `contents`. Returns `None`
    /// unless the program has kept its relocations.
    pub fn from_program(path: &Path, contents: &Contents) -> Result<Option<Self>> {
        let (mut found, mut images) = (None, 0);
        measure::for_each_image(path, |_, data, image| {
            let collected = if image.wasm_memory.is_some() {
                wasm::read_program(data, contents)?
            } else if image.is_linked {
                elf::read_program(data, contents)?
            } else {
                None
            };
            found = collected.map(|collected| assemble(collected, contents, data, &image));
            images += 1;
            Ok(())
        })?;
        Ok(found.filter(|_| images == 1))
    }
}
