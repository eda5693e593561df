//! End-to-end tests of CMake projects, with the real CMake, Ninja, Make, compilers and QEMU.

mod changes;
mod configuration;
mod damage;
mod features;
mod firmware;
mod misses;
mod outputs;
mod project;
mod records;
mod reply;
mod running;
mod snapshots;
#[path = "../support/mod.rs"]
pub mod support;
mod threads;
