//! The servers, as a client on stdio sees them.

mod attempts;
mod client;
mod frames;
mod interleavings;
mod mcp;
mod policy;
mod selector;
mod session;
#[path = "../support/mod.rs"]
pub mod support;
mod tasks;
