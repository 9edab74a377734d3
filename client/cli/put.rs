//! `put`: a file becomes one commit.
//!
//! A save commits only after its last row, so a failed try leaves nothing behind and can be made
//! again: when a late row breaks the guessed types, or when the connection is lost.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use arrow::datatypes::Schema;
use clap::Args;
use indicatif::ProgressBar;
use tabledock::{
    Client, ErrorKind,
    input::{Guess, Input, ReadError},
    protocol::{DEFAULT_COLLECTION, Receipt, SaveRequest, TableName},
};
use tokio::{sync::mpsc, task::spawn_blocking, time::sleep};

use crate::{
    connection::{Connection, back_off},
    console::{self, Console},
    receipt,
    save_flags::SaveFlags,
    source::{self, Choices},
};

/// With their pauses, about half a minute: enough for a daemon to restart.
const RETRIES: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Save a file into a dataset, a resultset or an Arrow file
#[derive(Args)]
#[command(after_help = "Examples:
  tabledock put orders.csv
  tabledock put orders.csv --dataset sales/orders --mode append
  tabledock put people.xlsx --resultset crm/people --mode upsert --key id
  ./export.sh | tabledock put - --resultset crm/people --mode sync --dry-run")]
pub struct Put {
    /// CSV, TSV, JSON Lines, Parquet, Arrow or xlsx, gzipped or not; - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    save: SaveFlags,
    #[command(flatten)]
    choices: Choices,
}

impl Put {
    pub async fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let mut request = SaveRequest::from(self.save);
        ensure!(
            request.resultset.is_none() || request.mode.is_some(),
            "--resultset needs a --mode: upsert, insert, update, sync, replace, delete or except"
        );
        if request.file.is_none() {
            if request.dataset.is_none() && request.resultset.is_none() {
                request.dataset = Some(named_after(&self.path)?);
            }
            if request.idempotency_key.is_none() && request.dry_run.is_none() {
                request.idempotency_key = Some(format!("put-{:032x}", rand::random::<u128>()));
            }
        }
        let options = self.choices.into_options().await?;
        let client = connection.connect().await?;
        let input = Arc::new(source::open(self.path, options).await?);
        let receipt = Upload { client, request, input }.save().await?;
        receipt::show(connection, console, &receipt).await
    }
}

/// `exports/orders.csv.gz` gives `default/orders`.
fn named_after(path: &Path) -> Result<TableName> {
    let advice = "say where to save with --dataset, --resultset or --file";
    ensure!(!source::is_dash(path), "standard input has no name: {advice}");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default();
    TableName::new(DEFAULT_COLLECTION, &stem.to_string_lossy())
        .with_context(|| format!("can't name a dataset after {}, so {advice}", path.display()))
}

struct Upload {
    client: Client,
    request: SaveRequest,
    input: Arc<Input>,
}

enum Try {
    Saved { receipt: Box<Receipt>, notes: Vec<String> },
    GuessBroken,
}

impl Upload {
    async fn save(&self) -> Result<Receipt> {
        let mut guess = Guess::Quick;
        let mut pauses = back_off(LONGEST_PAUSE).take(RETRIES);
        loop {
            let bar = console::progress("{spinner} Finding the columns' types, {elapsed}");
            bar.set_length(self.input.total_bytes());
            let outcome = self.try_once(guess, bar.clone()).await;
            bar.finish_and_clear();
            match (outcome, &self.request.idempotency_key) {
                (Ok(Try::Saved { receipt, notes }), _) => {
                    notes.iter().for_each(console::note);
                    return Ok(*receipt);
                }
                (Ok(Try::GuessBroken), _) => {
                    ensure!(matches!(guess, Guess::Quick), "the file changed while it was read");
                    guess = Guess::WholeFile;
                }
                (Err(error), Some(key)) if error.kind == ErrorKind::Unavailable => {
                    let pause = pauses.next().with_context(|| {
                        format!(
                            "{error}\nThe rows may have been saved. To save them exactly once, \
                             repeat the command with --idempotency-key {key}"
                        )
                    })?;
                    console::note(format_args!("{error}; trying again in {pause:?}"));
                    sleep(pause).await;
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
    }

    async fn try_once(&self, guess: Guess, bar: ProgressBar) -> tabledock::Result<Try> {
        let (input, stored) = (self.input.clone(), self.stored_types().await?);
        let mut batches = spawn_blocking(move || input.read(stored.as_ref(), guess)).await??;
        let mut writer = self.client.writer(&self.request, batches.schema()).await?;

        bar.set_style(console::style("{spinner} {wide_bar} {bytes} of {total_bytes}, {eta} left"));
        bar.reset_eta();
        let (sender, mut queue) = mpsc::channel(2);
        let reader = spawn_blocking(move || -> Result<Vec<String>, ReadError> {
            while let Some(batch) = batches.next() {
                bar.set_position(batches.bytes_read());
                if sender.blocking_send(batch?).is_err() {
                    break;
                }
            }
            Ok(batches.notes())
        });
        while let Some(batch) = queue.recv().await {
            writer.write(&batch).await?;
        }
        // The queue also ends when the reader fails, so only its result may vouch for the rows.
        match reader.await? {
            Ok(notes) => Ok(Try::Saved { receipt: Box::new(writer.finish().await?), notes }),
            Err(ReadError::GuessBroken) => Ok(Try::GuessBroken),
            Err(ReadError::Failed(error)) => Err(error),
        }
    }

    /// The types that the file's columns must take, under the names that they have in the file.
    async fn stored_types(&self) -> tabledock::Result<Option<Schema>> {
        let Some(table) = self.request.typed_by() else { return Ok(None) };
        match self.client.info(table).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            info => Ok(Some(self.request.incoming_types(&info?.1))),
        }
    }
}
