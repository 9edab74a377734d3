//! Files that a browser brings. One is sent once, and waits in the scratch folder while the user
//! previews it and tries dry runs. Only a save that reads it to its end commits.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, Bytes},
    extract::{Path, RawQuery, State},
};
use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tabledock::{
    ErrorKind, Result, bail, error,
    input::{FileFormat, Guess, Input, Options, ReadError},
    protocol::{CommitMessage, Level, Receipt, Sample, SaveRequest, from_json},
};
use tempfile::{NamedTempFile, TempPath};
use tokio::{io::AsyncWriteExt, sync::watch, time::timeout};

use super::{
    Shared, Who,
    reply::{self, Reply},
};
use crate::{
    api::blocking,
    engine::{Caller, Engine, Session},
    rules::request::Save,
};

pub const LIFETIME: Duration = Duration::from_secs(60 * 60);
const MAX_BYTES: u64 = 16 << 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const PROGRESS_EVERY: Duration = Duration::from_millis(200);
const PREVIEW_ROWS: u64 = 1_000;

/// Dropping it removes the file.
pub struct Upload(TempPath);

/// The query is the file's name in the browser, of which only the extension matters.
pub async fn receive(
    State(console): Shared,
    Extension(caller): Who,
    RawQuery(name): RawQuery,
    body: Body,
) -> Reply {
    caller.require_anywhere(Level::Write)?;
    let named = name.and_then(|name| FileFormat::of_path(std::path::Path::new(&name)));
    let upload = spool(console.engine.clone(), named, body).await?;
    reply::json(&json!({"id": console.uploads.hold(Arc::new(upload))?}))
}

async fn spool(engine: Arc<Engine>, named: Option<FileFormat>, body: Body) -> Result<Upload> {
    let suffix = named.map_or_else(String::new, |format| format!(".{format}"));
    let made =
        blocking(move || Ok(NamedTempFile::with_suffix_in(suffix, engine.scratch_folder())?))
            .await?;
    let (file, path) = made.into_parts();
    let (mut file, mut chunks) = (tokio::fs::File::from_std(file), body.into_data_stream());
    let mut bytes = 0;
    while let Some(chunk) = timeout(LONGEST_SILENCE, chunks.next())
        .await
        .map_err(|_| error!(Exhausted, "the upload sent nothing for {LONGEST_SILENCE:?}"))?
    {
        let chunk = chunk.map_err(|cause| error!(Unavailable, "the upload broke off: {cause}"))?;
        bytes += chunk.len() as u64;
        if bytes > MAX_BYTES {
            bail!(Exhausted, "the file is over {} GiB: use `tabledock put`", MAX_BYTES >> 30);
        }
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(Upload(path))
}

pub async fn discard(State(console): Shared, Path(id): Path<String>) -> Reply {
    blocking(move || console.uploads.take(&id).map(drop)).await?;
    reply::json(&json!({}))
}

pub async fn preview(State(console): Shared, Path(id): Path<String>, body: Bytes) -> Reply {
    let (upload, options) = (console.uploads.get(&id)?, from_json("options", &body)?);
    let sample = Sample { rows: PREVIEW_ROWS, ..Sample::default() };
    reply::json(&blocking(move || Input::open(&upload.0, options)?.preview(&sample)).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    options: Options,
    request: SaveRequest,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Report {
    /// The share of the file that has been read.
    Progress {
        progress: f64,
    },
    Saved {
        receipt: Box<Receipt>,
        notes: Vec<String>,
    },
}

pub async fn save(
    State(console): Shared,
    Extension(caller): Who,
    Path(id): Path<String>,
    body: Bytes,
) -> Reply {
    let (upload, Order { options, request }) =
        (console.uploads.get(&id)?, from_json("save", &body)?);
    let input = blocking(move || Input::open(&upload.0, options)).await?;
    let (progress, watcher) = watch::channel(0.0);
    let saving = Saving { engine: console.engine.clone(), caller, input, request, progress };
    reply::lines(reports(saving, watcher))
}

/// Dropping the stream drops `watcher`, which stops the save unless it is committing already.
fn reports(
    saving: Saving,
    watcher: watch::Receiver<f64>,
) -> impl Stream<Item = Result<Report>> + Send {
    async_stream::stream! {
        let mut work = pin!(blocking(move || saving.run()));
        loop {
            if let Ok(outcome) = timeout(PROGRESS_EVERY, &mut work).await {
                yield outcome;
                break;
            }
            let progress = *watcher.borrow();
            yield Ok(Report::Progress { progress });
        }
    }
}

struct Saving {
    engine: Arc<Engine>,
    caller: Caller,
    input: Input,
    request: SaveRequest,
    progress: watch::Sender<f64>,
}

impl Saving {
    fn run(self) -> Result<Report> {
        Ok(match self.attempt(Guess::Quick) {
            Err(ReadError::GuessBroken) => self.attempt(Guess::WholeFile)?,
            outcome => outcome?,
        })
    }

    fn attempt(&self, guess: Guess) -> Result<Report, ReadError> {
        let Self { engine, caller, input, request, .. } = self;
        let mut session = Session::new(engine, caller, Save::new(request.clone())?)?;
        let stored = match request.typed_by().map(|table| engine.info(caller, table)) {
            Some(Ok((_, schema))) => Some(request.incoming_types(&schema)),
            Some(Err(error)) if error.kind != ErrorKind::NotFound => return Err(error.into()),
            _ => None,
        };
        let mut batches = input.read(stored.as_ref(), guess)?;
        session.begin(&batches.schema())?;
        while let Some(batch) = batches.next() {
            session.push(&batch?)?;
            self.report(batches.bytes_read() as f64 / input.total_bytes().max(1) as f64)?;
        }
        self.report(1.0)?;
        let receipt = session.commit(CommitMessage { commit: true, ..CommitMessage::default() })?;
        Ok(Report::Saved { receipt: Box::new(receipt), notes: batches.notes() })
    }

    fn report(&self, share: f64) -> Result<()> {
        self.progress.send(share).map_err(|_| error!(Unavailable, "the browser has left"))
    }
}
