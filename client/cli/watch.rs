//! `watch`: prints events, or runs a command for each.
//!
//! The cursor file moves past an event only once it is handled. A watcher that stops in between
//! handles that event again, and so misses none.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, builder::NonEmptyStringValueParser};
use tabledock::{
    ErrorKind, Subscription, hint,
    protocol::{Event, EventType, SubscribeRequest},
};

use crate::{
    connection::{Connection, back_off},
    console::{self, Console, printable},
    draft, receipt,
    trigger::Trigger,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Print events as they happen, or run a command for each
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock watch 'sales/*' --json
  tabledock watch crm/people --type resultset_changed --cursor-file people.cursor \\
    --exec 'tabledock get \"$TABLEDOCK_TABLE\" --output people.xlsx'")]
pub struct Watch {
    /// COLLECTION/NAME or 'COLLECTION/*'. They need not exist yet [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// Only these types of event
    #[arg(long = "type", alias = "types", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<EventType>,
    /// Run this shell command for each event, which it gets as JSON on standard input and in
    /// TABLEDOCK_* variables
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    /// Give up when the command still fails after this many retries [default: never]
    #[arg(long, value_name = "N", requires = "exec")]
    retries: Option<usize>,
    /// Keep the place in this file, and go on from it after a restart
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,
    /// Start after this event or read, unless the cursor file has a place [default: now]
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Pass over commits with this origin, and give it to the command's own [default with --exec:
    /// one for this watcher]
    #[arg(long, visible_alias = "ignore-origin", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    origin: Option<String>,
    /// Stop after this many events
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

impl Watch {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        self.follow(connection, console).await.map_err(|error| {
            match error.downcast_ref::<tabledock::Error>().map(|cause| cause.kind) {
                Some(ErrorKind::OutOfRange) => anyhow::anyhow!(
                    "{error}\nCatch up with `tabledock get`, then watch without that cursor or \
                     cursor file."
                ),
                _ => error,
            }
        })
    }

    async fn follow(&self, connection: &Connection, console: Console) -> Result<()> {
        let trigger = self.trigger(connection)?;
        let stored = match &self.cursor_file {
            Some(path) => read_cursor(path).await?,
            None => None,
        };
        let request = SubscribeRequest {
            tables: self.tables.clone(),
            types: self.types.clone(),
            cursor: stored.or_else(|| self.cursor.clone()),
            ignore_origin: trigger
                .as_ref()
                .map(|t| t.origin.clone())
                .or_else(|| self.origin.clone()),
        };
        let mut subscription = subscribe(connection, &request).await?;
        self.keep_cursor(&subscription).await?;
        let tables = if self.tables.is_empty() { "all tables" } else { &hint::list(&self.tables) };
        console::note(format_args!("Watching {tables}. Ctrl-C stops."));

        let mut handled = 0;
        while self.limit.is_none_or(|limit| handled < limit) {
            let event = subscription.next_or_heartbeat().await?;
            if event.r#type != EventType::Heartbeat || self.types.contains(&EventType::Heartbeat) {
                match &trigger {
                    Some(trigger) => {
                        console::note(words(&event));
                        trigger.handle(&event).await?;
                    }
                    None => console.answer(&event, words(&event)).await?,
                }
                handled += 1;
            }
            self.keep_cursor(&subscription).await?;
        }
        Ok(())
    }

    fn trigger(&self, connection: &Connection) -> Result<Option<Trigger>> {
        let Some(command) = self.exec.clone() else { return Ok(None) };
        let origin = match &self.origin {
            Some(origin) => origin.clone(),
            None => self.own_origin()?,
        };
        let environment = connection.environment();
        Ok(Some(Trigger { command, origin, environment, retries: self.retries }))
    }

    /// The same after a restart, so that the watcher still knows its earlier writes. Another
    /// watcher has another, so that each hears the other's.
    fn own_origin(&self) -> Result<String> {
        let home = std::path::absolute(self.cursor_file.as_deref().unwrap_or(Path::new(".")))?;
        let identity = (&self.tables, &self.types, &self.exec, home.to_string_lossy());
        // The standard library's hashes may change between releases.
        let mut checksum = flate2::Crc::new();
        checksum.update(&serde_json::to_vec(&identity)?);
        Ok(format!("watch-{:08x}", checksum.sum()))
    }

    async fn keep_cursor(&self, subscription: &Subscription) -> Result<()> {
        match &self.cursor_file {
            Some(path) => draft::write_line(path, subscription.cursor().to_owned()).await,
            None => Ok(()),
        }
    }
}

async fn read_cursor(path: &Path) -> Result<Option<String>> {
    let text = match tokio::fs::read_to_string(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.with_context(|| format!("can't read {}", path.display()))?,
    };
    Ok(Some(text.trim().to_owned()).filter(|cursor| !cursor.is_empty()))
}

/// Waits for a daemon that is down. Later on, the subscription reconnects by itself.
async fn subscribe(connection: &Connection, request: &SubscribeRequest) -> Result<Subscription> {
    let (mut pauses, mut told) = (back_off(LONGEST_PAUSE), false);
    loop {
        let open = async { connection.connect().await?.subscribe(request.clone()).await };
        match open.await {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                if !std::mem::replace(&mut told, true) {
                    console::note(format_args!("{error}\nWaiting for the daemon."));
                }
            }
            subscription => return Ok(subscription?),
        }
        tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}

fn words(event: &Event) -> String {
    let Event { time, r#type: kind, table, version, mode, origin, .. } = event;
    if *kind == EventType::Heartbeat {
        return format!("{time}  {kind}");
    }
    let mut details = vec![format!("version {version}"), mode.clone()];
    details.extend(receipt::nonzero(&[
        (event.inserted, "inserted"),
        (event.updated, "updated"),
        (event.deleted, "deleted"),
    ]));
    details.extend((!origin.is_empty()).then(|| format!("from {origin}")));
    printable(&format!("{time}  {kind:<17}  {table}: {}", hint::list(details)))
}
