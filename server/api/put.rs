//! `DoPut`.

use std::{pin::pin, sync::Arc};

use arrow_flight::{FlightData, FlightDescriptor, PutResult, flight_descriptor::DescriptorType};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use serde_json::json;
use tabledock::{
    Error, Result, error,
    protocol::{CommitMessage, Mode, Receipt, SaveRequest, from_json, to_json},
    wire::{Decoder, Piece},
};
use tonic::{Code, Streaming};

use super::{Replies, blocking, flight::table_at, panics};
use crate::{
    engine::{Caller, Engine, Limits, Session},
    rules::request::Save,
};

/// Messages that are waiting go to the blocking thread together, up to this size.
const GROUP_BYTES: usize = 1 << 20;

/// A stream whose first message has a descriptor of ours.
pub fn put(
    engine: Arc<Engine>,
    caller: Caller,
    first: FlightData,
    messages: Streaming<FlightData>,
) -> Result<Replies<PutResult>> {
    let save = Save::new(request(first.flight_descriptor.as_ref().ok_or_else(no_descriptor)?)?)?;
    let reply = |receipt: Result<Receipt>| {
        let json = match receipt? {
            Receipt { part: Some(part), counts, .. } => {
                json!({"part": part, "received": counts.received}).to_string()
            }
            receipt => to_json(&receipt)?,
        };
        Ok::<_, Error>(PutResult { app_metadata: json.into() })
    };
    Ok(receipts(engine, caller, save, first, messages).map(reply).err_into().boxed())
}

pub async fn first_message(
    engine: &Engine,
    messages: &mut Streaming<FlightData>,
) -> Result<FlightData> {
    next_message(engine, messages).await?.ok_or_else(no_descriptor)
}

pub async fn next_message(engine: &Engine, messages: &mut Streaming<FlightData>) -> Next {
    let limits = engine.limits();
    within(limits, receive(messages, limits)).await
}

/// Saves `first` and the messages after it. Each commit gives a receipt.
pub fn receipts(
    engine: Arc<Engine>,
    caller: Caller,
    save: Save,
    first: FlightData,
    mut messages: Streaming<FlightData>,
) -> impl Stream<Item = Result<Receipt>> {
    let limits = engine.limits();
    async_stream::try_stream! {
        let session = Session::new(&engine, &caller, save)?;
        let mut put = Put { session, decoder: Decoder::with_limit(limits.message_bytes) };
        let mut next: Next = Ok(Some(first));
        while let Some(message) = next? {
            let (group, mut ahead) = with_waiting(message, &mut messages, limits);
            // The next message is taken off the wire while these are worked on.
            let mut work = pin!(blocking(move || put.take(group).map(|receipt| (put, receipt))));
            let done = match ahead {
                Some(_) => work.await,
                None => tokio::select! {
                    done = &mut work => done,
                    early = receive(&mut messages, limits) => {
                        ahead = Some(early);
                        work.await
                    }
                },
            };
            let receipt;
            (put, receipt) = done?;
            if let Some(receipt) = receipt {
                yield receipt;
            }
            // A writer may rest between commits for as long as it likes: it holds nothing.
            let waiting = receive(&mut messages, limits);
            next = match ahead {
                Some(early) => early,
                None if put.session.has_uncommitted_rows() => within(limits, waiting).await,
                None => waiting.await,
            };
        }
        if let Some(receipt) = blocking(move || put.session.end()).await? {
            yield receipt;
        }
    }
}

/// `None` only at a clean end of the stream.
type Next = Result<Option<FlightData>>;

async fn within(limits: Limits, next: impl Future<Output = Next>) -> Next {
    let stalled = |_| {
        error!(
            Exhausted,
            "the upload was idle for {:?}, the --idle-timeout: its uncommitted rows were discarded",
            limits.idle
        )
    };
    tokio::time::timeout(limits.idle, next).await.map_err(stalled)?
}

async fn receive(messages: &mut Streaming<FlightData>, limits: Limits) -> Next {
    messages.message().await.map_err(|status| match status.code() {
        Code::OutOfRange | Code::ResourceExhausted => {
            error!(Exhausted, "a message is over the limit of {} bytes (--max-message): send the rows in smaller batches", limits.message_bytes)
        }
        Code::Internal => error!(Invalid, "bad Flight message: {}", status.message()),
        _ => error!(Unavailable, "{}", status.message()),
    })
}

/// `first` and the messages that have arrived behind it, up to one that may commit. Also whatever
/// else came instead of a message.
fn with_waiting(
    first: FlightData,
    messages: &mut Streaming<FlightData>,
    limits: Limits,
) -> (Vec<FlightData>, Option<Next>) {
    let (mut group, mut bytes, mut message) = (Vec::new(), 0, first);
    loop {
        bytes += message.data_header.len() + message.data_body.len() + 64;
        let is_last = bytes >= GROUP_BYTES || !message.app_metadata.is_empty();
        group.push(message);
        message = match (!is_last).then(|| receive(messages, limits).now_or_never()).flatten() {
            Some(Ok(Some(waiting))) => waiting,
            other => return (group, other),
        };
    }
}

fn no_descriptor() -> Error {
    error!(
        Invalid,
        "the stream's first message needs a descriptor, whose command is the save request. ADBC sends none for a source with no batches"
    )
}

fn request(descriptor: &FlightDescriptor) -> Result<SaveRequest> {
    match descriptor.r#type() {
        DescriptorType::Cmd => from_json("save request", &descriptor.cmd),
        // Nothing vouches for these rows, so they may only make a table, and never harm one.
        _ => Ok(SaveRequest {
            commit_on_close: Some(true),
            ..SaveRequest::dataset(table_at(descriptor)?, Mode::Create)
        }),
    }
}

struct Put {
    session: Session,
    decoder: Decoder,
}

impl Drop for Put {
    fn drop(&mut self) {
        if self.session.has_uncommitted_rows() {
            let rows = self.session.abandon();
            tokio::task::spawn_blocking(move || drop(rows));
        }
    }
}

impl Put {
    /// Only the last of the messages may commit.
    fn take(&mut self, messages: Vec<FlightData>) -> Result<Option<Receipt>> {
        for message in messages {
            match panics::decode(&mut self.decoder, &message)? {
                Piece::Schema(schema) => self.session.begin(&schema)?,
                Piece::Batch(batch) => self.session.push(&batch)?,
                Piece::Nothing => {}
            }
            if !message.app_metadata.is_empty() {
                let commit: CommitMessage = from_json("app_metadata", &message.app_metadata)?;
                return commit.commit.then(|| self.session.commit(commit)).transpose();
            }
        }
        Ok(None)
    }
}
