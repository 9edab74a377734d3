//! The gRPC doors, and the gate before all doors. They translate, and the engine does the work.

pub mod actions;
pub mod events;
mod flight;
mod flight_sql;
pub mod gate;
mod get;
pub mod panics;
mod put;

use std::{sync::Arc, time::Duration};

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::{Extension, Router, extract::State, response::IntoResponse, routing};
use tabledock::{
    Result, error,
    protocol::proto::{DESCRIPTORS, events_server::EventsServer},
    wire,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tonic::{
    codec::CompressionEncoding,
    service::Routes,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use self::gate::Gate;
use crate::engine::{Caller, Engine};

/// For every call but `DoPut`.
const MAX_REQUEST_BYTES: usize = 32 << 20;
const DO_PUT: &str = "/arrow.flight.protocol.FlightService/DoPut";

type Replies<T> = futures::stream::BoxStream<'static, Result<T, tonic::Status>>;

/// Runs blocking work off the async runtime. It runs to its end even if the call is cancelled.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Who the gate let in.
fn caller<T>(request: &tonic::Request<T>) -> Result<Caller> {
    request
        .extensions()
        .get()
        .cloned()
        .ok_or_else(|| error!(Unauthenticated, "the call didn't pass the gate"))
}

/// A server that has its port, and is ready to serve gRPC and, for other requests, `web`.
pub async fn server(
    engine: Arc<Engine>,
    listener: TcpListener,
    tls: Option<Identity>,
    web: Router,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let limits = engine.limits();
    let flight = |max_bytes| {
        FlightServiceServer::new(flight::Flight { engine: engine.clone() })
            .accept_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(max_bytes)
    };
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<FlightServiceServer<flight::Flight>>().await;
    health.set_serving::<EventsServer<events::Events>>().await;
    let grpc = Routes::new(flight(MAX_REQUEST_BYTES.min(limits.message_bytes)))
        .add_service(EventsServer::new(events::Events { engine: engine.clone() }))
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .into_axum_router()
        .route_service(DO_PUT, flight(limits.message_bytes))
        .with_state(());
    let web = web.route("/metrics", routing::get(metrics).with_state(engine.clone()));
    let gate = Gate {
        engine,
        grpc,
        web,
        streams: Semaphore::new(limits.streams).into(),
        max_streams: limits.streams,
    };

    let mut server = Server::builder()
        .accept_http1(true)
        .initial_stream_window_size(wire::WINDOW_BYTES)
        .initial_connection_window_size(16 * wire::WINDOW_BYTES)
        .max_frame_size(wire::FRAME_BYTES)
        .http2_keepalive_interval(Some(Duration::from_secs(60)))
        .http2_keepalive_timeout(Some(limits.idle.max(Duration::from_secs(20))));
    if let Some(identity) = tls {
        server = server.tls_config(
            ServerTlsConfig::new().identity(identity).timeout(Duration::from_secs(30)),
        )?;
    }
    let routes = Routes::from(Router::new().fallback(gate::pass).with_state(Arc::new(gate)));
    let serving = server
        .add_routes(routes)
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
    Ok(async move {
        let _health = health;
        Ok(serving.await?)
    })
}

async fn metrics(
    State(engine): State<Arc<Engine>>,
    Extension(caller): Extension<Caller>,
) -> impl IntoResponse {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let text = blocking(move || engine.metrics(&caller)).await;
    text.map(|text| ([(http::header::CONTENT_TYPE, OPEN_METRICS)], text))
        .map_err(|error| gate::refusal(&error))
}
