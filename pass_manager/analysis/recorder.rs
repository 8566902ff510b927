//! Turns the passes of a compilation into events.

use std::io;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::cache::{Cache, Difference};
use super::outputs::Outputs;
use crate::constants::ConstantPool;
use crate::engine::capture::Capture;
use crate::engine::counter_kind::CounterKind;
use crate::engine::emitter::Emitter;
use crate::engine::event::{Event, INPUT, PassRun};
use crate::engine::module_info::{IrKind, ModuleInfo, Route};
use crate::error::Error;
use crate::ir::Ir;
use crate::options::Options;
use crate::pass::{Pass, trace_value};
use crate::report::Report;

/// Reading the memory takes longer than many a function pass.
const MEMORY_INTERVAL: Duration = Duration::from_millis(1);

struct Running<Id> {
    run: PassRun,
    function: Option<Id>,
    since: Instant,
}

pub struct Recorder<I: Ir> {
    out: Emitter<Outputs>,
    cache: Cache<I>,
    verifies: bool,
    running: Option<Running<I::Id>>,
    pass_name: String,
    memory_read: Instant,
    /// `None` unless they were asked for.
    constants: Option<ConstantPool>,
}

impl<I: Ir> Recorder<I> {
    pub fn open(options: &Options, module: &str) -> io::Result<Self> {
        let always = [Capture::Opcodes, Capture::Times, Capture::Memory];
        let info = ModuleInfo::new(module, IrKind(I::UNIT)).with_route(Route::Library);
        let info = info.with_captures(always.iter().chain(&options.captures).copied());
        Ok(Self {
            out: Emitter::new(Outputs::open(options, &info)?),
            cache: Cache::new(options),
            verifies: options.captures(Capture::Verify),
            running: None,
            pass_name: String::new(),
            memory_read: Instant::now(),
            constants: options.captures(Capture::Constants).then(ConstantPool::new),
        })
    }

    pub fn baseline(&mut self, ir: &I) -> io::Result<()> {
        self.cache.update(ir, self.cache.everything(ir), &mut self.out)?;
        let run = self.out.run("Input", INPUT)?;
        let memory = self.read_memory();
        self.out.emit(Event::PassEnd(PassRun { memory, ..run }))
    }

    fn read_memory(&mut self) -> Option<u64> {
        self.memory_read = Instant::now();
        memory_stats::memory_stats().map(|memory| memory.physical_mem as u64)
    }

    pub fn begin_pass(
        &mut self,
        stage: &str,
        name: &str,
        function: Option<&I::Id>,
    ) -> io::Result<()> {
        let mut run = self.out.run(stage, name)?;
        run.function = function.and_then(|function| self.cache.symbol(function));
        name.clone_into(&mut self.pass_name);
        self.running = Some(Running { run, function: function.cloned(), since: Instant::now() });
        Ok(())
    }

    /// Returns the pass's first misreport, if it is verified.
    pub fn end_pass(
        &mut self,
        ir: &I,
        pass: &mut Pass<I>,
        changed: bool,
    ) -> io::Result<Option<Error>> {
        let now = Instant::now();
        let Some(Running { mut run, function, since }) = self.running.take() else {
            return Ok(None);
        };
        run.duration = Some((now - since).as_nanos() as u64);
        if now - self.memory_read >= MEMORY_INTERVAL {
            run.memory = self.read_memory();
        }

        // A counter may describe a function that the pass deleted, or one that it added.
        let notes = pass.take_notes(&self.pass_name);
        let symbol = |cache: &Cache<I>, function: &Option<I::Id>| cache.symbol(function.as_ref()?);
        let earlier: Vec<_> =
            notes.iter().map(|note| symbol(&self.cache, &note.function)).collect();
        let misreport = match reported(pass, function, changed) {
            Some(reported) if self.verifies => self.verify(ir, &reported, run.number)?,
            reported => {
                let functions = reported.unwrap_or_else(|| self.cache.everything(ir));
                self.cache.update(ir, functions, &mut self.out)?;
                None
            }
        };
        for (note, earlier) in notes.iter().zip(earlier) {
            let keys: Vec<_> = note.keys.iter().map(String::as_str).collect();
            let function = symbol(&self.cache, &note.function).or(earlier);
            self.out.counter(note.kind, function, &keys, &note.values)?;
        }
        self.out.emit(Event::PassEnd(run))?;
        Ok(misreport)
    }

    /// Recounts everything, and compares that with what a pass said.
    fn verify(
        &mut self,
        ir: &I,
        reported: &[(I::Id, bool)],
        number: u64,
    ) -> io::Result<Option<Error>> {
        let everything = self.cache.everything(ir);
        let exists: HashMap<_, _> = everything.iter().cloned().collect();
        let mut mismatches: Vec<(String, String)> = Vec::new();
        for (function, is_said_to_exist) in reported {
            let detail = match (exists.get(function) == Some(&true), is_said_to_exist) {
                (true, false) => "was reported as deleted, but exists",
                (false, true) => "was reported as changed or added, but does not exist",
                _ => continue,
            };
            let symbol = self.cache.symbol(function);
            let values = [i64::from(*is_said_to_exist), i64::from(!is_said_to_exist)];
            self.out.counter(CounterKind::VerifyMismatch, symbol, &["existence"], &values)?;
            let name = self.cache.name(function).unwrap_or("an unknown function");
            mismatches.push((name.to_owned(), detail.to_owned()));
        }
        let reported: HashMap<_, _> = reported.iter().cloned().collect();
        let differences = self.cache.update(ir, everything, &mut self.out)?;
        for Difference { function, name, symbol, mismatch: (what, cached, recounted) } in
            differences
        {
            if !reported.contains_key(&function) {
                let values = [cached, recounted].map(trace_value);
                self.out.counter(CounterKind::VerifyMismatch, Some(symbol), &[what], &values)?;
                let detail = format!("went from {cached} to {recounted} {what}, unreported");
                mismatches.push((name, detail));
            }
        }
        Ok(mismatches.into_iter().next().map(|(function, detail)| Error::Misreported {
            pass: self.pass_name.clone(),
            number,
            function,
            detail,
        }))
    }

    pub fn keep_constants(&mut self, pool: &ConstantPool) {
        if let Some(constants) = &mut self.constants {
            constants.clone_from(pool);
        }
    }

    pub fn finish(mut self) -> io::Result<Report> {
        let is_whole = self.running.is_none();
        if is_whole {
            if let Some(constants) = &self.constants {
                constants.emit(&mut self.out)?;
            }
            self.out.emit(Event::ModuleEnd)?;
        }
        self.note_running_pass()?;
        self.out.into_sink().finish(is_whole)
    }

    /// The outputs flush themselves as they are dropped, and nobody is left to hear of an error.
    pub fn abandon(mut self) {
        let _ = self.note_running_pass();
    }

    fn note_running_pass(&mut self) -> io::Result<()> {
        let Some(Running { run, since, .. }) = self.running.take() else { return Ok(()) };
        let duration = Some(since.elapsed().as_nanos() as u64);
        self.out.emit(Event::Interrupted(PassRun { duration, ..run }))
    }
}

/// Each function that a pass may have changed, once, with whether it exists. `None` means all.
fn reported<I: Ir>(
    pass: &mut Pass<I>,
    subject: Option<I::Id>,
    changed: bool,
) -> Option<Vec<(I::Id, bool)>> {
    if pass.changed_anything || (changed && subject.is_none() && pass.named.is_empty()) {
        return None;
    }
    let subject = subject.filter(|_| changed).map(|function| (function, true));
    if pass.named.is_empty() {
        return Some(Vec::from_iter(subject));
    }
    let mut functions: Vec<(I::Id, bool)> = Vec::new();
    let mut positions = HashMap::new();
    for (function, exists) in subject.into_iter().chain(pass.named.drain(..)) {
        let position = *positions.entry(function.clone()).or_insert(functions.len());
        match functions.get_mut(position) {
            Some(known) => known.1 = exists,
            None => functions.push((function, exists)),
        }
    }
    Some(functions)
}
