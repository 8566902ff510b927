//! The changes that may make this build faster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::compilers::setting::Risk;
use crate::compilers::time_setting::{Reach, TimeSetting, Topic};
use crate::model::lookup;
use crate::rerun::advice::candidates::{self, Candidate, EditKind};
use crate::rerun::advice::lab::Lab;
use crate::rerun::advice::own_files;
use crate::rerun::cargo_run::Cargo;
use crate::rerun::edits::edit::Inlining;
use crate::rerun::edits::sources::Sources;
use crate::rerun::plan::Plan;
use crate::rerun::settings::package_of;
use crate::rerun::survey::Survey;
use crate::rerun::task::{Task, TaskId};

/// So many dependencies get a level of their own, if each takes one part in so many of the build.
const PACKAGES: usize = 3;
const PACKAGE_DIVISOR: u64 = 25;
/// So many functions are tried, if the copies of each are one part in so many of the program.
const FUNCTIONS: usize = 2;
const FUNCTION_DIVISOR: i64 = 50;

#[derive(Clone)]
pub enum Means {
    Setting {
        topic: Topic,
        flags: &'static str,
        /// It is written in a cargo profile, and its title is that line.
        is_profile_line: bool,
    },
    NoInline(Candidate),
}

#[derive(Clone)]
pub struct Change {
    pub title: String,
    pub risk: Risk,
    pub means: Means,
    /// The commands that it changes.
    pub tasks: BTreeSet<TaskId>,
}

impl Change {
    pub fn topic(&self) -> Option<Topic> {
        match self.means {
            Means::Setting { topic, .. } => Some(topic),
            Means::NoInline(_) => None,
        }
    }

    /// Whether a build can take only one of the two.
    pub fn excludes(&self, other: &Self) -> bool {
        self.topic().is_some()
            && self.topic() == other.topic()
            && !self.tasks.is_disjoint(&other.tasks)
    }
}

/// cargo silences the warnings of packages that it has fetched.
fn is_dependency(task: &Task) -> bool {
    task.arguments.has("--cap-lints")
}

fn tasks_for(setting: &TimeSetting, plan: &Plan) -> BTreeSet<TaskId> {
    let dialect = plan.dialect().name;
    let is_changed = |id: &TaskId| {
        let task = &plan[*id];
        let is_build_tool = plan.graph[task.command].is_build_tool;
        let is_reached = match setting.reach {
            Reach::Shipped => !is_build_tool,
            Reach::Links => !is_build_tool && plan.links(task),
            Reach::Dependencies => is_dependency(task),
            Reach::BuildTools => is_build_tool,
        };
        is_reached
            && task.dialect.name == dialect
            && task.obstacle.is_none()
            && (setting.changes)(&task.arguments)
    };
    plan.task_ids().filter(is_changed).collect()
}

pub fn recorded_cpu<'t>(plan: &Plan, tasks: impl IntoIterator<Item = &'t TaskId>) -> u64 {
    tasks.into_iter().map(|&task| plan.graph[plan[task].command].cpu).sum()
}

/// One change for each of the slowest packages, and one for all of them.
fn for_packages(for_all: Change, plan: &Plan) -> Vec<Change> {
    let mut packages: BTreeMap<String, BTreeSet<TaskId>> = BTreeMap::new();
    for &task in &for_all.tasks {
        if let Some(name) = package_of(&plan[task]) {
            packages.entry(name).or_default().insert(task);
        }
    }
    let least = recorded_cpu(plan, &Vec::from_iter(plan.task_ids())) / PACKAGE_DIVISOR;
    let has_several = packages.len() > 1;
    let mut slowest: Vec<_> =
        packages.into_iter().filter(|(_, tasks)| recorded_cpu(plan, tasks) >= least).collect();
    slowest.sort_by_key(|(_, tasks)| Reverse(recorded_cpu(plan, tasks)));
    slowest.truncate(PACKAGES);
    let all = has_several.then(|| ("\"*\"".to_owned(), for_all.tasks.clone()));
    let change = |(name, tasks)| Change {
        title: format!("package.{name}.{}", for_all.title),
        tasks,
        ..for_all.clone()
    };
    all.into_iter().chain(slowest).map(change).collect()
}

pub fn settings(plan: &Plan) -> Vec<Change> {
    let mut changes = Vec::new();
    for setting in plan.dialect().time_settings {
        let line = setting.profile_line.filter(|_| Cargo::has_built(plan));
        let change = Change {
            title: line.unwrap_or(setting.flags).to_owned(),
            risk: setting.risk,
            means: Means::Setting {
                topic: setting.topic,
                flags: setting.flags,
                is_profile_line: line.is_some(),
            },
            tasks: tasks_for(setting, plan),
        };
        match setting.reach {
            _ if change.tasks.is_empty() => {}
            Reach::Dependencies if line.is_none() => {}
            Reach::Dependencies => changes.extend(for_packages(change, plan)),
            Reach::Shipped | Reach::Links | Reach::BuildTools => changes.push(change),
        }
    }
    changes
}

/// The functions that inlining has copied most. Each copy is optimized and compiled anew.
pub fn functions(lab: &Lab, sources: &mut Sources) -> Result<Vec<Change>> {
    let (rebuilder, sizes) = (lab.rebuilder, &lab.unchanged.sizes);
    let own_files = own_files::find(rebuilder, &lab.options.root);
    let readers: BTreeSet<_> = own_files.iter().flat_map(|file| rebuilder.readers(file)).collect();
    let tasks = &readers & &rebuilder.plan.tasks_where(|task| !task.modules.is_empty());
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    lab.show("finding the functions that are inlined most");
    let survey = Survey::build(rebuilder, tasks, BTreeMap::new())?;
    let is_kept = |candidate: &Candidate| {
        let is_named = |name: &String| !lookup::all_fits(name, candidate.symbols.iter()).is_empty();
        lab.options.keep.iter().any(is_named)
            || candidate.symbols.iter().any(|symbol| survey.hot.contains(symbol))
    };
    let mut all = candidates::gather(&survey, sizes, rebuilder.plan.dialect(), &own_files, sources);
    all.retain(|candidate| {
        candidate.kind == EditKind::Inlining(Inlining::Never)
            && candidate.estimated_saving >= sizes.bytes.total() as i64 / FUNCTION_DIVISOR
            && !is_kept(candidate)
    });
    let change = |candidate: Candidate| Change {
        title: format!("{} on {}", candidate.edit.added, candidate.function()),
        risk: Risk::Speed,
        tasks: rebuilder.readers(&candidate.edit.file),
        means: Means::NoInline(candidate),
    };
    Ok(all.into_iter().take(FUNCTIONS).map(change).collect())
}
