//! The commands that read and report. `run` has a folder of its own.

mod init;
mod manual;
mod select;
mod snapshot;
mod verify;

pub(crate) use init::init;
pub(crate) use manual::{completions, man};
pub(crate) use select::{select, why};
pub(crate) use snapshot::snapshot;
pub(crate) use verify::verify;
