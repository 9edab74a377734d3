//! Writes a table's SQLite file, always in key order, which is several times as fast as any other.

use std::{path::Path, sync::Arc};

use rusqlite::{Connection, Statement};
use tabledock::{Result, hint};

use super::{
    connect,
    layout::{Layout, VERSION_TABLE},
    open_for_writing,
    values::Values,
};
use crate::{
    rules::{
        align::Delta,
        definition::Definition,
        parallel,
        run::{Run, Runs},
    },
    store::disk::{self, DataFile},
};

/// Rows in one `INSERT`, as far as SQLite's limit on parameters allows.
const ROWS_AT_ONCE: usize = 64;
const MAX_PARAMETERS: usize = 32_766;

/// A fresh, synced file under `folder` that holds `rows` as `version`.
pub fn create(
    folder: &Path,
    table: &Arc<Definition>,
    rows: Runs,
    version: u64,
) -> Result<Arc<DataFile>> {
    let (file, layout) = (DataFile::temporary(folder), Layout::new(table));
    let connection = connect(&file.path(), true)?;
    // Nobody sees the file until it is whole, so it needs no journal. Scans and large changes spend
    // their time on a system call for each page, so pages are large.
    connection.execute_batch(&format!(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {};
         CREATE TABLE {VERSION_TABLE} (version INTEGER); INSERT INTO {VERSION_TABLE} VALUES ({version})",
        layout.create_table()
    ))?;
    let mut inserter = Inserter::new(&connection, &layout)?;
    let changes = rows.map(|puts| Ok(Delta { puts: puts?, deletes: Run::default() }));
    for change in prepared(&layout, changes)? {
        inserter.insert(&change?.puts)?;
    }
    drop(inserter);
    connection.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?;
    connection.close().map_err(|(_, cause)| cause)?;
    disk::sync(&file.path())?;
    Ok(file)
}

/// Brings a file to `version`, in one synced transaction.
pub fn update(
    file: &DataFile,
    table: &Arc<Definition>,
    changes: impl Iterator<Item = Result<Delta>> + Send + 'static,
    version: u64,
) -> Result<()> {
    let (connection, layout) = (open_for_writing(&file.path(), false)?, Layout::new(table));
    connection.execute_batch(&format!(
        "BEGIN IMMEDIATE; UPDATE {VERSION_TABLE} SET version = {version}"
    ))?;
    let mut inserter = Inserter::new(&connection, &layout)?;
    let mut delete = connection.prepare(&format!(
        "DELETE FROM {} WHERE {}",
        layout.table,
        layout.key_is("=")
    ))?;
    for change in prepared(&layout, changes)? {
        let Change { puts, deletes } = change?;
        for row in 0..deletes.rows {
            bind(&mut delete, &deletes.columns, row..row + 1)?;
            delete.raw_execute()?;
        }
        inserter.insert(&puts)?;
    }
    Ok(connection.execute_batch("COMMIT")?)
}

/// Rows or keys, ready to hand to SQLite.
#[derive(Default)]
struct Bindable {
    columns: Vec<Values>,
    rows: usize,
}

#[derive(Default)]
struct Change {
    puts: Bindable,
    deletes: Bindable,
}

/// Another thread gathers and converts the values, which leaves this one to SQLite.
fn prepared(
    layout: &Layout,
    deltas: impl Iterator<Item = Result<Delta>> + Send + 'static,
) -> Result<impl Iterator<Item = Result<Change>>> {
    let layout = layout.clone();
    let prepare = move |Delta { puts, deletes }| {
        let mut change = Change::default();
        if !puts.is_empty() {
            change.puts =
                Bindable { columns: layout.row_values(&puts.gather()?)?, rows: puts.len() };
        }
        if !deletes.is_empty() {
            let columns = Layout::key_values(&deletes.gather_keys()?)?;
            change.deletes = Bindable { columns, rows: deletes.len() };
        }
        Ok(change)
    };
    let chunks = deltas.flat_map(|delta| {
        delta.map_or_else(|error| vec![Err(error)], |delta| delta.chunks().map(Ok).collect())
    });
    parallel::ahead(chunks.map(move |chunk| prepare(chunk?)))
}

pub fn bind(
    statement: &mut Statement<'_>,
    columns: &[Values],
    rows: std::ops::Range<usize>,
) -> Result<()> {
    let mut parameter = 0;
    for row in rows {
        for column in columns {
            parameter += 1;
            statement.raw_bind_parameter(parameter, column.stored(row))?;
        }
    }
    Ok(())
}

struct Inserter<'a> {
    /// Statements for many rows and for one.
    statements: [(usize, Statement<'a>); 2],
}

impl<'a> Inserter<'a> {
    fn new(connection: &'a Connection, layout: &Layout) -> Result<Self> {
        let prepare = |rows: usize| {
            let row = format!("({})", hint::list(layout.columns.iter().map(|_| '?')));
            let (table, columns) = (&layout.table, hint::list(&layout.columns));
            let sql = format!(
                "INSERT OR REPLACE INTO {table} ({columns}) VALUES {}",
                hint::list(vec![row; rows])
            );
            connection.prepare(&sql).map(|statement| (rows, statement))
        };
        let many = ROWS_AT_ONCE.min(MAX_PARAMETERS / layout.columns.len());
        Ok(Self { statements: [prepare(many)?, prepare(1)?] })
    }

    fn insert(&mut self, rows: &Bindable) -> Result<()> {
        let mut next = 0;
        for (count, statement) in &mut self.statements {
            while next + *count <= rows.rows {
                bind(statement, &rows.columns, next..next + *count)?;
                statement.raw_execute()?;
                next += *count;
            }
        }
        Ok(())
    }
}
