//! Rows with unique keys, in key order, in chunks that are each in memory or spilled.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tabledock::Result;

use super::scratch::{Reservation, Scratch, Shelf, Spilled};
use crate::rules::{
    Batches,
    align::in_chunks,
    key::Key,
    parallel,
    run::{Run, Runs},
};

/// Immutable, and cheap to clone.
#[derive(Clone, Default)]
pub struct Sorted(Option<Arc<Inner>>);

#[derive(Default)]
struct Inner {
    /// None is empty.
    chunks: Vec<Chunk>,
    rows: u64,
    bytes: usize,
    /// The same rows as they arrived, if that is how they are held.
    unsorted: Option<Vec<RecordBatch>>,
    reservations: Vec<Reservation>,
}

enum Chunk {
    Memory(Run),
    Disk { rows: Spilled, key: Arc<[usize]>, last_key: Run },
}

impl Chunk {
    fn last_key(&self) -> Key<'_> {
        let (Self::Memory(run) | Self::Disk { last_key: run, .. }) = self;
        run.key(run.len() - 1)
    }

    fn load(&self) -> Result<Run> {
        match self {
            Self::Memory(run) => Ok(run.clone()),
            Self::Disk { rows, key, .. } => Run::presorted(rows.load()?, key),
        }
    }
}

impl Sorted {
    /// Holds `run` as it is. `unsorted` may give the same rows in any order.
    pub fn holding(
        run: &Run,
        unsorted: Option<Vec<RecordBatch>>,
        reservations: Vec<Reservation>,
    ) -> Self {
        let chunks = run.chunks().map(Chunk::Memory).collect();
        Self::of(Inner {
            chunks,
            rows: run.len() as u64,
            bytes: run.bytes(),
            unsorted,
            reservations,
        })
    }

    /// Copies rows into compact chunks in memory. The caller answers for the budget.
    pub fn copy_of(runs: Runs) -> Result<Self> {
        let mut inner = Inner::default();
        for run in parallel::map(in_chunks(runs), |run| run.compacted()) {
            let run = run?;
            inner.rows += run.len() as u64;
            inner.bytes += run.bytes();
            inner.chunks.push(Chunk::Memory(run));
        }
        Ok(Self::of(inner))
    }

    /// Copies rows into compact chunks, in memory as far as the budget goes.
    pub fn collect(runs: Runs, scratch: &Arc<Scratch>) -> Result<Self> {
        let mut sink = Sink::new(scratch);
        parallel::ahead(parallel::map(in_chunks(runs), |run| run.compacted()))?
            .try_for_each(|run| sink.push(run?))?;
        Ok(sink.finish())
    }

    fn of(inner: Inner) -> Self {
        Self((inner.rows > 0).then(|| inner.into()))
    }

    fn chunks(&self) -> &[Chunk] {
        self.0.as_ref().map_or(&[], |inner| &inner.chunks)
    }

    pub fn rows(&self) -> u64 {
        self.0.as_ref().map_or(0, |inner| inner.rows)
    }

    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |inner| inner.bytes)
    }

    pub fn is_spilled(&self) -> bool {
        self.chunks().iter().any(|chunk| matches!(chunk, Chunk::Disk { .. }))
    }

    pub fn scan(&self) -> Runs {
        let sorted = self.clone();
        Box::new((0..self.chunks().len()).map(move |at| sorted.chunks()[at].load()))
    }

    /// The rows in whatever order is quickest.
    pub fn batches(&self) -> Batches {
        match self.0.as_ref().and_then(|inner| inner.unsorted.clone()) {
            Some(batches) => Box::new(batches.into_iter().map(Ok)),
            None => {
                let sorted = self.clone();
                let gather = move |at: usize| sorted.chunks()[at].load()?.gather();
                Box::new(parallel::map((0..self.chunks().len()).map(Ok), gather))
            }
        }
    }

    /// The rows that have these keys.
    pub fn lookup(&self, keys: &Run) -> Result<Run> {
        let (mut chunks, mut next, mut found) = (self.chunks(), 0, Vec::new());
        while next < keys.len() {
            let skipped =
                chunks.partition_point(|chunk| chunk.last_key().compare(keys.key(next)).is_lt());
            let Some((chunk, later)) = chunks[skipped..].split_first() else { break };
            let end = keys.count_through(chunk.last_key());
            found.push(chunk.load()?.among(&keys.slice(next..end)));
            (chunks, next) = (later, end);
        }
        Ok(Run::concat(&found))
    }
}

/// Builds a [`Sorted`] from runs whose keys ascend.
pub struct Sink {
    shelf: Shelf,
    inner: Inner,
}

impl Sink {
    pub fn new(scratch: &Arc<Scratch>) -> Self {
        Self { shelf: Shelf::new(scratch), inner: Inner::default() }
    }

    pub fn push(&mut self, run: Run) -> Result<()> {
        if run.is_empty() {
            return Ok(());
        }
        let Some(reservation) = self.shelf.hold(run.bytes()) else {
            return run.chunks().try_for_each(|chunk| self.spill(&chunk));
        };
        self.inner.reservations.push(reservation);
        self.add(&run, Chunk::Memory(run.clone()));
        Ok(())
    }

    pub fn spill(&mut self, run: &Run) -> Result<()> {
        let last_key = run.slice(run.len() - 1..run.len()).keys_only()?;
        let chunk = Chunk::Disk {
            rows: self.shelf.spill(&run.gather()?)?,
            key: run.key_columns(),
            last_key,
        };
        self.add(run, chunk);
        Ok(())
    }

    fn add(&mut self, run: &Run, chunk: Chunk) {
        self.inner.rows += run.len() as u64;
        self.inner.bytes += run.bytes();
        self.inner.chunks.push(chunk);
    }

    pub fn finish(self) -> Sorted {
        Sorted::of(self.inner)
    }
}
