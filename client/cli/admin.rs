//! `token` and `backup`: commands that need an admin token for all collections.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use tabledock::{
    hint,
    protocol::{self, CreateToken, Grants, Level, ListTokens, RevokeToken},
};

use crate::{
    connection::Connection,
    console::{Console, note, printable},
};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and print it; it can't be shown again
    #[command(after_help = "Examples:
  tabledock token create loader --write sales --read crm
  tabledock token create dashboard --read '*'")]
    Create {
        /// What to call it
        name: String,
        /// A collection that it may read, or * for all
        #[arg(long, value_name = "COLLECTION")]
        read: Vec<String>,
        /// A collection that it may also save to
        #[arg(long, value_name = "COLLECTION")]
        write: Vec<String>,
        /// A collection whose tables it may also alter and drop
        #[arg(long, value_name = "COLLECTION")]
        admin: Vec<String>,
    },
    /// List the tokens, and what they allow
    Ls,
    /// End a token, and the streams that use it
    Revoke {
        /// The token's name
        name: String,
    },
}

fn in_words(grants: &Grants) -> String {
    printable(&hint::list(grants.iter().map(|(collection, level)| format!("{level} {collection}"))))
}

impl Token {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let client = connection.connect().await?;
        match self {
            Self::Create { name, read, write, admin } => {
                let levels = [(read, Level::Read), (write, Level::Write), (admin, Level::Admin)];
                let grants: Grants = levels
                    .into_iter()
                    .flat_map(|(names, level)| names.into_iter().map(move |name| (name, level)))
                    .collect();
                anyhow::ensure!(
                    !grants.is_empty(),
                    "say what the token allows, with --read, --write or --admin"
                );
                let made = client.act(&CreateToken { name, grants }).await?;
                note(format_args!(
                    "{}: {}. Keep it now: it can't be shown again.",
                    made.name,
                    in_words(&made.grants)
                ));
                console.answer(&made, made.token.clone()).await
            }
            Self::Ls => {
                let list = client.act(&ListTokens {}).await?;
                let lines: Vec<_> = list
                    .tokens
                    .iter()
                    .map(|token| format!("{}: {}", token.name, in_words(&token.grants)))
                    .collect();
                console.answer(&list, lines.join("\n")).await
            }
            Self::Revoke { name } => {
                let revoked = client.act(&RevokeToken { name }).await?;
                console.answer(&revoked, format!("{}: revoked", revoked.name)).await
            }
        }
    }
}

/// Copy the running daemon's data into a new folder on its machine
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock backup /backups/monday
  tabledock-server --data-dir /backups/monday    # restores it")]
pub struct Backup {
    /// A folder that doesn't exist yet
    dir: PathBuf,
}

impl Backup {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let to = std::path::absolute(self.dir)?.to_string_lossy().into_owned();
        let report = connection.connect().await?.act(&protocol::Backup { to }).await?;
        console
            .answer(
                &report,
                printable(&format!(
                    "{}: backed up; tables: {}, files: {}",
                    report.to, report.tables, report.files
                )),
            )
            .await?;
        let damaged = printable(&hint::list(&report.damaged));
        anyhow::ensure!(
            damaged.is_empty(),
            "these tables can't be opened, so the backup has only their damaged files: {damaged}"
        );
        Ok(())
    }
}
