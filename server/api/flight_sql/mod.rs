//! Flight SQL, for ADBC and JDBC: a second spelling of the same saves, reads and SQL.
//!
//! It keeps no state. A collection is a schema, and there are no transactions: each ingest and each
//! statement is one commit.

mod catalog;
mod ingest;
mod statement;

use std::sync::Arc;

use arrow::{
    datatypes::{DataType, Field, Schema},
    ipc::writer::IpcWriteOptions,
};
use arrow_flight::{
    Action, ActionType, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, IpcMessage,
    PutResult, SchemaAsIpc, Ticket,
    sql::{
        ActionCreatePreparedStatementResult, Any, Command, DoPutPreparedStatementResult,
        DoPutUpdateResult, ProstMessageExt, TicketStatementQuery,
    },
};
use bytes::Bytes;
use prost::Message;
use tabledock::{Error, Result, bail, error, protocol::DEFAULT_COLLECTION};
use tonic::{Streaming, metadata::MetadataMap};

use self::statement::Statement;
use super::{Replies, blocking, get};
use crate::engine::{Caller, Engine, Reading};

/// The collection of the tables that are named without one.
const COLLECTION_HEADER: &str = "tabledock-collection";
/// The rest of an ingest's save request, as JSON.
const SAVE_HEADER: &str = "tabledock-save";

const PREPARE: &str = "CreatePreparedStatement";
const CLOSE: &str = "ClosePreparedStatement";

/// Whether a descriptor's command, a ticket or an action's body is Flight SQL's.
pub fn is_command(bytes: &[u8]) -> bool {
    // A protobuf `Any` starts with its type's tag and length, and then the name.
    let name = bytes.strip_prefix(b"\n").and_then(|rest| rest.get(1..));
    name.is_some_and(|name| name.starts_with(b"type.googleapis.com/arrow.flight.protocol.sql."))
}

pub fn actions() -> impl Iterator<Item = ActionType> {
    [(PREPARE, "Flight SQL: prepares a statement"), (CLOSE, "Flight SQL: closes one")]
        .into_iter()
        .map(|(name, help)| ActionType { r#type: name.to_owned(), description: help.to_owned() })
}

/// One call: who makes it, and what its headers say.
#[derive(Clone)]
pub struct Call {
    engine: Arc<Engine>,
    caller: Caller,
    collection: String,
    save: Option<String>,
}

impl Call {
    pub fn new(engine: Arc<Engine>, caller: Caller, headers: &MetadataMap) -> Self {
        let header = |name: &str| {
            Some(String::from_utf8_lossy(headers.get(name)?.as_encoded_bytes()).into_owned())
        };
        let collection = header(COLLECTION_HEADER).unwrap_or_else(|| DEFAULT_COLLECTION.to_owned());
        Self { engine, caller, collection, save: header(SAVE_HEADER) }
    }

    /// A write runs here, since clients send one as a query and never fetch it. A query runs when
    /// it is fetched, and has no schema until then: the types of some columns follow their values.
    pub async fn flight_info(self, descriptor: FlightDescriptor) -> Result<FlightInfo> {
        blocking(move || {
            let fetch = |ticket: Bytes| {
                let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket));
                FlightInfo::new().with_endpoint(endpoint)
            };
            let command = command(&descriptor.cmd)?;
            let info = match self.statement(&command)? {
                Some(statement) if statement.is_query()? => {
                    let ticket = TicketStatementQuery { statement_handle: statement.handle() };
                    fetch(ticket.as_any().encode_to_vec().into())
                }
                Some(statement) => FlightInfo::new()
                    .with_total_records(statement.write(&self)? as i64)
                    .try_with_schema(&Schema::empty())?,
                None => fetch(descriptor.cmd.clone())
                    .try_with_schema(catalog::list(&self, command)?.schema_ref())?,
            };
            Ok(info.with_descriptor(descriptor))
        })
        .await
    }

    pub async fn schema(self, descriptor: FlightDescriptor) -> Result<Schema> {
        blocking(move || {
            let command = command(&descriptor.cmd)?;
            match self.statement(&command)? {
                Some(statement) => Ok(statement.shape(&self)?.columns),
                None => Ok(catalog::list(&self, command)?.schema_ref().as_ref().clone()),
            }
        })
        .await
    }

    pub async fn get(self, ticket: Ticket) -> Result<Replies<FlightData>> {
        let engine = self.engine.clone();
        let reading = blocking(move || match command(&ticket.ticket)? {
            Command::TicketStatementQuery(ticket) => {
                Statement::of_handle(&ticket.statement_handle)?.read(&self)
            }
            other => catalog::list(&self, other).map(|rows| Reading {
                schema: rows.schema(),
                batches: Box::new(std::iter::once(Ok(rows))),
            }),
        });
        Ok(get::send(&engine, reading.await?))
    }

    /// `first` has the descriptor.
    pub async fn put(
        self,
        first: FlightData,
        messages: Streaming<FlightData>,
    ) -> Result<PutResult> {
        let bytes = first.flight_descriptor.as_ref().map(|descriptor| descriptor.cmd.clone());
        let rows = match command(&bytes.unwrap_or_default())? {
            Command::CommandStatementIngest(command) => {
                ingest::ingest(self, command, first, messages).await?
            }
            Command::CommandStatementUpdate(update) => {
                let statement = Statement::new(update.query, &self, &update.transaction_id)?;
                blocking(move || statement.write(&self)).await?
            }
            Command::CommandPreparedStatementUpdate(update) => {
                let statement = Statement::of_handle(&update.prepared_statement_handle)?;
                let statement =
                    statement.bind(&self, first, messages, statement::UPDATE_BYTES).await?;
                blocking(move || statement.write(&self)).await?
            }
            Command::CommandPreparedStatementQuery(query) => {
                let statement = Statement::of_handle(&query.prepared_statement_handle)?;
                let statement =
                    statement.bind(&self, first, messages, statement::QUERY_BYTES).await?;
                let bound = DoPutPreparedStatementResult {
                    prepared_statement_handle: Some(statement.handle()),
                };
                return Ok(PutResult { app_metadata: bound.encode_to_vec().into() });
            }
            other => return Err(unsupported(&other)),
        };
        let result = DoPutUpdateResult { record_count: rows as i64 };
        Ok(PutResult { app_metadata: result.encode_to_vec().into() })
    }

    pub async fn action(self, action: Action) -> Result<Option<arrow_flight::Result>> {
        let request = match command(&action.body)? {
            Command::ActionCreatePreparedStatementRequest(request) => request,
            Command::ActionClosePreparedStatementRequest(_) => return Ok(None),
            other => return Err(unsupported(&other)),
        };
        let statement = Statement::new(request.query, &self, &request.transaction_id)?;
        let prepared_statement_handle = statement.handle();
        let shape = blocking(move || statement.shape(&self)).await?;
        // A parameter may have any type. Text is the one that every column can be compared with.
        let parameters =
            (1..=shape.parameters).map(|n| Field::new(n.to_string(), DataType::Utf8, true));
        let prepared = ActionCreatePreparedStatementResult {
            prepared_statement_handle,
            // No columns is how JDBC tells an update.
            dataset_schema: schema_bytes(&shape.columns)?,
            parameter_schema: schema_bytes(&Schema::new(parameters.collect::<Vec<_>>()))?,
        };
        Ok(Some(arrow_flight::Result::new(prepared.as_any().encode_to_vec())))
    }

    /// `None` for a command that has no SQL.
    fn statement(&self, command: &Command) -> Result<Option<Statement>> {
        match command {
            Command::CommandStatementQuery(query) => {
                Statement::new(query.query.clone(), self, &query.transaction_id).map(Some)
            }
            Command::CommandPreparedStatementQuery(query) => {
                Statement::of_handle(&query.prepared_statement_handle).map(Some)
            }
            _ => Ok(None),
        }
    }
}

fn command(bytes: &Bytes) -> Result<Command> {
    let bad = |cause: String| error!(Invalid, "bad Flight SQL command: {cause}");
    let any = Any::decode(bytes.clone()).map_err(|cause| bad(cause.to_string()))?;
    Command::try_from(any).map_err(|cause| bad(cause.to_string()))
}

fn unsupported(command: &Command) -> Error {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    error!(Invalid, "Flight SQL's {name} is not supported in this call")
}

fn refuse_transaction(id: &Option<Bytes>) -> Result<()> {
    if id.as_ref().is_some_and(|id| !id.is_empty()) {
        bail!(Invalid, "there are no transactions: each statement and each ingest is one commit");
    }
    Ok(())
}

fn schema_bytes(schema: &Schema) -> Result<Bytes> {
    Ok(IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()))?.0)
}
