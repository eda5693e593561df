//! The firmware images in QEMU, asked by the real command over TCP and over a pseudo-terminal.

mod absent;
mod board;
mod flash;
mod qemu;
mod selection;
mod semaprax;
#[path = "../support/mod.rs"]
pub mod support;
