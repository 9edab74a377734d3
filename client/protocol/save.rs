//! What a writer sends with `DoPut`, and the receipt that it gets.

use std::{collections::BTreeMap, ops::AddAssign};

use arrow::datatypes::{Field, Schema};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{TableName, is_default, words};

words! {
    Mode {
        /// Make a dataset or file that must not exist yet
        Create = "create",
        /// Add rows to the end of a dataset
        Append = "append",
        /// Swap all stored rows for the incoming ones
        Replace = "replace",
        /// Add rows whose key is new, and ignore the rest
        Insert = "insert",
        /// Update rows whose key is stored, and ignore the rest
        Update = "update",
        /// Insert or update
        Upsert = "upsert",
        /// Delete the rows with the incoming keys
        Delete = "delete",
        /// Delete all rows but those with the incoming keys
        Except = "except",
        /// Insert, update and delete, until the resultset equals the incoming rows
        Sync = "sync",
    }
}

impl Mode {
    /// Whether the mode needs all rows at once, because it speaks of the whole table.
    pub fn is_whole_table(self) -> bool {
        matches!(self, Self::Create | Self::Replace | Self::Except | Self::Sync)
    }

    /// Whether the mode can add rows, and so can make a missing table.
    pub fn adds_rows(self) -> bool {
        !matches!(self, Self::Update | Self::Delete | Self::Except)
    }

    /// Whether the mode reads the key and passes over other columns.
    pub fn reads_only_key(self) -> bool {
        matches!(self, Self::Delete | Self::Except)
    }
}

words! {
    #[derive(Default)]
    Format {
        #[default]
        Parquet = "parquet",
        Csv = "csv",
        Sqlite = "sqlite",
    }
}

words! {
    #[derive(Default)]
    Compression {
        #[default]
        Zstd = "zstd",
        Snappy = "snappy",
        None = "none",
    }
}

words! {
    /// Which row to keep when a key comes twice in one commit.
    OnDuplicate {
        First = "first",
        Last = "last",
    }
}

/// Values for the `${NAME}`s in a file's name: text, numbers or booleans.
pub type Variables = BTreeMap<String, serde_json::Value>;

/// The command of a `DoPut` descriptor. `docs/protocol.md` explains each key.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SaveRequest {
    pub dataset: Option<TableName>,
    pub resultset: Option<TableName>,
    pub file: Option<String>,
    pub mode: Option<Mode>,

    /// Commit when the stream ends with exactly this many rows.
    pub rows: Option<u64>,
    /// Commit when the stream ends, even if the writer's source failed half way.
    pub commit_on_close: Option<bool>,

    /// Save only these incoming columns.
    pub columns: Option<Vec<String>>,
    /// Stored column to incoming column. Only these are saved.
    pub mapping: Option<IndexMap<String, String>>,
    pub allow_empty: Option<bool>,
    pub dry_run: Option<bool>,
    /// The writing flow's name, carried in events.
    pub origin: Option<String>,

    // Datasets and resultsets
    pub enforce_schema: Option<bool>,
    pub must_exist: Option<bool>,
    pub if_version: Option<u64>,
    pub idempotency_key: Option<String>,
    pub pre_actions: Option<Vec<PreAction>>,
    /// Store the rows as an invisible part, for [`super::CommitParts`].
    pub stage: Option<bool>,
    /// Only in [`super::CommitParts`].
    pub parts: Option<Vec<String>>,

    // Datasets
    pub format: Option<Format>,
    pub compression: Option<Compression>,
    pub content_length: Option<bool>,

    // Resultsets
    pub key: Option<Vec<String>>,
    pub created: Option<String>,
    pub updated: Option<String>,
    pub on_duplicate: Option<OnDuplicate>,
    pub only_changed: Option<bool>,

    // Files
    pub variables: Option<Variables>,
    pub copy: Option<u32>,
    pub include_copy_number: Option<bool>,
    pub create_parent_folders: Option<bool>,
    pub wait_for_first_row: Option<bool>,
    pub add_to_result: Option<String>,
}

impl SaveRequest {
    pub fn dataset(name: TableName, mode: Mode) -> Self {
        Self { dataset: Some(name), mode: Some(mode), ..Self::default() }
    }

    pub fn resultset(name: TableName, mode: Mode) -> Self {
        Self { resultset: Some(name), mode: Some(mode), ..Self::default() }
    }

    pub fn file(path: impl Into<String>) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    /// The table whose stored types the incoming columns must take, if it exists.
    pub fn typed_by(&self) -> Option<&TableName> {
        let takes_new_schema = match self.mode {
            None | Some(Mode::Create) => true,
            Some(Mode::Replace) => self.dataset.is_some() && self.enforce_schema == Some(false),
            Some(_) => false,
        };
        self.dataset.as_ref().or(self.resultset.as_ref()).filter(|_| !takes_new_schema)
    }

    /// The `stored` columns that this save writes, under their incoming names.
    pub fn incoming_types(&self, stored: &Schema) -> Schema {
        let fields = stored.fields().iter().filter_map(|field| {
            Some(Field::clone(field).with_name(self.incoming_name(field.name())?))
        });
        Schema::new(fields.collect::<Vec<_>>())
    }

    fn incoming_name<'a>(&'a self, stored: &'a String) -> Option<&'a String> {
        let is_stored = |name: &String| name.eq_ignore_ascii_case(stored);
        match (&self.mapping, &self.columns) {
            (Some(mapping), _) => {
                mapping.iter().find(|(to, _)| is_stored(to)).map(|(_, from)| from)
            }
            (None, Some(columns)) => columns.iter().any(is_stored).then_some(stored),
            (None, None) => Some(stored),
        }
    }
}

/// SQL that runs before a save or a read: `sql` or the name of a stored `procedure`.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreAction {
    pub sql: Option<String>,
    pub procedure: Option<String>,
    /// Turn its failure into a warning.
    pub ignore_error: Option<bool>,
    pub enabled: Option<bool>,
}

/// The `app_metadata` of a message that vouches for the rows since the last commit.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommitMessage {
    pub commit: bool,
    /// How many rows this commit must hold.
    pub rows: Option<u64>,
    pub idempotency_key: Option<String>,
}

/// What one commit did.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// The table's name, or the file's path under `files/`.
    pub table: String,
    pub version: u64,
    pub created: bool,
    /// Whether the data differs afterwards, created and updated columns aside.
    pub changed: bool,
    /// Whether this repeats the receipt of an earlier commit with the same idempotency key.
    pub replayed: bool,
    #[serde(flatten)]
    pub counts: Counts,
    pub total_rows: u64,
    pub warnings: Vec<String>,
    /// Tokens in the whole dataset.
    pub content_length: Option<u64>,
    /// The absolute paths of written files.
    pub files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// The ID of a staged part. Of the rest, only `received` is then set.
    pub part: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub received: u64,
    pub inserted: u64,
    /// Matched rows whose data differs.
    pub updated: u64,
    /// Matched rows whose data doesn't.
    pub unchanged: u64,
    pub ignored: u64,
    pub deleted: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.received += other.received;
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.unchanged += other.unchanged;
        self.ignored += other.ignored;
        self.deleted += other.deleted;
    }
}
