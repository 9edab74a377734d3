//! Choosing rows: the first ones, or some at random.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Batches;

/// The ascending positions of a uniform sample without repeats. They depend on nothing but the
/// arguments, so how the rows are laid out in files doesn't matter.
pub fn positions(total: u64, rows: u64, seed: u64) -> Vec<usize> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut positions =
        rand::seq::index::sample(&mut random, total as usize, rows.min(total) as usize).into_vec();
    positions.sort_unstable();
    positions
}

/// Hands out ascending positions to the consecutive pieces of a table.
pub struct Picker {
    positions: std::iter::Peekable<std::vec::IntoIter<usize>>,
    start: usize,
}

impl Picker {
    pub fn new(positions: Vec<usize>) -> Self {
        Self { positions: positions.into_iter().peekable(), start: 0 }
    }

    /// The positions within the next piece, which has `rows` rows.
    pub fn next_piece(&mut self, rows: usize) -> Vec<usize> {
        let start = self.start;
        self.start += rows;
        std::iter::from_fn(|| self.positions.next_if(|&at| at < start + rows))
            .map(|at| at - start)
            .collect()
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
