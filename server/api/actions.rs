//! Flight actions: JSON in, JSON out.

use std::sync::Arc;

use arrow_flight::ActionType;
use futures::{StreamExt, TryStreamExt, stream};
use tabledock::{
    Result, bail, hint,
    protocol::{self, Action, from_json, to_json},
};

use super::{Replies, blocking, events};
use crate::engine::{Caller, Engine};

const SUBSCRIBE: &str = "subscribe";

/// A name, how to call it, and its help.
struct Door {
    name: &'static str,
    call: fn(&Arc<Engine>, &Caller, &[u8]) -> Result<String>,
    help: &'static str,
}

macro_rules! door {
    ($body:ident, $method:ident, $help:literal) => {
        Door {
            name: protocol::$body::NAME,
            call: |engine, caller, body| {
                to_json(&engine.$method(caller, from_json(protocol::$body::NAME, body)?)?)
            },
            help: $help,
        }
    };
}

const DOORS: &[Door] = &[
    door!(
        Describe,
        describe,
        r#"{"table"}: its kind, format, columns, roles, version, rows, bytes, notes and data files"#
    ),
    door!(DropTable, drop_table, r#"{"table"}: removes a dataset or resultset"#),
    door!(
        CreateResultset,
        create_resultset,
        r#"{"resultset", "columns": [{"name", "type"}], "key", "created", "updated"}: makes an empty resultset"#
    ),
    door!(
        AlterResultset,
        alter_resultset,
        r#"{"resultset", "drop": [name], "rename": {old: new}, "retype": {name: type}, "add": [{"name", "type"}], "key", "created", "updated"}: changes columns and roles"#
    ),
    door!(SetNotes, set_notes, r#"{"table", "notes"}: sets a table's notes"#),
    door!(
        Execute,
        execute,
        r#"{"sql", "collection"}: runs INSERT, UPDATE and DELETE on one SQLite-backed table, as one commit"#
    ),
    door!(
        SetProcedure,
        set_procedure,
        r#"{"collection", "name", "sql"}: stores a script for pre-actions; null removes it"#
    ),
    door!(
        ResultFiles,
        result_files,
        r#"{"run"}: the files that were saved with this add_to_result"#
    ),
    door!(
        CommitParts,
        commit_parts,
        r#"a save request and "parts": applies those staged parts, in order, as one commit"#
    ),
    door!(AbortParts, abort_parts, r#"{"parts"}: discards staged parts; it never undoes a commit"#),
    door!(
        CreateToken,
        create_token,
        r#"{"name", "grants": {collection or "*": "read", "write" or "admin"}}: makes a token"#
    ),
    door!(RevokeToken, revoke_token, r#"{"name"}: ends a token, and the streams that use it"#),
    door!(ListTokens, list_tokens, "{}: the tokens' names and grants"),
    door!(Backup, backup, r#"{"to"}: copies all data into a new folder on the daemon's machine"#),
];

pub fn list() -> impl Iterator<Item = ActionType> {
    let subscribe = (
        SUBSCRIBE,
        r#"{"tables", "types", "cursor", "ignore_origin"}, all optional: streams events as JSON"#,
    );
    let all = DOORS.iter().map(|door| (door.name, door.help)).chain([subscribe]);
    all.map(|(name, help)| ActionType { r#type: name.to_owned(), description: help.to_owned() })
}

/// Runs any action but `subscribe`. It blocks.
pub fn call(engine: &Arc<Engine>, caller: &Caller, name: &str, body: &[u8]) -> Result<String> {
    match DOORS.iter().find(|door| door.name == name) {
        Some(door) => (door.call)(engine, caller, body),
        None => bail!(
            Invalid,
            "there is no action {name:?}: use one of {}",
            hint::list(list().map(|action| action.r#type))
        ),
    }
}

pub async fn run(
    engine: Arc<Engine>,
    caller: Caller,
    action: arrow_flight::Action,
) -> Result<Replies<arrow_flight::Result>> {
    let body = if action.body.is_empty() { "{}".into() } else { action.body };
    let replies = if action.r#type == SUBSCRIBE {
        let events = events::subscribe(&engine, &caller, from_json(SUBSCRIBE, &body)?).await?;
        events.map(|event| to_json(&event?)).boxed()
    } else {
        stream::iter([Ok(blocking(move || call(&engine, &caller, &action.r#type, &body)).await?)])
            .boxed()
    };
    Ok(replies.map_ok(arrow_flight::Result::new).err_into().boxed())
}
