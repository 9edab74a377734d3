//! `DoGet`.

use std::sync::Arc;

use arrow_flight::FlightData;
use futures::{StreamExt, TryStreamExt, stream};
use tabledock::{Result, error, protocol::Ticket, wire::Encoder};
use tokio::sync::mpsc;

use super::{Replies, blocking};
use crate::engine::{Caller, Engine, Read, Reading};

pub async fn get(
    engine: Arc<Engine>,
    caller: Caller,
    ticket: Ticket,
) -> Result<Replies<FlightData>> {
    let read = Read::new(ticket)?;
    if !read.wait.is_zero() {
        tokio::time::sleep(read.wait).await;
    }
    let reader = engine.clone();
    Ok(send(&engine, blocking(move || reader.read(&caller, &read)).await?))
}

/// Reads a little ahead of the client, and holds no thread while it waits for one that stalls.
pub fn send(engine: &Engine, reading: Reading) -> Replies<FlightData> {
    let idle = engine.limits().idle;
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
                if sender.send_timeout(Ok(message), idle).await.is_err() {
                    // Letting go of the rows may close files.
                    tokio::task::spawn_blocking(move || drop(source));
                    let stalled = error!(
                        Exhausted,
                        "the read was idle for {idle:?}, the --idle-timeout, and was ended"
                    );
                    return drop(sender.send(Err(stalled)).await);
                }
            }
        }
    });
    stream::iter([Ok(schema)])
        .chain(stream::poll_fn(move |context| messages.poll_recv(context)))
        .err_into()
        .boxed()
}
