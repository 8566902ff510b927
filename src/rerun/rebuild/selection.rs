//! Decides which tasks a variation needs to run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;

use super::variation::Variation;
use crate::native::cache::{self};
use crate::recording::graph::OutputId;
use crate::rerun::plan::Plan;
use crate::rerun::task::TaskId;

/// Which tasks run for one variation.
#[derive(Default)]
pub struct Selection {
    /// Each with a hash of all that decides its outputs.
    pub keys: BTreeMap<TaskId, String>,
    /// Those whose outputs may differ from the recorded ones.
    pub changed: BTreeSet<TaskId>,
    pub unfollowed: BTreeSet<String>,
}

/// `readers` gives the tasks that read a file.
pub fn select(
    plan: &Plan,
    variation: &Variation,
    wanted: &[OutputId],
    readers: &dyn Fn(&Path) -> BTreeSet<TaskId>,
) -> Result<Selection> {
    let mut selection = Selection::default();
    let mut edits: HashMap<TaskId, Vec<String>> = HashMap::default();
    for (path, text) in &variation.sources {
        let key = cache::key((path, text));
        for task in readers(path) {
            edits.entry(task).or_default().push(key.clone());
        }
    }
    let Variation { flags, variables, is_survey, .. } = variation;
    let has_change = *is_survey || !flags.is_empty() || !variables.is_empty();
    let (mut keys, mut running) = (Vec::<String>::new(), BTreeSet::new());
    for task in plan.task_ids() {
        let (needs, is_chosen) = (plan.needs(task), variation.tasks.contains(&task));
        let own_flags = variation.own_flags.get(&task);
        let is_changed = (is_chosen && has_change)
            || own_flags.is_some()
            || edits.contains_key(&task)
            || !needs.is_disjoint(&selection.changed);
        let change = (is_chosen && has_change).then_some((flags, variables, is_survey));
        let need_keys: Vec<_> = needs.iter().map(|need| &keys[need.0]).collect();
        keys.push(cache::key((task, edits.get(&task), change, own_flags, need_keys)));
        if let Some(obstacle) = &plan[task].obstacle {
            selection
                .unfollowed
                .extend(is_changed.then(|| format!("{} {obstacle}", plan[task].name)));
        } else if is_changed || is_chosen || !needs.is_disjoint(&running) {
            running.insert(task);
            selection.changed.extend(is_changed.then_some(task));
        }
    }
    // What is gone is made again, if something needs it.
    let mut needed = wanted.to_vec();
    needed.extend(running.iter().flat_map(|&task| &plan[task].inputs).map(|input| input.producer));
    while let Some(output) = needed.pop() {
        let task = plan.task_of(output);
        if plan.on_disk(output).is_none() && running.insert(task) {
            if let Some(obstacle) = &plan[task].obstacle {
                let path = plan.graph.written_path(output).display();
                bail!("{path} has changed or is gone, and {} {obstacle}", plan[task].name);
            }
            needed.extend(plan[task].inputs.iter().map(|input| input.producer));
        }
    }
    selection.keys = running.into_iter().map(|task| (task, keys[task.0].clone())).collect();
    Ok(selection)
}
