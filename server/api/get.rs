//! `DoGet`.

use std::sync::Arc;

use arrow_flight::FlightData;
use futures::{StreamExt, TryStreamExt, stream};
use tabledock::{Result, protocol::Ticket, wire::Encoder};
use tokio::sync::mpsc;

use super::{Replies, blocking};
use crate::engine::{Engine, Read, Reading};

pub async fn get(engine: Arc<Engine>, ticket: Ticket) -> Result<Replies<FlightData>> {
    let read = Read::new(ticket)?;
    if !read.wait.is_zero() {
        tokio::time::sleep(read.wait).await;
    }
    Ok(send(blocking(move || engine.read(&read)).await?))
}

/// Reads a little ahead of the client, and holds no thread while it waits for one that stalls.
fn send(reading: Reading) -> Replies<FlightData> {
    let (encoder, schema) = Encoder::new(&reading.schema);
    let (sender, mut messages) = mpsc::channel(2);
    tokio::spawn(async move {
        let mut source = (reading.batches, encoder);
        loop {
            let step = blocking(move || {
                let (batches, encoder) = &mut source;
                let encoded = batches.next().map(|batch| encoder.encode(&batch?)).transpose()?;
                Ok(encoded.map(|encoded| (encoded, source)))
            });
            let encoded;
            (encoded, source) = match step.await {
                Ok(Some(step)) => step,
                Ok(None) => return,
                Err(error) => return drop(sender.send(Err(error)).await),
            };
            for message in encoded {
                if sender.send(Ok(message)).await.is_err() {
                    // Letting go of the rows may close files.
                    return drop(tokio::task::spawn_blocking(move || drop(source)));
                }
            }
        }
    });
    stream::iter([Ok(schema)])
        .chain(stream::poll_fn(move |context| messages.poll_recv(context)))
        .err_into()
        .boxed()
}
