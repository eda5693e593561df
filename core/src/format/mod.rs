//! Readers of other people's formats. Each yields borrowed records and knows nothing of the graph.

pub mod path_list;
