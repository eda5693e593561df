//! The firmware images in QEMU, asked by the real command over TCP and over a pseudo-terminal.

mod absent;
mod board;
mod qemu;
#[path = "../support/mod.rs"]
pub mod support;
