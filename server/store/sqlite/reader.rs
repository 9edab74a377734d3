//! Reads one version of a table's SQLite file, a key range at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use rusqlite::{Connection, Row};
use tabledock::{Result, error, hint};

use super::{
    layout::{Layout, VERSION_TABLE},
    open,
    values::{Collector, typed},
    writer::bind,
};
use crate::{
    rules::{
        definition::Definition,
        run::{CHUNK_BYTES, Run, Runs},
    },
    store::disk::DataFile,
};

/// Holds a read transaction, so later writes to the file don't show.
pub struct Reader {
    connection: Mutex<Connection>,
    layout: Layout,
    version: u64,
    _file: Arc<DataFile>,
}

impl Reader {
    pub fn open(file: &Arc<DataFile>, table: &Arc<Definition>) -> Result<Arc<Self>> {
        let connection = open(&file.path(), false)?;
        connection.execute_batch("BEGIN")?;
        let version: i64 =
            connection
                .query_row(&format!("SELECT version FROM {VERSION_TABLE}"), [], |row| row.get(0))?;
        let layout = Layout::new(table);
        Ok(Arc::new(Self {
            connection: connection.into(),
            layout,
            version: version as u64,
            _file: file.clone(),
        }))
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// The rows from `offset` on. Columns other than the key and `wanted` are left NULL.
    pub fn scan(self: &Arc<Self>, wanted: &[usize], offset: usize) -> Runs {
        let (reader, wanted) = (self.clone(), self.with_key(wanted));
        let mut page = Some((None, 1 << 10));
        Box::new(std::iter::from_fn(move || {
            // Pages start small, for the reader who wants only a few rows.
            let (after, limit): (Option<Run>, usize) = page.take()?;
            let rows = reader.read_page(&wanted, after.as_ref(), offset, limit);
            let last = rows.as_ref().ok().filter(|rows| !rows.is_empty());
            page = last.map(|rows| {
                (Some(rows.slice(rows.len() - 1..rows.len())), (limit * 8).min(1 << 16))
            });
            Some(rows)
        }))
    }

    fn read_page(
        &self,
        wanted: &[usize],
        after: Option<&Run>,
        offset: usize,
        limit: usize,
    ) -> Result<Run> {
        let select = match after {
            Some(_) => self.select(wanted, &self.layout.key_is(">")),
            None => format!("{} LIMIT -1 OFFSET {offset}", self.select(wanted, "1")),
        };
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(&select)?;
        if let Some(after) = after {
            bind(&mut statement, &Layout::key_values(&after.gather_keys()?)?, 0..1)?;
        }
        let (mut rows, mut page) = (statement.raw_query(), Page::new(wanted));
        while page.rows < limit
            && page.bytes < CHUNK_BYTES * 3 / 4
            && let Some(row) = rows.next()?
        {
            page.push(row)?;
        }
        page.finish(&self.layout.definition)
    }

    /// The rows that have these keys. Columns other than the key and `wanted` are left NULL.
    pub fn lookup(&self, keys: &Run, wanted: &[usize]) -> Result<Run> {
        if keys.is_empty() {
            return Ok(Run::default());
        }
        let (values, wanted) = (Layout::key_values(&keys.gather_keys()?)?, self.with_key(wanted));
        let connection = self.connection.lock();
        let mut statement =
            connection.prepare_cached(&self.select(&wanted, &self.layout.key_is("=")))?;
        let mut page = Page::new(&wanted);
        for key in 0..keys.len() {
            bind(&mut statement, &values, key..key + 1)?;
            if let Some(row) = statement.raw_query().next()? {
                page.push(row)?;
            }
        }
        page.finish(&self.layout.definition)
    }

    fn with_key(&self, wanted: &[usize]) -> Vec<usize> {
        let mut columns = [wanted, &self.layout.definition.key].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn select(&self, wanted: &[usize], filter: &str) -> String {
        let Layout { table, columns, key, .. } = &self.layout;
        let columns = hint::list(wanted.iter().map(|&at| &columns[at]));
        format!("SELECT {columns} FROM {table} WHERE {filter} ORDER BY {}", hint::list(key))
    }
}

struct Page {
    columns: Vec<(usize, Collector)>,
    rows: usize,
    bytes: usize,
}

impl Page {
    fn new(wanted: &[usize]) -> Self {
        Self {
            columns: wanted.iter().map(|&at| (at, Collector::default())).collect(),
            rows: 0,
            bytes: 0,
        }
    }

    #[inline]
    fn push(&mut self, row: &Row<'_>) -> Result<()> {
        for (index, (_, column)) in self.columns.iter_mut().enumerate() {
            self.bytes += column.push(row.get_ref(index)?);
        }
        self.rows += 1;
        Ok(())
    }

    fn finish(self, table: &Definition) -> Result<Run> {
        let mut read = self.columns.into_iter().peekable();
        let columns = table.row_schema.fields().iter().enumerate().map(|(at, field)| {
            let gathered = read.next_if(|(column, _)| *column == at).map_or(Collector::Nulls(self.rows), |(_, c)| c).finish();
            typed(&gathered, field.data_type()).map_err(|_| {
                error!(Internal, "column {:?} has a value of another type: another program changed its SQLite file", field.name())
            })
        });
        Run::presorted(
            RecordBatch::try_new(table.row_schema.clone(), columns.collect::<Result<_>>()?)?,
            &table.key,
        )
    }
}
