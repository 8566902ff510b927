//! Finds the variables that reached the end of the optimizer, and have no location in the output.

use std::io::BufRead;

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::capture::Capture;
use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::event::{
    CODE_GENERATION, Counter, Event, EventSink, PassId, PassRun, TextId,
};
use passdelta::engine::module_info::{LtoPhase, fact};
use passdelta::engine::trace::{TraceReader, TraceWriter};
use passdelta::engine::tracker::Tracker;

use crate::artifacts::debug_variables::Located;
use crate::support::symbols;

/// The same trace with one more pass, which loses them. `None` if it has no variables.
pub fn add_pass(trace: impl BufRead, located: &Located) -> Result<Option<Vec<u8>>> {
    let (mut info, mut reader) = TraceReader::open(trace)?;
    if !info.captured(Capture::Variables) {
        return Ok(None);
    }
    let generates_code = info.lto_phase() != LtoPhase::PreLink;
    if generates_code && !located.is_empty() {
        info = info.with(fact::CHECKED_VARIABLES, "yes");
    }
    let (mut out, mut tracker) = (TraceWriter::new(Vec::new(), &info)?, Tracker::default());
    let (mut texts, mut passes, mut number, mut waiting) = (HashMap::default(), 0, 0, Vec::new());
    while let Some(event) = reader.next_event()? {
        match &event {
            Event::DefineText(text) => _ = texts.insert(text.clone(), TextId(texts.len() as u32)),
            Event::DefinePass(_) => passes += 1,
            Event::Counter(counter) => {
                waiting.push(counter.clone());
                continue;
            }
            Event::PassEnd(run) | Event::Interrupted(run) => {
                number = run.number + 1;
                waiting.drain(..).try_for_each(|counter| out.accept(Event::Counter(counter)))?;
            }
            Event::ModuleEnd => break,
            _ => {}
        }
        let is_interrupted = matches!(event, Event::Interrupted(_));
        out.accept(event.clone())?;
        if is_interrupted {
            return Ok(Some(out.finish()?));
        }
        tracker.apply(event);
    }
    let names = tracker.names();
    let is_kept = |counter: &mut Counter| names.kind_of(counter) == Some(CounterKind::KeptVariable);
    let is_lost = |counter: &Counter| {
        let (symbol, &[name, place]) = (names.symbol(counter.function?), &counter.keys[..]) else {
            return None;
        };
        let line = names.text(place).rsplit(':').next()?.parse().ok()?;
        let name = names.text(name).replace("(unnamed)", "");
        Some(!located.get(symbols::base_name(symbol))?.contains(&(name, line)))
    };
    let mut lost: Vec<_> = waiting.extract_if(.., is_kept).collect();
    lost.retain(|counter| generates_code && is_lost(counter) == Some(true));
    if !lost.is_empty() {
        let mut text = |text: &str| match texts.get(text) {
            Some(&id) => anyhow::Ok(id),
            None => {
                out.accept(Event::DefineText(text.to_owned()))?;
                let id = TextId(texts.len() as u32);
                texts.insert(text.to_owned(), id);
                Ok(id)
            }
        };
        let (name, loss) =
            (text(CounterKind::LostVariables.name())?, text("no location in the output")?);
        let stage = text("Code generation")?;
        out.accept(Event::DefinePass(CODE_GENERATION.to_owned()))?;
        for mut counter in lost {
            counter.keys.push(loss);
            out.accept(Event::Counter(Counter { name, ..counter }))?;
        }
        let pass = PassId(passes);
        out.accept(Event::PassEnd(PassRun {
            number,
            pass,
            stage,
            function: None,
            duration: None,
            memory: None,
        }))?;
    }
    waiting.into_iter().try_for_each(|counter| out.accept(Event::Counter(counter)))?;
    out.accept(Event::ModuleEnd)?;
    Ok(Some(out.finish()?))
}
