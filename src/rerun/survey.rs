//! Builds once with debug info and remarks, to learn where in the source the code comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::plan::Plan;
use super::rebuild::{Built, Rebuilder, Variation};
use super::task::{Task, TaskId};
use crate::artifacts::debug_calls::{CallGraph, Definition};
use crate::artifacts::measure::{self, Thoroughness};
use crate::compilers::dialect::{Directive, FlagChange};
use crate::support::{message, symbols};

/// Past this, a name in the source says too little about what is called.
const MOST_NAMESAKES: usize = 4;

/// Its files have real paths, and exist.
#[derive(Default)]
pub struct Survey {
    pub graph: CallGraph,
    /// The loops that were unrolled, vectorized or the like, each with the pragmas against that.
    pub loops: BTreeMap<(PathBuf, usize), Vec<&'static Directive>>,
    /// The functions that a profile calls hot.
    pub hot: HashSet<String>,
}

impl Survey {
    pub fn build(
        rebuilder: &Rebuilder,
        mut tasks: BTreeSet<TaskId>,
        own_flags: BTreeMap<TaskId, FlagChange>,
    ) -> Result<Self> {
        static REMARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^(?:[\w.-]+: )?(?:remark: )?([^:\n]+):([0-9]+):[0-9]+: (.*)")
                .expect("it is valid")
        });
        let (plan, mut survey) = (rebuilder.plan, Self::default());
        // A precompiled header or a preprocessed source has to have debug info like its users.
        let needs: BTreeSet<_> = tasks.iter().flat_map(|&task| plan.needs(task)).collect();
        let is_front_end = |task: &Task| task.modules.is_empty() && !task.dialect.name.is_empty();
        tasks.extend(&needs & &plan.tasks_where(is_front_end));
        let tasks = plan.downstream(tasks);
        let mut variation = Variation { is_survey: true, tasks, own_flags, ..Variation::default() };
        let built = rebuilder.build(&variation);
        let built =
            built.context("the build fails with debug info, which shows where its code is from")?;
        for product in &plan.products {
            survey.graph.read(&built.file(plan.as_linked(product.output)))?;
        }
        let mut real_paths: HashMap<PathBuf, Option<PathBuf>> = HashMap::default();
        for (mut definition, symbols) in std::mem::take(&mut survey.graph.definitions) {
            let real = real_paths
                .entry(definition.file)
                .or_insert_with_key(|path| path.canonicalize().ok());
            let Some(file) = real.clone() else { continue };
            definition.file = file;
            survey.graph.definitions.entry(definition).or_default().extend(symbols);
        }
        for (mut site, bytes) in std::mem::take(&mut survey.graph.inlined_calls) {
            let real =
                real_paths.entry(site.file).or_insert_with_key(|path| path.canonicalize().ok());
            let Some(file) = real.clone() else { continue };
            site.file = file;
            *survey.graph.inlined_calls.entry(site).or_default() += bytes;
        }
        if let Some(path) = real_paths.keys().min().filter(|_| survey.graph.definitions.is_empty())
        {
            let path = message::printable(&path.to_string_lossy(), 300).into_owned();
            message::warn(format_args!(
                "no source that the debug info names exists, such as {path}"
            ));
        }
        for (&task, ran) in &built.ran {
            let task = &plan[task];
            for remark in REMARK.captures_iter(&ran.stderr) {
                let (_, [file, line, text]) = remark.extract();
                let file = task.invocation.directory.join(file).canonicalize().ok();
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
            survey.add_hot(plan, &rebuilder.build(&variation)?);
        }
        Ok(survey)
    }

    fn add_hot(&mut self, plan: &Plan, built: &Built) {
        let outputs = built.ran.keys().flat_map(|&task| plan.graph.outputs_of(plan[task].command));
        for measured in outputs
            .flat_map(|output| measure::file(&built.file(output), None, Thoroughness::BytesOnly))
        {
            let contents = measured.contents;
            let hot = contents.symbols.iter().filter(|symbol| {
                contents.sections[symbol.section as usize].name.starts_with(".text.hot")
            });
            self.hot.extend(hot.map(|symbol| symbols::base_name(&symbol.name).to_owned()));
        }
    }

    /// On some targets DWARF has few calls, so these files are searched for more.
    pub fn add_written_calls(&mut self, is_wanted: &dyn Fn(&Path) -> bool) {
        static CALL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)(\w+) ?\(").expect("it is valid"));
        let mut by_name: HashMap<&str, Vec<&String>> = HashMap::default();
        let mut files = BTreeSet::new();
        for (definition, symbols) in
            self.graph.definitions.iter().filter(|(definition, _)| is_wanted(&definition.file))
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
