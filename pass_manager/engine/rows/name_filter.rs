//! Narrows output to some functions.

use regex::Regex;

use crate::engine::names::Demangled;

/// Selects functions by symbol or demangled name. The default selects all.
#[derive(Clone, Debug, Default)]
pub struct NameFilter {
    /// The whole symbol or demangled name. Wins over the other two.
    pub exact: Option<String>,
    /// Further symbols that `exact` stands for, where it is a short form of a name.
    pub meant_symbols: Vec<String>,
    /// A part of either name.
    pub substring: Option<String>,
    /// A pattern found in either name. With `substring`, both must match.
    pub regex: Option<Regex>,
}

impl NameFilter {
    /// What the user asked for, or `None` if every function is selected.
    pub fn wanted(&self) -> Option<&str> {
        let pattern = self.regex.as_ref().map(Regex::as_str);
        self.exact.as_deref().or(self.substring.as_deref()).or(pattern)
    }

    /// Whether a function is selected.
    pub fn selects(&self, symbol: &str, name: &Demangled) -> bool {
        if let Some(exact) = &self.exact {
            return [symbol, &name.full, &name.short].contains(&exact.as_str())
                || self.meant_symbols.iter().any(|meant| meant == symbol);
        }
        let either = |test: &dyn Fn(&str) -> bool| test(symbol) || test(&name.full);
        self.substring.as_ref().is_none_or(|part| either(&|text| text.contains(part)))
            && self.regex.as_ref().is_none_or(|regex| either(&|text| regex.is_match(text)))
    }
}
