//! Builds once with debug info and remarks, to learn where in the source the code comes from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::replay::{Replayer, Variation};
use crate::artifacts::debug_calls::{CallGraph, Definition};
use crate::artifacts::measure;
use crate::support::symbols;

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
        let built = replayer.build(&Variation { is_survey: true, tasks, ..Variation::default() });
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
            for measured in
                task.outputs.iter().filter_map(|path| measure::file(&built.file(path), None).ok())
            {
                let contents = measured.contents;
                let hot = contents.symbols.iter().filter(|at| {
                    contents.sections[at.section as usize].name.starts_with(".text.hot")
                });
                survey.hot.extend(hot.map(|symbol| symbols::base_name(&symbol.name).to_owned()));
            }
        }
        Ok(survey)
    }

    /// The symbols of the function that a line is in.
    pub fn around(&self, file: &std::path::Path, line: usize) -> impl Iterator<Item = &String> {
        let after = Definition { file: file.to_owned(), line: line + 1, name: String::new() };
        let before = self.graph.definitions.range(..after).next_back();
        before
            .filter(|(definition, _)| definition.file == file)
            .into_iter()
            .flat_map(|(_, symbols)| symbols)
    }
}
