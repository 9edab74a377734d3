//! `resultset create` and `resultset alter`.

use anyhow::Result;
use clap::{Args, Subcommand};
use tabledock::protocol::{AlterResultset, ColumnType, CreateResultset, NewColumn, TableName};

use crate::{
    connection::Connection,
    console::Console,
    flags::{CommitFlags, listed, pair},
    receipt,
};

#[derive(Subcommand)]
pub enum Design {
    Create(Box<Create>),
    Alter(Box<Alter>),
}

impl Design {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let client = connection.connect().await?;
        let (receipt, done) = match self {
            Self::Create(create) => (client.act(&create.request()).await?, "created"),
            Self::Alter(alter) => (client.act(&alter.request()).await?, "altered"),
        };
        receipt::show_as(console, &receipt, &format!("{done}; {}", receipt::totals(&receipt))).await
    }
}

#[derive(Args)]
struct Roles {
    /// The columns that identify a row
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Vec<String>,
    /// The date or timestamp column that gets the time when a row is inserted
    #[arg(long, value_name = "COLUMN")]
    created: Option<String>,
    /// The date or timestamp column that gets the time when a row is inserted or updated
    #[arg(long, value_name = "COLUMN")]
    updated: Option<String>,
}

/// Make an empty resultset
#[derive(Args)]
#[command(after_help = "Example:
  tabledock resultset create crm/people --key id --updated seen \\
    --column id=int64 --column name=string --column seen=timestamp")]
pub struct Create {
    /// The resultset, as COLLECTION/NAME
    table: TableName,
    /// A column, such as id=int64 or 'price=decimal(10,2)'
    #[arg(long = "column", alias = "columns", value_name = "NAME=TYPE", required = true)]
    #[arg(value_parser = new_column)]
    columns: Vec<NewColumn>,
    #[command(flatten)]
    roles: Roles,
    #[command(flatten)]
    commit: CommitFlags,
}

impl Create {
    fn request(self) -> CreateResultset {
        CreateResultset {
            resultset: self.table,
            columns: self.columns,
            key: listed(self.roles.key),
            created: self.roles.created,
            updated: self.roles.updated,
            origin: self.commit.origin(),
            dry_run: self.commit.dry_run(),
        }
    }
}

/// Change a resultset's columns and their roles
#[derive(Args)]
#[command(after_help = "The steps run in the order above, so later ones use the new names.

Examples:
  tabledock resultset alter crm/people --rename name=full_name --add age=int32
  tabledock resultset alter crm/people --retype id=string --dry-run")]
pub struct Alter {
    /// The resultset, as COLLECTION/NAME
    table: TableName,
    /// Remove a column
    #[arg(long, value_name = "COLUMN")]
    drop: Vec<String>,
    /// Give a column another name
    #[arg(long, value_name = "OLD=NEW", value_parser = pair::<String>)]
    rename: Vec<(String, String)>,
    /// Give a column another type, if every value converts exactly
    #[arg(long, value_name = "COLUMN=TYPE", value_parser = pair::<ColumnType>)]
    retype: Vec<(String, ColumnType)>,
    /// Add a column
    #[arg(long, value_name = "NAME=TYPE", value_parser = new_column)]
    add: Vec<NewColumn>,
    #[command(flatten)]
    roles: Roles,
    /// Have no key
    #[arg(long, conflicts_with = "key")]
    no_key: bool,
    /// Make the created column an ordinary one
    #[arg(long, conflicts_with = "created")]
    no_created: bool,
    /// Make the updated column an ordinary one
    #[arg(long, conflicts_with = "updated")]
    no_updated: bool,
    /// Commit only onto this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<u64>,
    #[command(flatten)]
    commit: CommitFlags,
}

impl Alter {
    fn request(self) -> AlterResultset {
        AlterResultset {
            resultset: self.table,
            drop: self.drop,
            rename: self.rename.into_iter().collect(),
            retype: self.retype.into_iter().collect(),
            add: self.add,
            key: if self.no_key { Some(Vec::new()) } else { listed(self.roles.key) },
            created: if self.no_created { Some(None) } else { self.roles.created.map(Some) },
            updated: if self.no_updated { Some(None) } else { self.roles.updated.map(Some) },
            if_version: self.if_version,
            origin: self.commit.origin(),
            dry_run: self.commit.dry_run(),
        }
    }
}

fn new_column(text: &str) -> Result<NewColumn, String> {
    pair(text).map(|(name, r#type)| NewColumn { name, r#type })
}
