//! A ticket's rows as text, and as profiles of their columns.
//!
//! Values travel as text because JavaScript's numbers can't hold a 64-bit integer or a decimal.

use axum::{Extension, body::Bytes, extract::State};
use serde::Serialize;
use tabledock::{
    Result, hint,
    protocol::{ColumnInfo, Ticket, from_json, type_name},
    text::to_strings,
};

use super::{
    Shared, Who,
    reply::{self, Reply},
};
use crate::{
    api::blocking,
    engine::{Caller, Engine, Read, Reading},
    rules::profile,
};

const MAX_PAGE_ROWS: u64 = 1_000;
const MAX_PROFILE_ROWS: u64 = 10_000;
/// The cells of a page share this, so the fewer are asked for, the longer each may be.
const PAGE_BYTES: usize = 16 << 20;
const MIN_CELL_BYTES: usize = 100;

#[derive(Serialize)]
struct Page {
    columns: Vec<ColumnInfo>,
    /// For each column, its values.
    values: Vec<Vec<Option<String>>>,
    /// Whether rows follow these.
    more: bool,
}

pub async fn page(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let ticket = from_json("ticket", &body)?;
    blocking(move || read_page(&console.engine, &caller, ticket).map(|page| reply::json(&page)))
        .await?
}

fn read_page(engine: &Engine, caller: &Caller, ticket: Ticket) -> Result<Page> {
    let limit = ticket.limit.unwrap_or(u64::MAX).min(MAX_PAGE_ROWS);
    let Reading { schema, batches, .. } = read(engine, caller, ticket, limit + 1)?;
    let columns = schema.fields().iter().map(|field| ColumnInfo {
        name: field.name().clone(),
        r#type: type_name(field.data_type()),
        role: None,
    });
    let values = vec![Vec::new(); columns.len()];
    let mut page = Page { columns: columns.collect(), values, more: false };
    let mut room = limit as usize;
    let cell_bytes = (PAGE_BYTES / (room * page.columns.len()).max(1)).max(MIN_CELL_BYTES);
    for batch in batches {
        let batch = batch?;
        let rows = batch.num_rows().min(room);
        page.more |= rows < batch.num_rows();
        room -= rows;
        for (values, column) in page.values.iter_mut().zip(batch.slice(0, rows).columns()) {
            let cells = to_strings(column.as_ref())?;
            values.extend(cells.iter().map(|cell| Some(hint::shorten(cell?, cell_bytes))));
        }
    }
    Ok(page)
}

pub async fn profile(State(console): Shared, Extension(caller): Who, body: Bytes) -> Reply {
    let ticket = from_json("ticket", &body)?;
    let profiles = blocking(move || {
        let reading = read(&console.engine, &caller, ticket, MAX_PROFILE_ROWS)?;
        profile::of_columns(&reading.schema, reading.batches)
    });
    reply::json(&profiles.await?)
}

fn read(engine: &Engine, caller: &Caller, ticket: Ticket, limit: u64) -> Result<Reading> {
    engine.read(caller, &Read::new(Ticket { limit: Some(limit), ..ticket })?)
}
