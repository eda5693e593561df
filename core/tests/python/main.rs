//! The Python front end on sources held in memory, and reconciliation on written-out reports.

mod graph;
mod imports;
mod session;
