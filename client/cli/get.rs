//! `get`: the rows of a table, its changes, or a file.

use anyhow::Result;
use clap::Args;
use tabledock::protocol::{TableName, Ticket};

use crate::{
    connection::Connection,
    console::Console,
    destination::OutputFlags,
    flags::{ORIGIN_VARIABLE, PreActions, listed, pair, switch, variables},
};

/// Read a table, what changed in it, or an Arrow file
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock get crm/people --columns id,name --limit 10
  tabledock get crm/people --output people.xlsx
  tabledock get crm/people --changes-since 7 --json
  tabledock get --file out/data.arrow --include-copy-number --copies 4")]
pub struct Get {
    /// The table, as COLLECTION/NAME
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    table: Option<TableName>,
    /// Read only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Read at most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Read the rows of a keyed resultset that changed after this version
    #[arg(long, value_name = "VERSION")]
    changes_since: Option<u64>,
    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    pre_actions: PreActions,
    /// The name of the flow, carried in the events of the pre-actions
    #[arg(long, env = ORIGIN_VARIABLE, value_name = "NAME", help_heading = "Pre-actions")]
    origin: Option<String>,

    /// Read this file, under the daemon's files folder
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    file: Option<String>,
    /// A value for a variable in the file's path
    #[arg(long, alias = "variable", value_name = "NAME=VALUE", value_parser = pair::<String>)]
    #[arg(help_heading = "Files")]
    variables: Vec<(String, String)>,
    /// The names hold the copy's number: data_0.arrow
    #[arg(long, help_heading = "Files")]
    include_copy_number: bool,
    /// Read this one copy
    #[arg(long, value_name = "N", help_heading = "Files")]
    copy: Option<u32>,
    /// Read this many copies, from 0, in order
    #[arg(long, value_name = "N", help_heading = "Files")]
    copies: Option<u32>,
}

impl Get {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let destination = self.output.destination(console, self.limit)?;
        let ticket = Ticket {
            table: self.table,
            file: self.file,
            columns: listed(self.columns),
            limit: self.limit,
            changes_since: self.changes_since,
            origin: self.origin.filter(|_| self.pre_actions.0.is_some()),
            pre_actions: self.pre_actions.0,
            variables: variables(self.variables),
            include_copy_number: switch(self.include_copy_number),
            copy: self.copy,
            copies: self.copies,
            ..Ticket::default()
        };
        let rows = connection.connect().await?.read(&ticket).await?;
        destination.receive(rows, console).await
    }
}
