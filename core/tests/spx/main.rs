//! Tests of the Semaprax language: syntax, manifests, checking and interpretation.

mod manifest;
mod support;
mod syntax;
