//! A first reading, for what a trace's header must say: which modules a file holds, and which of
//! Swift's flags it was written with.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use anyhow::{Result, ensure};
use passdelta::engine::capture::Capture;
use passdelta::engine::module_info::{IrKind, ModuleInfo, fact};
use passdelta::engine::rows::swift;

use super::names;
use super::runs::{Entry, MAX_HELD_BYTES, Run, Runs, TEXT_BYTES};
use crate::support::message::printable;

pub const UNIT: IrKind = IrKind("SIL instructions");
/// A file that ends in one of these stages is probably cut off. Swift writes no mark at the end.
const EARLY_STAGES: [&str; 7] = [
    "SILGen",
    "Mandatory Diagnostic",
    "PrepareOptimization",
    "EarlyModule",
    "HighLevel",
    "MidLevel",
    "ClosureSpecialize",
];
const COMPLETE_FLAGS: &str = "-Xllvm -sil-stats-dump-all -Xllvm -sil-stats-functions";

#[derive(Default)]
pub struct Survey {
    pub modules: Vec<ModuleSurvey>,
    /// Every symbol, and every other name.
    pub names: BTreeSet<String>,
    name_bytes: usize,
    /// The line at which the file stops in the middle of a pass.
    pub torn_at: Option<u64>,
    /// The stage in which the file ends, if it has every change and later stages should follow.
    pub early_end: Option<String>,
    /// The first pass whose duration is negative.
    wrapped: Option<String>,
}

#[derive(Default)]
pub struct ModuleSurvey {
    pub runs: u64,
    /// The Swift module that most of this module's first functions belong to.
    pub swift_module: Option<String>,
    /// The share of the first functions that the Swift module being compiled can have defined.
    pub own_share: Option<f64>,
    /// The stage and transform of the module's first run, if that run was a recount.
    opening: Option<(String, String)>,
    is_dump_all: bool,
    has_history: bool,
    has_memory: bool,
    has_opcodes: bool,
    has_variables: bool,
    lacks_opcodes: bool,
    lacks_function_rows: bool,
    /// Swift's own total after the last run.
    instructions: i64,
    /// The first line before which rows are missing.
    gap: Option<u64>,
    /// The last run changed the module's size, but its module rows did not follow.
    awaits_module_rows: bool,
}

impl Survey {
    /// `own_module` is the Swift module that was being compiled, if that is known.
    pub fn of(input: impl BufRead, name: &str, own_module: Option<&str>) -> Result<Self> {
        let (mut survey, mut runs) = (Self::default(), Runs::new(input, name));
        while let Some(run) = runs.next()? {
            survey.add(&run, own_module);
            let is_early = EARLY_STAGES.iter().any(|start| run.stage.starts_with(start));
            let has_every_change = survey.modules.last().is_some_and(|last| last.is_dump_all);
            survey.early_end = (is_early && has_every_change).then(|| run.stage.clone());
            ensure!(
                survey.name_bytes <= MAX_HELD_BYTES,
                "{name}, line {}: its names are over the limit of {} MiB",
                run.line,
                MAX_HELD_BYTES >> 20
            );
        }
        let mut is_torn = runs.is_torn;
        if let Some(last) = survey.modules.last_mut().filter(|last| last.awaits_module_rows) {
            last.runs -= 1;
            is_torn = true;
        }
        survey.torn_at = is_torn.then_some(runs.line_number());
        Ok(survey)
    }

    /// What the user should know about the figures.
    pub fn doubt(&self) -> Option<String> {
        Some(format!(
            "a run of {} overflowed Swift's 32-bit duration, and may have taken a multiple of \
             4.3 s longer than is shown",
            self.wrapped.as_ref()?
        ))
    }

    fn add(&mut self, run: &Run, own_module: Option<&str>) {
        if self.modules.last().is_none_or(|module| module.is_ended_by(run)) {
            self.modules.push(ModuleSurvey::new(run, own_module));
        }
        if let Some(module) = self.modules.last_mut() {
            module.add(run);
        }
        if run.duration < 0 && self.wrapped.is_none() {
            self.wrapped = Some(printable(&run.transform, 100).into_owned());
        }
        self.learn(&run.stage);
        self.learn(&run.transform);
        for entry in &run.entries {
            match entry {
                Entry::History(history) => {
                    self.learn(&history.symbol);
                    history.opcodes().for_each(|(name, _)| self.learn(name));
                }
                Entry::Change { symbol, counter, .. } => {
                    symbol.iter().chain([counter]).for_each(|name| self.learn(name));
                }
                Entry::Variables { symbol, .. } => self.learn(symbol),
            }
        }
    }

    fn learn(&mut self, name: &str) {
        if !self.names.contains(name) {
            self.name_bytes += TEXT_BYTES + name.len();
            self.names.insert(name.to_owned());
        }
    }
}

impl ModuleSurvey {
    fn new(first: &Run, own_module: Option<&str>) -> Self {
        let bodies = first.histories().filter(|history| history.blocks() > 0);
        let symbols: Vec<_> = bodies.map(|history| history.symbol.as_str()).collect();
        let mut owners = BTreeMap::<_, usize>::new();
        for owner in symbols.iter().filter_map(|symbol| names::module_of(symbol)) {
            *owners.entry(owner).or_default() += 1;
        }
        let owner = owners.into_iter().max_by_key(|&(_, functions)| functions);
        Self {
            swift_module: owner.map(|(name, _)| name.to_owned()),
            own_share: own_module.and_then(|module| names::share_of(module, &symbols)),
            opening: first.is_recount().then(|| (first.stage.clone(), first.transform.clone())),
            is_dump_all: first.has_totals(),
            ..Self::default()
        }
    }

    /// Whether `run` starts the next module. A frontend with several primary files takes them
    /// through the pipeline one by one.
    fn is_ended_by(&self, run: &Run) -> bool {
        let opening = self.opening.as_ref().map(|(stage, transform)| (stage, transform));
        opening == Some((&run.stage, &run.transform)) && run.is_recount()
    }

    fn add(&mut self, run: &Run) {
        self.runs += 1;
        self.has_memory |= run.module_change("memory").is_some();
        let (mut listed, mut growth) = (0, 0_i64);
        for entry in &run.entries {
            match entry {
                Entry::History(history) => {
                    let counted: u64 = history.opcodes().map(|(_, count)| count).sum();
                    self.has_history = true;
                    self.has_opcodes |= counted > 0;
                    self.lacks_opcodes |= counted < history.instructions();
                    listed += history.instructions() as i64;
                }
                Entry::Change { symbol: Some(_), counter, old, new } if counter == "inst" => {
                    growth = growth.saturating_add(new - old);
                }
                Entry::Change { counter, .. } => self.has_opcodes |= counter.starts_with("inst_"),
                Entry::Variables { .. } => self.has_variables = true,
            }
        }
        if !self.is_dump_all {
            return;
        }
        let before = if run.is_recount() { 0 } else { self.instructions };
        let (old, new) = run.module_change("inst").unwrap_or((before, before));
        let is_module_row = |entry: &Entry| matches!(entry, Entry::Change { symbol: None, .. });
        let ends_early = !run.entries.last().is_some_and(is_module_row);
        // If more runs follow, the next module row shows the gap.
        self.awaits_module_rows = old == new && (growth != 0 || (run.is_recount() && ends_early));
        self.instructions = new;
        if old != before || (run.is_recount() && listed != new && !self.awaits_module_rows) {
            self.gap.get_or_insert(run.line);
        }
        self.lacks_function_rows |= !run.is_recount() && old != new && growth != new - old;
    }

    /// What the file lacks, in words that follow "this view needs every change, but".
    pub fn missing(&self, file: &str) -> Option<String> {
        let cause = match self.gap {
            _ if !self.is_dump_all && !self.has_history => {
                "has no history rows, and only the changes that passed Swift's thresholds"
                    .to_owned()
            }
            _ if !self.is_dump_all => {
                "has only the module changes that passed Swift's thresholds, and only the \
                 functions that passed any name filter"
                    .to_owned()
            }
            Some(_) if !self.has_history => {
                "has no history rows, which give each function's first size".to_owned()
            }
            Some(line) => format!("has lost rows near line {line}, where its counts do not add up"),
            None => return None,
        };
        Some(format!(
            "{file} {cause}; compile with {COMPLETE_FLAGS}, or under `passdelta -- swiftc ...`"
        ))
    }

    pub fn header(&self, module: &str, file: &str) -> ModuleInfo {
        let mut info = ModuleInfo::new(module, UNIT);
        for (is_captured, capture) in [
            (true, Capture::Times),
            (self.has_memory, Capture::Memory),
            (self.has_opcodes, Capture::Opcodes),
            (self.has_variables, Capture::Variables),
            (self.is_dump_all, Capture::Churn),
        ] {
            if is_captured {
                info = info.with_captures([capture]);
            }
        }
        if let Some(missing) = self.missing(file) {
            info = info.with(fact::FILTERED, missing);
        }
        if self.has_opcodes && self.lacks_opcodes {
            let text = format!(
                "{file} counts only some opcodes; -sil-stats-only-instructions=all counts all"
            );
            info = info.with(swift::SOME_OPCODES, text);
        }
        if self.lacks_function_rows {
            let text =
                format!("Swift's name filter left only history rows of other functions in {file}");
            info = info.with(swift::SOME_FUNCTIONS, text);
        }
        info
    }
}
