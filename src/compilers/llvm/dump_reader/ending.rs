//! Writes a module's trace once its last dump is read.

use std::io;

use passdelta::engine::capture::Capture;
use passdelta::engine::event::Event;
use passdelta::engine::module_info::{LtoPhase, ModuleInfo, Route, fact};
use passdelta::engine::trace::bytes_as_text;

use super::evidence::Caveat;
use super::history::RunId;
use super::module::{Module, Running};
use super::names::Names;
use super::passes;
use crate::compilers::llvm::routes::LLVM_IR;
use crate::recording::TraceOutput;

/// Why a module's lines stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Finished,
    /// The compiler died or was stopped.
    Died,
    CutOff,
}

impl Module {
    /// Whether the log seems to hide the passes on some functions. With `-print-module-scope`, a
    /// filter hides those passes but not their changes, which would land on the next module pass.
    fn hides_function_passes(&self) -> bool {
        self.evidence.lists_every_pass()
            && !self.evidence.lists_unchanged
            && !self.followed.is_empty()
            && self.history.resized_inputs().any(|function| !self.followed.contains(&function))
    }

    /// Writes the trace, and tells what the reader of its rows should know.
    pub fn write(
        mut self,
        end: End,
        context: &Context,
        traces: &TraceOutput,
    ) -> io::Result<Vec<Caveat>> {
        if end == End::Finished {
            self.stop_running();
        }
        self.evidence.filters_functions |= self.hides_function_passes();
        let mut caveats = self.evidence.caveats(self.history.distinct_passes());
        if caveats.contains(&Caveat::SelectedPasses) {
            self.history.mark_unattributed(RunId(1), |run| !run.is_bracketed);
        }
        if self.evidence.filters_functions {
            self.history.keep_functions(|function| self.followed.contains(&function));
            if self.history.has_seen("ArgumentPromotionPass") {
                self.history.mark_first_changes_in_walk_unattributed();
            }
        } else if end == End::Finished && self.attribution.has_unseen_changes() {
            caveats.push(Caveat::UnseenChanges);
        }
        caveats.extend(self.history.has_unattributed().then_some(Caveat::Unattributed));

        let mut out = traces.begin(&self.info(context))?;
        self.history.write(&mut out, &self.symbols, context.opcodes)?;
        let last = match (end, self.running.take()) {
            (End::Finished, _) => Some(Event::ModuleEnd),
            _ if self.evidence.reached_back_end => Some(Event::ModuleEnd),
            (_, Some(Running { pass, unit, since, .. })) => {
                let mut run = out.run("", &self.history.pass_name(pass))?;
                let name =
                    unit.function().map(|function| bytes_as_text(self.symbols.get(function.0)));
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

    pub fn info(&self, context: &Context) -> ModuleInfo {
        let lists_all = self.evidence.lists_every_pass();
        let lto = passes::lto_phase(|pass| lists_all && self.history.has_seen(pass));
        // A linker's module is named after an object file, which is often a temporary one.
        let source_file = self.source_file.as_ref().filter(|_| lto == LtoPhase::Thin);
        let name = source_file.or(self.identifier.as_ref()).map(|name| bytes_as_text(name));
        let mut info = ModuleInfo::new(name.as_deref().unwrap_or(context.name), LLVM_IR)
            .with_captures([Capture::Opcodes])
            .with_lto_phase(lto);
        if self.evidence.filters_functions {
            info = info
                .with(fact::PART, "printed functions only")
                .with(fact::SOME_FUNCTIONS, "its log was made with -filter-print-funcs");
        }
        match context.is_live {
            true => info,
            false => info.with_route(Route::Log).with(fact::SEQUENCE, context.position.to_string()),
        }
    }
}

/// What a module's trace needs from the log around it.
pub struct Context<'a> {
    /// The name to use for a module whose own name is never printed.
    pub name: &'a str,
    pub position: usize,
    pub is_live: bool,
    pub opcodes: &'a Names,
}
