//! A query's rows as Arrow.
//!
//! A column that comes straight from a table keeps its type. SQLite's other values have no fixed
//! type, so those columns take the narrowest that holds them all, which is known only at the end.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::{DataType, Field, FieldRef, Schema, SchemaRef},
};
use rusqlite::Row;
use tabledock::{Result, bail, error};

use super::{Sandbox, exposure::expose};
use crate::{
    rules::{Batches, convert, run::CHUNK_BYTES},
    store::{
        spool::Spool,
        sqlite::values::{Collector, Values, typed},
    },
};

pub struct Results {
    columns: Vec<Column>,
    /// Each batch has the types that its own values needed.
    spool: Spool,
    rows: usize,
    bytes: usize,
    most_bytes: usize,
}

/// What is known of a column before the query runs.
pub struct Heading {
    pub name: String,
    /// The table's column that it comes from.
    pub origin: Option<FieldRef>,
    /// Its type, if it has neither an origin nor any values.
    pub expected: DataType,
}

impl Heading {
    /// `found` holds all its values, and is null if it has none.
    pub fn field(self, found: DataType) -> Field {
        match self.origin {
            Some(origin) if found.is_null() || found == *origin.data_type() => {
                origin.as_ref().clone().with_name(self.name)
            }
            _ => Field::new(self.name, if found.is_null() { self.expected } else { found }, true),
        }
    }
}

struct Column {
    heading: Heading,
    values: Collector,
    /// Holds all values so far.
    data_type: DataType,
    /// Whether each integer so far is also a double.
    fits_double: bool,
}

impl Results {
    pub fn new(headings: Vec<Heading>, sandbox: &Sandbox) -> Self {
        let column = |heading| Column {
            heading,
            values: Collector::default(),
            data_type: DataType::Null,
            fits_double: true,
        };
        Self {
            columns: headings.into_iter().map(column).collect(),
            spool: Spool::new(&sandbox.scratch),
            rows: 0,
            bytes: 0,
            most_bytes: sandbox.result_bytes,
        }
    }

    #[inline]
    pub fn push(&mut self, row: &Row<'_>) -> Result<()> {
        for (at, column) in self.columns.iter_mut().enumerate() {
            self.bytes += column.values.push(row.get_ref(at)?);
        }
        self.rows += 1;
        if self.bytes >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        (self.rows, self.bytes) = (0, 0);
        self.spool.push(RecordBatch::try_from_iter(
            self.columns.iter_mut().map(|column| ("", column.take())),
        )?)?;
        if self.spool.bytes() > self.most_bytes {
            bail!(
                Exhausted,
                "SQL: the result is over the limit of {} bytes: add a LIMIT, or read the table instead",
                self.most_bytes
            );
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(SchemaRef, Batches)> {
        if self.rows > 0 {
            self.flush()?;
        }
        let fields = self.columns.into_iter().map(|column| column.heading.field(column.data_type));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let target = schema.clone();
        let batches = self.spool.drain().map(move |batch| {
            let batch = batch?;
            let columns = batch.columns().iter().zip(target.fields()).map(|(column, field)| {
                let to = field.data_type();
                convert::exactly(column, to)
                    .or_else(|_| convert::exactly(&convert::exactly(column, &DataType::Utf8)?, to))
                    .map_err(|_| {
                        error!(
                            Invalid,
                            "SQL: column {:?} mixes types: CAST it to one",
                            field.name()
                        )
                    })
            });
            Ok(RecordBatch::try_new(target.clone(), columns.collect::<Result<_>>()?)?)
        });
        Ok((schema, Box::new(batches)))
    }
}

impl Column {
    fn take(&mut self) -> ArrayRef {
        use DataType::*;
        let gathered = self.values.finish();
        let own = self
            .heading
            .origin
            .as_ref()
            .and_then(|origin| typed(&gathered, origin.data_type()).ok())
            .filter(|own| !is_rounded(own, &gathered));
        let values = own.unwrap_or(gathered);
        if values.data_type().is_numeric() && self.fits_double {
            self.fits_double =
                values.data_type().is_floating() || convert::exactly(&values, &Float64).is_ok();
        }
        self.data_type = match (&self.data_type, values.data_type()) {
            (Null, only) | (only, Null) => only.clone(),
            (a, b) if a == b => a.clone(),
            (Binary, _) | (_, Binary) => Binary,
            (a, b) if a.is_signed_integer() && b.is_signed_integer() => Int64,
            (a, b) if a.is_numeric() && b.is_numeric() => Float64,
            _ => Utf8,
        };
        if self.data_type == Float64 && !self.fits_double {
            self.data_type = Utf8;
        }
        values
    }
}

/// In a compound query, a column of narrow floats may also get another table's doubles.
fn is_rounded(own: &ArrayRef, gathered: &ArrayRef) -> bool {
    let is_same = || match (expose(own, false), typed(gathered, &DataType::Float64)) {
        (Ok(Some(Values::Real(back))), Ok(given)) => &back == given.as_primitive(),
        _ => false,
    };
    matches!(own.data_type(), DataType::Float16 | DataType::Float32) && !is_same()
}
