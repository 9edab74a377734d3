//! Panics go to the log, except those of arrow's decoder, which are its way to refuse some
//! malformed messages.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

use arrow_flight::FlightData;
use tabledock::{
    Result, error,
    wire::{Decoder, Piece},
};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

pub fn log_them() {
    panic::set_hook(Box::new(|panic| {
        if !DECODING.get() {
            tracing::error!(backtrace = %std::backtrace::Backtrace::capture(), "{panic}");
        }
    }));
}

pub fn decode(decoder: &mut Decoder, message: &FlightData) -> Result<Piece> {
    DECODING.set(true);
    let decoded = panic::catch_unwind(AssertUnwindSafe(|| decoder.decode(message)));
    DECODING.set(false);
    decoded.unwrap_or_else(|_| {
        Err(error!(Invalid, "bad Arrow message: it doesn't match its own header"))
    })
}
