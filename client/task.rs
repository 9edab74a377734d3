//! Work that rayon's pool does while its owner goes on.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
};

use crate::{Error, error};

/// Dropping it lets the work end unheeded. One of the pool's own threads must never wait for it.
pub struct Task<T, E = Error>(mpsc::Receiver<Result<T, E>>);

impl<T: Send + 'static, E: From<Error> + Send + 'static> Task<T, E> {
    pub fn start(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Self {
        let (done, result) = mpsc::sync_channel(1);
        // In rayon's hands a panic would end the process.
        let work = AssertUnwindSafe(move || drop(done.send(work())));
        rayon::spawn(move || drop(catch_unwind(work)));
        Self(result)
    }

    pub fn wait(self) -> Result<T, E> {
        self.0.recv().map_err(|_| error!(Internal, "a worker thread stopped unexpectedly"))?
    }
}
