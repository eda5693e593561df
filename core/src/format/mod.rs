//! Readers of other people's formats. Each yields borrowed records and knows nothing of the graph.

pub(crate) mod elf;
pub mod path_list;
