//! One immutable Parquet or CSV file of a dataset.

use std::{ops::Range, sync::Arc};

use arrow::array::RecordBatch;
use tabledock::{Error, Result, protocol::Compression};

use super::{
    csv,
    disk::{self, DataFile},
    parquet,
    scratch::Scratch,
};
use crate::rules::{Batches, definition::Definition, sample};

#[derive(Clone)]
pub struct Part {
    pub file: Arc<DataFile>,
    pub rows: u64,
    pub bytes: u64,
}

impl Part {
    pub fn new(file: Arc<DataFile>, rows: u64) -> Self {
        Self { bytes: file.bytes(), file, rows }
    }

    /// A synced temporary file of `batches`, which have the table's schema.
    pub fn write(
        table: &Definition,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        scratch: &Arc<Scratch>,
    ) -> Result<Self> {
        let mut batches = crate::rules::coalesce::coalesced(batches);
        let first =
            batches.next().unwrap_or_else(|| Ok(RecordBatch::new_empty(table.schema.clone())))?;
        let mut writer = PartWriter::new(table.compression(), &first, scratch)?;
        batches.try_for_each(|batch| writer.write(&batch?))?;
        writer.finish()
    }

    /// All rows, or those in `spans`. `columns` must not be empty.
    pub fn read(
        &self,
        table: &Definition,
        columns: &[usize],
        spans: Option<&[Range<usize>]>,
    ) -> Result<Batches> {
        let file = self.file.clone();
        let in_file = move |error: Error| error.within(file.path().display());
        let read = if table.compression().is_some() { parquet::read } else { csv::read };
        let mut batches =
            read(self.file.open()?, &table.schema, columns, spans).map_err(&in_file)?.fuse();
        let mut missing = spans.map_or(self.rows as i64, |spans| sample::count(spans) as i64);
        Ok(Box::new(std::iter::from_fn(move || match batches.next() {
            Some(batch) => {
                Some(batch.inspect(|batch| missing -= batch.num_rows() as i64).map_err(&in_file))
            }
            None if std::mem::take(&mut missing) == 0 => None,
            None => Some(Err(in_file(tabledock::error!(
                Internal,
                "it doesn't have the rows that were saved"
            )))),
        })))
    }
}

pub struct PartWriter {
    encoder: Encoder,
    rows: u64,
}

enum Encoder {
    Parquet(Box<parquet::Writer>),
    Csv(csv::Writer),
}

impl PartWriter {
    /// Starts with `first`: in Parquet if there is a `compression`, and otherwise in CSV.
    pub fn new(
        compression: Option<Compression>,
        first: &RecordBatch,
        scratch: &Arc<Scratch>,
    ) -> Result<Self> {
        let out = disk::Writer::create(scratch.folder())?;
        let encoder = match compression {
            Some(compression) => {
                Encoder::Parquet(parquet::Writer::new(out, first, compression, scratch)?.into())
            }
            None => Encoder::Csv(csv::Writer::new(out, first.schema_ref())?),
        };
        let mut writer = Self { encoder, rows: 0 };
        writer.write(first).map(|()| writer)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        match &mut self.encoder {
            _ if batch.num_rows() == 0 => Ok(()),
            Encoder::Parquet(writer) => writer.write(batch),
            Encoder::Csv(writer) => writer.write(batch),
        }
    }

    pub fn finish(self) -> Result<Part> {
        let out = match self.encoder {
            Encoder::Parquet(writer) => writer.finish()?,
            Encoder::Csv(writer) => writer.finish()?,
        };
        Ok(Part::new(out.finish()?, self.rows))
    }
}
