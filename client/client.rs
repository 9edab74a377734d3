//! A connection to the daemon.

use std::pin::pin;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use arrow_flight::{Criteria, FlightData, flight_service_client::FlightServiceClient};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tonic::Streaming;

use crate::{
    Error, Result, Subscription, Writer, bail,
    channel::{self, Channel, Credentials},
    error,
    protocol::{
        Action, CURSOR_KEY, Describe, Description, DropTable, Receipt, SaveRequest,
        SubscribeRequest, TableName, Ticket, VERSION_KEY, WARNINGS_KEY, from_json, to_json,
    },
    wire::{Decoder, Piece},
};

/// Cheap to clone; clones share one connection, which is made again when it breaks.
#[derive(Clone)]
pub struct Client {
    channel: Channel,
}

impl Client {
    /// Connects to `grpc://HOST:PORT`, or to `HOST:PORT`.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(url, &Credentials::default()).await
    }

    /// Also connects to `grpc+tls://HOST:PORT`.
    pub async fn connect_with(url: &str, credentials: &Credentials) -> Result<Self> {
        Ok(Self { channel: channel::connect(url, credentials).await? })
    }

    fn flight(&self) -> FlightServiceClient<Channel> {
        FlightServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    /// Saves a stream of batches as one commit. If the stream fails, nothing is stored.
    pub async fn save<E: Into<Error>>(
        &self,
        request: &SaveRequest,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<Receipt> {
        let mut writer = self.writer(request, schema).await?;
        let mut batches = pin!(batches);
        while let Some(batch) = batches.next().await {
            writer.write(&batch.map_err(Into::into)?).await?;
        }
        writer.finish().await
    }

    pub async fn save_batch(&self, request: &SaveRequest, batch: RecordBatch) -> Result<Receipt> {
        self.save(request, batch.schema(), stream::iter([Ok::<_, Error>(batch)])).await
    }

    /// Opens a stream that may commit again and again.
    pub async fn writer(&self, request: &SaveRequest, schema: SchemaRef) -> Result<Writer> {
        Writer::open(self.flight(), request, schema).await
    }

    pub async fn read(&self, ticket: &Ticket) -> Result<Rows> {
        let ticket = arrow_flight::Ticket::new(to_json(ticket)?);
        let mut messages = self.flight().do_get(ticket).await?.into_inner();
        let mut decoder = Decoder::default();
        match messages.message().await?.map(|first| decoder.decode(&first)).transpose()? {
            Some(Piece::Schema(schema)) => Ok(Rows { schema, messages, decoder }),
            _ => bail!(Internal, "the daemon's reply didn't begin with a schema"),
        }
    }

    /// Events after this returns are sure to arrive.
    pub async fn subscribe(&self, request: SubscribeRequest) -> Result<Subscription> {
        Subscription::open(self.channel.clone(), request).await
    }

    /// Runs any action of [`crate::protocol`], such as [`crate::protocol::Execute`].
    pub async fn act<A: Action>(&self, body: &A) -> Result<A::Reply> {
        let action = arrow_flight::Action::new(A::NAME, to_json(body)?);
        match self.flight().do_action(action).await?.into_inner().message().await? {
            Some(reply) => from_json("reply", &reply.body),
            None => bail!(Internal, "the daemon sent no reply to {}", A::NAME),
        }
    }

    pub async fn describe(&self, table: &TableName) -> Result<Description> {
        self.act(&Describe { table: table.clone() }).await
    }

    pub async fn drop_table(&self, table: &TableName) -> Result<Receipt> {
        self.act(&DropTable { table: table.clone(), origin: None, dry_run: None }).await
    }

    /// The tables of one collection or of all, by name. Their `files` are left empty.
    pub async fn list(&self, collection: Option<&str>) -> Result<Vec<Description>> {
        let criteria = Criteria { expression: collection.unwrap_or_default().to_owned().into() };
        let flights = self.flight().list_flights(criteria).await?.into_inner();
        flights.map(|info| from_json("listing", &info?.app_metadata)).try_collect().await
    }

    /// One table's description and Arrow schema, without waiting for its files as
    /// [`Self::describe`] does.
    pub async fn info(&self, table: &TableName) -> Result<(Description, SchemaRef)> {
        let criteria = Criteria { expression: table.to_string().into() };
        let info = self.flight().list_flights(criteria).await?.into_inner().message().await?;
        let info = info.ok_or_else(|| error!(NotFound, "there is no table {table}"))?;
        Ok((from_json("table info", &info.app_metadata)?, info.try_decode_schema()?.into()))
    }
}

/// The result of a read, batch by batch.
pub struct Rows {
    schema: SchemaRef,
    messages: Streaming<FlightData>,
    decoder: Decoder,
}

impl Rows {
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The version that these rows show, if they are a table's.
    pub fn version(&self) -> Option<u64> {
        self.schema.metadata().get(VERSION_KEY)?.parse().ok()
    }

    /// A subscription from this cursor continues the read with no gap.
    pub fn cursor(&self) -> Option<&str> {
        self.schema.metadata().get(CURSOR_KEY).map(String::as_str)
    }

    /// Such as the failure of a pre-action with `ignore_error`.
    pub fn warnings(&self) -> Vec<String> {
        let json = self.schema.metadata().get(WARNINGS_KEY);
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(message) = self.messages.message().await? {
            if let Piece::Batch(batch) = self.decoder.decode(&message)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<RecordBatch>> {
        stream::try_unfold(self, async |mut rows| Ok(rows.next().await?.map(|batch| (batch, rows))))
    }

    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.into_stream().try_collect().await
    }
}
