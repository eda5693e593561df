//! Tests of the Semaprax language: syntax, manifests, checking and interpretation.

mod check;
mod exec;
mod manifest;
mod support;
mod syntax;
