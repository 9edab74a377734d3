//! The real programs, end to end. One test binary, so that it links once.

mod daemon;
