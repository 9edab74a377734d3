//! Keys in a form that sorts and compares fast.
//!
//! Each key has a 64-bit *prefix* that orders as the key does. For one integer or time column,
//! that is the whole key. Other keys settle ties with arrow's row format.

use std::{cmp::Ordering, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    compute::cast,
    datatypes::{DataType, Int64Type, UInt64Type},
    row::{RowConverter, Rows, SortField},
};
use rayon::prelude::*;
use tabledock::{Result, hint, text, wire::bytes_of};

/// Below this many rows, one core is quicker than two.
const PARALLEL_ROWS: usize = 20_000;

/// A batch, and what it takes to compare its keys.
pub struct Block {
    pub batch: RecordBatch,
    pub key: Arc<[usize]>,
    /// Whole keys, unless the prefixes say it all.
    whole: Option<Rows>,
    /// Of an average row, index included.
    pub row_bytes: usize,
}

/// One row of one block.
#[derive(Clone, Copy)]
pub struct Entry {
    pub prefix: u64,
    pub block: u32,
    pub row: u32,
}

impl Block {
    pub fn new(batch: RecordBatch, key: Arc<[usize]>) -> Result<Self> {
        let columns: Vec<ArrayRef> = key.iter().map(|&at| batch.column(at).clone()).collect();
        let whole = match columns.as_slice() {
            [only] if is_count(only.data_type()) => None,
            _ => Some(encode(&columns)?),
        };
        let bytes = bytes_of(&batch) + whole.as_ref().map_or(0, Rows::size);
        let row_bytes = bytes / batch.num_rows().max(1) + size_of::<Entry>();
        Ok(Self { batch, key, whole, row_bytes })
    }

    /// Appends an entry for each row, in row order.
    pub fn index(&self, block: u32, entries: &mut Vec<Entry>) -> Result<()> {
        let column = self.batch.column(self.key[0]);
        let mut add = |prefixes: &mut dyn Iterator<Item = u64>| {
            entries.extend(prefixes.zip(0..).map(|(prefix, row)| Entry { prefix, block, row }));
        };
        match column.data_type() {
            DataType::UInt64 => {
                add(&mut column.as_primitive::<UInt64Type>().values().iter().copied())
            }
            DataType::Utf8 | DataType::Binary => {
                let bytes = cast(column, &DataType::Binary)?;
                add(&mut bytes.as_binary::<i32>().iter().map(|v| word(v.unwrap_or_default(), 0)));
            }
            counted if is_count(counted) => {
                let counts = cast(column, &DataType::Int64)?;
                let counts = counts.as_primitive::<Int64Type>().values();
                add(&mut counts.iter().map(|&count| count.cast_unsigned() ^ (1 << 63)));
            }
            _ => add(&mut std::iter::repeat_n(0, column.len())),
        }
        Ok(())
    }
}

fn is_count(data_type: &DataType) -> bool {
    data_type.is_integer() || data_type.is_temporal()
}

/// Rows as bytes that compare as their values do.
pub fn encode(columns: &[ArrayRef]) -> Result<Rows> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    Ok(RowConverter::new(fields.collect())?.convert_columns(columns)?)
}

/// Eight bytes from `start`, padded with zeros.
fn word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    }))
}

/// A key that can be compared with any other of the same types.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub entry: Entry,
    pub blocks: &'a [Arc<Block>],
}

impl<'a> Key<'a> {
    #[inline]
    fn whole(self) -> &'a [u8] {
        let whole = &self.blocks[self.entry.block as usize].whole;
        whole.as_ref().map_or(&[], |rows| rows.row(self.entry.row as usize).data())
    }

    #[inline]
    pub fn compare(self, other: Key<'_>) -> Ordering {
        self.entry.prefix.cmp(&other.entry.prefix).then_with(|| match self.whole() {
            [] => Ordering::Equal,
            whole => whole.cmp(other.whole()),
        })
    }

    /// For a message: `id = 7, part = "a"`.
    pub fn describe(self) -> String {
        let Block { batch, key, .. } = &*self.blocks[self.entry.block as usize];
        hint::list(key.iter().map(|&at| {
            let value = text::value_text(batch.column(at), self.entry.row as usize);
            format!("{} = {value}", batch.schema_ref().field(at).name())
        }))
    }
}

/// Sorts by key. Equal keys keep the order of their blocks and rows.
pub fn sort(entries: &mut [Entry], blocks: &[Arc<Block>]) {
    sort_by_prefix(entries);
    let ties = |a: &Entry, b: &Entry| a.prefix == b.prefix;
    if entries.len() < PARALLEL_ROWS || blocks.iter().all(|block| block.whole.is_none()) {
        entries.chunk_by_mut(ties).for_each(|tied| sort_tied(tied, blocks, 0));
    } else {
        entries.par_chunk_by_mut(ties).for_each(|tied| sort_tied(tied, blocks, 0));
    }
}

fn sort_by_prefix(entries: &mut [Entry]) {
    if entries.len() < PARALLEL_ROWS {
        return entries.sort_unstable_by_key(|entry| entry.prefix);
    }
    if !entries.is_sorted_by_key(|entry| entry.prefix) {
        // The standard sort is branch-free and twice as quick as rayon's, so only split here.
        let (low, _, high) = entries.select_nth_unstable_by_key(entries.len() / 2, |e| e.prefix);
        let sort = if low.len() > 1 << 20 { sort_by_prefix } else { sort_on_this_thread };
        rayon::join(|| sort(low), || sort(high));
    }
}

fn sort_on_this_thread(entries: &mut [Entry]) {
    entries.sort_unstable_by_key(|entry| entry.prefix);
}

/// Sorts entries whose keys agree up to byte `depth`, by the next eight bytes. That touches each
/// key once a round, where comparing would touch it twenty times.
#[inline]
fn sort_tied(entries: &mut [Entry], blocks: &[Arc<Block>], depth: usize) {
    if entries.len() < 2 {
        return;
    }
    let whole = |entry: &Entry| Key { entry: *entry, blocks }.whole();
    if entries.len() < 16 || depth > 256 || whole(&entries[0]).len() <= depth {
        return entries.sort_unstable_by_key(|entry| (whole(entry), entry.block, entry.row));
    }
    let prefix = entries[0].prefix;
    entries.iter_mut().for_each(|entry| entry.prefix = word(whole(entry), depth));
    sort_by_prefix(entries);
    for tied in entries.chunk_by_mut(|a, b| a.prefix == b.prefix) {
        sort_tied(tied, blocks, depth + 8);
    }
    entries.iter_mut().for_each(|entry| entry.prefix = prefix);
}
