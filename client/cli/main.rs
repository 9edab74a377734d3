//! `tabledock`, the command line. Each command is a struct of flags with a `run`.

mod admin;
mod catalog;
mod connection;
mod console;
mod destination;
mod draft;
mod flags;
mod get;
mod grid;
mod preview;
mod put;
mod receipt;
mod resultset;
mod sample;
mod save_flags;
mod source;
mod sql;
mod trigger;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{connection::Connection, console::Console};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Save files into Tabledock, read them back, and act on changes
#[derive(Parser)]
#[command(name = "tabledock", version, max_term_width = 100)]
#[command(after_help = "Examples:
  tabledock get samples/marketing
  tabledock put people.csv --resultset crm/people --mode upsert --key id
  tabledock watch crm/people --type resultset_changed --exec ./refresh.sh

`tabledock COMMAND --help` has examples of each command.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    console: Console,
}

#[derive(Subcommand)]
enum Command {
    Put(Box<put::Put>),
    Preview(Box<preview::Preview>),
    Get(Box<get::Get>),
    Sample(Box<sample::Sample>),
    Sql(Box<sql::Sql>),
    Watch(Box<watch::Watch>),
    Ls(catalog::Ls),
    Describe(catalog::Describe),
    Notes(catalog::Notes),
    Drop(catalog::DropTable),
    /// Design a resultset: its columns, key and stamps
    Resultset {
        #[command(subcommand)]
        design: resultset::Design,
    },
    Procedure(sql::Procedure),
    ResultFiles(catalog::ResultFiles),
    /// Make, list and revoke tokens
    Token {
        #[command(subcommand)]
        action: admin::Token,
    },
    Backup(admin::Backup),
    /// Print a script that makes your shell complete commands and flags
    #[command(after_help = "Examples:
  source <(tabledock completions bash)
  tabledock completions fish > ~/.config/fish/completions/tabledock.fish")]
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

impl Cli {
    async fn run(self) -> Result<()> {
        let (connection, console) = (&self.connection, self.console);
        match self.command {
            Command::Put(command) => command.run(connection, console).await,
            Command::Preview(command) => command.run(console).await,
            Command::Get(command) => command.run(connection, console).await,
            Command::Sample(command) => command.run(connection, console).await,
            Command::Sql(command) => command.run(connection, console).await,
            Command::Watch(command) => command.run(connection, console).await,
            Command::Ls(command) => command.run(connection, console).await,
            Command::Describe(command) => command.run(connection, console).await,
            Command::Notes(command) => command.run(connection, console).await,
            Command::Drop(command) => command.run(connection, console).await,
            Command::Resultset { design } => design.run(connection, console).await,
            Command::Procedure(command) => command.run(connection, console).await,
            Command::ResultFiles(command) => command.run(connection, console).await,
            Command::Token { action } => action.run(connection, console).await,
            Command::Backup(command) => command.run(connection, console).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tabledock", &mut script);
                console::print(String::from_utf8(script)?).await
            }
        }
    }
}

fn main() -> ExitCode {
    run_until_interrupted(Cli::parse()).unwrap_or_else(|error| {
        console::report(&error);
        ExitCode::FAILURE
    })
}

/// Ctrl-C drops the command, which abandons its save and removes its unfinished files.
fn run_until_interrupted(cli: Cli) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Ok(ExitCode::from(INTERRUPTED)),
            outcome = cli.run() => outcome.map(|()| ExitCode::SUCCESS),
        }
    });
    // A thread may be stuck on a pipe, and nothing waits for its result any more.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
