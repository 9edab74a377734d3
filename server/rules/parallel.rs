//! Spreads a stream's work over the cores, in order and in bounded memory.

use std::{panic::resume_unwind, sync::mpsc, thread};

use rayon::prelude::*;
use tabledock::Result;

/// Maps a few items at a time. It starts with one, on the caller's thread, so that small jobs
/// never wait for the pool and short reads do little extra.
pub fn map<T: Send, U: Send>(
    mut items: impl Iterator<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> impl Iterator<Item = Result<U>> {
    let mut count = 1;
    std::iter::from_fn(move || {
        let group: Vec<Result<T>> = items.by_ref().take(count).collect();
        count = at_once().min(count * 4);
        match group.len() {
            0 => None,
            1 => Some(group.into_iter().map(|item| work(item?)).collect::<Vec<_>>()),
            _ => Some(group.into_par_iter().with_max_len(1).map(|item| work(item?)).collect()),
        }
    })
    .flatten()
}

/// Works out the next few items on a thread of its own, while the caller deals with this one.
pub fn ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> Result<impl Iterator<Item = Result<T>>> {
    let (sender, ready) = mpsc::sync_channel(at_once());
    let work = move || _ = items.try_for_each(|item| sender.send(item));
    let mut worker = Some(thread::Builder::new().spawn(work)?);
    Ok(std::iter::from_fn(move || {
        // A panic closes the channel too, and must not pass for the end.
        let ending = || worker.take()?.join().err().map(|panic| resume_unwind(panic));
        ready.recv().ok().or_else(ending)
    }))
}

fn at_once() -> usize {
    (4 * rayon::current_num_threads()).min(32)
}
