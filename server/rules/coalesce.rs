//! Joins tiny batches, whose overhead would outweigh their rows.

use arrow::{array::RecordBatch, compute::concat_batches};
use tabledock::{Result, wire::bytes_of};

const ENOUGH_BYTES: usize = 1 << 20;
const ENOUGH_BATCHES: usize = 1 << 10;

#[derive(Default)]
pub struct Coalescer {
    waiting: Vec<RecordBatch>,
    bytes: usize,
}

impl Coalescer {
    /// Returns the batches that are now ready, in order. A large one is never copied.
    pub fn push(
        &mut self,
        batch: RecordBatch,
    ) -> Result<impl Iterator<Item = RecordBatch> + use<>> {
        let bytes = bytes_of(&batch);
        let earlier = if bytes >= ENOUGH_BYTES { self.flush()? } else { None };
        self.bytes += bytes;
        self.waiting.push(batch);
        let full = self.bytes >= ENOUGH_BYTES || self.waiting.len() >= ENOUGH_BATCHES;
        Ok(earlier.into_iter().chain(if full { self.flush()? } else { None }))
    }

    pub fn flush(&mut self) -> Result<Option<RecordBatch>> {
        let mut waiting = std::mem::take(self).waiting;
        match waiting.len() {
            0 | 1 => Ok(waiting.pop()),
            _ => Ok(Some(concat_batches(waiting[0].schema_ref(), &waiting)?)),
        }
    }
}

pub fn coalesced(
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut coalescer = Coalescer::default();
    batches.map(Some).chain([None]).flat_map(move |next| {
        let ready: Result<Vec<_>> = match next {
            Some(batch) => batch.and_then(|batch| Ok(coalescer.push(batch)?.collect())),
            None => coalescer.flush().map(Vec::from_iter),
        };
        ready.map_or_else(|error| vec![Err(error)], |ready| ready.into_iter().map(Ok).collect())
    })
}
