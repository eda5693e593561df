//! Semaprax (`.spx`): manifests, syntax, checking and interpretation, in lent memory.

mod check;
mod diagnostic;
mod manifest;
mod program;
pub mod syntax;

pub use diagnostic::{Diagnostic, Failure, Report, Severity, Source};
pub use manifest::Manifest;
pub use program::builtin::{Builtin, is_reserved_word};
pub use program::types::{Shape, Ty};
pub use program::{Decl, DeclId, ModuleId, Program, Reach, Sources};
