//! Writes a table's SQLite file, always in key order, which is several times as fast as any other.

use std::{path::Path, sync::Arc};

use arrow::array::RecordBatch;
use rusqlite::{Connection, Statement};
use tabledock::{Result, hint};

use super::{
    connect,
    layout::{Layout, VERSION_TABLE},
    open_for_writing,
    values::Values,
};
use crate::{
    rules::{align::Delta, definition::Definition, run::Runs},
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
    // Nobody sees the file until it is whole, so it needs no journal.
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {};
         CREATE TABLE {VERSION_TABLE} (version INTEGER); INSERT INTO {VERSION_TABLE} VALUES ({version})",
        layout.create_table()
    ))?;
    let mut inserter = Inserter::new(&connection, &layout)?;
    for run in rows {
        run?.chunks().try_for_each(|chunk| inserter.insert(&chunk.gather()?))?;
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
    changes: impl Iterator<Item = Result<Delta>>,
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
    for delta in changes {
        let Delta { puts, deletes } = delta?;
        if !deletes.is_empty() {
            let keys = Layout::key_values(&deletes.gather_keys()?)?;
            for row in 0..deletes.len() {
                bind(&mut delete, &keys, row..row + 1)?;
                delete.raw_execute()?;
            }
        }
        puts.chunks().try_for_each(|chunk| inserter.insert(&chunk.gather()?))?;
    }
    Ok(connection.execute_batch("COMMIT")?)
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
    layout: &'a Layout,
    /// Statements for many rows and for one.
    statements: [(usize, Statement<'a>); 2],
}

impl<'a> Inserter<'a> {
    fn new(connection: &'a Connection, layout: &'a Layout) -> Result<Self> {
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
        Ok(Self { layout, statements: [prepare(many)?, prepare(1)?] })
    }

    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        let values = self.layout.row_values(rows)?;
        let mut next = 0;
        for (count, statement) in &mut self.statements {
            while next + *count <= rows.num_rows() {
                bind(statement, &values, next..next + *count)?;
                statement.raw_execute()?;
                next += *count;
            }
        }
        Ok(())
    }
}
