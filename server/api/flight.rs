//! The Arrow Flight service.

use std::sync::Arc;

use arrow::{datatypes::SchemaRef, ipc::writer::IpcWriteOptions};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo,
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaAsIpc, SchemaResult,
    flight_descriptor::DescriptorType, flight_service_server::FlightService,
};
use futures::{StreamExt, TryStreamExt, stream};
use tabledock::{
    Error, Result, bail,
    protocol::{Description, TableName, Ticket, from_json, to_json},
};
use tonic::{Request, Response, Status, Streaming};

use super::{Replies, actions, blocking, get, put};
use crate::engine::Engine;

type Reply<T> = Result<Response<T>, Status>;

pub struct Flight {
    pub engine: Arc<Engine>,
}

/// The table that a path descriptor names: `[collection, name]`, or one `collection/name`.
pub fn table_at(descriptor: &FlightDescriptor) -> Result<TableName> {
    match (descriptor.r#type(), descriptor.path.as_slice()) {
        (DescriptorType::Path, [collection, name]) => TableName::new(collection, name),
        (DescriptorType::Path, [name]) => name.parse(),
        _ => bail!(Invalid, "the descriptor must be a path such as [\"sales\", \"orders\"]"),
    }
}

fn flight_info((table, schema): (Description, SchemaRef)) -> Result<FlightInfo> {
    let ticket = arrow_flight::Ticket::new(to_json(&Ticket::table(table.table.clone()))?);
    Ok(FlightInfo::new()
        .try_with_schema(&schema)?
        .with_descriptor(FlightDescriptor::new_path(vec![
            table.table.collection().to_owned(),
            table.table.name().to_owned(),
        ]))
        .with_endpoint(FlightEndpoint::new().with_ticket(ticket))
        .with_ordered(true)
        .with_total_records(table.total_rows as i64)
        .with_total_bytes(table.bytes as i64)
        .with_app_metadata(to_json(&table)?))
}

impl Flight {
    async fn info(&self, descriptor: &FlightDescriptor) -> Result<(Description, SchemaRef)> {
        let (engine, name) = (self.engine.clone(), table_at(descriptor)?);
        blocking(move || engine.info(&name)).await
    }
}

#[tonic::async_trait]
impl FlightService for Flight {
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Replies<FlightData>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        Ok(Response::new(put::put(self.engine.clone(), request.into_inner())))
    }

    async fn do_get(&self, request: Request<arrow_flight::Ticket>) -> Reply<Self::DoGetStream> {
        Ok(Response::new(
            get::get(self.engine.clone(), from_json("ticket", &request.into_inner().ticket)?)
                .await?,
        ))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        Ok(Response::new(actions::run(self.engine.clone(), request.into_inner()).await?))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        Ok(Response::new(stream::iter(actions::list().map(Ok)).boxed()))
    }

    /// The criteria may be the name of a collection.
    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        let (engine, collection) = (
            self.engine.clone(),
            String::from_utf8_lossy(&request.get_ref().expression).into_owned(),
        );
        let tables = blocking(move || {
            Ok(engine.list(|name| collection.is_empty() || name.is_in(&collection)))
        })
        .await?;
        Ok(Response::new(stream::iter(tables).map(flight_info).err_into().boxed()))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        Ok(Response::new(flight_info(self.info(request.get_ref()).await?)?))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let (_, schema) = self.info(request.get_ref()).await?;
        Ok(Response::new(
            SchemaAsIpc::new(&schema, &IpcWriteOptions::default())
                .try_into()
                .map_err(Error::from)?,
        ))
    }

    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Self::HandshakeStream> {
        Err(Status::unimplemented("Tabledock needs no handshake"))
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        Err(Status::unimplemented("use GetFlightInfo"))
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Reply<Self::DoExchangeStream> {
        Err(Status::unimplemented("use DoPut and DoGet"))
    }
}
