//! The small commands about what is stored: `ls`, `describe`, `notes`, `drop` and `result-files`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tabledock::{
    hint,
    protocol::{self, Description, SetNotes, TableName},
};

use crate::{
    connection::Connection,
    console::{self, Console, count, printable, printable_lines},
    flags::{CommitFlags, text_or_stdin},
    grid, receipt,
};

/// List tables
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock ls
  tabledock ls crm --json")]
pub struct Ls {
    /// List only this collection
    collection: Option<String>,
}

impl Ls {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let collection = self.collection.as_deref().map(|name| name.trim_end_matches('/'));
        let client = connection.connect().await?;
        let tables = client.list(collection).await?;
        if tables.is_empty() && !console.json {
            match collection {
                None => console::note("No tables. Save one with `tabledock put FILE`."),
                Some(name) => {
                    let all = client.list(None).await?;
                    let near = hint::near(name, all.iter().map(|table| table.table.collection()));
                    console::note(format_args!("No tables in the collection {name:?}{near}"));
                }
            }
            return Ok(());
        }
        let rows = tables.iter().map(|table| {
            [
                table.table.to_string(),
                table.kind.to_string(),
                table.format.to_string(),
                HumanCount(table.total_rows).to_string(),
                ByteSize(table.bytes).to_string(),
                table.version.to_string(),
                to_the_minute(&table.saved),
            ]
        });
        let header = ["table", "kind", "format", "rows", "size", "version", "saved (UTC)"];
        console.answer(&tables, grid::listing(header, &["rows", "size", "version"], rows)).await
    }
}

fn to_the_minute(time: &str) -> String {
    time.get(.."2026-01-31T10:00".len()).unwrap_or(time).replace('T', " ")
}

/// Show a table's columns, size, notes and data files
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock describe samples/marketing
  tabledock describe sales/orders --json | jq -r '.files[]'")]
pub struct Describe {
    /// The table, as COLLECTION/NAME
    table: TableName,
}

impl Describe {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let table = connection.connect().await?.describe(&self.table).await?;
        console.answer(&table, description(&table)).await
    }
}

fn description(table: &Description) -> String {
    let compression = table.compression.map(|compression| format!(" ({compression})"));
    let tokens = table.content_length.map(|tokens| format!(", {}", count(tokens, "token")));
    let summary = format!(
        "{}: a {}, stored as {}{}\n{}{}, {}\nversion {}, saved {} UTC",
        table.table,
        table.kind,
        table.format,
        compression.unwrap_or_default(),
        count(table.total_rows, "row"),
        tokens.unwrap_or_default(),
        ByteSize(table.bytes),
        table.version,
        to_the_minute(&table.saved),
    );
    let columns = table.columns.iter().map(|column| {
        let role = column.role.map(|role| role.to_string()).unwrap_or_default();
        [column.name.clone(), column.r#type.clone(), role]
    });
    let mut parts = vec![
        printable_lines(&summary),
        printable_lines(&table.notes),
        grid::listing(["column", "type", "role"], &[], columns),
        printable_lines(&table.files.join("\n")),
    ];
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// Show or set a table's notes
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock notes crm/people
  tabledock notes crm/people 'Synced from the CRM every night'")]
pub struct Notes {
    /// The table, as COLLECTION/NAME
    table: TableName,
    /// The new notes; - for standard input, and '' for none
    text: Option<String>,
}

impl Notes {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let client = connection.connect().await?;
        let (table, words) = match self.text {
            None => {
                let (table, _) = client.info(&self.table).await?;
                if table.notes.is_empty() && !console.json {
                    console::note(format_args!("{} has no notes.", table.table));
                }
                let words = printable_lines(&table.notes);
                (table, words)
            }
            Some(text) => {
                let words = printable(&format!("{}: notes saved", self.table));
                let notes = text_or_stdin(text).await?;
                (client.act(&SetNotes { table: self.table, notes }).await?, words)
            }
        };
        console.answer(&json!({"table": table.table, "notes": table.notes}), words).await
    }
}

/// Remove a table and its rows
#[derive(Args)]
#[command(after_help = "Example:
  tabledock drop sales/orders")]
pub struct DropTable {
    /// The table, as COLLECTION/NAME
    table: TableName,
    #[command(flatten)]
    commit: CommitFlags,
}

impl DropTable {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let (origin, dry_run) = (self.commit.origin(), self.commit.dry_run());
        let request = protocol::DropTable { table: self.table, origin, dry_run };
        let receipt = connection.connect().await?.act(&request).await?;
        receipt::show_as(console, &receipt, "dropped").await
    }
}

/// List the files that were saved with --add-to-result
#[derive(Args)]
#[command(after_help = "Example:
  tabledock result-files nightly")]
pub struct ResultFiles {
    /// The run's name
    run: String,
}

impl ResultFiles {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let request = protocol::ResultFiles { run: self.run };
        let reply = connection.connect().await?.act(&request).await?;
        if reply.files.is_empty() && !console.json {
            console::note(format_args!("No files were saved for the run {:?}.", request.run));
        }
        console.answer(&reply, printable_lines(&reply.files.join("\n"))).await
    }
}
