//! The steps of a recorded build that lead to its programs, ready to run again.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use passdelta::engine::module_info::{ModuleInfo, fact};

use super::compile;
use crate::compilers::arguments::Arguments;
use crate::compilers::dialect::Dialect;
use crate::compilers::rerun::Compile;
use crate::compilers::{registry, source};
use crate::recording::steps::Step;
use crate::recording::{Module, Recording};

pub struct Task<'a> {
    pub name: String,
    /// Its words are only `argv[0]`.
    pub compile: Compile,
    pub arguments: Arguments,
    pub dialect: &'static Dialect,
    /// The tasks that write its inputs. They come before it.
    pub needs: Vec<usize>,
    pub outputs: Vec<PathBuf>,
    /// Its outputs are still as they were recorded.
    pub is_on_disk: bool,
    pub modules: Vec<&'a Module>,
    /// In the recorded build.
    pub cpu: u64,
}

/// An artifact of the recording.
pub struct Product {
    pub label: String,
    pub path: PathBuf,
    pub task: usize,
    pub recorded_bytes: u64,
}

pub struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    pub products: Vec<Product>,
    /// Each recorded command once, for the user's consent.
    pub commands: Vec<(Compile, ModuleInfo)>,
    /// That of most of the compiles.
    pub dialect: &'static Dialect,
}

impl<'a> Plan<'a> {
    pub fn of(recording: &'a Recording) -> Result<Self> {
        let steps = recording.steps()?;
        ensure!(
            !steps.is_empty(),
            "this input has no build to run again; record one with `passdelta --record DIR -- COMMAND`"
        );
        ensure!(
            recording.gaps().is_empty(),
            "the recording is incomplete, so its build cannot be run again"
        );
        let mut artifacts = recording.artifacts().iter().collect::<Vec<_>>();
        artifacts
            .retain(|artifact| artifact.header.problem.is_none() && !artifact.header.awaits_lto);
        let modules: HashMap<_, _> = recording
            .modules()
            .iter()
            .filter_map(|at| Some((at.info.get(fact::PART_OF)?, at)))
            .collect();
        let (mut tasks, mut commands, mut writers) = (Vec::new(), Vec::new(), HashMap::new());
        for step in leading_to(artifacts.iter().map(|at| &at.header.path), &steps) {
            let info = ModuleInfo { facts: step.facts.to_vec() };
            let compile = compile::recorded(&info)?;
            let dialect = registry::dialect_at(&compile.program).with_context(|| {
                format!("passdelta cannot run {} again", compile.program.display())
            })?;
            let whole = Task {
                name: step.name.clone(),
                compile: Compile { words: compile.words[..1].to_vec(), ..compile.clone() },
                arguments: Arguments::parse(&compile.words[1..], dialect.syntax),
                dialect,
                needs: step
                    .inputs
                    .iter()
                    .filter_map(|input| writers.get(Path::new(input)).copied())
                    .collect(),
                outputs: step.outputs.iter().map(|output| output.path.clone().into()).collect(),
                is_on_disk: step.outputs.iter().all(|output| output.is_unchanged()),
                modules: step
                    .traces
                    .iter()
                    .filter_map(|part| modules.get(&**part).copied())
                    .collect(),
                cpu: step.cpu,
            };
            let first = tasks.len();
            tasks.extend(whole.split(first));
            for (index, task) in tasks.iter().enumerate().skip(first) {
                writers.extend(task.outputs.iter().map(|path| (path.clone(), index)));
            }
            commands.push((compile, info));
        }
        let mut products = Vec::new();
        for artifact in artifacts {
            let mut outputs = steps.iter().rev().flat_map(|step| &step.outputs);
            let output =
                outputs.find(|output| output.names().any(|name| *name == artifact.header.path));
            let Some((path, &task)) =
                output.and_then(|at| writers.get_key_value(Path::new(&at.path)))
            else {
                continue;
            };
            let recorded_bytes = artifact.contents()?.bytes().total();
            products.push(Product {
                label: artifact.label.clone(),
                path: path.clone(),
                task,
                recorded_bytes,
            });
        }
        ensure!(
            !products.is_empty(),
            "no recorded command made a program, library or object that has bytes"
        );
        let weight = |name: &str| {
            tasks
                .iter()
                .filter(|at| at.dialect.name == name)
                .map(|at| at.modules.len())
                .sum::<usize>()
        };
        let kinds: HashMap<_, _> =
            tasks.iter().map(|task| (task.dialect.name, task.dialect)).collect();
        let main = kinds
            .into_values()
            .max_by_key(|at| (weight(at.name), at.name))
            .expect("a product has a task");
        Ok(Self { tasks, products, commands, dialect: main })
    }

    /// These tasks, and all that use what they write.
    pub fn downstream(&self, chosen: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut all = Vec::new();
        for (index, task) in self.tasks.iter().enumerate() {
            all.push(chosen(index) || task.needs.iter().any(|&need| all[need]));
        }
        all
    }
}

/// The last steps that wrote these files, and in turn those that wrote their inputs.
fn leading_to<'s>(files: impl Iterator<Item = &'s String>, steps: &'s [Step]) -> Vec<&'s Step> {
    let mut wanted: HashSet<_> = files.collect();
    let mut chosen = Vec::new();
    for step in steps.iter().rev().filter(|step| !step.is_build_tool) {
        let names = step.outputs.iter().flat_map(|output| output.names());
        if names.filter(|name| wanted.remove(name)).count() > 0 {
            wanted.extend(&step.inputs);
            chosen.push(step);
        }
    }
    chosen.reverse();
    chosen
}

impl Task<'_> {
    /// One task for each source of `cc a.c b.c`, and one for its link. `first` is the first's index.
    fn split(mut self, first: usize) -> Vec<Self> {
        let is_source = self.dialect.is_source;
        let sources: Vec<PathBuf> =
            self.arguments.inputs().filter(|at| is_source(at)).map(Into::into).collect();
        let links = !self.arguments.has("-c -S");
        if self.arguments.has("-x")
            || (!links && self.arguments.has("-o --output"))
            || sources.is_empty()
        {
            return vec![self];
        }
        let (mut tasks, mut link) = (Vec::new(), self.arguments.clone());
        for (index, source) in sources.iter().enumerate() {
            // It exists only in the overlay.
            let name = if links {
                format!("passdelta-{}.o", first + index).into()
            } else {
                source::default_object(source)
            };
            let object = self.compile.directory.join(name);
            let mut words = self.arguments.words_where(|at| {
                at.input().map_or(!at.is("-o --output"), |input| input == source)
            });
            words.extend(["-c".into(), "-o".into(), OsString::from(&object)]);
            let place = link.all.iter_mut().find(|argument| argument.input() == Some(source));
            place.into_iter().for_each(|argument| argument.words = vec![object.clone().into()]);
            tasks.push(Self {
                name: source.to_string_lossy().into_owned(),
                compile: self.compile.clone(),
                arguments: Arguments::parse(words, self.dialect.syntax),
                dialect: self.dialect,
                needs: Vec::new(),
                outputs: vec![object],
                is_on_disk: self.is_on_disk && !links,
                modules: self
                    .modules
                    .iter()
                    .copied()
                    .filter(|module| Path::new(module.info.name()) == source)
                    .collect(),
                cpu: self.cpu / sources.len() as u64,
            });
        }
        self.needs.extend(first..first + tasks.len());
        self.modules
            .retain(|module| sources.iter().all(|source| source != Path::new(module.info.name())));
        let name =
            self.outputs.first().map_or(self.name, |path| path.to_string_lossy().into_owned());
        tasks.extend(links.then_some(Self { name, arguments: link, cpu: 0, ..self }));
        tasks
    }
}
