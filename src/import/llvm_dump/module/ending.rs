//! Writes a module's trace once its last dump is read.

use std::io;

use passdelta::engine::event::Event;
use passdelta::engine::module_info::{LLVM_IR, ModuleInfo, capture, fact};
use passdelta::engine::trace::bytes_as_text;

use super::{Module, Running};
use crate::import::llvm_dump::evidence::Caveat;
use crate::import::llvm_dump::history::RunId;
use crate::import::llvm_dump::names::Names;
use crate::import::llvm_dump::passes;
use crate::recording::Draft;

/// Why a module's lines stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Finished,
    /// The compiler died or was stopped.
    Died,
    CutOff,
}

impl Module {
    /// With `-print-module-scope` a filter hides the passes on other functions, but not what they
    /// did, which would land on the next pass on the module.
    fn hides_function_passes(&self) -> bool {
        self.evidence.lists_every_pass()
            && !self.evidence.lists_unchanged
            && !self.followed.is_empty()
            && self.history.resized_inputs().any(|function| !self.followed.contains(&function))
    }

    /// Writes the trace, and tells what the reader of its rows should know.
    pub fn write(mut self, end: End, context: &Context, draft: &Draft) -> io::Result<Vec<Caveat>> {
        if end == End::Finished {
            self.stop_running();
        }
        self.evidence.filters_functions |= self.hides_function_passes();
        let mut caveats = self.evidence.caveats(self.history.distinct_passes());
        if caveats.contains(&Caveat::SelectedPasses) {
            self.history.disown(RunId(1), |run| !run.is_bracketed);
        }
        if self.evidence.filters_functions {
            self.history.keep_functions(|function| self.followed.contains(&function));
            if self.history.has_seen("ArgumentPromotionPass") {
                self.history.disown_first_changes_in_walk();
            }
        } else if end == End::Finished && self.census.has_unseen_changes() {
            caveats.push(Caveat::UnseenChanges);
        }
        caveats.extend(self.history.has_unattributed().then_some(Caveat::Unattributed));

        let mut out = draft.begin(&self.info(context))?;
        self.history.write(&mut out, &self.symbols, context.opcodes)?;
        let last = match (end, self.running.take()) {
            (End::Finished, _) => Some(Event::ModuleEnd),
            _ if self.evidence.reached_back_end => Some(Event::ModuleEnd),
            (_, Some(Running { pass, unit, since, .. })) => {
                let mut run = out.run("", &self.history.pass_name(pass))?;
                let name = unit.function().map(|own| bytes_as_text(self.symbols.get(own.0)));
                run.function = name.map(|name| out.function(&name)).transpose()?;
                run.duration = since.map(|since| since.elapsed().as_nanos() as u64);
                Some(Event::Interrupted(run))
            }
            (End::Died, None) => {
                let pass = self.history.pass_name(self.history.unattributed);
                Some(Event::Interrupted(out.run("", &pass)?))
            }
            (End::CutOff, None) => None,
        };
        last.map(|event| out.emit(event)).transpose()?;
        out.finish()?;
        Ok(caveats)
    }

    fn info(&self, context: &Context) -> ModuleInfo {
        let lists_all = self.evidence.lists_every_pass();
        let lto = passes::lto_phase(|pass| lists_all && self.history.has_seen(pass));
        // A linker's module is named after an object file, which is often a temporary one.
        let source_file = self.source_file.as_ref().filter(|_| lto == Some("thin"));
        let name = source_file.or(self.identifier.as_ref()).map(|name| bytes_as_text(name));
        let mut info = ModuleInfo::new(name.as_deref().unwrap_or(context.name), LLVM_IR)
            .with(fact::CAPTURE, capture::OPCODES);
        if let Some(lto) = lto {
            info = info.with(fact::LTO, lto);
        }
        if self.evidence.filters_functions {
            info = info
                .with(fact::PART, "printed functions only")
                .with(fact::SOME_FUNCTIONS, "its log was made with -filter-print-funcs");
        }
        match context.is_live {
            true => info,
            false => {
                info.with(fact::ROUTE, "log").with(fact::SEQUENCE, context.position.to_string())
            }
        }
    }
}

/// What a module's trace needs from the log around it.
pub struct Context<'a> {
    /// For a module whose own name is never printed.
    pub name: &'a str,
    pub position: usize,
    pub is_live: bool,
    pub opcodes: &'a Names,
}
