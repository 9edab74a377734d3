//! Walks several sorted streams together, a key range at a time.
//!
//! Planning, reading through pending changes and merging spilled rows all stand on this, so none
//! of them needs a whole table in memory.

use tabledock::Result;

use super::run::{CHUNK_BYTES, Run, Runs};

/// Each item has, for one key range, the rows of every stream in that range.
pub fn align(streams: Vec<Runs>) -> impl Iterator<Item = Result<Vec<Run>>> + Send {
    let mut streams: Vec<_> = streams.into_iter().map(Iterator::fuse).collect();
    let mut heads = vec![Run::default(); streams.len()];
    std::iter::from_fn(move || {
        for (head, stream) in heads.iter_mut().zip(&mut streams) {
            while head.is_empty() {
                match stream.next() {
                    Some(Ok(run)) => *head = run,
                    Some(Err(error)) => return Some(Err(error)),
                    None => break,
                }
            }
        }
        // Past the lowest last key, some stream has rows that it hasn't shown yet.
        let bound = heads.iter().filter_map(Run::last_key).min_by(|a, b| a.compare(*b))?;
        let counts: Vec<usize> = heads.iter().map(|head| head.count_through(bound)).collect();
        let window = heads.iter_mut().zip(counts).map(|(head, count)| {
            let taken = head.slice(0..count);
            *head = head.slice(count..head.len());
            taken
        });
        Some(Ok(window.collect()))
    })
}

/// The same rows in runs of at most `rows`.
pub fn split(runs: Runs, rows: usize) -> impl Iterator<Item = Result<Run>> {
    runs.flat_map(move |run| {
        run.map_or_else(|error| vec![Err(error)], |run| run.split(rows).map(Ok).collect())
    })
}

/// The same rows in runs of about a chunk each: small ones are joined and large ones split.
pub fn in_chunks(runs: impl Iterator<Item = Result<Run>>) -> impl Iterator<Item = Result<Run>> {
    let mut runs = runs.fuse();
    std::iter::from_fn(move || {
        let (mut group, mut bytes, mut rows) = (Vec::new(), 0, 0);
        while bytes < CHUNK_BYTES / 3 && rows < 20_000 {
            match runs.next() {
                Some(Ok(run)) if run.is_empty() => {}
                Some(Ok(run)) => {
                    (bytes, rows) = (bytes + run.bytes(), rows + run.len());
                    group.push(run);
                }
                Some(Err(error)) => return Some(vec![Err(error)]),
                None if group.is_empty() => return None,
                None => break,
            }
        }
        Some(Run::concat(&group).chunks().map(Ok).collect())
    })
    .flatten()
}

/// Rows to put and keys to delete. No key is in both.
#[derive(Clone, Default)]
pub struct Delta {
    pub puts: Run,
    pub deletes: Run,
}

impl Delta {
    /// One delta with the effect of this one followed by `newer`.
    pub fn then(&self, newer: &Self) -> Self {
        Self {
            puts: newer.applied_to(&self.puts),
            deletes: self.deletes.without(&newer.puts).overlaid(&newer.deletes),
        }
    }

    pub fn applied_to(&self, rows: &Run) -> Run {
        rows.without(&self.deletes).overlaid(&self.puts)
    }

    /// The same changes, with at most a chunk of rows in each.
    pub fn chunks(self) -> impl Iterator<Item = Self> {
        let puts = self.puts.chunks().map(|puts| Self { puts, deletes: Run::default() });
        std::iter::once(Self { puts: Run::default(), deletes: self.deletes }).chain(puts)
    }

    /// The sum of a window that holds puts, deletes, puts, deletes…, oldest first.
    pub fn sum(window: &[Run]) -> Self {
        // Newest first, since those are the smallest.
        window.rchunks_exact(2).fold(Self::default(), |newer, pair| {
            Self { puts: pair[0].clone(), deletes: pair[1].clone() }.then(&newer)
        })
    }
}
