//! How SQL gets at a table's rows: a scan, a look-up by key, or an index built for a join.

use std::{
    ffi::{CStr, c_int},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    datatypes::{DataType, Int64Type},
    row::Rows,
};
use rusqlite::{
    ffi,
    types::ValueRef,
    vtab::{Context, Filters, VTabCursor},
};
use tabledock::{Result, error, protocol::Format, wire::bytes_of};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    exposure::expose,
    vtab::{Exposed, Stop},
};
use crate::{
    rules::{Batches, key, run::Run},
    store::{
        contents::View,
        sqlite::values::{Collector, Values, typed},
    },
};

/// One way in which a statement reads a table.
pub struct Access {
    /// Those that it uses, and the key. Ascending.
    columns: Vec<usize>,
    /// The columns for which SQLite gives values to match.
    probed: Vec<usize>,
    by_key: bool,
    probes: AtomicU64,
    /// `None` inside if it didn't fit in memory.
    index: OnceLock<Option<Index>>,
}

impl Access {
    pub fn new(view: &View, mut columns: Vec<usize>, probed: Vec<usize>, by_key: bool) -> Self {
        columns.extend(&probed);
        match view.definition.format() {
            Format::Sqlite => columns.extend(view.definition.key.iter()),
            _ => columns.extend(columns.is_empty().then_some(0)),
        }
        columns.sort_unstable();
        columns.dedup();
        Self { columns, probed, by_key, probes: 0.into(), index: OnceLock::new() }
    }
}

/// Rows whose columns are converted for SQLite when it first asks.
struct Chunk {
    batch: RecordBatch,
    /// The first row's position in the table, if the rows are from a scan.
    start: u64,
    values: Vec<OnceLock<Values>>,
    keys: OnceLock<Rows>,
}

impl Chunk {
    fn new(batch: RecordBatch, start: u64) -> Arc<Self> {
        let values = batch.columns().iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { batch, start, values, keys: OnceLock::new() })
    }

    fn array(&self, access: &Access, column: usize) -> &ArrayRef {
        self.batch.column(access.columns.partition_point(|&other| other < column))
    }

    #[inline]
    fn value(
        &self,
        table: &Exposed,
        access: &Access,
        column: usize,
        row: usize,
    ) -> Result<ValueRef<'_>, Stop> {
        let Ok(place) = access.columns.binary_search(&column) else {
            return Err(
                error!(Internal, "SQLite asked for a column that it didn't announce").into()
            );
        };
        let values = match self.values[place].get() {
            Some(values) => values,
            None => {
                let values = exposed(table, column, self.batch.column(place))?;
                self.values[place].get_or_init(|| values)
            }
        };
        Ok(values.get(row))
    }
}

fn exposed(table: &Exposed, column: usize, array: &ArrayRef) -> Result<Values, Stop> {
    expose(array, table.wide.contains(&column))?.ok_or(Stop::Widen(column))
}

/// A whole table in memory, by the hash of its probed columns.
struct Index {
    chunks: Vec<Arc<Chunk>>,
    /// Hash, chunk and row, in that order.
    entries: Vec<(u64, u32, u32)>,
}

fn hash(seed: u64, value: ValueRef<'_>) -> u64 {
    match value {
        ValueRef::Null => seed,
        ValueRef::Integer(whole) => xxh3_64_with_seed(&whole.to_le_bytes(), seed),
        // Adding zero makes -0.0 into 0.0, which SQL takes for the same.
        ValueRef::Real(real) => xxh3_64_with_seed(&(real + 0.0).to_le_bytes(), seed),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => xxh3_64_with_seed(bytes, seed),
    }
}

impl Index {
    fn build(table: &Exposed, access: &Access) -> Result<Option<Self>, Stop> {
        let (mut index, mut bytes) = (Self { chunks: Vec::new(), entries: Vec::new() }, 0);
        for batch in table.view.scan(&access.columns) {
            let chunk = Chunk::new(batch?, index.entries.len() as u64);
            bytes += bytes_of(&chunk.batch) + chunk.batch.num_rows() * size_of::<(u64, u32, u32)>();
            if bytes > table.memory {
                return Ok(None);
            }
            for row in 0..chunk.batch.num_rows() {
                let hashed = access.probed.iter().try_fold(0, |seed, &at| {
                    chunk.value(table, access, at, row).map(|value| hash(seed, value))
                })?;
                index.entries.push((hashed, index.chunks.len() as u32, row as u32));
            }
            index.chunks.push(chunk);
        }
        index.entries.sort_unstable();
        Ok(Some(index))
    }
}

enum Source {
    Scan(Batches),
    /// The rows that are left, last first.
    Found(Vec<(Arc<Chunk>, usize)>),
}

#[repr(C)]
pub struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    table: Arc<Exposed>,
    access: Option<Arc<Access>>,
    source: Source,
    current: Option<(Arc<Chunk>, usize)>,
}

impl Cursor {
    pub fn new(table: Arc<Exposed>) -> Self {
        Self {
            base: ffi::sqlite3_vtab_cursor::default(),
            table,
            access: None,
            source: Source::Found(Vec::new()),
            current: None,
        }
    }

    fn search(&self, access: &Access, probe: &[ValueRef<'_>]) -> Result<Source, Stop> {
        let (table, view) = (&*self.table, &self.table.view);
        let scan = || Ok(Source::Scan(view.scan(&access.columns)));
        if probe.contains(&ValueRef::Null) {
            return Ok(Source::Found(Vec::new()));
        }
        // An index pays from the second scan on, or once look-ups have cost as much as building it.
        let probes = access.probes.fetch_add(1, Relaxed);
        if !probe.is_empty()
            && access.index.get().is_none()
            && probes > if access.by_key { view.total_rows / 50 + 100 } else { 0 }
        {
            let index = Index::build(table, access)?;
            access.index.get_or_init(|| index);
        }
        match access.index.get() {
            Some(Some(Index { chunks, entries })) => {
                let Some(wanted) = self.probe_hash(access, probe)? else { return scan() };
                let from = entries.partition_point(|entry| entry.0 < wanted);
                let found = entries[from..].iter().take_while(|entry| entry.0 == wanted);
                let mut found: Vec<_> = found.map(|&(_, chunk, row)| (chunks[chunk as usize].clone(), row as usize)).collect();
                found.reverse();
                Ok(Source::Found(found))
            }
            _ if access.by_key => {
                let key = access.probed.iter().zip(probe).map(|(&at, value)| Some((view.definition.column_name(at), self.typed(at, *value)?)));
                let Some(key) = key.collect::<Option<Vec<_>>>() else { return scan() };
                let key = Run::presorted(RecordBatch::try_from_iter(key).map_err(tabledock::Error::from)?, &view.definition.leading_key())?;
                let found = view.rows()?.lookup(&key, &access.columns)?;
                let batch = (!found.is_empty()).then(|| found.gatherer().batch(&access.columns)).transpose()?;
                Ok(Source::Found(batch.map(|batch| (Chunk::new(batch, 0), 0)).into_iter().collect()))
            }
            Some(None) if probes > 20 => {
                Err(error!(Exhausted, "SQL: joining on {} needs more than the memory limit: join on its key, or use fewer of its columns", table.name).into())
            }
            _ => scan(),
        }
    }

    /// The value in the column's type. `None` if only SQLite's own rules can tell what equals it.
    fn typed(&self, column: usize, value: ValueRef<'_>) -> Option<ArrayRef> {
        let data_type = self.table.view.definition.schema.field(column).data_type();
        let mut collector = Collector::default();
        collector.push(value);
        typed(&collector.finish(), data_type)
            .ok()
            .filter(|_| *data_type != DataType::Utf8 || matches!(value, ValueRef::Text(_)))
    }

    fn probe_hash(&self, access: &Access, probe: &[ValueRef<'_>]) -> Result<Option<u64>, Stop> {
        let mut hashed = 0;
        for (&column, &value) in access.probed.iter().zip(probe) {
            hashed = match (self.table.view.definition.schema.field(column).data_type(), value) {
                (DataType::Utf8, ValueRef::Text(_)) => hash(hashed, value),
                (whole, ValueRef::Integer(_))
                    if whole.is_integer() && !self.table.wide.contains(&column) =>
                {
                    hash(hashed, value)
                }
                _ => match self.typed(column, value) {
                    Some(array) => hash(hashed, exposed(&self.table, column, &array)?.get(0)),
                    None => return Ok(None),
                },
            };
        }
        Ok(Some(hashed))
    }

    fn advance(&mut self) -> Result<(), Stop> {
        match (&mut self.source, &mut self.current) {
            (Source::Found(rest), current) => *current = rest.pop(),
            (Source::Scan(_), Some((chunk, row))) if *row + 1 < chunk.batch.num_rows() => *row += 1,
            (Source::Scan(batches), current) => {
                let start = current
                    .as_ref()
                    .map_or(0, |(chunk, _)| chunk.start + chunk.batch.num_rows() as u64);
                let batch = batches
                    .find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
                    .transpose()?;
                *current = batch.map(|batch| (Chunk::new(batch, start), 0));
            }
        }
        Ok(())
    }

    fn position(&self) -> rusqlite::Result<(&Access, &Chunk, usize)> {
        let (access, (chunk, row)) =
            self.access.as_ref().zip(self.current.as_ref()).ok_or(rusqlite::Error::InvalidQuery)?;
        Ok((access, chunk, *row))
    }

    fn key_bytes<'a>(
        &self,
        access: &Access,
        chunk: &'a Chunk,
        row: usize,
    ) -> Result<ValueRef<'a>, Stop> {
        let keys = match chunk.keys.get() {
            Some(keys) => keys,
            None => {
                let columns: Vec<_> = self
                    .table
                    .view
                    .definition
                    .key
                    .iter()
                    .map(|&at| chunk.array(access, at).clone())
                    .collect();
                let keys = key::encode(&columns)?;
                chunk.keys.get_or_init(|| keys)
            }
        };
        Ok(ValueRef::Blob(keys.row(row).data()))
    }
}

// SAFETY: the struct is `repr(C)` and begins with SQLite's own.
unsafe impl VTabCursor for Cursor {
    fn filter(
        &mut self,
        number: c_int,
        _: Option<&CStr>,
        arguments: &Filters<'_>,
    ) -> rusqlite::Result<()> {
        let access = self
            .table
            .accesses
            .lock()
            .get(number as usize)
            .cloned()
            .ok_or(rusqlite::Error::InvalidQuery)?;
        self.source =
            self.table.for_sqlite(self.search(&access, &arguments.iter().collect::<Vec<_>>()))?;
        (self.access, self.current) = (Some(access), None);
        self.next()
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        let advanced = self.advance();
        self.table.for_sqlite(advanced)
    }

    fn eof(&self) -> bool {
        self.current.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> rusqlite::Result<()> {
        let ((access, chunk, row), column) = (self.position()?, column as usize);
        let value = if column == self.table.view.definition.schema.fields().len() {
            self.key_bytes(access, chunk, row)
        } else if context.no_change()
            && self
                .table
                .recorder
                .lock()
                .as_ref()
                .is_some_and(|recorder| !recorder.needs_whole_rows())
        {
            return Ok(());
        } else {
            chunk.value(&self.table, access, column, row)
        };
        context.set_result(self.table.for_sqlite(value)?)
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        let ((access, chunk, row), table) = (self.position()?, &self.table.view.definition);
        Ok(match table.format() {
            Format::Sqlite => {
                chunk.array(access, table.key[0]).as_primitive::<Int64Type>().value(row)
            }
            _ => (chunk.start + row as u64 + 1) as i64,
        })
    }
}
