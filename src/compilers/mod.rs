//! All that passdelta knows about particular compilers. Code outside reaches it only through
//! [`registry`] and the traits.

pub mod arguments;
mod build_tools;
pub mod call;
pub mod child;
pub mod compiler;
pub mod decision;
pub mod dialect;
pub mod executable;
pub mod family;
mod gcc;
pub mod importer;
pub mod invocation;
mod llvm;
mod mir;
pub mod provenance;
pub mod registry;
pub mod remarks;
pub mod rerun;
mod response_file;
pub mod setting;
pub mod source;
mod swift;
pub mod time_setting;
pub mod timers;
mod unobservable;
pub mod work;
