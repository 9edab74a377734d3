//! Records the rows that a statement deletes, updates and inserts, in the table's own types.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, RecordBatch},
    compute::{filter_record_batch, not},
    row::{RowConverter, SortField},
};
use rusqlite::types::ValueRef;
use tabledock::{Result, bail, error, protocol::type_name, text::value_text};

use super::tokens::{Token, main_clause};
use crate::{
    rules::{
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

/// What to do when an inserted key is stored already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    Refuse,
    Ignore,
    Replace,
}

impl Conflict {
    fn of(tokens: &[Token<'_>]) -> Self {
        match main_clause(tokens) {
            [verb, ..] if verb.is_any(&["REPLACE"]) => Self::Replace,
            [_, or, action, ..] if or.is_any(&["OR"]) && action.is_any(&["REPLACE"]) => {
                Self::Replace
            }
            [verb, or, action, ..]
                if verb.is_any(&["INSERT"]) && or.is_any(&["OR"]) && action.is_any(&["IGNORE"]) =>
            {
                Self::Ignore
            }
            _ => Self::Refuse,
        }
    }
}

/// To be applied in the order of the fields. Batches name their columns.
pub struct Writes {
    pub deleted: Spool,
    /// Keys, and the columns that were set.
    pub updated: Spool,
    pub inserted: Spool,
    pub conflict: Conflict,
    pub warnings: Vec<String>,
}

pub struct Recorder {
    table: Arc<Definition>,
    /// The columns whose new values are recorded.
    columns: Vec<(usize, Collector)>,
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
        let [deleted, updated, inserted] = [(); 3].map(|()| Spool::new(scratch));
        Ok(Self {
            table: table.clone(),
            columns: columns.map(|at| (at, Collector::default())).collect(),
            old_rows: Collector::default(),
            verb,
            rows: 0,
            bytes: 0,
            most_bytes,
            writes: Writes { deleted, updated, inserted, conflict: Conflict::of(tokens), warnings },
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
            let (gathered, field) = (column.finish(), table.schema.field(*at));
            let array = typed(&gathered, field.data_type()).map_err(|bad| {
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
        let Writes { deleted, updated, inserted, .. } = &mut self.writes;
        match self.verb {
            Verb::Insert => inserted.push(batch(&values)?)?,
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
