//! The gRPC doors. They translate, and the engine does the work.

mod actions;
mod events;
mod flight;
mod get;
mod put;
mod reset;

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use tabledock::{
    Result,
    protocol::proto::{DESCRIPTORS, events_server::EventsServer},
    wire,
};
use tokio::net::TcpListener;
use tonic::{
    codec::CompressionEncoding,
    transport::{Server, server::TcpIncoming},
};

use crate::engine::Engine;

/// pyarrow sends a table of one chunk as one message, however large.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

type Replies<T> = futures::stream::BoxStream<'static, Result<T, tonic::Status>>;

/// Runs blocking work off the async runtime. It runs to its end even if the call is cancelled.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub async fn serve(engine: Arc<Engine>, listener: TcpListener) -> anyhow::Result<()> {
    let flight = FlightServiceServer::new(flight::Flight { engine: engine.clone() })
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
    };
    Server::builder()
        .initial_stream_window_size(wire::WINDOW_BYTES)
        .initial_connection_window_size(16 * wire::WINDOW_BYTES)
        .max_frame_size(wire::FRAME_BYTES)
        .http2_keepalive_interval(Some(std::time::Duration::from_secs(60)))
        .layer(tower::util::MapRequestLayer::new(reset::expose))
        .add_service(flight)
        .add_service(EventsServer::new(events::Events { engine }))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)))
        .await?;
    Ok(())
}
