//! Choosing rows: the first ones, or some at random.

use std::{collections::VecDeque, ops::Range};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Batches;

/// Some of a table's rows, by position. The ranges ascend, and none is empty.
pub type Spans = Vec<Range<usize>>;

pub fn count(spans: &[Range<usize>]) -> usize {
    spans.iter().map(Range::len).sum()
}

/// A uniform sample without repeats. It depends on nothing but the arguments, so how the rows are
/// laid out in files doesn't matter.
pub fn random(total: u64, rows: u64, seed: u64) -> Spans {
    if rows >= total {
        return within(total, 0, total);
    }
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut positions =
        rand::seq::index::sample(&mut random, total as usize, rows as usize).into_vec();
    positions.sort_unstable();
    positions.into_iter().map(|at| at..at + 1).collect()
}

/// Up to `limit` rows from `offset` on.
pub fn within(total: u64, offset: u64, limit: u64) -> Spans {
    Some(offset as usize..total.min(offset.saturating_add(limit)) as usize)
        .filter(|span| !span.is_empty())
        .into_iter()
        .collect()
}

/// Shares spans out among the consecutive pieces of a table.
pub struct Picker {
    spans: VecDeque<Range<usize>>,
    start: usize,
}

impl Picker {
    pub fn new(spans: Spans) -> Self {
        Self { spans: spans.into(), start: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.spans.is_empty()
    }

    /// The spans within the next piece, which has `rows` rows.
    pub fn next_piece(&mut self, rows: usize) -> Spans {
        let (start, end, mut inside) = (self.start, self.start + rows, Vec::new());
        self.start = end;
        while let Some(span) = self.spans.pop_front_if(|span| span.start < end) {
            inside.push(span.start - start..span.end.min(end) - start);
            if span.end > end {
                self.spans.push_front(end..span.end);
            }
        }
        inside
    }
}

/// The first `rows` rows. It reads no further than it must.
pub fn first(mut batches: Batches, mut rows: u64) -> Batches {
    Box::new(std::iter::from_fn(move || {
        let batch = if rows > 0 { batches.next()? } else { return None };
        Some(batch.map(|batch| {
            let taken = rows.min(batch.num_rows() as u64);
            rows -= taken;
            batch.slice(0, taken as usize)
        }))
    }))
}
