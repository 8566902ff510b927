//! All of cargo's rules: how it names and publishes what it builds, which crates only the build
//! runs, and how a warm target folder is kept from hiding crates.
//!
//! cargo runs once as it was given, and watch.c lists its units. The units that were fresh, and
//! have no trace, are compiled afterwards by the same command in a folder that stands in for the
//! target folder. That second cargo is stopped before it runs anything.

mod environment;
mod host_tools;
mod in_graph;
mod order;
mod published;
mod stand_in;
mod start;
mod units;
mod watch;

pub use environment::{
    PUBLIC_VARIABLES, compile_name, crate_node, is_in_build_script, is_trial_of_cc_crate,
    package_version,
};
pub use host_tools::host_only_jobs;
pub use in_graph::{add_units, is_in_use, recorded_units};
pub use order::{is_used_at_once, waits_for_build_scripts};
pub use published::{EXECUTABLE, find_published};
pub use stand_in::{StandIn, folder_alias};
pub use start::Start;
pub use units::CargoBuild;
pub use watch::observe;
