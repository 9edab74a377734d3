//! The command that `watch --exec` runs.
//!
//! Writers choose table names and origins, so an event reaches the command only as data: on
//! standard input and in the environment, never inside the command's text.

use std::{
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use tabledock::protocol::{Event, to_json};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    connection::back_off,
    console::{self, printable},
    flags::ORIGIN_VARIABLE,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const SHELL: (&str, &str) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };

pub struct Trigger {
    pub command: String,
    /// What the command writes under, and the watcher passes over.
    pub origin: String,
    /// How the command reaches the daemon.
    pub environment: Vec<(&'static str, String)>,
    /// `None` is without end.
    pub retries: Option<usize>,
}

impl Trigger {
    /// Runs the command until it succeeds.
    pub async fn handle(&self, event: &Event) -> Result<()> {
        let mut pauses = back_off(LONGEST_PAUSE).take(self.retries.unwrap_or(usize::MAX));
        loop {
            let status = self.run(event).await.context("can't run the command")?;
            if status.success() {
                return Ok(());
            }
            let failure = format!("the command failed ({status})");
            let Some(pause) = pauses.next() else {
                anyhow::bail!("{failure} on version {} of {}", event.version, event.table);
            };
            console::note(format_args!("{failure}; trying again in {pause:?}"));
            tokio::time::sleep(pause).await;
        }
    }

    async fn run(&self, event: &Event) -> Result<ExitStatus> {
        let json = to_json(event)? + "\n";
        let mut child = Command::new(SHELL.0)
            .args([SHELL.1, self.command.as_str()])
            .envs(self.environment.clone())
            .envs(variables(event))
            .env(ORIGIN_VARIABLE, &self.origin)
            .stdin(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // The command need not read it.
            let _ = stdin.write_all(json.as_bytes()).await;
        }
        Ok(child.wait().await?)
    }
}

fn variables(event: &Event) -> [(&'static str, String); 10] {
    [
        ("TABLEDOCK_TYPE", event.r#type.to_string()),
        ("TABLEDOCK_TABLE", event.table.clone()),
        ("TABLEDOCK_VERSION", event.version.to_string()),
        ("TABLEDOCK_MODE", event.mode.clone()),
        // A variable can't hold a NUL.
        ("TABLEDOCK_EVENT_ORIGIN", printable(&event.origin)),
        ("TABLEDOCK_INSERTED", event.inserted.to_string()),
        ("TABLEDOCK_UPDATED", event.updated.to_string()),
        ("TABLEDOCK_DELETED", event.deleted.to_string()),
        ("TABLEDOCK_TIME", event.time.clone()),
        ("TABLEDOCK_CURSOR", event.cursor.clone()),
    ]
}
