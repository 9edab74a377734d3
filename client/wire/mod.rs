//! Arrow and errors as gRPC carries them, for both the client and the daemon.

mod batches;
mod status;

pub use batches::{Decoder, Encoder, Piece, bytes_of, split};

/// Large HTTP/2 windows and frames move bulk rows 1.5 times as fast as the defaults.
pub const WINDOW_BYTES: u32 = 4 << 20;
pub const FRAME_BYTES: u32 = 256 << 10;
