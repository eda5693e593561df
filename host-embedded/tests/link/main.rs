//! The device loop and the client against each other, on a simulated line with simulated time.

mod bench;
mod jobs;
mod manual;
mod noise;
mod recovery;
