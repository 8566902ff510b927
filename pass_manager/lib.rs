//! Tells which optimizer pass grew, shrank or slowed a program, for a compiler written in Rust.
//!
//! Describe your IR with [`Ir`], and run your passes in a [`PassManager`] or let an [`Analysis`]
//! observe the pipeline that you have. [`Options`] choose CSV rows, tables, or a recording that
//! every subcommand of the `passdelta` command reads.
//!
//! ```
//! use passdelta::{Analysis, Census, Counter, Ir, Options, PassManager};
//!
//! /// Each function is a name and one block of opcodes.
//! struct Module(Vec<(&'static str, Vec<&'static str>)>);
//!
//! impl Ir for Module {
//!     type Id = usize;
//!
//!     fn functions(&self) -> impl Iterator<Item = usize> {
//!         0..self.0.len()
//!     }
//!
//!     fn name(&self, function: &usize) -> impl std::fmt::Display {
//!         self.0[*function].0
//!     }
//!
//!     fn count(&self, function: &usize, census: &mut Census) {
//!         census.block();
//!         self.0[*function].1.iter().for_each(|opcode| census.instruction(opcode));
//!     }
//! }
//!
//! static REMOVED: Counter = Counter::sum("Number of nops removed");
//!
//! let mut module = Module(vec![("main", vec!["nop", "call", "nop", "ret"]), ("f", vec!["ret"])]);
//! let mut passes = PassManager::<Module>::new();
//! passes.stage("cleanup").function_pass("strip-nops", |module, &function, pass| {
//!     let removed = module.0[function].1.extract_if(.., |opcode| *opcode == "nop").count();
//!     pass.count(&REMOVED, removed as u64);
//!     Ok(removed > 0)
//! });
//!
//! let options = Options::new().dump_all().counters().keep_rows();
//! let mut analysis = Analysis::new(&options, "demo.toy", &module)?;
//! passes.run(&mut module, &mut analysis)?;
//! let report = analysis.finish()?;
//!
//! assert!(report.rows().contains(r#""function","inst","cleanup","strip-nops",1,-50.00,4,2,"#));
//! assert!(report.to_string().contains("2  strip-nops  Number of nops removed"));
//! # Ok::<(), passdelta::Error>(())
//! ```
//!
//! # Features
//!
//! Depend on the crate with `default-features = false`: the default feature, `cli`, is the command.
//! The feature `clap` adds `StatsFlags`, the command's own `--stats-*` flags, to flatten into
//! yours. `Options::from(&flags)` reads them.

mod analysis;
mod constants;
#[doc(hidden)]
pub mod engine;
mod error;
#[cfg(feature = "clap")]
mod flags;
mod ir;
mod manager;
mod options;
mod pass;
mod report;
#[cfg(feature = "clap")]
mod table_flags;

pub use analysis::Analysis;
pub use constants::{Constant, ConstantId, ConstantPool};
pub use error::{Error, PassError};
#[cfg(feature = "clap")]
pub use flags::StatsFlags;
pub use ir::{Census, Ir, Variables};
pub use manager::PassManager;
pub use options::{Options, Threshold};
pub use pass::{CallKind, Counter, Pass, Position};
pub use report::Report;
