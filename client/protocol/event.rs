//! Subscriptions and events, as JSON and as the messages of `proto/`.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::words;
use crate::{Error, Result};

/// The code generated from `proto/`.
pub mod proto {
    tonic::include_proto!("tabledock.v1");

    /// For gRPC reflection.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

words! {
    EventType {
        /// Every commit to a resultset
        ResultsetSaved = "resultset_saved",
        /// A commit after which a resultset's data differs
        ResultsetChanged = "resultset_changed",
        /// Every commit to a dataset
        DatasetSaved = "dataset_saved",
        TableDropped = "table_dropped",
        /// Carries only a fresh cursor
        Heartbeat = "heartbeat",
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubscribeRequest {
    /// `collection/name`, `collection/*` or `*`. Empty means all.
    pub tables: Vec<String>,
    /// Empty means all.
    pub types: Vec<EventType>,
    /// Resume after this event or read. Without it, start now.
    pub cursor: Option<String>,
    pub ignore_origin: Option<String>,
}

/// In a heartbeat, only `time` and `cursor` are set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub r#type: EventType,
    pub table: String,
    pub version: u64,
    /// The save's mode, or `alter`, `sql` or `drop`.
    pub mode: String,
    pub origin: String,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// RFC 3339, in UTC.
    pub time: String,
    pub cursor: String,
}

impl Event {
    pub fn heartbeat(cursor: String) -> Self {
        Self {
            r#type: EventType::Heartbeat,
            table: String::new(),
            version: 0,
            mode: String::new(),
            origin: String::new(),
            inserted: 0,
            updated: 0,
            deleted: 0,
            time: time_text(Utc::now()),
            cursor,
        }
    }
}

/// How the protocol spells a time.
pub fn time_text(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

impl From<SubscribeRequest> for proto::SubscribeRequest {
    fn from(request: SubscribeRequest) -> Self {
        Self {
            tables: request.tables,
            types: request.types.iter().map(EventType::to_string).collect(),
            cursor: request.cursor.unwrap_or_default(),
            ignore_origin: request.ignore_origin.unwrap_or_default(),
        }
    }
}

impl TryFrom<proto::SubscribeRequest> for SubscribeRequest {
    type Error = Error;

    fn try_from(request: proto::SubscribeRequest) -> Result<Self> {
        Ok(Self {
            tables: request.tables,
            types: request.types.iter().map(|word| word.parse()).collect::<Result<_>>()?,
            cursor: Some(request.cursor).filter(|cursor| !cursor.is_empty()),
            ignore_origin: Some(request.ignore_origin).filter(|origin| !origin.is_empty()),
        })
    }
}

impl From<Event> for proto::Event {
    fn from(event: Event) -> Self {
        Self {
            r#type: event.r#type.to_string(),
            table: event.table,
            version: event.version,
            mode: event.mode,
            origin: event.origin,
            inserted: event.inserted,
            updated: event.updated,
            deleted: event.deleted,
            time: event.time,
            cursor: event.cursor,
        }
    }
}

impl From<proto::Event> for Event {
    /// A type from a newer daemon becomes a heartbeat, so that its cursor still counts.
    fn from(event: proto::Event) -> Self {
        let proto::Event { table, version, mode, origin, inserted, updated, deleted, .. } = event;
        let r#type = event.r#type.parse().unwrap_or(EventType::Heartbeat);
        let (time, cursor) = (event.time, event.cursor);
        Self { r#type, table, version, mode, origin, inserted, updated, deleted, time, cursor }
    }
}
