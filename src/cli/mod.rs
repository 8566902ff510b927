//! The command line: its flags, and what each of them runs.

pub mod dispatch;
mod doctor;
mod flags;
mod inputs;
mod main_job;
mod opcodes;
mod update;
