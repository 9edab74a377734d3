//! Takes a run's rows out of their batches, in key order.

use std::{cell::OnceCell, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    buffer::BooleanBuffer,
    datatypes::DataType,
};
use tabledock::Result;

use super::{Run, scattered::Scattered};
use crate::rules::{compare::differences, key::Entry};

impl Run {
    fn is_one_slice(&self) -> bool {
        self.entries()
            .windows(2)
            .all(|pair| (pair[0].block, pair[0].row + 1) == (pair[1].block, pair[1].row))
    }

    /// Prepares to take columns out in key order. The run must have rows.
    pub fn gatherer(&self) -> Gatherer<'_> {
        Gatherer { run: self, slices: self.is_one_slice(), places: OnceCell::new() }
    }

    /// The rows in key order. The run must have rows.
    pub fn gather(&self) -> Result<RecordBatch> {
        self.gatherer().batch(&(0..self.blocks[0].batch.num_columns()).collect::<Vec<_>>())
    }

    pub fn gather_keys(&self) -> Result<RecordBatch> {
        self.gatherer().batch(&self.blocks[0].key)
    }

    /// Like [`Self::gatherer`], but it never gives a slice, which holds on to its whole block.
    pub fn copier(&self) -> Gatherer<'_> {
        Gatherer { run: self, slices: false, places: OnceCell::new() }
    }

    pub fn copy_keys(&self) -> Result<RecordBatch> {
        self.copier().batch(&self.blocks[0].key)
    }

    /// Where the key is in the batch that [`Self::gather`] gives.
    pub fn key_columns(&self) -> Arc<[usize]> {
        self.blocks[0].key.clone()
    }

    /// The same rows in one batch of their own, which frees the batches that they came from.
    pub fn compacted(&self) -> Result<Self> {
        match &*self.blocks {
            _ if self.is_empty() => Ok(Self::default()),
            [only] if only.batch.num_rows() == self.len() && self.is_one_slice() => {
                Ok(self.clone())
            }
            blocks => {
                self.copied(&(0..blocks[0].batch.num_columns()).collect::<Vec<_>>(), &blocks[0].key)
            }
        }
    }

    /// Only the key columns, in a batch of their own.
    pub fn keys_only(&self) -> Result<Self> {
        match self.blocks.first() {
            Some(block) if !self.is_empty() => {
                self.copied(&block.key, &(0..block.key.len()).collect())
            }
            _ => Ok(Self::default()),
        }
    }

    fn copied(&self, columns: &[usize], key: &Arc<[usize]>) -> Result<Self> {
        Self::presorted(self.copier().batch(columns)?, key)
    }
}

pub struct Gatherer<'a> {
    run: &'a Run,
    /// Whether columns are taken as slices of one block.
    slices: bool,
    /// The block and row of each row.
    places: OnceCell<Vec<(usize, usize)>>,
}

impl Gatherer<'_> {
    fn scattered(&self, at: usize) -> Scattered<'_> {
        let place = |entry: &Entry| (entry.block as usize, entry.row as usize);
        Scattered {
            arrays: self.run.blocks.iter().map(|block| block.batch.column(at).as_ref()).collect(),
            places: self.places.get_or_init(|| self.run.entries().iter().map(place).collect()),
        }
    }

    pub fn column(&self, at: usize) -> Result<ArrayRef> {
        if !self.slices {
            return self.scattered(at).gather();
        }
        let first = self.run.entries()[0];
        let column = self.run.blocks[first.block as usize].batch.column(at);
        Ok(column.slice(first.row as usize, self.run.len()))
    }

    /// Which rows differ in a column from those of `other`, which has as many.
    pub fn differences(&self, other: &Self, at: usize) -> Result<BooleanBuffer> {
        match self.run.blocks[0].batch.column(at).data_type() {
            DataType::Utf8 => Ok(self.scattered(at).text_differences(&other.scattered(at))),
            _ => differences(&self.column(at)?, &other.column(at)?),
        }
    }

    pub fn batch(&self, columns: &[usize]) -> Result<RecordBatch> {
        let arrays = columns.iter().map(|&at| self.column(at)).collect::<Result<_>>()?;
        let schema = self.run.blocks[0].batch.schema();
        let whole = columns.iter().copied().eq(0..schema.fields().len());
        let schema = if whole { schema } else { schema.project(columns)?.into() };
        let options = RecordBatchOptions::new().with_row_count(Some(self.run.len()));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}
