//! `DoPut`.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
};

use arrow_flight::{FlightData, FlightDescriptor, PutResult, flight_descriptor::DescriptorType};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tabledock::{
    Error, Result, error,
    protocol::{CommitMessage, Mode, Receipt, SaveRequest, from_json, to_json},
    wire::{Decoder, Piece},
};
use tonic::{Code, Streaming};

use super::{MAX_MESSAGE_BYTES, Replies, blocking, flight::table_at};
use crate::{
    engine::{Engine, Session},
    rules::request::Save,
};

/// Messages that are waiting go to the blocking thread together, up to this size.
const GROUP_BYTES: usize = 1 << 20;

pub fn put(engine: Arc<Engine>, mut messages: Streaming<FlightData>) -> Replies<PutResult> {
    let receipts = async_stream::try_stream! {
        let first = receive(&mut messages).await?.ok_or_else(no_descriptor)?;
        let save = Save::new(request(first.flight_descriptor.as_ref().ok_or_else(no_descriptor)?)?)?;
        let mut put = Put { session: Session::new(&engine, save), decoder: Decoder::default() };
        let mut next: Next = Ok(Some(first));
        while let Some(message) = next? {
            let (group, mut ahead) = with_waiting(message, &mut messages);
            // The next message is taken off the wire while these are worked on.
            let mut work = pin!(blocking(move || put.take(group).map(|receipt| (put, receipt))));
            let done = match ahead {
                Some(_) => work.await,
                None => tokio::select! {
                    done = &mut work => done,
                    early = receive(&mut messages) => {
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
            next = match ahead {
                Some(early) => early,
                None => receive(&mut messages).await,
            };
        }
        if let Some(receipt) = blocking(move || put.session.end()).await? {
            yield receipt;
        }
    };
    receipts
        .map(|receipt: Result<Receipt>| {
            Ok::<_, Error>(PutResult { app_metadata: to_json(&receipt?)?.into() })
        })
        .err_into()
        .boxed()
}

/// `None` only at a clean end of the stream.
type Next = Result<Option<FlightData>>;

async fn receive(messages: &mut Streaming<FlightData>) -> Next {
    messages.message().await.map_err(|status| match status.code() {
        Code::OutOfRange | Code::ResourceExhausted => {
            error!(Exhausted, "a message is over the limit of {MAX_MESSAGE_BYTES} bytes: send the rows in smaller batches")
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
) -> (Vec<FlightData>, Option<Next>) {
    let (mut group, mut bytes, mut message) = (Vec::new(), 0, first);
    loop {
        bytes += message.data_header.len() + message.data_body.len() + 64;
        let is_last = bytes >= GROUP_BYTES || !message.app_metadata.is_empty();
        group.push(message);
        message = match (!is_last).then(|| receive(messages).now_or_never()).flatten() {
            Some(Ok(Some(waiting))) => waiting,
            other => return (group, other),
        };
    }
}

fn no_descriptor() -> Error {
    error!(
        Invalid,
        "the stream's first message needs a descriptor, whose command is the save request"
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

impl Put {
    /// Only the last of the messages may commit.
    fn take(&mut self, messages: Vec<FlightData>) -> Result<Option<Receipt>> {
        for message in messages {
            // arrow panics on some malformed messages.
            let decoded = catch_unwind(AssertUnwindSafe(|| self.decoder.decode(&message)));
            match decoded.unwrap_or_else(|_| {
                Err(error!(Invalid, "bad Arrow message: it doesn't match its own header"))
            })? {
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
