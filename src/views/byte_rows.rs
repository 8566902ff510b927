//! The rows of `--stats-bytes`.

use anyhow::Result;
use passdelta::engine::event::{PassId, PassRun, TextId};
use passdelta::engine::names::Demangled;
use passdelta::engine::rows::{NameFilter, Row, RowKind};

use crate::artifacts::contents::Kind;
use crate::model::bytes::program::Programs;
use crate::support::demangle;

/// Gives `take` each function that the filter selects, with its artifact for a module.
pub fn for_each(
    programs: &Programs,
    filter: &NameFilter,
    mut take: impl FnMut(&str, &Row) -> Result<()>,
) -> Result<()> {
    let run = PassRun {
        number: 0,
        pass: PassId(0),
        stage: TextId(0),
        function: None,
        duration: None,
        memory: None,
    };
    for program in &programs.all {
        let contents = &program.contents;
        for function in
            contents.symbols.iter().filter(|symbol| contents.kind(symbol.section) == Kind::Code)
        {
            let symbol = &function.name;
            let name = demangle::symbol(symbol)
                .unwrap_or_else(|| Demangled { full: symbol.clone(), short: symbol.clone() });
            if filter.selects(symbol, &name) {
                let row = Row {
                    kind: RowKind::Function,
                    counter: "bytes",
                    stage: "",
                    transform: "(output)",
                    run,
                    subpass: None,
                    old: 0,
                    new: function.bytes,
                    symbol,
                    name: &name.full,
                };
                take(&program.artifact.label, &row)?;
            }
        }
    }
    Ok(())
}
