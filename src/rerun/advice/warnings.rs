//! Finds a compiler warning that a change has added.

use std::path::Path;

use crate::rerun::rebuild::Built;
use crate::rerun::task::TaskId;

pub struct Warning {
    pub task: TaskId,
    pub text: String,
}

/// The file and line of an error or warning, as clang and GCC print it.
pub fn place_of(message: &str) -> Option<(&Path, usize)> {
    let (place, _) = message.split_once(": error: ").or(message.split_once(": warning: "))?;
    let mut parts = place.trim().rsplitn(3, ':').skip(1);
    let line = parts.next()?.parse().ok()?;
    Some((Path::new(parts.next()?), line))
}

fn of_task(built: &Built, task: TaskId) -> Vec<String> {
    let printed = built.ran.get(&task).map_or("", |ran| &ran.stderr);
    let messages = (built.plan[task].dialect.readable_messages)(printed);
    messages.lines().filter(|line| line.contains("warning:")).map(str::to_owned).collect()
}

/// A warning that a task gives more often in the new build, among the tasks that ran in both.
/// Places are not compared, since an edit moves lines.
pub fn first_added(old: &Built, new: &Built) -> Option<Warning> {
    let message = |line: &String| line.split_once("warning:").map(|(_, rest)| rest.to_owned());
    new.ran.keys().filter(|task| old.ran.contains_key(task)).find_map(|&task| {
        let mut earlier: Vec<_> = of_task(old, task).iter().map(message).collect();
        let is_new = |line: &String| {
            let place = earlier.iter().position(|known| *known == message(line));
            place.map(|place| earlier.swap_remove(place)).is_none()
        };
        Some(Warning { task, text: of_task(new, task).into_iter().find(is_new)? })
    })
}
