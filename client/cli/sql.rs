//! `sql` and `procedure`.
//!
//! Only a parser can tell a read from a write, as in `WITH … DELETE`. So every statement goes as a
//! read first, and the daemon's refusal says when it is a write.

use anyhow::{Result, ensure};
use clap::Args;
use tabledock::{
    Error, ErrorKind,
    protocol::{Execute, SetProcedure, Ticket},
};

use crate::{
    connection::Connection,
    console::{Console, printable},
    destination::{Destination, OutputFlags},
    flags::{CommitFlags, PreActions, listed, text_or_stdin},
    receipt,
};

/// Run SQLite's SQL over the tables of one collection
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock sql -c samples 'SELECT count(*) FROM marketing'
  tabledock sql -c crm \"DELETE FROM people WHERE seen < '2026-01-01'\" --dry-run
  tabledock sql -c sales - --output report.xlsx < report.sql")]
pub struct Sql {
    /// A SELECT, or statements that write one table; - for standard input
    sql: String,
    /// The collection whose tables the SQL names [default: default]
    #[arg(long, short, value_name = "NAME")]
    collection: Option<String>,
    /// Keep only these columns of the result
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Read at most this many rows of the result
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    pre_actions: PreActions,

    /// Commit only onto this version
    #[arg(long, value_name = "VERSION", help_heading = "Writes")]
    if_version: Option<u64>,
    /// Name this commit, so that repeating the command does nothing
    #[arg(long, value_name = "KEY", help_heading = "Writes")]
    idempotency_key: Option<String>,
    #[command(flatten, next_help_heading = "Writes")]
    commit: CommitFlags,
}

impl Sql {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let has_pre_actions = self.pre_actions.0.is_some();
        ensure!(
            !has_pre_actions || self.commit.dry_run().is_none(),
            "the pre-actions of a read always commit, so they can't go with --dry-run"
        );
        let destination = self.output.destination(console, self.limit)?;
        let sql = text_or_stdin(self.sql).await?;
        let ticket = Ticket {
            sql: Some(sql.clone()),
            collection: self.collection.clone(),
            columns: listed(self.columns),
            limit: self.limit,
            pre_actions: self.pre_actions.0,
            origin: self.commit.origin().filter(|_| has_pre_actions),
            ..Ticket::default()
        };
        let client = connection.connect().await?;
        match client.read(&ticket).await {
            Err(error) if is_a_write(&error) => {}
            rows => return destination.receive(rows?, console).await,
        }

        let read_flags = has_pre_actions
            || ticket.limit.is_some()
            || ticket.columns.is_some()
            || matches!(destination, Destination::File(..));
        ensure!(
            !read_flags,
            "this SQL writes, and --limit, --columns, --output and pre-actions are for a SELECT"
        );
        let write = Execute {
            sql,
            collection: self.collection,
            if_version: self.if_version,
            idempotency_key: self.idempotency_key,
            origin: self.commit.origin(),
            dry_run: self.commit.dry_run(),
        };
        receipt::show(connection, console, &client.act(&write).await?).await
    }
}

fn is_a_write(refusal: &Error) -> bool {
    refusal.kind == ErrorKind::Invalid && refusal.message.contains("the action execute")
}

/// Store SQL under a name, for --pre-procedure
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock procedure -c crm purge 'DELETE FROM people WHERE closed'
  tabledock procedure -c crm purge --remove")]
pub struct Procedure {
    /// The procedure's name
    name: String,
    /// Its statements; - for standard input
    #[arg(required_unless_present = "remove", conflicts_with = "remove")]
    sql: Option<String>,
    /// The collection that keeps it [default: default]
    #[arg(long, short, value_name = "NAME")]
    collection: Option<String>,
    /// Remove the procedure
    #[arg(long)]
    remove: bool,
}

impl Procedure {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let sql = match self.sql {
            Some(sql) => Some(text_or_stdin(sql).await?),
            None => None,
        };
        let request = SetProcedure { collection: self.collection, name: self.name, sql };
        let reply = connection.connect().await?.act(&request).await?;
        let done = if self.remove { "removed" } else { "stored" };
        console.answer(&reply, format!("procedure {}: {done}", printable(&reply.name))).await
    }
}
