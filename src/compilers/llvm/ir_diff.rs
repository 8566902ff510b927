//! Makes two versions of a function differ only where a pass has changed what it does.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::{Captures, Regex};

use crate::support::line_diff;

static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^ *(?:#dbg_|;|(?:tail )?call void @llvm\.dbg\.).*\n|,? ![\w.]+ !(?:[0-9]+|\{\})| #[0-9]+| +; preds = .*")
        .expect("it is valid")
});
/// A value or block without a name: where it is used, or a block's label.
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%([0-9]+)|^([0-9]+):").expect("it is valid"));

/// Without debug records, comments, metadata and attribute groups. What has stayed has its old
/// number in `after`, and what is new is `%n1`, `%n2` and so on.
pub fn comparable(before: &str, after: &str) -> (String, String) {
    let [before, after] = [before, after].map(|text| NOISE.replace_all(text, "").into_owned());
    let [old, new] = [&before, &after].map(|text| text.lines().collect::<Vec<_>>());
    let shapes = |lines: &[&str]| -> String {
        lines.iter().map(|line| NUMBERED.replace_all(line, "%") + "\n").collect()
    };
    let mut names: HashMap<String, String> = HashMap::default();
    for (old_line, new_line) in line_diff::kept_lines(&shapes(&old), &shapes(&new)) {
        names.extend(defined(new[new_line]).into_iter().zip(defined(old[old_line])));
    }
    // The entry block has a number but no label.
    let [old_entry, new_entry] =
        [&old, &new].map(|lines| lines.first().map_or(0, |line| defined(line).len()));
    names.entry(new_entry.to_string()).or_insert(old_entry.to_string());
    let mut added = 0;
    for number in new.iter().flat_map(|line| defined(line)) {
        names.entry(number).or_insert_with(|| {
            added += 1;
            format!("n{added}")
        });
    }
    let rename = |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(number), _) => {
            format!("%{}", names.get(number.as_str()).map_or(number.as_str(), |name| name))
        }
        (_, label) => {
            format!("{}:", label.and_then(|at| names.get(at.as_str())).map_or("", |name| name))
        }
    };
    let after = new.iter().map(|line| NUMBERED.replace_all(line, rename) + "\n").collect();
    (before, after)
}

/// The numbers that a line gives out.
fn defined(line: &str) -> Vec<String> {
    let part = match line.split_once(" = ") {
        _ if line.starts_with("define ") || !line.starts_with(' ') => line,
        Some((value, _)) if value.trim_start().starts_with('%') => value,
        _ => "",
    };
    NUMBERED
        .captures_iter(part)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|at| at.as_str().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn renumbering_is_no_change_but_another_operand_is() {
        let before = "define i32 @f(i32 %0) #1 {\n  %2 = add i32 %0, 1, !dbg !7\n    #dbg_value(i32 %2, !8)\n  \
                      br label %3\n3:    ; preds = %1\n  %4 = mul i32 %2, %2\n  ret i32 %4\n}\n";
        let after = "define i32 @f(i32 %0) #2 {\n  %2 = shl i32 %0, 1\n  %3 = add i32 %0, 1, !dbg !9\n  \
                     br label %4\n4:    ; preds = %1\n  %5 = mul i32 %3, %2\n  ret i32 %5\n}\n";
        let (before, after) = super::comparable(before, after);
        let new: Vec<_> = after.lines().filter(|line| !before.contains(line)).collect();
        assert_eq!(new, ["  %n1 = shl i32 %0, 1", "  %4 = mul i32 %2, %n1"]);
    }
}
