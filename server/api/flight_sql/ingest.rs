//! Bulk ingest as a save. A client that fails cancels its stream, so a true end vouches for the rows.

use std::pin::pin;

use arrow_flight::{
    FlightData,
    sql::{CommandStatementIngest, TableExistsOption, TableNotExistOption},
};
use futures::TryStreamExt;
use tabledock::{
    ErrorKind, Result, bail,
    protocol::{Counts, Kind, Mode, SaveRequest, TableName, from_json},
};
use tonic::Streaming;

use super::{Call, SAVE_HEADER, refuse_transaction};
use crate::{
    api::{blocking, put},
    rules::request::Save,
};

/// An ingest names its own table, and has no way to return a staged part's id.
const NOT_FOR_INGEST: [&str; 5] = ["dataset", "resultset", "file", "commit_on_close", "stage"];

/// Returns how many of the incoming rows took effect.
pub async fn ingest(
    call: Call,
    command: CommandStatementIngest,
    first: FlightData,
    messages: Streaming<FlightData>,
) -> Result<u64> {
    let (engine, caller) = (call.engine.clone(), call.caller.clone());
    let save = Save::new(blocking(move || request(&call, &command)).await?)?;
    let deletes = save.mode == Mode::Delete;
    let mut receipts = pin!(put::receipts(engine, caller, save, first, messages));
    let Counts { inserted, updated, unchanged, deleted, .. } =
        receipts.try_next().await?.map(|receipt| receipt.counts).unwrap_or_default();
    Ok(if deletes { deleted } else { inserted + updated + unchanged })
}

fn request(call: &Call, command: &CommandStatementIngest) -> Result<SaveRequest> {
    let (name, mut request) = (target(call, command)?, asked_for(call, command)?);
    let stored = match call.engine.info(&call.caller, &name) {
        Err(error) if error.kind == ErrorKind::NotFound => None,
        found => Some(found?.0.kind),
    };
    let options = command.table_definition_options.unwrap_or_default();
    let (for_dataset, for_resultset) = match options.if_exists() {
        TableExistsOption::Append => (Mode::Append, Mode::Insert),
        TableExistsOption::Replace => (Mode::Replace, Mode::Replace),
        _ if stored.is_some() => bail!(
            AlreadyExists,
            "{name} exists already: ingest with the mode append, create_append or replace"
        ),
        _ => (Mode::Create, Mode::Insert),
    };
    if options.if_not_exist() == TableNotExistOption::Fail {
        request.must_exist = Some(true);
    }
    request.commit_on_close = request.rows.is_none().then_some(true);
    let has_roles = request.key.is_some() || request.created.is_some() || request.updated.is_some();
    let has_resultset_mode =
        !matches!(request.mode, None | Some(Mode::Create | Mode::Append | Mode::Replace));
    if stored == Some(Kind::Resultset) || has_roles || has_resultset_mode {
        request.resultset = Some(name);
        request.mode.get_or_insert(for_resultset);
    } else {
        request.dataset = Some(name);
        // To these clients a replace is a drop and a create, so the columns may change.
        if *request.mode.get_or_insert(for_dataset) == Mode::Replace {
            request.enforce_schema.get_or_insert(false);
        }
    }
    Ok(request)
}

fn target(call: &Call, command: &CommandStatementIngest) -> Result<TableName> {
    refuse_transaction(&command.transaction_id)?;
    if command.temporary {
        bail!(Invalid, "there are no temporary tables: ingest into a table, and drop it later");
    }
    if !command.catalog().is_empty() {
        bail!(
            Invalid,
            "there is no catalog {:?}: name the collection as the schema",
            command.catalog()
        );
    }
    let collection = command.schema.as_deref().filter(|schema| !schema.is_empty());
    TableName::new(collection.unwrap_or(&call.collection), &command.table)
}

/// The part of the request that the client spells out, in the ingest's options or in a header.
fn asked_for(call: &Call, command: &CommandStatementIngest) -> Result<SaveRequest> {
    if let Some(unknown) = command.options.keys().find(|key| *key != SAVE_HEADER) {
        bail!(
            Invalid,
            "an ingest has no option {unknown:?}: put a save's keys in {SAVE_HEADER}, as JSON"
        );
    }
    let Some(json) = command.options.get(SAVE_HEADER).or(call.save.as_ref()) else {
        return Ok(SaveRequest::default());
    };
    let keys: serde_json::Map<String, serde_json::Value> = from_json(SAVE_HEADER, json.as_bytes())?;
    if let Some(key) = NOT_FOR_INGEST.iter().find(|key| keys.contains_key(**key)) {
        bail!(
            Invalid,
            "{SAVE_HEADER}: {key} doesn't apply to an ingest, which names its table and commits at its end"
        );
    }
    from_json(SAVE_HEADER, json.as_bytes())
}
