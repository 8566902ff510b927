//! Which settings a build could still take, and what each does to its commands.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::plan::Plan;
use super::task::{Task, TaskId};
use crate::compilers::dialect::FlagChange;
use crate::compilers::setting::{Setting, is_link_flag};

#[derive(Clone, Debug, PartialEq)]
pub struct Chosen {
    pub setting: &'static Setting,
    /// The cargo package that it is for, if it is not for the whole build.
    pub package: Option<String>,
}

fn variable_of(task: &Task, name: &str) -> Option<OsString> {
    task.invocation.variables().get(OsStr::new(name)).map(Into::into)
}

/// The package that cargo has had a task compile.
pub fn package_of(task: &Task) -> Option<String> {
    variable_of(task, "CARGO_PKG_NAME")?.into_string().ok()
}

/// The Cargo.toml of that package.
pub fn manifest_of(task: &Task) -> Option<PathBuf> {
    Path::new(&variable_of(task, "CARGO_MANIFEST_DIR")?).join("Cargo.toml").canonicalize().ok()
}

impl Chosen {
    pub fn for_all(setting: &'static Setting) -> Self {
        Self { setting, package: None }
    }

    /// As `try --setting` takes it.
    pub fn title(&self) -> String {
        match &self.package {
            Some(package) => format!("package.{package}.{}", self.setting.title),
            None => self.setting.title.to_owned(),
        }
    }

    pub fn flags(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.setting.flags.split(' ')
    }

    /// Whether the other has no effect beside this one.
    pub fn replaces(&self, other: &Self) -> bool {
        let covers = self.package.is_none() || self.package == other.package;
        self.setting.is_level && other.setting.is_level && covers
    }

    fn reaches<'p>(&self, plan: &'p Plan) -> impl Iterator<Item = TaskId> + use<'p> {
        let dialect = plan.dialect().name;
        let is_wanted = |task: &Task| {
            task.dialect.name == dialect
                && (self.package.is_none() || package_of(task) == self.package)
        };
        plan.tasks_where(is_wanted).into_iter()
    }

    /// Whether it would change some command that it could have an effect in.
    pub fn is_new_to(&self, plan: &Plan) -> bool {
        let tasks: Vec<_> = self.reaches(plan).map(|task| &plan[task]).collect();
        let (links, mut compiles): (Vec<&Task>, Vec<&Task>) =
            tasks.iter().partition(|task| plan.links(task));
        compiles.retain(|task| !task.modules.is_empty());
        // Beside compiles, a link of C has code only under LTO, and needs none of their flags.
        let has_source = |task: &&&Task| {
            task.arguments
                .inputs()
                .any(|input| input.extension().is_some_and(|ending| ending == "rs"))
        };
        let is_whole_build = compiles.is_empty();
        compiles.extend(links.iter().filter(|task| is_whole_build || has_source(task)));
        let lacks = |flag: &str| {
            let users = if is_link_flag(flag) { &links } else { &compiles };
            users.iter().any(|task| !(task.dialect.has_flag)(&task.arguments, flag))
        };
        (!self.setting.needs_link || !links.is_empty()) && self.flags().any(lacks)
    }
}

/// What these settings add to each command. A later one overrides an earlier one.
pub fn flags_by_task(plan: &Plan, settings: &[Chosen]) -> BTreeMap<TaskId, FlagChange> {
    let mut changes: BTreeMap<TaskId, FlagChange> = BTreeMap::new();
    for chosen in settings {
        for task in chosen.reaches(plan) {
            // What only the link gets leaves the compiles as they were, so they need not run.
            for flag in chosen.flags().filter(|flag| !is_link_flag(flag) || plan.links(&plan[task]))
            {
                changes.entry(task).or_default().added.push(flag.to_owned());
            }
        }
    }
    changes
}
