//! Compiles again to hear why the compiler did or did not optimize a loop or a call.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashMap;

use super::rebuild::{Built, Rebuilder, Variation};
use super::survey::Survey;
use super::task::TaskId;
use crate::compilers::remarks::{MachineSize, Optimization, Remark};
use crate::support::symbols;

pub struct PlacedRemark {
    /// With links resolved.
    pub file: PathBuf,
    pub remark: Remark,
}

fn flags(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn read(rebuilder: &Rebuilder, built: &Built) -> Vec<PlacedRemark> {
    let (mut all, mut files) = (Vec::new(), HashMap::default());
    for (&id, ran) in &built.ran {
        let task = &rebuilder.plan[id];
        let Some(remarks) = task.dialect.remarks else { continue };
        for remark in (remarks.read)(&(task.dialect.readable_messages)(&ran.stderr)) {
            let path = task.invocation.directory.join(&remark.file);
            let file = files.entry(path).or_insert_with_key(|path| path.canonicalize().ok());
            all.extend(file.clone().map(|file| PlacedRemark { file, remark }));
        }
    }
    all
}

/// The remarks of these tasks about files that exist.
pub fn of_tasks(rebuilder: &Rebuilder, tasks: &BTreeSet<TaskId>) -> Result<Vec<PlacedRemark>> {
    let Some(remarks) = rebuilder.plan.dialect().remarks else { return Ok(Vec::new()) };
    let variation = Variation {
        flags: flags(remarks.flags),
        is_survey: true,
        tasks: tasks.clone(),
        ..Variation::default()
    };
    Ok(read(rebuilder, &rebuilder.build_outputs(&variation, &[])?))
}

/// The remarks about the lines of one function, and for loops also of what was inlined into it.
pub fn of_function(
    rebuilder: &Rebuilder,
    tasks: BTreeSet<TaskId>,
    symbol: &str,
    optimization: Optimization,
) -> Result<Vec<PlacedRemark>> {
    let survey = Survey::build(rebuilder, tasks.clone(), Default::default())?;
    let mut inside = BTreeSet::from([symbols::base_name(symbol)]);
    loop {
        let is_inside = |(caller, uses): (&String, &crate::artifacts::debug_calls::Uses)| {
            uses.copies > 0 && inside.contains(&**caller)
        };
        let inlined = survey.graph.uses.iter().filter(|(callee, callers)| {
            !inside.contains(&***callee) && callers.iter().any(is_inside)
        });
        let more: Vec<&str> = inlined.map(|(callee, _)| &**callee).collect();
        if more.is_empty() {
            break;
        }
        inside.extend(more);
    }
    let mut remarks = of_tasks(rebuilder, &rebuilder.plan.downstream(tasks))?;
    remarks.retain(|placed| {
        placed.remark.optimization == optimization
            && survey
                .around(&placed.file, placed.remark.line)
                .any(|symbol| inside.contains(&**symbol))
    });
    Ok(remarks)
}

/// Each change that a machine pass makes to a function in these tasks, in order.
pub fn machine_sizes(rebuilder: &Rebuilder, tasks: &BTreeSet<TaskId>) -> Result<Vec<MachineSize>> {
    let dialect = rebuilder.plan.dialect();
    let Some(remarks) = dialect.remarks.filter(|remarks| !remarks.machine_flags.is_empty()) else {
        return Ok(Vec::new());
    };
    let variation = Variation {
        flags: flags(remarks.machine_flags),
        tasks: tasks.clone(),
        ..Variation::default()
    };
    let built = rebuilder.build_outputs(&variation, &[])?;
    let sizes = built
        .ran
        .values()
        .map(|ran| (remarks.read_machine_sizes)(&(dialect.readable_messages)(&ran.stderr)));
    Ok(sizes.flatten().collect())
}
