//! Users' SQL, in a sandbox.
//!
//! Each statement runs in a SQLite connection of its own that has no file. The tables that it
//! names are virtual ones, over one version of each, so their format doesn't matter. A write
//! changes nothing: its rows are recorded, and the engine commits them like a save's.

mod collations;
mod cursor;
mod exposure;
mod guard;
mod memory;
mod recorder;
mod results;
mod session;
mod tokens;
mod vtab;
mod wide;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::datatypes::SchemaRef;
pub use recorder::{Conflict, Writes};
use tabledock::{Result, bail, protocol::TableName};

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

/// Splits a script, and refuses any statement that isn't a query or a write of rows.
pub fn statements(script: &str) -> Result<Vec<&str>> {
    if script.len() > MAX_SCRIPT_BYTES {
        bail!(Exhausted, "the SQL is over the limit of {MAX_SCRIPT_BYTES} bytes");
    }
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

/// The limits that all statements of one request share.
pub struct Sandbox {
    timeout: Duration,
    started: Instant,
    memory: usize,
    /// A result is spooled before it is sent, since a column's type depends on all its values.
    result_bytes: usize,
    scratch: Arc<Scratch>,
}

impl Sandbox {
    pub fn new(timeout: Duration, daemon_memory: usize, scratch: &Arc<Scratch>) -> Self {
        let (memory, result_bytes) =
            ((daemon_memory / 4).max(32 << 20), daemon_memory.saturating_mul(8).max(1 << 30));
        Self { timeout, started: Instant::now(), memory, result_bytes, scratch: scratch.clone() }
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
