//! An open `DoPut` stream.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use arrow_flight::{
    FlightData, FlightDescriptor, PutResult, flight_service_client::FlightServiceClient,
};
use futures::stream;
use tokio::sync::mpsc;
use tonic::Streaming;

use crate::{
    Result, bail,
    channel::Channel,
    protocol::{CommitMessage, Receipt, SaveRequest, from_json, to_json},
    wire::Encoder,
};

/// Sends batches, and commits them when told to. Dropping it discards the uncommitted rows.
pub struct Writer {
    schema: SchemaRef,
    encoder: Encoder,
    messages: mpsc::Sender<FlightData>,
    receipts: Streaming<PutResult>,
    /// The request's `rows`, which the first commit is held to.
    promised_rows: Option<u64>,
    /// Whether a call failed or was cancelled half way. The stream may then hold half a batch, or
    /// a receipt that the next commit would take for its own.
    interrupted: bool,
}

impl Writer {
    pub(crate) async fn open(
        mut flight: FlightServiceClient<Channel>,
        request: &SaveRequest,
        schema: SchemaRef,
    ) -> Result<Self> {
        // A dropped writer ends its stream cleanly, so only a commit message may vouch for it.
        let command = SaveRequest { rows: None, commit_on_close: None, ..request.clone() };
        let (encoder, first) = Encoder::new(&schema);
        let first = first.with_descriptor(FlightDescriptor::new_cmd(to_json(&command)?));
        let (messages, mut queue) = mpsc::channel(2);
        let rest = stream::poll_fn(move |context| queue.poll_recv(context));
        let outgoing = futures::StreamExt::chain(stream::iter([first]), rest);
        let receipts = flight.do_put(outgoing).await?.into_inner();
        Ok(Self {
            schema,
            encoder,
            messages,
            receipts,
            promised_rows: request.rows,
            interrupted: false,
        })
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // Batches travel without their schema: other columns would be read as the stream's.
        let (ours, theirs) = (self.schema.fields(), batch.schema_ref().fields());
        let mut pairs = ours.iter().zip(theirs);
        if ours.len() != theirs.len()
            || pairs.any(|(a, b)| a.name() != b.name() || a.data_type() != b.data_type())
        {
            bail!(Invalid, "a batch has the columns {theirs:?}, but the stream has {ours:?}");
        }
        self.start_call()?;
        for message in self.encoder.encode(batch)? {
            self.send(message).await?;
        }
        self.interrupted = false;
        Ok(())
    }

    fn start_call(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.interrupted, true) {
            bail!(Invalid, "an earlier write or commit failed or was cancelled: open a new writer");
        }
        Ok(())
    }

    /// Commits the rows since the last commit. They are on disk when this returns.
    pub async fn commit(&mut self) -> Result<Receipt> {
        self.commit_with_key(None).await
    }

    /// Like [`Self::commit`], under an idempotency key of its own.
    pub async fn commit_with_key(&mut self, idempotency_key: Option<String>) -> Result<Receipt> {
        self.start_call()?;
        let commit =
            CommitMessage { commit: true, rows: self.promised_rows.take(), idempotency_key };
        self.send(FlightData::new().with_app_metadata(to_json(&commit)?)).await?;
        match self.receipts.message().await? {
            Some(reply) => {
                from_json("receipt", &reply.app_metadata).inspect(|_| self.interrupted = false)
            }
            None => bail!(Unavailable, "the stream ended without a receipt"),
        }
    }

    /// Commits, and ends the stream.
    pub async fn finish(mut self) -> Result<Receipt> {
        let receipt = self.commit().await?;
        drop(self.messages);
        // Leaving sooner would reset the stream. The commit stands whatever comes now.
        let _ = self.receipts.message().await;
        Ok(receipt)
    }

    async fn send(&mut self, message: FlightData) -> Result<()> {
        // No receipt is due, so any reply now is the daemon's refusal.
        tokio::select! {
            biased;
            Ok(()) = self.messages.send(message) => Ok(()),
            reply = self.receipts.message() => {
                reply?;
                bail!(Unavailable, "the daemon ended the stream")
            }
        }
    }
}
