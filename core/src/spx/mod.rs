//! Semaprax (`.spx`): manifests, syntax, checking and interpretation, in lent memory.

mod diagnostic;
mod manifest;
pub mod syntax;

pub use diagnostic::{Diagnostic, Failure, Report, Severity, Source};
pub use manifest::Manifest;
