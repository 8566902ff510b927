//! One line for each pass and each word in brackets that a page shows.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::compilers::registry;

fn describe(word: &str) -> Option<&'static str> {
    let mut lines = include_str!("words.txt").lines();
    lines
        .find_map(|line| line.strip_prefix(word)?.strip_prefix(": "))
        .or_else(|| registry::describe_pass(word))
}

/// A function may have a pass's name, so only the fields called `pass` count as passes.
fn collect<'v>(value: &'v Value, is_pass: bool, words: &mut BTreeSet<&'v str>) {
    match value {
        Value::String(text) if is_pass || text.starts_with('(') => _ = words.insert(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, false, words)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| collect(field, key == "pass", words))
        }
        _ => {}
    }
}

/// For the words in a page's data, and for these passes, which that data gives only by number.
pub fn for_page<'v>(data: &'v Value, passes: impl IntoIterator<Item = &'v str>) -> Value {
    let mut words = BTreeSet::from_iter(passes);
    collect(data, false, &mut words);
    let lines: BTreeMap<_, _> =
        words.into_iter().filter_map(|word| Some((word, describe(word)?))).collect();
    json!(lines)
}
