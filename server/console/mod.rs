//! The web console: a page that is built into the daemon, and the JSON calls that it makes.
//!
//! Like the gRPC doors it only translates. Requests under `/api/` arrive with their [`Caller`], and
//! all other paths are public.

mod assets;
mod downloads;
mod held;
mod reply;
mod rows;
mod uploads;

use std::sync::Arc;

use axum::{
    Extension, Router,
    body::Bytes,
    extract::{Path, State},
    middleware::map_response,
    routing::{delete, get, post},
};
use serde::Deserialize;
use serde_json::json;
use tabledock::protocol::{Describe, TableName, from_json};

use self::{held::Held, reply::Reply};
use crate::{
    api::{actions, blocking, events::subscribe},
    engine::{Caller, Engine},
};

struct Console {
    engine: Arc<Engine>,
    uploads: Held<Arc<uploads::Upload>>,
    downloads: Held<downloads::Download>,
}

type Shared = State<Arc<Console>>;
type Who = Extension<Caller>;

pub fn router(engine: Arc<Engine>) -> Router {
    let console = Console {
        engine,
        uploads: Held::new("upload", uploads::LIFETIME),
        downloads: Held::new("download", downloads::LIFETIME),
    };
    Router::new()
        .route("/api/tables", get(tables))
        .route("/api/files", get(files))
        .route("/api/table", post(table))
        .route("/api/history", post(history))
        .route("/api/events", post(events))
        .route("/api/actions/{name}", post(action))
        .route("/api/rows", post(rows::page))
        .route("/api/profile", post(rows::profile))
        .route("/api/downloads", post(downloads::prepare))
        .route("/downloads/{id}", get(downloads::send))
        .route("/api/uploads", post(uploads::receive))
        .route("/api/uploads/{id}", delete(uploads::discard))
        .route("/api/uploads/{id}/preview", post(uploads::preview))
        .route("/api/uploads/{id}/save", post(uploads::save))
        .with_state(Arc::new(console))
        .merge(assets::router())
        .route_layer(map_response(reply::guarded))
}

/// Without their columns and notes, which would be most of the reply.
async fn tables(State(console): Shared, Extension(caller): Who) -> Reply {
    let tables = blocking(move || Ok(console.engine.list(&caller, |_| true))).await?;
    let tables = tables.into_iter().map(|(table, _)| {
        json!({
            "table": table.table,
            "kind": table.kind,
            "format": table.format,
            "total_rows": table.total_rows,
            "bytes": table.bytes,
            "saved": table.saved,
        })
    });
    reply::json(&tables.collect::<Vec<_>>())
}

async fn files(State(console): Shared, Extension(caller): Who) -> Reply {
    reply::json(&blocking(move || console.engine.written_files(&caller)).await?)
}

/// Unlike the action `describe`, it never waits for the data files.
async fn table(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let Describe { table } = from_json("request", &body)?;
    reply::json(&blocking(move || console.engine.info(&caller, &table)).await?.0)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryRequest {
    table: TableName,
    /// The newest version that is wanted.
    through: Option<u64>,
}

async fn history(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let HistoryRequest { table, through } = from_json("request", &body)?;
    reply::json(&blocking(move || console.engine.history(&caller, &table, through)).await?)
}

async fn events(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let request = from_json("subscription", &body)?;
    reply::lines(subscribe(&console.engine, &caller, request).await?)
}

async fn action(
    State(console): Shared,
    Extension(caller): Who,
    Path(name): Path<String>,
    body: Bytes,
) -> Reply {
    let answer = blocking(move || actions::call(&console.engine, &caller, &name, &body)).await?;
    Ok(reply::json_text(answer))
}
