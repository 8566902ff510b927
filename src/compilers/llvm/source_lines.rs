//! Reads from a module's text which source lines and inlined callees a function's instructions have.

use foldhash::HashMap;

use super::excerpt::definition;
use crate::compilers::rerun::Places;

/// Scopes and inlined calls nest no deeper than this.
const MAX_DEPTH: usize = 1000;

struct Metadata<'t>(HashMap<&'t str, &'t str>);

fn field<'t>(node: &'t str, name: &str) -> Option<&'t str> {
    let after_name = |(at, _): &(usize, &str)| node[..*at].ends_with([' ', '(']);
    let (at, key) = node
        .match_indices(name)
        .filter(after_name)
        .find(|(at, key)| node[at + key.len()..].starts_with(": "))?;
    let value = &node[at + key.len() + 2..];
    match value.strip_prefix('"') {
        Some(text) => text.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

impl<'t> Metadata<'t> {
    /// A node, and those that it leads to through one field.
    fn chain(&self, start: &'t str, link: &str) -> impl Iterator<Item = &'t str> {
        std::iter::successors(Some(start), move |node| self.0.get(field(node, link)?).copied())
            .take(MAX_DEPTH)
    }

    fn line(&self, location: &'t str) -> Option<String> {
        let file =
            self.chain(location, "scope").find_map(|scope| self.0.get(field(scope, "file")?))?;
        let line = field(location, "line").filter(|line| *line != "0")?;
        Some(format!("{}:{line}", field(file, "filename")?))
    }

    fn function(&self, location: &'t str) -> Option<&'t str> {
        let function =
            self.chain(location, "scope").find(|scope| scope.contains("!DISubprogram("))?;
        field(function, "linkageName").or(field(function, "name"))
    }
}

/// An instruction counts for the line of the function itself, and for the callee that is called there.
pub fn places(module: &str, symbol: &str) -> Places {
    let nodes = module
        .lines()
        .filter(|line| line.starts_with('!'))
        .filter_map(|line| line.split_once(" = "));
    let (metadata, mut places) = (Metadata(nodes.collect()), Places::default());
    let mut counts: HashMap<String, i64> = HashMap::default();
    for line in definition(module, symbol)
        .lines()
        .filter(|line| line.starts_with("  ") && !line.contains("@llvm.dbg."))
    {
        let id = line.rsplit_once("!dbg ").and_then(|(_, rest)| rest.split(',').next());
        id.into_iter().for_each(|id| *counts.entry(id.to_owned()).or_default() += 1);
    }
    for (location, count) in
        counts.iter().filter_map(|(id, count)| Some((*metadata.0.get(&**id)?, count)))
    {
        let mut calls: Vec<_> = metadata.chain(location, "inlinedAt").collect();
        if let Some(line) = calls.pop().and_then(|own| metadata.line(own)) {
            *places.lines.entry(line).or_default() += count;
        }
        if let Some(callee) = calls.pop().and_then(|callee| metadata.function(callee)) {
            *places.callees.entry(callee.to_owned()).or_default() += count;
        }
    }
    places
}
