//! Sorts rows by key and settles repeated keys. What outgrows memory is sorted in pieces, which
//! are spilled and then merged.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tabledock::{Result, bail, protocol::OnDuplicate, wire::bytes_of};

use super::{
    scratch::Scratch,
    sorted::{Sink, Sorted},
};
use crate::rules::{align::align, key::Entry, parallel, run::Run};

/// Merging holds one chunk of every piece at once.
const PIECE_CHUNK_BYTES: usize = 256 << 10;

/// What to do about a key that comes twice.
#[derive(Clone, Copy)]
pub enum Repeats {
    Keep(OnDuplicate),
    /// With this advice.
    Refuse(&'static str),
}

impl Repeats {
    /// For rows that have been through here before.
    pub const NONE: Self = Self::Refuse("the journal is damaged");
}

pub fn sort(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    key: &Arc<[usize]>,
    repeats: Repeats,
    scratch: &Arc<Scratch>,
) -> Result<Sorted> {
    // However busy the budget is, pieces must not get so small that merging them needs more.
    let smallest_piece = (scratch.budget() / 4).clamp(256 << 10, 32 << 20);
    let largest_piece = smallest_piece.max(scratch.budget() / 4 * 3);
    let (mut held, mut reservations, mut bytes, mut pieces) =
        (Vec::new(), Vec::new(), 0, Vec::new());
    let mut spill = |batches| {
        let mut sink = Sink::new(scratch);
        let chunks = unique(Run::sort(batches, key)?, repeats)?.chunks_of(PIECE_CHUNK_BYTES);
        parallel::ahead(parallel::map(chunks.map(Ok), |chunk: Run| chunk.compacted()))?
            .try_for_each(|chunk| sink.spill(&chunk?))?;
        pieces.push(sink.finish().scan());
        Ok::<_, tabledock::Error>(())
    };
    let mut spilled = false;
    for batch in batches {
        let batch = batch?;
        let size = bytes_of(&batch) + batch.num_rows() * size_of::<Entry>();
        let reservation = scratch.reserve(size).filter(|_| bytes + size <= largest_piece);
        if reservation.is_none() && bytes >= smallest_piece {
            spill(std::mem::take(&mut held))?;
            (reservations, bytes, spilled) = (Vec::new(), 0, true);
        }
        reservations.push(reservation.unwrap_or_else(|| scratch.charge(size)));
        bytes += size;
        held.push(batch);
    }
    if !spilled {
        let all = Run::sort(held.clone(), key)?;
        let run = unique(all.clone(), repeats)?;
        return Ok(Sorted::holding(&run, (run.len() == all.len()).then_some(held), reservations));
    }
    spill(held)?;
    drop(reservations);
    let merge = move |window: Vec<Run>| unique(Run::merge(&window), repeats);
    Sorted::collect(Box::new(parallel::map(align(pieces), merge)), scratch)
}

fn unique(run: Run, repeats: Repeats) -> Result<Run> {
    match (run.first_duplicate(), repeats) {
        (None, _) => Ok(run),
        (Some(_), Repeats::Keep(keep)) => Ok(run.deduplicated(keep)),
        (Some(key), Repeats::Refuse(advice)) => {
            bail!(Invalid, "the key {} comes twice: {advice}", key.describe())
        }
    }
}
