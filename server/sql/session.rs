//! Runs one statement.

use std::{collections::HashSet, sync::Arc};

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Row, Statement};
use tabledock::{
    Error, Result, bail, error, hint,
    protocol::{Format, TableName},
    text::time::Clock,
};

use super::{
    Sandbox, Shape, Tables, collations,
    conflict::OnConflict,
    exposure::may_be_wide,
    guard::{self, JSON_TABLES, Seen},
    memory, pitfalls,
    recorder::{Recorder, Writes},
    results::{Heading, Results},
    shape,
    tokens::{self, Token},
    vtab::{self, Exposed, Stop},
    wide::{self, Collated},
};
use crate::{
    rules::{Batches, definition::Columns},
    store::{contents::View, sqlite::quote},
};

pub struct Session<'a> {
    sandbox: &'a Sandbox,
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    on_conflict: OnConflict,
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
        let mut tokens = tokens::scan(sql);
        pitfalls::check(&tokens)?;
        let (on_conflict, clause) = OnConflict::of(&tokens)?;
        let sql = clause.map_or(sql, |at| &sql[..tokens[at].start]);
        tokens.truncate(clause.unwrap_or(tokens.len()));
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
        Ok(Self { sandbox, sql, tokens, on_conflict, collection, tables })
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

    /// Nothing is run.
    pub fn shape(&self) -> Result<Shape> {
        let attempt = self.attempt()?;
        let statement = self.prepare(&attempt, self.sql)?;
        let fields =
            self.headings(&attempt)?.into_iter().map(|heading| heading.field(DataType::Null));
        Ok(Shape {
            columns: Schema::new(fields.collect::<Vec<_>>()),
            parameters: statement.parameter_count(),
        })
    }

    /// Whether a run of this write could come out differently for the runs before it.
    pub fn reads_its_writes(&self) -> Result<bool> {
        let attempt = self.attempt()?;
        self.prepare(&attempt, self.sql)?;
        let Some(written) = attempt.written() else { return Ok(false) };
        let is_table = |name: &str| name.eq_ignore_ascii_case(&written.name);
        let mentions = self.tokens.iter().enumerate().filter(|(at, token)| {
            token.name().is_some_and(|name| is_table(&name))
                && self.tokens.get(at + 1).is_none_or(|next| next.text != ".")
        });
        let (table, seen) = (&written.view.definition, attempt.seen.lock());
        let changes_what_it_reads = table.all_columns().into_iter().any(|at| {
            let name = table.column_name(at);
            let is_set = seen.set.iter().any(|set| set == name);
            let is_read = seen.read.iter().any(|(of, column)| is_table(of) && column == name);
            (is_set && table.key.contains(&at)) || (is_read && (is_set || table.is_stamp(at)))
        });
        Ok(mentions.count() > 1 || changes_what_it_reads)
    }

    /// Names come from the statement as it was written.
    fn headings(&self, attempt: &Attempt) -> Result<Vec<Heading>> {
        let written = self.prepare(attempt, self.sql)?;
        let traceable = shape::without_extremes(self.sql, &self.tokens)
            .and_then(|sql| attempt.connection.prepare(&sql).ok());
        let origins = traceable.as_ref().unwrap_or(&written).columns_with_metadata();
        let expected = shape::expected_types(&self.tokens, written.column_count());
        let columns = written.columns_with_metadata().zip(origins).zip(expected);
        let headings = columns.map(|((column, origin), expected)| Heading {
            name: column.name().to_owned(),
            origin: attempt.field(origin.table_name(), origin.origin_name()),
            expected,
        });
        Ok(headings.collect())
    }

    /// Runs the statement, once for each row of parameters if there are any.
    fn each_row(
        &self,
        attempt: &Attempt,
        mut statement: Statement<'_>,
        mut take: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut run = |statement: &mut Statement<'_>| -> Result<()> {
            // SQLite looks at the clock only in a run that is long by itself.
            if self.sandbox.started.elapsed() > self.sandbox.timeout {
                return Err(self.sandbox.out_of_time());
            }
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next().map_err(|cause| self.explain(attempt, cause))? {
                take(row)?;
            }
            Ok(())
        };
        match &self.sandbox.parameters {
            Some(parameters) => parameters.bind_each(&mut statement, run),
            None if statement.parameter_count() == 0 => run(&mut statement),
            None => bail!(Invalid, "SQL: the statement has parameters, and no values for them"),
        }
    }

    pub fn query(self) -> Result<(SchemaRef, Batches)> {
        self.run(|session, attempt, statement| {
            let mut results = Results::new(session.headings(attempt)?, session.sandbox);
            session.each_row(attempt, statement, |row| results.push(row))?;
            results.finish()
        })
    }

    pub fn write(self) -> Result<Writes> {
        self.run(|session, attempt, statement| {
            pitfalls::check_wide_write(&session.tokens, &session.collated().wide)?;
            let (Sandbox { result_bytes, scratch, .. }, set) =
                (session.sandbox, attempt.seen.lock().set.clone());
            let table =
                attempt.written().ok_or_else(|| error!(Invalid, "the statement writes nothing"))?;
            *table.recorder.lock() = Some(Recorder::new(
                &table.view.definition,
                &session.tokens,
                &set,
                &session.on_conflict,
                *result_bytes,
                scratch,
            )?);
            session.each_row(attempt, statement, |_| Ok(()))?;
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

    fn fields(&self) -> impl Iterator<Item = &FieldRef> {
        self.tables.iter().flat_map(|(view, _)| view.definition.schema.fields())
    }

    fn collated(&self) -> Collated<'_> {
        let wide = self
            .tables
            .iter()
            .flat_map(|(view, wide)| wide.iter().map(|&at| view.definition.column_name(at)));
        let times = self.fields().filter(|field| Clock::of(field.data_type()).is_some());
        Collated { wide: wide.collect(), times: times.map(|field| field.name().as_str()).collect() }
    }

    fn exact_sql(&self) -> String {
        let columns = self.collated();
        let keep_literals = !columns.wide.is_empty()
            || (tokens::writes(&self.tokens)
                && self.fields().any(|field| may_be_wide(field.data_type())));
        wide::rewrite(self.sql, &self.tokens, &columns, keep_literals)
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
        attempt.connection.prepare(sql).map_err(|cause| self.explain(attempt, cause))
    }

    fn explain(&self, attempt: &Attempt, cause: rusqlite::Error) -> Error {
        let memory = self.sandbox.memory;
        if let Some(refused) = attempt.seen.lock().refused.take() {
            return error!(Invalid, "SQL: {refused} is not allowed");
        }
        let message = match cause {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            _ => match cause.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => return self.sandbox.out_of_time(),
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
                let columns = self.fields().map(|field| field.name());
                hint::near(name.rsplit('.').next().unwrap_or(name), columns)
            }
            None if message.eq_ignore_ascii_case("near \"default\": syntax error") => {
                "; as the name of a collection, write \"default\" in double quotes".to_owned()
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
