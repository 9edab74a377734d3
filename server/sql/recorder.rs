//! Records the rows that a statement deletes, updates and inserts, in the table's own types.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, RecordBatch},
    compute::{filter_record_batch, not},
    datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float64Type},
    row::{RowConverter, SortField},
};
use rusqlite::types::ValueRef;
use tabledock::{Result, bail, error, protocol::type_name, text::value_text};

use super::{
    conflict::{Conflict, OnConflict},
    exposure::DOUBLE_DIGITS,
    tokens::{Token, main_clause},
};
use crate::{
    rules::{
        convert::{self, Inexact},
        definition::{Columns, Definition},
        key,
        run::CHUNK_BYTES,
    },
    store::{
        scratch::Scratch,
        spool::Spool,
        sqlite::values::{Collector, typed},
    },
};

/// To be applied in the order of the fields. Batches name their columns.
pub struct Writes {
    pub deleted: Spool,
    /// Keys, and the columns that were set.
    pub updated: Spool,
    pub inserted: Spool,
    /// Under [`Conflict::Update`], the keys of `inserted` and the columns to overwrite.
    pub overwritten: Spool,
    pub conflict: Conflict,
    pub warnings: Vec<String>,
}

pub struct Recorder {
    table: Arc<Definition>,
    /// The columns whose new values are recorded.
    columns: Vec<(usize, Collector)>,
    /// Those of them that an `ON CONFLICT` overwrites.
    overwritten: Vec<usize>,
    /// How SQLite names each deleted or updated row.
    old_rows: Collector,
    verb: Verb,
    rows: usize,
    bytes: usize,
    most_bytes: usize,
    writes: Writes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Insert,
    Delete,
    Update,
    /// An update that sets part of the key.
    Move,
}

impl Recorder {
    /// `set` has the columns that an `UPDATE` sets.
    pub fn new(
        table: &Arc<Definition>,
        tokens: &[Token<'_>],
        set: &[String],
        on_conflict: &OnConflict,
        most_bytes: usize,
        scratch: &Arc<Scratch>,
    ) -> Result<Self> {
        let names = Columns::of(&table.schema)?;
        let set: Vec<usize> =
            set.iter().map(|name| names.require(name, "UPDATE")).collect::<Result<_>>()?;
        let verb = match main_clause(tokens).first() {
            Some(verb) if verb.is_any(&["DELETE"]) => Verb::Delete,
            _ if set.is_empty() => Verb::Insert,
            _ if set.iter().any(|at| table.key.contains(at)) => Verb::Move,
            _ => Verb::Update,
        };
        let columns = table
            .data_columns()
            .filter(|at| matches!(verb, Verb::Insert | Verb::Move) || set.contains(at));
        let stamps = set.iter().filter(|&&at| table.is_stamp(at));
        let warnings = stamps
            .map(|&at| {
                format!("column {:?} was passed over: the daemon sets it", table.column_name(at))
            })
            .collect();
        let [deleted, updated, inserted, overwritten] = [(); 4].map(|()| Spool::new(scratch));
        Ok(Self {
            table: table.clone(),
            columns: columns
                .map(|at| (at, Collector::of(table.schema.field(at).data_type())))
                .collect(),
            overwritten: on_conflict.overwritten(table)?,
            old_rows: Collector::default(),
            verb,
            rows: 0,
            bytes: 0,
            most_bytes,
            writes: Writes {
                deleted,
                updated,
                inserted,
                overwritten,
                conflict: on_conflict.action,
                warnings,
            },
        })
    }

    pub fn needs_whole_rows(&self) -> bool {
        self.verb == Verb::Move
    }

    pub fn delete(&mut self, row: ValueRef<'_>) -> Result<()> {
        self.update(row, &[])
    }

    pub fn update(&mut self, row: ValueRef<'_>, values: &[ValueRef<'_>]) -> Result<()> {
        self.bytes += self.old_rows.push(row);
        self.insert(values)
    }

    pub fn insert(&mut self, values: &[ValueRef<'_>]) -> Result<()> {
        for (at, column) in &mut self.columns {
            self.bytes += column.push(values.get(*at).copied().unwrap_or(ValueRef::Null));
        }
        self.rows += 1;
        if self.bytes >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Writes> {
        if self.rows > 0 {
            self.flush()?;
        }
        Ok(self.writes)
    }

    fn flush(&mut self) -> Result<()> {
        (self.rows, self.bytes) = (0, 0);
        let table = self.table.clone();
        let mut values = Vec::new();
        for (at, column) in &mut self.columns {
            let field = table.schema.field(*at);
            let gathered = std::mem::replace(column, Collector::of(field.data_type())).finish();
            let array = storable(&gathered, field.data_type()).map_err(|bad| {
                let (value, to) = (value_text(&gathered, bad.row), type_name(field.data_type()));
                error!(
                    Mismatch,
                    "column {:?}: {value} doesn't convert exactly to {to}: round or CAST it",
                    field.name()
                )
            })?;
            values.push((*at, array));
        }
        let batch = |columns: &[(usize, ArrayRef)]| {
            RecordBatch::try_from_iter_with_nullable(
                columns.iter().map(|(at, array)| (table.column_name(*at), array.clone(), true)),
            )
        };
        let old_keys = if self.verb == Verb::Insert { Vec::new() } else { self.old_keys()? };
        let Writes { deleted, updated, inserted, overwritten, conflict, .. } = &mut self.writes;
        match self.verb {
            Verb::Insert => {
                inserted.push(batch(&values)?)?;
                if *conflict == Conflict::Update {
                    values.retain(|(at, _)| self.overwritten.contains(at));
                    overwritten.push(batch(&values)?)?;
                }
            }
            Verb::Delete => deleted.push(batch(&old_keys)?)?,
            Verb::Update => updated.push(batch(&[old_keys, values].concat())?)?,
            Verb::Move => {
                // A row whose key changes is one row deleted and another inserted.
                let (rows, old_keys) = (batch(&values)?, batch(&old_keys)?);
                let new_keys: Vec<_> = table
                    .key
                    .iter()
                    .filter_map(|&at| rows.column_by_name(table.column_name(at)).cloned())
                    .collect();
                let (old, new) = (key::encode(old_keys.columns())?, key::encode(&new_keys)?);
                let moved: BooleanArray =
                    old.iter().zip(&new).map(|(old, new)| Some(old != new)).collect();
                deleted.push(filter_record_batch(&old_keys, &moved)?)?;
                inserted.push(filter_record_batch(&rows, &moved)?)?;
                updated.push(filter_record_batch(&rows, &not(&moved)?)?)?;
            }
        }
        if deleted.bytes() + updated.bytes() + inserted.bytes() > self.most_bytes {
            bail!(
                Exhausted,
                "SQL: the statement writes more than the limit of {} bytes",
                self.most_bytes
            );
        }
        Ok(())
    }

    fn old_keys(&mut self) -> Result<Vec<(usize, ArrayRef)>> {
        let (names, table) = (self.old_rows.finish(), &self.table);
        let columns = match names.as_binary_opt::<i32>() {
            None => vec![names.clone()],
            Some(bytes) => {
                let fields = table
                    .key
                    .iter()
                    .map(|&at| SortField::new(table.row_schema.field(at).data_type().clone()));
                let converter = RowConverter::new(fields.collect())?;
                converter.convert_rows(&converter.from_binary(bytes.clone()))?
            }
        };
        Ok(table.key.iter().copied().zip(columns).collect())
    }
}

/// Like [`typed`], but a double must not overflow a float, nor lose digits that a decimal keeps.
fn storable(gathered: &ArrayRef, to: &DataType) -> Result<ArrayRef, Inexact> {
    type Half = <Float16Type as ArrowPrimitiveType>::Native;
    let scale = convert::digits(to).filter(|_| !to.is_integer()).map(|(_, scale)| i32::from(scale));
    let is_lost = |real: f64| match (to, scale) {
        (DataType::Float16, _) => real.is_finite() && Half::from_f64(real).is_infinite(),
        (DataType::Float32, _) => real.is_finite() && (real as f32).is_infinite(),
        (_, Some(scale)) => {
            let exact_below = |scale: i32| 10f64.powi(DOUBLE_DIGITS as i32 - scale);
            let is_short = || format!("{real:.0$e}", DOUBLE_DIGITS - 1).parse::<f64>() == Ok(real);
            real.abs() >= exact_below(0) || (real.abs() >= exact_below(scale) && !is_short())
        }
        _ => false,
    };
    let reals = gathered.as_primitive_opt::<Float64Type>();
    match reals.and_then(|reals| reals.iter().position(|real| real.is_some_and(is_lost))) {
        Some(row) => Err(Inexact { row }),
        None => typed(gathered, to),
    }
}
