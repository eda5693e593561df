//! The analysis behind `testsift`: every parser, the graph, the safety ledger and the reports.
//!
//! The core never allocates, opens a file or reads a clock. A shell lends it one block of memory
//! ([`storage::Arena`]), hands it bytes, and receives bytes through a [`sink::Sink`], so a laptop
//! and a microcontroller give the same answer.
//!
//! The documented modules are the library: [`selection`] from a [`snapshot`], Semaprax programs and
//! their [`candidate`]s, and the [`link`] to a board. The hidden ones are public only because the
//! `testsift` command is another crate. They can change in any release.

#![no_std]
#![forbid(unsafe_code)]

pub mod candidate;
pub mod diag;
pub mod digest;
pub mod graph;
pub mod json;
pub mod ledger;
pub mod link;
pub mod profile;
pub mod selection;
pub mod sink;
pub mod snapshot;
pub mod spx;
pub mod storage;

#[doc(hidden)]
pub mod baseline;
#[doc(hidden)]
pub mod cmake;
#[doc(hidden)]
pub mod declare;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod fingerprint;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod glob;
#[doc(hidden)]
pub mod outcome;
#[doc(hidden)]
pub mod path;
#[doc(hidden)]
pub mod python;
#[doc(hidden)]
pub mod server;

mod span;
