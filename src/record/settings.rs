//! What the user asked to have recorded.

use passdelta::engine::module_info::capture;
use serde::{Deserialize, Serialize};

use super::toolchain::Route;

pub const BACKEND: &str = "backend";
pub const NO_MERGE: &str = "no-merge";

/// The switches that not every way of observing a compiler can honour.
const FLAGS: [(&str, &str); 6] = [
    (capture::VERIFY, "--verify"),
    (capture::VARIABLES, "--stats-lost-variables"),
    (capture::ATTRIBUTES, "--stats-attributes"),
    (capture::INLINING, "--stats-inlining"),
    (capture::CONSTANTS, "--stats-constants"),
    (BACKEND, "--backend"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub route: Option<Route>,
    /// Names of captures, and [`BACKEND`] and [`NO_MERGE`].
    pub switches: Vec<String>,
    pub mir: bool,
    /// The name filters, for producers that save work by knowing them.
    pub only_function: Option<String>,
    pub only_functions: Option<String>,
    pub only_functions_regex: Option<String>,
}

impl Settings {
    pub fn is_on(&self, switch: &str) -> bool {
        self.switches.iter().any(|own| own == switch)
    }

    /// The flags that turned on any of these switches.
    pub fn flags_given(&self, switches: &[&str]) -> Vec<&'static str> {
        let given = FLAGS.iter().filter(|(own, _)| switches.contains(own) && self.is_on(own));
        given.map(|&(_, flag)| flag).collect()
    }
}
