//! Users' SQL, in a sandbox.
//!
//! Each statement runs in a SQLite connection of its own that has no file. The tables that it
//! names are virtual ones, over one version of each, so their format doesn't matter. A write
//! changes nothing: its rows are recorded, and the engine commits them like a save's.

mod collations;
mod conflict;
mod cursor;
mod exposure;
mod guard;
mod intent;
mod memory;
mod parameters;
mod pitfalls;
mod recorder;
mod results;
mod session;
mod shape;
mod tokens;
mod vtab;
mod wide;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::datatypes::{Schema, SchemaRef};
pub use conflict::Conflict;
pub use intent::Intent;
pub use parameters::Parameters;
pub use recorder::Writes;
use tabledock::{Error, Result, bail, error, protocol::TableName};

use self::session::Session;
use crate::{
    rules::Batches,
    store::{contents::View, scratch::Scratch},
};

const MAX_SCRIPT_BYTES: usize = 16 << 20;

/// The one collection that a statement can reach.
pub trait Tables {
    fn collection(&self) -> &str;
    fn view(&self, name: &TableName) -> Result<Option<View>>;
    /// For a hint when a name is unknown.
    fn names(&self) -> Vec<String>;
}

/// Must come before any other use of SQLite.
pub fn configure(temporary: &Path) -> Result<()> {
    memory::install()?;
    Ok(rusqlite::Connection::open_in_memory()?.pragma_update(
        None,
        "temp_store_directory",
        temporary.to_string_lossy(),
    )?)
}

fn check_size(script: &str) -> Result<()> {
    if script.len() > MAX_SCRIPT_BYTES {
        bail!(Exhausted, "the SQL is over the limit of {MAX_SCRIPT_BYTES} bytes");
    }
    Ok(())
}

/// Splits a script, and refuses any statement that isn't a query or a write of rows.
pub fn statements(script: &str) -> Result<Vec<&str>> {
    check_size(script)?;
    if script.contains('\0') {
        bail!(Invalid, "SQL can't hold a NUL character");
    }
    let tokens = tokens::scan(script);
    let mut statements = Vec::new();
    for statement in tokens.split(|token| token.text == ";") {
        let (Some(first), Some(last)) = (statement.first(), statement.last()) else { continue };
        if !first.is_any(&["SELECT", "WITH", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"]) {
            bail!(
                Invalid,
                "SQL: {} is not allowed: a statement must be SELECT, INSERT, UPDATE or DELETE",
                first.text
            );
        }
        statements.push(&script[first.start..last.end()]);
    }
    if statements.is_empty() {
        bail!(Invalid, "the SQL has no statement");
    }
    Ok(statements)
}

/// Refuses what doesn't belong in a ticket.
pub fn check_is_query(sql: &str) -> Result<()> {
    let statements = statements(sql)?;
    if statements.iter().any(|statement| tokens::writes(&tokens::scan(statement))) {
        bail!(
            Invalid,
            "a ticket takes a SELECT: send INSERT, UPDATE and DELETE to the action execute"
        );
    }
    if statements.len() > 1 {
        bail!(Invalid, "a ticket takes one statement, and this has {}", statements.len());
    }
    Ok(())
}

/// What a statement takes and gives.
pub struct Shape {
    /// Empty for a write. A computed column whose type depends on its values is null here.
    pub columns: Schema,
    pub parameters: usize,
}

/// The limits and the parameters that all statements of one request share.
pub struct Sandbox {
    timeout: Duration,
    started: Instant,
    memory: usize,
    /// A result is spooled before it is sent, since a column's type depends on all its values.
    result_bytes: usize,
    scratch: Arc<Scratch>,
    parameters: Option<Parameters>,
}

impl Sandbox {
    pub fn new(timeout: Duration, daemon_memory: usize, scratch: &Arc<Scratch>) -> Self {
        let (memory, result_bytes) =
            ((daemon_memory / 4).max(32 << 20), daemon_memory.saturating_mul(8).max(1 << 30));
        Self {
            timeout,
            started: Instant::now(),
            memory,
            result_bytes,
            scratch: scratch.clone(),
            parameters: None,
        }
    }

    /// With the same deadline.
    pub fn with(&self, parameters: Option<Parameters>) -> Self {
        Self { parameters, scratch: self.scratch.clone(), ..*self }
    }

    fn out_of_time(&self) -> Error {
        error!(Exhausted, "SQL: it was stopped at the time limit of {:?}", self.timeout)
    }

    /// Of a script's first statement. Nothing is run.
    pub fn shape(&self, script: &str, tables: &dyn Tables) -> Result<Shape> {
        Session::new(self, statements(script)?.first().copied().unwrap_or(script), tables)?.shape()
    }

    /// A sandbox for each row of parameters, if each run of a write must see the runs before it.
    /// Otherwise one serves for all rows, which is much faster.
    pub fn one_by_one<'a>(
        &'a self,
        statement: &str,
        tables: &dyn Tables,
    ) -> Result<Option<impl Iterator<Item = Self> + use<'a>>> {
        let Some(parameters) = &self.parameters else { return Ok(None) };
        let is_needed = Session::new(self, statement, tables)?.reads_its_writes()?;
        Ok(is_needed.then(move || parameters.one_by_one().map(move |row| self.with(Some(row)))))
    }

    pub fn query(&self, sql: &str, tables: &dyn Tables) -> Result<(SchemaRef, Batches)> {
        check_is_query(sql)?;
        Session::new(self, sql, tables)?.query()
    }

    /// The one table that a script writes, if it writes.
    pub fn target(&self, script: &str, tables: &dyn Tables) -> Result<Option<TableName>> {
        let mut target: Option<TableName> = None;
        for statement in statements(script)? {
            match (Session::new(self, statement, tables)?.target()?, &target) {
                (Some(this), Some(other)) if this != *other => bail!(
                    Invalid,
                    "one commit writes one table, and this SQL writes {other} and {this}"
                ),
                (this, _) => target = target.or(this),
            }
        }
        Ok(target)
    }

    /// Runs one statement that may write `allowed`. A query's rows are discarded.
    pub fn run(
        &self,
        statement: &str,
        tables: &dyn Tables,
        allowed: &TableName,
    ) -> Result<Option<Writes>> {
        let session = Session::new(self, statement, tables)?;
        match session.target()? {
            None => session.query().map(|_| None),
            Some(target) if target == *allowed => session.write().map(Some),
            Some(target) => bail!(
                Invalid,
                "a save's pre-actions may write only its own table, {allowed}, and not {target}"
            ),
        }
    }
}
