//! Spreads a stream's work over the cores, in order and in bounded memory.

use rayon::prelude::*;
use tabledock::Result;

/// Maps a few items at a time. It starts with one, on the caller's thread, so that small jobs
/// never wait for the pool and short reads do little extra.
pub fn map<T: Send, U: Send>(
    mut items: impl Iterator<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> impl Iterator<Item = Result<U>> {
    let most = (4 * rayon::current_num_threads()).min(32);
    let mut count = 1;
    std::iter::from_fn(move || {
        let group: Vec<Result<T>> = items.by_ref().take(count).collect();
        count = most.min(count * 4);
        match group.len() {
            0 => None,
            1 => Some(group.into_iter().map(|item| work(item?)).collect::<Vec<_>>()),
            _ => Some(group.into_par_iter().with_max_len(1).map(|item| work(item?)).collect()),
        }
    })
    .flatten()
}
