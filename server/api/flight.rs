//! The Arrow Flight service.

use std::sync::Arc;

use arrow::{datatypes::Schema, ipc::writer::IpcWriteOptions};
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

use super::{Replies, actions, blocking, caller, flight_sql, gate, get, put};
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

fn flight_info(table: &Description, schema: &Schema, tickets: &[Ticket]) -> Result<FlightInfo> {
    let endpoint =
        |ticket| Ok(FlightEndpoint::new().with_ticket(arrow_flight::Ticket::new(to_json(ticket)?)));
    let path = vec![table.table.collection().to_owned(), table.table.name().to_owned()];
    Ok(FlightInfo::new()
        .try_with_schema(schema)?
        .with_descriptor(FlightDescriptor::new_path(path))
        .with_endpoints(tickets.iter().map(endpoint).collect::<Result<_>>()?)
        .with_ordered(true)
        .with_total_records(table.total_rows as i64)
        .with_total_bytes(table.bytes as i64)
        .with_app_metadata(to_json(table)?))
}

impl Flight {
    fn sql_call<T>(&self, request: &Request<T>) -> Result<flight_sql::Call, Status> {
        Ok(flight_sql::Call::new(self.engine.clone(), caller(request)?, request.metadata()))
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
        let sql = self.sql_call(&request)?;
        let (engine, caller, mut messages) =
            (self.engine.clone(), caller(&request)?, request.into_inner());
        let first = put::first_message(&engine, &mut messages).await?;
        if first
            .flight_descriptor
            .as_ref()
            .is_some_and(|descriptor| flight_sql::is_command(&descriptor.cmd))
        {
            return Ok(Response::new(stream::iter([Ok(sql.put(first, messages).await?)]).boxed()));
        }
        Ok(Response::new(put::put(engine, caller, first, messages)?))
    }

    async fn do_get(&self, request: Request<arrow_flight::Ticket>) -> Reply<Self::DoGetStream> {
        if flight_sql::is_command(&request.get_ref().ticket) {
            return Ok(Response::new(self.sql_call(&request)?.get(request.into_inner()).await?));
        }
        Ok(Response::new(
            get::get(
                self.engine.clone(),
                caller(&request)?,
                from_json("ticket", &request.into_inner().ticket)?,
            )
            .await?,
        ))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        if flight_sql::is_command(&request.get_ref().body) {
            let reply = self.sql_call(&request)?.action(request.into_inner()).await?;
            return Ok(Response::new(stream::iter(reply.map(Ok)).boxed()));
        }
        Ok(Response::new(
            actions::run(self.engine.clone(), caller(&request)?, request.into_inner()).await?,
        ))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        Ok(Response::new(
            stream::iter(actions::list().chain(flight_sql::actions()).map(Ok)).boxed(),
        ))
    }

    /// The criteria may be the name of a collection, or `collection/name`.
    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        let (engine, caller) = (self.engine.clone(), caller(&request)?);
        let wanted = String::from_utf8_lossy(&request.get_ref().expression).into_owned();
        let tables = blocking(move || match wanted.contains('/') {
            true => Ok(vec![engine.info(&caller, &wanted.parse()?)?]),
            false => Ok(engine.list(&caller, |name| wanted.is_empty() || name.is_in(&wanted))),
        });
        let infos = stream::iter(tables.await?).map(|(table, schema)| {
            flight_info(&table, &schema, &[Ticket::table(table.table.clone())])
        });
        Ok(Response::new(infos.err_into().boxed()))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        if flight_sql::is_command(&request.get_ref().cmd) {
            return Ok(Response::new(
                self.sql_call(&request)?.flight_info(request.into_inner()).await?,
            ));
        }
        let (engine, caller, name) =
            (self.engine.clone(), caller(&request)?, table_at(request.get_ref())?);
        let (table, schema, tickets) = blocking(move || engine.shares(&caller, &name)).await?;
        Ok(Response::new(flight_info(&table, &schema, &tickets)?))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let schema = if flight_sql::is_command(&request.get_ref().cmd) {
            Arc::new(self.sql_call(&request)?.schema(request.into_inner()).await?)
        } else {
            let (engine, caller, name) =
                (self.engine.clone(), caller(&request)?, table_at(request.get_ref())?);
            blocking(move || engine.info(&caller, &name)).await?.1
        };
        Ok(Response::new(
            SchemaAsIpc::new(&schema, &IpcWriteOptions::default())
                .try_into()
                .map_err(Error::from)?,
        ))
    }

    /// The gate has checked the password. It is a token, so it serves as the bearer token too.
    async fn handshake(
        &self,
        request: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Self::HandshakeStream> {
        let token =
            gate::secret(request.metadata().as_ref()).filter(|_| self.engine.needs_tokens());
        let header = format!("Bearer {}", token.as_deref().unwrap_or("none")).parse();
        let mut response = Response::new(stream::iter([Ok(HandshakeResponse::default())]).boxed());
        response
            .metadata_mut()
            .insert("authorization", header.map_err(|_| Status::unauthenticated("bad token"))?);
        Ok(response)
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
