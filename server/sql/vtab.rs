//! One table as a SQLite virtual table.

use std::{
    borrow::Cow,
    collections::HashMap,
    ffi::{CStr, CString},
    panic::AssertUnwindSafe,
    sync::Arc,
};

use parking_lot::Mutex;
use rusqlite::{
    Connection, ffi,
    types::ValueRef,
    vtab::{
        CreateVTab, IndexConstraintOp, IndexInfo, Inserts, Module, UpdateVTab, Updates, VTab,
        VTabConnection, VTabKind,
    },
};
use tabledock::{Error, Result, hint, text::time::Clock};

use super::{
    collations::{NUMBER, TIME},
    cursor::{Access, Cursor},
    exposure::declaration,
    recorder::Recorder,
};
use crate::{
    rules::definition::ROW_NUMBER,
    store::{contents::View, sqlite::quote},
};

/// A table within one run of one statement.
pub struct Exposed {
    pub view: View,
    /// The name in SQL.
    pub name: String,
    /// The columns that are exposed as wide.
    pub wide: Vec<usize>,
    /// For an index that a join needs.
    pub memory: usize,
    pub accesses: Mutex<Vec<Arc<Access>>>,
    /// Set if the statement writes the table.
    pub recorder: Mutex<Option<Recorder>>,
    /// Why the statement was stopped. SQLite itself would pass on only a message.
    pub stop: Mutex<Option<Stop>>,
}

pub enum Stop {
    Failed(Error),
    /// Start again with this column wide.
    Widen(usize),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Exposed {
    pub fn for_sqlite<T>(&self, result: Result<T, Stop>) -> rusqlite::Result<T> {
        result.map_err(|stop| {
            *self.stop.lock() = Some(stop);
            rusqlite::Error::ModuleError("stopped".to_owned())
        })
    }

    fn record(&self, write: impl FnOnce(&mut Recorder) -> Result<()>) -> rusqlite::Result<()> {
        let recorded = self.recorder.lock().as_mut().map_or(Ok(()), write);
        self.for_sqlite(recorded.map_err(Stop::Failed))
    }

    /// Whether a search by the column's own values finds all that `collation` calls equal.
    fn can_probe(&self, column: usize, collation: &str) -> bool {
        match collation {
            TIME => Clock::of(self.view.definition.schema.field(column).data_type()).is_some(),
            NUMBER => self.wide.contains(&column),
            other => other == "BINARY",
        }
    }

    /// A keyed table has one more, hidden column: its key as bytes, by which SQLite names a row.
    fn declaration(&self) -> String {
        let table = &self.view.definition;
        let fields = table.schema.fields().iter().enumerate();
        let columns = hint::list(fields.map(|(at, f)| {
            format!("{} {}", quote(f.name()), declaration(f.data_type(), self.wide.contains(&at)))
        }));
        match table.has_key() {
            true => format!(
                "CREATE TABLE x ({columns}, {ROW_NUMBER} BLOB HIDDEN PRIMARY KEY) WITHOUT ROWID"
            ),
            false => format!("CREATE TABLE x ({columns})"),
        }
    }
}

/// Makes the tables in the connection's database `schema`.
pub fn attach(connection: &Connection, schema: &str, tables: &[Arc<Exposed>]) -> Result<()> {
    const MODULE: Module<Table> = Module::update_module();
    let by_name = tables.iter().map(|table| (table.name.clone(), table.clone())).collect();
    connection.create_module("tabledock", &MODULE, Some(AssertUnwindSafe(by_name)))?;
    for table in tables {
        connection.execute_batch(&format!(
            "CREATE VIRTUAL TABLE {}.{} USING tabledock",
            quote(schema),
            quote(&table.name)
        ))?;
    }
    Ok(())
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    exposed: Arc<Exposed>,
}

// SAFETY: only SQLite touches `base`, and a connection never leaves its thread.
unsafe impl Send for Table {}

// SAFETY: the struct is `repr(C)` and begins with SQLite's own.
unsafe impl VTab for Table {
    type Aux = AssertUnwindSafe<HashMap<String, Arc<Exposed>>>;
    type Cursor<'a> = Cursor;

    fn connect(
        _: &mut VTabConnection,
        tables: Option<&Self::Aux>,
        _: &str,
        _: &str,
        name: &str,
        _: &[&str],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let exposed = tables
            .and_then(|tables| tables.get(name))
            .ok_or(rusqlite::Error::InvalidQuery)?
            .clone();
        Ok((
            CString::new(exposed.declaration())?.into(),
            Self { base: ffi::sqlite3_vtab::default(), exposed },
        ))
    }

    /// Takes the equalities that a look-up or an index can serve. SQLite checks them again on each
    /// row, so the rows that we return need only include the right ones.
    fn best_index(&self, info: &mut IndexInfo) -> rusqlite::Result<bool> {
        let view = &self.exposed.view;
        let (table, width) = (&view.definition, view.definition.schema.fields().len());
        let mut equal: Vec<(usize, usize)> = Vec::new();
        for (index, constraint) in info.constraints().enumerate() {
            let Some(column) =
                usize::try_from(constraint.column()).ok().filter(|&column| column < width)
            else {
                continue;
            };
            if constraint.is_usable()
                && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
                && self.exposed.can_probe(column, info.collation(index)?)
                && !equal.iter().any(|(taken, _)| *taken == column)
                // One scan serves a whole IN list better than an index would.
                && (table.key.contains(&column) || !info.is_in_constraint(index)?)
            {
                equal.push((column, index));
            }
        }
        let key: Option<Vec<_>> = table
            .key
            .iter()
            .map(|part| equal.iter().find(|(column, _)| column == part).copied())
            .collect();
        // An index costs about a scan, and both grow faster than the rows, so that a join indexes
        // its smaller side.
        let rows = view.total_rows.max(10);
        let index_cost = (rows as f64).powf(1.1);
        let (by_key, probed, cost, found) = match key {
            Some(key) => (true, key, 5.0, 1),
            None if equal.is_empty() => (false, equal, 10.0 * index_cost, rows),
            None => (false, equal, 9.0 * index_cost, 10),
        };
        for (&(_, index), argument) in probed.iter().zip(1..) {
            info.constraint_usage(index).set_argv_index(argument);
        }
        info.set_estimated_cost(cost);
        info.set_estimated_rows(found as i64);

        // The last bit stands for all later columns.
        let used = (0..width).filter(|&at| info.col_used() >> at.min(63) & 1 == 1).collect();
        let mut accesses = self.exposed.accesses.lock();
        info.set_idx_num(accesses.len() as i32);
        accesses.push(
            Access::new(view, used, probed.into_iter().map(|(column, _)| column).collect(), by_key)
                .into(),
        );
        Ok(true)
    }

    fn open(&self) -> rusqlite::Result<Cursor> {
        Ok(Cursor::new(self.exposed.clone()))
    }
}

impl CreateVTab for Table {
    const KIND: VTabKind = VTabKind::Default;
}

impl UpdateVTab for Table {
    fn delete(&mut self, row: ValueRef<'_>) -> rusqlite::Result<()> {
        self.exposed.record(|recorder| recorder.delete(row))
    }

    fn insert(&mut self, arguments: &Inserts<'_>) -> rusqlite::Result<i64> {
        self.exposed
            .record(|recorder| recorder.insert(&arguments.iter().skip(2).collect::<Vec<_>>()))
            .map(|()| 0)
    }

    fn update(&mut self, arguments: &Updates<'_>) -> rusqlite::Result<()> {
        let values: Vec<_> = arguments.iter().collect();
        self.exposed.record(|recorder| recorder.update(values[0], &values[2..]))
    }
}
