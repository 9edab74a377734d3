//! Runs one statement.

use std::{collections::HashSet, sync::Arc};

use arrow::datatypes::{FieldRef, SchemaRef};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Statement};
use tabledock::{
    Error, Result, bail, error, hint,
    protocol::{Format, TableName},
};

use super::{
    Sandbox, Tables, collations,
    exposure::may_be_wide,
    guard::{self, JSON_TABLES, Seen},
    memory,
    recorder::{Recorder, Writes},
    results::Results,
    tokens::{self, Token},
    vtab::{self, Exposed, Stop},
    wide,
};
use crate::{
    rules::{Batches, definition::Columns},
    store::{contents::View, sqlite::quote},
};

pub struct Session<'a> {
    sandbox: &'a Sandbox,
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    collection: &'a dyn Tables,
    /// Each table that the statement may name, and its wide columns.
    tables: Vec<(View, Vec<usize>)>,
}

/// One try at running it.
struct Attempt {
    connection: Connection,
    tables: Vec<Arc<Exposed>>,
    seen: Arc<Mutex<Seen>>,
    _limit: memory::Limit,
}

impl<'a> Session<'a> {
    pub fn new(sandbox: &'a Sandbox, sql: &'a str, collection: &'a dyn Tables) -> Result<Self> {
        let tokens = tokens::scan(sql);
        let (mut tried, mut tables) = (HashSet::new(), Vec::new());
        for name in tokens.iter().filter_map(Token::name) {
            // SQLite keeps such names for itself.
            if let Ok(name) = TableName::new(collection.collection(), &name)
                && !name.name().to_ascii_lowercase().starts_with("sqlite_")
                && tried.insert(name.folded())
            {
                tables.extend(collection.view(&name)?.map(|view| (view, Vec::new())));
            }
        }
        Ok(Self { sandbox, sql, tokens, collection, tables })
    }

    /// The table that the statement writes, if any. Nothing is run.
    pub fn target(&self) -> Result<Option<TableName>> {
        let attempt = self.attempt()?;
        self.prepare(&attempt, self.sql)?;
        let Some(table) = attempt.written().map(|table| &table.view.definition) else {
            return Ok(None);
        };
        if table.format() != Format::Sqlite {
            let format = if table.format() == Format::Csv { "CSV" } else { "Parquet" };
            bail!(
                Mismatch,
                "SQL can't write {}, which is a {format} dataset: it writes only resultsets and SQLite datasets",
                table.name
            );
        }
        Ok(Some(table.name.clone()))
    }

    pub fn query(self) -> Result<(SchemaRef, Batches)> {
        self.run(|session, attempt, mut statement| {
            // Names come from the statement as it was written.
            let written = session.prepare(attempt, session.sql)?;
            let columns = written.columns_with_metadata();
            let columns = columns.map(|column| {
                (column.name().to_owned(), attempt.field(column.table_name(), column.origin_name()))
            });
            let (mut results, mut rows) =
                (Results::new(columns, session.sandbox), statement.raw_query());
            while let Some(row) = rows.next().map_err(|cause| session.explain(attempt, cause))? {
                results.push(row)?;
            }
            results.finish()
        })
    }

    pub fn write(self) -> Result<Writes> {
        self.run(|session, attempt, mut statement| {
            let (Sandbox { result_bytes, scratch, .. }, set) =
                (session.sandbox, attempt.seen.lock().set.clone());
            let table =
                attempt.written().ok_or_else(|| error!(Invalid, "the statement writes nothing"))?;
            *table.recorder.lock() = Some(Recorder::new(
                &table.view.definition,
                &session.tokens,
                &set,
                *result_bytes,
                scratch,
            )?);
            let mut rows = statement.raw_query();
            while rows.next().map_err(|cause| session.explain(attempt, cause))?.is_some() {}
            let recorder = table.recorder.lock().take();
            recorder.ok_or_else(|| error!(Internal, "the statement's writes were lost"))?.finish()
        })
    }

    /// Starts again each time that a column turns out to be wide.
    fn run<T>(mut self, work: impl Fn(&Self, &Attempt, Statement<'_>) -> Result<T>) -> Result<T> {
        loop {
            let attempt = self.attempt()?;
            let result = work(&self, &attempt, self.prepare(&attempt, &self.exact_sql())?);
            let mut stops = attempt
                .tables
                .iter()
                .enumerate()
                .filter_map(|(at, table)| Some((at, table.stop.lock().take()?)));
            match stops.next() {
                Some((table, Stop::Widen(column))) => self.tables[table].1.push(column),
                Some((_, Stop::Failed(error))) => return Err(error),
                None => return result,
            }
        }
    }

    fn exact_sql(&self) -> String {
        let wide = self
            .tables
            .iter()
            .flat_map(|(view, wide)| wide.iter().map(|&at| view.definition.column_name(at)));
        let wide: Vec<&str> = wide.collect();
        let mut fields = self.tables.iter().flat_map(|(view, _)| view.definition.schema.fields());
        match !wide.is_empty()
            || (tokens::writes(&self.tokens) && fields.any(|field| may_be_wide(field.data_type())))
        {
            true => wide::rewrite(self.sql, &self.tokens, &wide),
            false => self.sql.to_owned(),
        }
    }

    fn attempt(&self) -> Result<Attempt> {
        let Sandbox { started, timeout, memory, .. } = *self.sandbox;
        let expose = |(view, wide): &(View, Vec<usize>)| {
            let (view, name, wide) =
                (view.clone(), view.definition.name.name().to_owned(), wide.clone());
            Arc::new(Exposed {
                view,
                name,
                wide,
                memory,
                accesses: Mutex::default(),
                recorder: Mutex::default(),
                stop: Mutex::default(),
            })
        };
        let tables: Vec<_> = self.tables.iter().map(expose).collect();
        let mut connection = Connection::open_in_memory()?;
        // Sorts spill to files once they outgrow the cache.
        connection.execute_batch(&format!(
            "PRAGMA temp_store = FILE; PRAGMA cache_size = -{}",
            memory / 8 / 1024
        ))?;
        collations::add(&connection)?;
        // So that `crm.people` works as well as `people`.
        let mut schema = self.collection.collection();
        match ["main", "temp"].iter().any(|own| own.eq_ignore_ascii_case(schema)) {
            true => schema = "main",
            false => {
                connection.execute_batch(&format!("ATTACH ':memory:' AS {}", quote(schema)))?
            }
        }
        vtab::attach(&connection, schema, &tables)?;
        for json in
            JSON_TABLES.iter().filter(|name| self.tokens.iter().any(|token| token.is_any(&[name])))
        {
            // Their first use defines them, which the guard wouldn't allow.
            connection.prepare(&format!("SELECT 1 FROM {json}"))?;
        }
        let names = tables.iter().map(|table| table.name.clone()).collect();
        let seen =
            guard::confine(&mut connection, names, started.checked_add(timeout), memory / 2)?;
        Ok(Attempt { connection, tables, seen, _limit: memory::Limit::new(memory) })
    }

    fn prepare<'c>(&self, attempt: &'c Attempt, sql: &str) -> Result<Statement<'c>> {
        let statement =
            attempt.connection.prepare(sql).map_err(|cause| self.explain(attempt, cause))?;
        if statement.parameter_count() > 0 {
            bail!(Invalid, "SQL: the statement has parameters, and no values for them");
        }
        Ok(statement)
    }

    fn explain(&self, attempt: &Attempt, cause: rusqlite::Error) -> Error {
        let Sandbox { timeout, memory, .. } = self.sandbox;
        if let Some(refused) = attempt.seen.lock().refused.take() {
            return error!(Invalid, "SQL: {refused} is not allowed");
        }
        let message = match cause {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            _ => match cause.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => {
                    return error!(
                        Exhausted,
                        "SQL: it was stopped at the time limit of {timeout:?}"
                    );
                }
                Some(ErrorCode::OutOfMemory | ErrorCode::TooBig) => {
                    return error!(
                        Exhausted,
                        "SQL: it needs more than the memory limit of {memory} bytes"
                    );
                }
                Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => return cause.into(),
                _ => cause.to_string(),
            },
        };
        if let Some(name) = message.strip_prefix("no such table: ") {
            return error!(
                NotFound,
                "SQL: there is no table {name} in the collection {}{}",
                self.collection.collection(),
                hint::near(name, self.collection.names())
            );
        }
        let advice = match message.strip_prefix("no such column: ") {
            Some(name) => {
                let columns = self
                    .tables
                    .iter()
                    .flat_map(|(view, _)| view.definition.schema.fields())
                    .map(|field| field.name());
                hint::near(name.rsplit('.').next().unwrap_or(name), columns)
            }
            None if message.starts_with("UPSERT not implemented") => {
                return error!(
                    Invalid,
                    "SQL: ON CONFLICT is not supported: use INSERT OR REPLACE, INSERT OR IGNORE or the mode upsert"
                );
            }
            None => String::new(),
        };
        error!(Invalid, "SQL: {message}{advice}")
    }
}

impl Attempt {
    fn table(&self, name: &str) -> Option<&Exposed> {
        self.tables.iter().map(Arc::as_ref).find(|table| table.name.eq_ignore_ascii_case(name))
    }

    fn written(&self) -> Option<&Exposed> {
        self.table(self.seen.lock().written.as_deref()?)
    }

    fn field(&self, table: Option<&str>, column: Option<&str>) -> Option<FieldRef> {
        let schema = &self.table(table?)?.view.definition.schema;
        Some(schema.fields()[Columns::of(schema).ok()?.find(column?)?].clone())
    }
}
