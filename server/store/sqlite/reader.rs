//! Reads one version of a table's SQLite file, a key range at a time.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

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
        parallel,
        run::{CHUNK_BYTES, Run, Runs},
    },
    store::disk::DataFile,
};

/// The first stretch of a scan is short, for the reader who wants only a few rows.
const FIRST_STRETCH_ROWS: usize = 1 << 10;
const STRETCH_ROWS: usize = 1 << 15;

/// Holds a read transaction, so later writes to the file don't show.
pub struct Reader {
    connection: Mutex<Connection>,
    /// More of them at the same version, for other threads.
    spares: Mutex<Vec<Connection>>,
    layout: Layout,
    version: u64,
    file: Arc<DataFile>,
}

/// So many rows, after a key or from the start.
#[derive(Clone)]
struct Stretch {
    after: Option<Run>,
    rows: usize,
}

fn begin(file: &DataFile) -> Result<(Connection, u64)> {
    let connection = open(&file.path(), false)?;
    connection.execute_batch("BEGIN")?;
    let select = format!("SELECT version FROM {VERSION_TABLE}");
    let version: i64 = connection.query_row(&select, [], |row| row.get(0))?;
    Ok((connection, version as u64))
}

impl Reader {
    pub fn open(file: &Arc<DataFile>, table: &Arc<Definition>) -> Result<Arc<Self>> {
        let (connection, version) = begin(file)?;
        Ok(Arc::new(Self {
            connection: connection.into(),
            spares: Mutex::default(),
            layout: Layout::new(table),
            version,
            file: file.clone(),
        }))
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Threads get a connection each, unless the file has moved on since the first was opened.
    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if let Some(connection) = self.connection.try_lock() {
            return work(&connection);
        }
        let opened = || begin(&self.file).ok().filter(|(_, version)| *version == self.version);
        let idle = self.spares.lock().pop();
        let Some(spare) = idle.or_else(|| Some(opened()?.0)) else {
            return work(&self.connection.lock());
        };
        let result = work(&spare);
        self.spares.lock().push(spare);
        result
    }

    /// The rows from `offset` on. Columns other than the key and `wanted` are left NULL.
    ///
    /// Skipping rows costs far less than reading them, so one pass finds where stretches begin, and
    /// threads read a stretch each.
    pub fn scan(self: &Arc<Self>, wanted: &[usize], offset: usize) -> Runs {
        let (reader, wanted) = (self.clone(), self.with_key(wanted));
        let row_bytes = Arc::new(AtomicUsize::new(1));
        let stretches = self.stretches(offset, row_bytes.clone());
        let pages = parallel::map(stretches, move |stretch| {
            let mut pages = reader.pages(wanted.clone(), stretch);
            // A stretch is one page, unless its rows are far larger than those before.
            let first = pages.next().transpose()?.unwrap_or_default();
            row_bytes.store(first.bytes() / first.len().max(1), Relaxed);
            Ok(std::iter::once(Ok(first)).chain(pages))
        });
        Box::new(pages.flat_map(|pages| match pages {
            Ok(pages) => Box::new(pages) as Runs,
            Err(error) => Box::new(std::iter::once(Err(error))),
        }))
    }

    fn stretches(
        self: &Arc<Self>,
        offset: usize,
        row_bytes: Arc<AtomicUsize>,
    ) -> impl Iterator<Item = Result<Stretch>> + use<> {
        let (reader, mut is_first) = (self.clone(), true);
        let mut last = Some(Stretch { after: None, rows: offset });
        std::iter::from_fn(move || {
            let Stretch { mut after, rows } = last.take()?;
            if rows > 0 {
                let key = &reader.with_key(&[]);
                match reader.read_page(key, after.as_ref(), rows - 1, 1) {
                    Ok(found) if found.is_empty() => return None,
                    Ok(found) => after = Some(found),
                    Err(error) => return Some(Err(error)),
                }
            }
            let rows = match std::mem::take(&mut is_first) {
                true => FIRST_STRETCH_ROWS,
                false => {
                    (CHUNK_BYTES * 3 / 4 / row_bytes.load(Relaxed).max(1)).clamp(1, STRETCH_ROWS)
                }
            };
            Some(Ok(last.insert(Stretch { after, rows }).clone()))
        })
    }

    fn pages(
        self: &Arc<Self>,
        wanted: Vec<usize>,
        stretch: Stretch,
    ) -> impl Iterator<Item = Result<Run>> + use<> {
        let (reader, mut rest) = (self.clone(), Some(stretch));
        std::iter::from_fn(move || {
            let Stretch { after, rows } = rest.take()?;
            let page = reader.read_page(&wanted, after.as_ref(), 0, rows);
            rest = page.as_ref().ok().filter(|page| (1..rows).contains(&page.len())).map(|page| {
                Stretch {
                    after: Some(page.slice(page.len() - 1..page.len())),
                    rows: rows - page.len(),
                }
            });
            Some(page)
        })
    }

    /// Skips `skip` rows, and reads `limit` of them or a chunk's worth.
    fn read_page(
        &self,
        wanted: &[usize],
        after: Option<&Run>,
        skip: usize,
        limit: usize,
    ) -> Result<Run> {
        let filter = after.map_or_else(|| "1".to_owned(), |_| self.layout.key_is(">"));
        let select = format!("{} LIMIT -1 OFFSET ?", self.select(wanted, &filter));
        let mut page = Page::new(wanted);
        self.with_connection(|connection| {
            let mut statement = connection.prepare_cached(&select)?;
            if let Some(after) = after {
                bind(&mut statement, &Layout::key_values(&after.gather_keys()?)?, 0..1)?;
            }
            let last = statement.parameter_count();
            statement.raw_bind_parameter(last, skip as i64)?;
            let mut rows = statement.raw_query();
            while page.rows < limit
                && page.bytes < CHUNK_BYTES
                && let Some(row) = rows.next()?
            {
                page.push(row)?;
            }
            Ok(())
        })?;
        page.finish(&self.layout.definition)
    }

    /// The rows that have these keys. Columns other than the key and `wanted` are left NULL.
    pub fn lookup(&self, keys: &Run, wanted: &[usize]) -> Result<Run> {
        if keys.is_empty() {
            return Ok(Run::default());
        }
        let (values, wanted) = (Layout::key_values(&keys.gather_keys()?)?, self.with_key(wanted));
        let mut page = Page::new(&wanted);
        self.with_connection(|connection| {
            let mut statement =
                connection.prepare_cached(&self.select(&wanted, &self.layout.key_is("=")))?;
            for key in 0..keys.len() {
                bind(&mut statement, &values, key..key + 1)?;
                if let Some(row) = statement.raw_query().next()? {
                    page.push(row)?;
                }
            }
            Ok(())
        })?;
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
