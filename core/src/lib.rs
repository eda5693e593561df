//! The analysis behind `testsift`: every parser, the graph, the safety ledger and the reports.
//!
//! The core never allocates, opens a file or reads a clock. A shell lends it one block of memory
//! ([`storage::Arena`]), hands it bytes, and receives bytes through a [`sink::Sink`], so a laptop
//! and a microcontroller give the same answer.

#![no_std]
#![forbid(unsafe_code)]

pub mod baseline;
pub mod candidate;
pub mod cmake;
pub mod declare;
pub mod diag;
pub mod digest;
pub mod files;
pub mod fingerprint;
pub mod format;
pub mod glob;
pub mod graph;
pub mod json;
pub mod ledger;
pub mod link;
pub mod outcome;
pub mod path;
pub mod profile;
pub mod python;
pub mod selection;
pub mod server;
pub mod sink;
pub mod snapshot;
mod span;
pub mod spx;
pub mod storage;
