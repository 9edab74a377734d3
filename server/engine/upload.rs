//! Receives the rows of one commit to a table, with no lock held.
//!
//! Rows for a Parquet or CSV dataset are encoded as they arrive, on the guess that the table will
//! look at the commit as it does now. If it doesn't, they are read back from that file.

use std::sync::Arc;

use arrow::{
    array::{Array, RecordBatch},
    datatypes::{DataType, SchemaRef},
};
use tabledock::{Result, protocol::Format, wire::bytes_of};

use super::Engine;
use crate::{
    rules::{
        Batches,
        coalesce::Coalescer,
        definition::{Columns, Definition},
        fit::Fit,
        request::{Save, SaveKind, TableSave},
        schema_match,
    },
    store::{
        part::{Part, PartWriter},
        parts::{self, INLINE_BYTES, Segment},
        spool::Spool,
    },
};

pub struct Upload {
    tiny: Coalescer,
    /// It has all rows until `encoder` takes over.
    received: Received,
    encoder: Option<Encoder>,
}

struct Encoder {
    table: Arc<Definition>,
    fit: Fit,
    writer: PartWriter,
}

pub struct Received {
    pub schema: SchemaRef,
    pub rows: u64,
    pub bytes: usize,
    has_values: Vec<bool>,
    spool: Spool,
    encoded: Option<(Arc<Definition>, Part)>,
}

impl Upload {
    pub fn new(engine: &Engine, schema: &SchemaRef) -> Self {
        let (has_values, spool) = (vec![false; schema.fields().len()], Spool::new(&engine.scratch));
        let received = Received {
            schema: schema.clone(),
            rows: 0,
            bytes: 0,
            has_values,
            spool,
            encoded: None,
        };
        Self { tiny: Coalescer::default(), received, encoder: None }
    }

    pub fn push(
        &mut self,
        batch: RecordBatch,
        engine: &Engine,
        save: &Save,
        target: &TableSave,
    ) -> Result<()> {
        self.tiny.push(batch)?.try_for_each(|batch| self.take(batch, engine, save, target))
    }

    fn take(
        &mut self,
        batch: RecordBatch,
        engine: &Engine,
        save: &Save,
        target: &TableSave,
    ) -> Result<()> {
        let received = &mut self.received;
        for (has_values, column) in received.has_values.iter_mut().zip(batch.columns()) {
            *has_values |= column.logical_null_count() < column.len();
        }
        let is_first = received.rows == 0;
        received.rows += batch.num_rows() as u64;
        received.bytes += bytes_of(&batch);
        if let Some(Encoder { fit, writer, .. }) = &mut self.encoder {
            return writer.write(&fit.apply(&batch)?);
        }
        if let SaveKind::Dataset(options) = &target.kind
            && is_first
            && received.bytes > INLINE_BYTES
        {
            let stored = engine.find(&target.name).map(|table| table.state(engine)).transpose()?;
            let stored = stored
                .as_ref()
                .and_then(|state| state.contents.as_ref())
                .map(|contents| &contents.definition);
            let guess = schema_match::dataset(
                &target.name,
                stored,
                options,
                (save.mode, target.enforce_schema),
                &received.schema,
                &Unseen,
            );
            if let Some(table) =
                guess.ok().map(|guess| guess.table).filter(|table| received.is_encodable_as(table))
            {
                let mut fit = Fit::by_name(&table, &received.schema)?;
                let compression =
                    table.compression().map(|usual| options.compression.unwrap_or(usual));
                let writer = PartWriter::new(compression, &fit.apply(&batch)?, &engine.scratch)?;
                self.encoder = Some(Encoder { table, fit, writer });
                return Ok(());
            }
        }
        received.spool.push(batch)
    }

    pub fn finish(mut self, engine: &Engine, save: &Save, target: &TableSave) -> Result<Received> {
        if let Some(batch) = self.tiny.flush()? {
            self.take(batch, engine, save, target)?;
        }
        if let Some(Encoder { table, writer, .. }) = self.encoder {
            self.received.encoded = Some((table, writer.finish()?));
        }
        Ok(self.received)
    }
}

/// Values that haven't arrived yet.
struct Unseen;

impl schema_match::Values for Unseen {
    fn is_all_null(&self, _: usize) -> bool {
        false
    }

    fn incoming_converts(&self, _: usize, _: &DataType) -> Result<bool> {
        Ok(true)
    }

    fn stored_converts(&self, _: usize, _: &DataType) -> Result<bool> {
        Ok(true)
    }
}

impl Received {
    /// The place in `table` of each incoming column, if all are there with their own types.
    fn places_in(&self, table: &Definition) -> Option<Vec<usize>> {
        let columns = Columns::of(&table.schema).ok()?;
        let place = |field: &Arc<arrow::datatypes::Field>| {
            let fits = |at: &usize| {
                field.data_type().is_null()
                    || table.schema.field(*at).data_type() == field.data_type()
            };
            columns.find(field.name()).filter(fits)
        };
        self.schema.fields().iter().map(place).collect()
    }

    fn is_encodable_as(&self, table: &Definition) -> bool {
        table.format() != Format::Sqlite && self.places_in(table).is_some()
    }

    pub fn is_all_null(&self, at: usize) -> bool {
        self.rows > 0 && !self.has_values[at]
    }

    /// The rows as a part of `table`, if that is how they were encoded.
    pub fn part_for(&self, table: &Definition) -> Option<Part> {
        let (guess, part) = self.encoded.as_ref()?;
        (guess.design == table.design && guess.schema == table.schema).then(|| part.clone())
    }

    pub fn scan(&self) -> Batches {
        let Some((table, part)) = self.encoded.clone() else { return self.spool.scan() };
        let columns = self.places_in(&table).unwrap_or_default();
        parts::read(vec![Segment::File(part)], &table, &columns, None)
    }

    pub fn drain(self) -> Batches {
        if self.encoded.is_some() { self.scan() } else { self.spool.drain() }
    }
}
