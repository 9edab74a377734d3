//! Rows in key order, without moving them.
//!
//! A [`Run`] is a sorted index into batches that stay as they arrived. Slicing, matching and
//! merging runs touches only the index; rows are copied once, when someone gathers them.

mod gather;
mod scattered;
mod search;

use std::{
    cmp::Ordering,
    ops::Range,
    sync::{Arc, LazyLock},
};

use arrow::array::RecordBatch;
use tabledock::{Result, protocol::OnDuplicate};

use self::search::search;
use super::key::{self, Block, Entry, Key};

/// How much of a table is handled at once: it fits a core's cache, and one Flight message.
pub const CHUNK_BYTES: usize = 2 << 20;
const CHUNK_ROWS: usize = 1 << 16;
/// Within so many rows, doubling steps find a key sooner than a binary search of the rest.
const NEAR: usize = 64;

/// Runs whose keys ascend from one to the next.
pub type Runs = Box<dyn Iterator<Item = Result<Run>> + Send>;

#[derive(Clone)]
pub struct Run {
    blocks: Arc<[Arc<Block>]>,
    entries: Arc<Vec<Entry>>,
    range: Range<usize>,
}

impl Default for Run {
    /// Most runs of a small commit are empty, so they share one allocation.
    fn default() -> Self {
        static EMPTY: LazyLock<Run> = LazyLock::new(|| Run::new(Vec::new(), Vec::new()));
        EMPTY.clone()
    }
}

/// Positions in two runs that hold the same keys.
#[derive(Default)]
pub struct Matches {
    pub ours: Vec<u32>,
    pub theirs: Vec<u32>,
}

impl Run {
    /// Keys may repeat until [`Self::deduplicated`]; all that takes two runs needs them unique.
    pub fn sort(batches: Vec<RecordBatch>, key: &Arc<[usize]>) -> Result<Self> {
        let (blocks, mut entries) = index(batches, key)?;
        key::sort(&mut entries, &blocks);
        Ok(Self::new(blocks, entries))
    }

    /// For a batch that is in key order already.
    pub fn presorted(batch: RecordBatch, key: &Arc<[usize]>) -> Result<Self> {
        index(vec![batch], key).map(|(blocks, entries)| Self::new(blocks, entries))
    }

    fn new(blocks: Vec<Arc<Block>>, entries: Vec<Entry>) -> Self {
        Self { blocks: blocks.into(), range: 0..entries.len(), entries: entries.into() }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The bytes of a row, if that is about the same for all blocks.
    fn usual_row_bytes(&self) -> Option<usize> {
        let sizes = || self.blocks.iter().map(|block| block.row_bytes);
        let (least, most) = (sizes().min().unwrap_or(1), sizes().max().unwrap_or(1));
        (most <= least + least / 2).then_some(most)
    }

    fn row_bytes(&self) -> impl Iterator<Item = usize> {
        self.entries().iter().map(|entry| self.blocks[entry.block as usize].row_bytes)
    }

    /// An estimate.
    pub fn bytes(&self) -> usize {
        self.usual_row_bytes().map_or_else(|| self.row_bytes().sum(), |each| each * self.len())
    }

    fn entries(&self) -> &[Entry] {
        &self.entries[self.range.clone()]
    }

    #[inline]
    pub fn key(&self, position: usize) -> Key<'_> {
        Key { entry: self.entries[self.range.start + position], blocks: &self.blocks }
    }

    pub fn last_key(&self) -> Option<Key<'_>> {
        self.len().checked_sub(1).map(|last| self.key(last))
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { range: self.range.start + range.start..self.range.start + range.end, ..self.clone() }
    }

    /// How many rows have a key up to `bound`.
    pub fn count_through(&self, bound: Key<'_>) -> usize {
        let blocks = &self.blocks;
        self.entries().partition_point(|&entry| Key { entry, blocks }.compare(bound).is_le())
    }

    /// The first position from `start` whose key isn't below `bound`. Quick when it is near.
    #[inline]
    fn seek(&self, start: usize, bound: Key<'_>) -> usize {
        let below = |&entry: &Entry| Key { entry, blocks: &self.blocks }.compare(bound).is_lt();
        let (entries, mut low, mut step) = (self.entries(), start, 1);
        if entries.get(start + NEAR).is_some_and(below) {
            return start + NEAR + search(&entries[start + NEAR..], bound.entry.prefix, below);
        }
        while entries.get(low + step - 1).is_some_and(below) {
            (low, step) = (low + step, step * 2);
        }
        low + entries[low..entries.len().min(low + step - 1)].partition_point(below)
    }

    /// Equal slices of at most `rows` rows.
    pub fn split(&self, rows: usize) -> impl Iterator<Item = Self> + use<> {
        let (run, len) = (self.clone(), self.len());
        let step = len.div_ceil(len.div_ceil(rows.max(1)).max(1)).max(1);
        (0..len).step_by(step).map(move |start| run.slice(start..len.min(start + step)))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Self> + use<> {
        self.chunks_of(CHUNK_BYTES)
    }

    /// Slices of about `bytes` at most, unless one row is larger.
    pub fn chunks_of(&self, bytes: usize) -> std::vec::IntoIter<Self> {
        if let Some(each) = self.usual_row_bytes() {
            return self.split(CHUNK_ROWS.min(bytes / each)).collect::<Vec<_>>().into_iter();
        }
        let (mut chunks, mut start, mut filled) = (Vec::new(), 0, 0);
        for (at, row) in self.row_bytes().enumerate() {
            if at > start && filled + row > bytes {
                chunks.push(self.slice(start..at));
                (start, filled) = (at, 0);
            }
            filled += row;
        }
        chunks.extend((start < self.len()).then(|| self.slice(start..self.len())));
        chunks.into_iter()
    }

    /// The rows at ascending `positions`.
    pub fn pick(&self, positions: &[u32]) -> Self {
        if positions.is_empty() || positions.len() == self.len() {
            return if positions.is_empty() { Self::default() } else { self.clone() };
        }
        let mut picked = Builder::new(positions.len());
        let mut source = picked.source(self);
        positions.iter().for_each(|&at| picked.push(&mut source, at as usize));
        picked.finish()
    }

    /// The ascending positions that are not among ascending `positions`.
    pub fn other_positions(&self, positions: &[u32]) -> Vec<u32> {
        let mut others = Vec::with_capacity(self.len() - positions.len());
        let mut next = 0;
        for &taken in positions.iter().chain(&[self.len() as u32]) {
            others.extend(next..taken);
            next = taken + 1;
        }
        others
    }

    pub fn matches(&self, other: &Self) -> Matches {
        let mut matches = Matches::default();
        let (mut ours, mut theirs) = (0, 0);
        while ours < self.len() && theirs < other.len() {
            match self.key(ours).compare(other.key(theirs)) {
                Ordering::Less => ours = self.seek(ours + 1, other.key(theirs)),
                Ordering::Greater => theirs = other.seek(theirs + 1, self.key(ours)),
                Ordering::Equal => {
                    matches.ours.push(ours as u32);
                    matches.theirs.push(theirs as u32);
                    (ours, theirs) = (ours + 1, theirs + 1);
                }
            }
        }
        matches
    }

    /// Our rows whose key `other` has.
    pub fn among(&self, other: &Self) -> Self {
        self.pick(&self.matches(other).ours)
    }

    /// Our rows whose key `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        match self.matches(other).ours.as_slice() {
            [] => self.clone(),
            shared => self.pick(&self.other_positions(shared)),
        }
    }

    /// The rows of both. Where both have a key, `newer` wins.
    pub fn overlaid(&self, newer: &Self) -> Self {
        if self.is_empty() || newer.is_empty() {
            return if self.is_empty() { newer.clone() } else { self.clone() };
        }
        let mut merged = Builder::new(self.len() + newer.len());
        let (mut old, mut new) = (merged.source(self), merged.source(newer));
        let mut next = 0;
        for position in 0..newer.len() {
            let key = newer.key(position);
            let end = self.seek(next, key);
            (next..end).for_each(|at| merged.push(&mut old, at));
            merged.push(&mut new, position);
            next = end + usize::from(end < self.len() && self.key(end).compare(key).is_eq());
        }
        (next..self.len()).for_each(|at| merged.push(&mut old, at));
        merged.finish()
    }

    /// Joins runs whose keys ascend from one to the next.
    pub fn concat(runs: &[Self]) -> Self {
        let mut with_rows = runs.iter().filter(|run| !run.is_empty());
        if let (only, None) = (with_rows.next(), with_rows.next()) {
            return only.cloned().unwrap_or_default();
        }
        let mut joined = Builder::new(runs.iter().map(Self::len).sum());
        for run in runs {
            let mut source = joined.source(run);
            (0..run.len()).for_each(|at| joined.push(&mut source, at));
        }
        joined.finish()
    }

    /// Merges runs that may share keys. Equal keys keep the order of their runs.
    pub fn merge(runs: &[Self]) -> Self {
        let joined = Self::concat(runs);
        let (blocks, mut entries) = (&joined.blocks, joined.entries().to_vec());
        entries.sort_by(|&a, &b| Key { entry: a, blocks }.compare(Key { entry: b, blocks }));
        Self::new(blocks.to_vec(), entries)
    }

    fn repeats(&self, position: usize) -> bool {
        (1..self.len()).contains(&position)
            && self.key(position - 1).compare(self.key(position)).is_eq()
    }

    pub fn first_duplicate(&self) -> Option<Key<'_>> {
        (1..self.len()).find(|&at| self.repeats(at)).map(|at| self.key(at))
    }

    pub fn deduplicated(&self, keep: OnDuplicate) -> Self {
        let look_ahead = usize::from(keep == OnDuplicate::Last);
        let kept = (0..self.len() as u32).filter(|&at| !self.repeats(at as usize + look_ahead));
        self.pick(&kept.collect::<Vec<_>>())
    }
}

fn index(batches: Vec<RecordBatch>, key: &Arc<[usize]>) -> Result<(Vec<Arc<Block>>, Vec<Entry>)> {
    let mut entries = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
    let with_rows = batches.into_iter().filter(|batch| batch.num_rows() > 0);
    let blocks = super::parallel::map(with_rows.map(Ok), |batch| Block::new(batch, key.clone()));
    let blocks: Vec<Arc<Block>> = blocks.map(|block| block.map(Arc::new)).collect::<Result<_>>()?;
    for (block, number) in blocks.iter().zip(0..) {
        block.index(number, &mut entries)?;
    }
    Ok((blocks, entries))
}

/// Makes a run from rows of others, holding on to only the blocks that it uses.
struct Builder {
    blocks: Vec<Arc<Block>>,
    entries: Vec<Entry>,
}

struct Source<'a> {
    run: &'a Run,
    /// The builder's number for each of the run's blocks, once it is used.
    numbers: Vec<Option<u32>>,
}

impl Builder {
    fn new(rows: usize) -> Self {
        Self { blocks: Vec::new(), entries: Vec::with_capacity(rows) }
    }

    fn source<'a>(&self, run: &'a Run) -> Source<'a> {
        Source { run, numbers: vec![None; run.blocks.len()] }
    }

    #[inline]
    fn push(&mut self, source: &mut Source<'_>, position: usize) {
        let entry = source.run.key(position).entry;
        let block = *source.numbers[entry.block as usize].get_or_insert_with(|| {
            self.blocks.push(source.run.blocks[entry.block as usize].clone());
            self.blocks.len() as u32 - 1
        });
        self.entries.push(Entry { block, ..entry });
    }

    fn finish(self) -> Run {
        Run::new(self.blocks, self.entries)
    }
}
