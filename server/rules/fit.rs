//! Shapes incoming batches into a table's columns.

use arrow::{
    array::{Array, ArrayRef, Int64Array, RecordBatch, new_null_array},
    datatypes::{Field, Schema, SchemaRef},
};
use chrono::{DateTime, Utc};
use tabledock::{
    Result, bail, error,
    protocol::{Format, Role, type_name},
    text::{
        time::{Clock, from_ticks},
        value_text,
    },
    wire::bytes_of,
};

use super::{
    Batches, convert,
    definition::{Columns, Definition, ROW_NUMBER},
    plain,
    storable::{MAX_SQLITE_ROW_BYTES, first_unstorable},
};

enum Source {
    Incoming(usize),
    Null,
    Stamp(DateTime<Utc>),
}

/// Fits the batches of one save, which must come in order: it counts rows for its messages.
pub struct Fit {
    schema: SchemaRef,
    /// For each column of `schema`, and whether it is part of the key.
    sources: Vec<(Source, bool)>,
    /// Where the values will be stored, if they will be.
    format: Option<Format>,
    rows: usize,
}

impl Fit {
    /// Takes the table's columns from `incoming` by name. The others are NULL.
    pub fn by_name(table: &Definition, incoming: &Schema) -> Result<Self> {
        let columns = Columns::of(incoming)?;
        Ok(Self::new(table, |at| columns.find(table.column_name(at))))
    }

    /// Also takes the hidden key of a table that has none, which only SQL's rows carry.
    pub fn with_row_numbers(mut self, table: &Definition, incoming: &Schema) -> Self {
        if let (false, Some((at, _))) = (table.has_key(), incoming.column_with_name(ROW_NUMBER)) {
            self.schema = table.row_schema.clone();
            self.sources.push((Source::Incoming(at), true));
        }
        self
    }

    /// `source` gives the incoming position of each of the table's columns.
    pub fn new(table: &Definition, source: impl Fn(usize) -> Option<usize>) -> Self {
        let sources = (0..table.schema.fields().len()).map(|at| {
            (source(at).map_or(Source::Null, Source::Incoming), table.role(at) == Some(Role::Key))
        });
        Self {
            schema: table.schema.clone(),
            sources: sources.collect(),
            format: Some(table.format()),
            rows: 0,
        }
    }

    /// Fills the created and updated columns with `time`.
    pub fn stamped(mut self, table: &Definition, time: DateTime<Utc>) -> Self {
        let stamps = self.sources.iter_mut().enumerate().filter(|(at, _)| table.is_stamp(*at));
        stamps.for_each(|(_, (source, _))| *source = Source::Stamp(time));
        self
    }

    /// Keeps only the key, for a mode that reads no more.
    pub fn keys_only(mut self, table: &Definition) -> Result<Self> {
        let mut take = |at: usize| std::mem::replace(&mut self.sources[at], (Source::Null, false));
        let sources = table.key.iter().map(|&at| take(at)).collect();
        Ok(Self {
            schema: table.row_schema.project(&table.key)?.into(),
            sources,
            format: None,
            rows: 0,
        })
    }

    pub fn is_mapped(&self, at: usize) -> bool {
        matches!(self.sources.get(at), Some((Source::Incoming(_), _)))
    }

    pub fn apply_all(mut self, batches: Batches) -> Batches {
        Box::new(batches.map(move |batch| self.apply(&batch?)))
    }

    pub fn apply(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        if rows == 1
            && self.format == Some(Format::Sqlite)
            && bytes_of(batch) > MAX_SQLITE_ROW_BYTES
        {
            bail!(
                Exhausted,
                "row {} is over the limit of {MAX_SQLITE_ROW_BYTES} bytes for one row in SQLite",
                self.rows + 1
            );
        }
        let mut columns = Vec::with_capacity(self.sources.len());
        for ((source, is_key), field) in self.sources.iter().zip(self.schema.fields()) {
            let column = match *source {
                Source::Incoming(at) => self.convert(batch.column(at), field)?,
                Source::Null => new_null_array(field.data_type(), rows),
                Source::Stamp(time) => {
                    let ticks = Clock::of(field.data_type()).and_then(|clock| clock.at(time));
                    from_ticks(
                        &Int64Array::from_value(ticks.unwrap_or_default(), rows),
                        field.data_type(),
                    )?
                }
            };
            if *is_key && column.null_count() > 0 {
                let row = (0..rows).find(|&row| column.is_null(row)).unwrap_or_default();
                bail!(
                    Invalid,
                    "key column {:?} is NULL in row {}: every row needs a key",
                    field.name(),
                    self.rows + row + 1
                );
            }
            columns.push(column);
        }
        self.rows += rows;
        plain::detached(RecordBatch::try_new(self.schema.clone(), columns)?, batch)
    }

    fn convert(&self, column: &ArrayRef, field: &Field) -> Result<ArrayRef> {
        let place = |row| {
            format!(
                "column {:?}, row {}: {}",
                field.name(),
                self.rows + row + 1,
                value_text(column, row)
            )
        };
        let converted = convert::exactly(column, field.data_type()).map_err(|inexact| {
            let (from, to) = (type_name(column.data_type()), type_name(field.data_type()));
            error!(Mismatch, "{} ({from}) doesn't convert exactly to {to}: change the value or the column's type", place(inexact.row))
        })?;
        if let Some(format) = self.format
            && let Some(row) = first_unstorable(&converted, format)?
        {
            bail!(
                Invalid,
                "{} is not a date or time that {format} can hold: it takes the years 1 to 9999, dates of whole days and times before 24:00, and a file takes any",
                place(row)
            );
        }
        Ok(converted)
    }
}
