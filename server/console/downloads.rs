//! Downloads. A browser can't send a token when it follows a link, so one call opens the read, and
//! is answered with an address that gives its rows once.

use std::{io, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, Bytes},
    extract::{Path, State},
    http::header,
    response::IntoResponse,
};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tabledock::{
    Result,
    input::FileFormat,
    output::Output,
    protocol::{Ticket, from_json},
};

use super::{
    Shared, Who,
    reply::{self, Reply},
};
use crate::{api::blocking, engine::Read, rules::Batches};

pub const LIFETIME: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    ticket: Ticket,
    format: FileFormat,
}

pub struct Download {
    batches: Batches,
    output: Output<Pending>,
    pending: Pending,
}

/// Bytes that are written and not yet sent.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<u8>>>);

impl io::Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Download {
    /// Writes one batch, or else the end of the file. Returns itself while there is more.
    fn advance(mut self) -> Result<Option<Self>> {
        match self.batches.next() {
            Some(batch) => self.output.write(&batch?).map(|()| Some(self)),
            None => self.output.finish().map(|_| None),
        }
    }

    /// An error breaks the connection, so that the browser doesn't keep a short file.
    fn into_bytes(self) -> impl Stream<Item = Result<Vec<u8>>> + Send {
        let (pending, mut next) = (self.pending.clone(), Some(self));
        async_stream::try_stream! {
            while let Some(download) = next {
                next = blocking(move || download.advance()).await?;
                let bytes = std::mem::take(&mut *pending.0.lock());
                if !bytes.is_empty() {
                    yield bytes;
                }
            }
        }
    }
}

pub async fn prepare(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let Request { ticket, format } = from_json("download", &body)?;
    let id = blocking(move || {
        let reading = console.engine.read(&caller, &Read::new(ticket)?)?;
        let pending = Pending::default();
        let output = Output::new(format, &reading.schema, pending.clone())?;
        console.downloads.hold(Download { batches: reading.batches, output, pending })
    });
    reply::json(&json!({"address": format!("/downloads/{}", id.await?)}))
}

/// The page's link names the file.
pub async fn send(State(console): Shared, Path(id): Path<String>) -> Reply {
    let bytes = console.downloads.take(&id)?.into_bytes().boxed();
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, Body::from_stream(bytes)).into_response())
}
