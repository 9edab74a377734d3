//! The real programs, end to end. One test binary, so that it links once.

mod cli;
mod commits;
mod csv_peer;
mod daemon;
mod datasets;
mod design;
mod events;
mod files;
mod input;
mod large;
mod merging;
mod model;
mod reading;
mod resultsets;
mod sampling;
mod sql;
mod support;
