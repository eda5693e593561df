//! Fingerprints of programs that real compilers and linkers built.

mod damage;
mod garbage;
mod linking;
mod machines;
mod noise;
mod project;
