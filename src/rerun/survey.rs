//! Builds once with debug info and remarks, to learn where in the source the code comes from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::plan::Plan;
use super::replay::{Built, Replayer, Variation};
use crate::artifacts::debug_calls::{CallGraph, Definition};
use crate::artifacts::measure;
use crate::support::symbols;

/// Past this, a name in the source says too little about what is called.
const MOST_NAMESAKES: usize = 4;

/// Its files have real paths, and exist.
#[derive(Default)]
pub struct Survey {
    pub graph: CallGraph,
    /// The loops that were unrolled, vectorized or the like, each with the pragmas against that.
    pub loops: BTreeMap<(PathBuf, usize), Vec<&'static str>>,
    /// The functions that a profile calls hot.
    pub hot: HashSet<String>,
}

impl Survey {
    pub fn of(replayer: &Replayer, tasks: Vec<bool>) -> Result<Self> {
        static REMARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(?:[\w.-]+: )?(?:remark: )?([^:\n]+):([0-9]+):[0-9]+: (.*)")
                .expect("it is valid")
        });
        let (plan, mut survey) = (replayer.plan, Self::default());
        let tasks = plan.downstream(|task| tasks[task]);
        let mut variation = Variation { is_survey: true, tasks, ..Variation::default() };
        let built = replayer.build(&variation);
        let built =
            built.context("the build fails with debug info, which shows where its code is from")?;
        for product in &plan.products {
            survey.graph.read(&built.file(&product.path))?;
        }
        let mut real_paths: HashMap<PathBuf, Option<PathBuf>> = HashMap::new();
        for (mut definition, symbols) in std::mem::take(&mut survey.graph.definitions) {
            let real = real_paths
                .entry(definition.file)
                .or_insert_with_key(|path| path.canonicalize().ok());
            let Some(file) = real.clone() else { continue };
            definition.file = file;
            survey.graph.definitions.entry(definition).or_default().extend(symbols);
        }
        for (task, ran) in plan.tasks.iter().zip(&built.ran) {
            let Some(ran) = ran else { continue };
            for (_, [file, line, text]) in REMARK.captures_iter(&ran.stderr).map(|at| at.extract())
            {
                let file = task.compile.directory.join(file).canonicalize().ok();
                if let (Some(file), Ok(line), Some(pragma)) =
                    (file, line.parse(), (task.dialect.loop_pragma)(text))
                {
                    let pragmas = survey.loops.entry((file, line)).or_default();
                    pragmas.extend((!pragmas.contains(&pragma)).then_some(pragma));
                }
            }
        }
        survey.add_hot(plan, &built);
        if let Some(flags) =
            plan.tasks.iter().find_map(|task| (task.dialect.profiled_loops)(&task.arguments))
        {
            variation.flags = flags.split(' ').map(str::to_owned).collect();
            survey.add_hot(plan, &replayer.build(&variation)?);
        }
        Ok(survey)
    }

    fn add_hot(&mut self, plan: &Plan, built: &Built) {
        let tasks = plan.tasks.iter().zip(&built.ran).filter(|(_, ran)| ran.is_some());
        let outputs = tasks.flat_map(|(task, _)| &task.outputs);
        for measured in outputs.filter_map(|path| measure::file(&built.file(path), None).ok()) {
            let contents = measured.contents;
            let hot = contents
                .symbols
                .iter()
                .filter(|at| contents.sections[at.section as usize].name.starts_with(".text.hot"));
            self.hot.extend(hot.map(|symbol| symbols::base_name(&symbol.name).to_owned()));
        }
    }

    /// On some targets DWARF has few calls, so these files are searched for more.
    pub fn add_written_calls(&mut self, is_wanted: &dyn Fn(&Path) -> bool) {
        static CALL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)(\w+) ?\(").expect("it is valid"));
        let mut by_name: HashMap<&str, Vec<&String>> = HashMap::new();
        let mut files = BTreeSet::new();
        for (definition, symbols) in
            self.graph.definitions.iter().filter(|(at, _)| is_wanted(&at.file))
        {
            by_name.entry(&definition.name).or_default().extend(symbols);
            files.insert(&definition.file);
        }
        by_name.retain(|_, symbols| symbols.len() <= MOST_NAMESAKES);
        let mut calls: BTreeMap<(String, String), u64> = BTreeMap::new();
        for file in files {
            let text = fs::read(file).unwrap_or_default();
            // A line that is not indented declares or defines.
            for (number, line) in (1..)
                .zip(String::from_utf8_lossy(&text).lines())
                .filter(|(_, line)| line.starts_with([' ', '\t']))
            {
                let callees =
                    CALL.captures_iter(line).filter_map(|found| by_name.get(&found[1])).flatten();
                for (callee, caller) in callees.flat_map(|callee| {
                    self.around(file, number).map(move |caller| (callee, caller))
                }) {
                    *calls.entry(((*callee).clone(), caller.clone())).or_default() +=
                        u64::from(*callee != caller);
                }
            }
        }
        for ((callee, caller), written) in calls.into_iter().filter(|&(_, written)| written > 0) {
            let uses = self.graph.uses.entry(callee).or_default().entry(caller).or_default();
            uses.calls = uses.calls.max(written.saturating_sub(uses.copies));
        }
    }

    /// The symbols of the function that a line is in.
    pub fn around(&self, file: &Path, line: usize) -> impl Iterator<Item = &String> {
        let after = Definition { file: file.to_owned(), line: line + 1, name: String::new() };
        let before = self.graph.definitions.range(..after).next_back();
        before
            .filter(|(definition, _)| definition.file == file)
            .into_iter()
            .flat_map(|(_, symbols)| symbols)
    }
}
