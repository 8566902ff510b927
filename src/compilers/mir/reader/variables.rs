//! Which of a body's debug variables have a location.
//!
//! rustc keeps the `debug x => _3;` line of a variable that it optimizes away. The variable has a
//! location only while it is a constant or an argument, or something still uses its local.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable {
    pub name: String,
    /// `file:line:column`, or empty in a dump without spans.
    declared_at: String,
    /// Each inlined copy of a variable has a scope of its own.
    pub scope: u32,
}

impl Variable {
    pub fn file_and_line(&self) -> &str {
        self.declared_at.rsplit_once(':').map_or("", |(start, _column)| start)
    }
}

/// What one dump says about scopes, variables and locals.
#[derive(Default)]
pub struct Scopes<'a> {
    open: Vec<u32>,
    parents: HashMap<u32, u32>,
    /// Each variable, or fragment of one, with the value that it stands for.
    bindings: Vec<(Variable, &'a str)>,
    used_locals: HashSet<u32>,
    with_code: BTreeSet<u32>,
}

/// The code of a line, and what follows `marker` in its comment.
fn split_comment<'a>(line: &'a str, marker: &str) -> (&'a str, &'a str) {
    match line.rsplit_once(marker) {
        Some((code, comment)) if code.trim_end().ends_with(';') => (code.trim_end(), comment),
        _ => (line, ""),
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(' ').next()?.parse().ok()
}

/// The number of each local, such as `_3`, outside the literals of a line.
fn locals(code: &str) -> impl Iterator<Item = u32> {
    let mut outside = String::with_capacity(code.len());
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        let is_char_literal = outside.ends_with(['\'', '\\']) && chars.as_str().starts_with('\'');
        if c == '"' && !is_char_literal {
            while let Some(inner) = chars.next().filter(|&inner| inner != '"') {
                if inner == '\\' {
                    chars.next();
                }
            }
        }
        outside.push(c);
    }
    let words = outside.split(|c: char| !c.is_alphanumeric() && c != '_');
    Vec::from_iter(words.filter_map(|word| word.strip_prefix('_')?.parse().ok())).into_iter()
}

impl<'a> Scopes<'a> {
    /// Takes a line before the first block.
    pub fn declaration(&mut self, line: &'a str) {
        let scope = self.open.last().copied().unwrap_or(0);
        if let Some(binding) = line.strip_prefix("debug ") {
            let (binding, comment) = split_comment(binding, "// in scope ");
            let Some((pattern, value)) = binding.split_once(" => ") else { return };
            // A fragment reads `((pair: (u8, u8)).0: u8)`.
            let name = pattern.trim_start_matches(['(', '*']).split(':').next().unwrap_or_default();
            let span = comment.split_once(" at ").and_then(|(_, span)| span.rsplit_once(": "));
            let declared_at = span.map_or("", |(start, _end)| start).to_owned();
            self.bindings.push((Variable { name: name.to_owned(), declared_at, scope }, value));
        } else if let Some(inner) = line.strip_prefix("scope ").and_then(leading_number) {
            self.parents.insert(inner, scope);
            self.open.push(inner);
        } else if line == "}" {
            self.open.pop();
        } else if line.starts_with("fn ") {
            self.used_locals.extend(locals(line));
        }
    }

    /// Takes a statement or terminator.
    pub fn statement(&mut self, line: &str, uses_values: bool) {
        if !uses_values {
            return;
        }
        let (code, comment) = split_comment(line, "// scope ");
        self.used_locals.extend(locals(code));
        let mut scope = leading_number(comment);
        while let Some(current) = scope.filter(|&current| self.with_code.insert(current)) {
            scope = self.parents.get(&current).copied();
        }
    }

    /// Takes a comment inside a block. `DBG: _2 = &_1;` gives a debugger a local that is gone.
    pub fn comment(&mut self, text: &str) {
        if text.starts_with(" DBG: ") && !text.ends_with("&?;") {
            self.used_locals.extend(locals(text).next());
        }
    }

    /// The variables that have a location, and the scopes that hold code. The scopes are known only
    /// from a dump with spans.
    pub fn finish(self) -> (impl Iterator<Item = Variable>, Option<Vec<u32>>) {
        let Self { bindings, used_locals, with_code, .. } = self;
        let is_located = move |(_, value): &(Variable, &str)| {
            value.starts_with("const ") || locals(value).any(|local| used_locals.contains(&local))
        };
        let with_code = (!with_code.is_empty()).then(|| with_code.into_iter().collect());
        (bindings.into_iter().filter(is_located).map(|(variable, _)| variable), with_code)
    }
}
