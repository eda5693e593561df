//! Tests of what every front end shares.

mod json;
mod paths;
mod storage;
