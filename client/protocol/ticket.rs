//! What a reader sends with `DoGet`.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{PreAction, TableName, Variables, words};

/// Schema metadata of a read: the version that it shows.
pub const VERSION_KEY: &str = "tabledock.version";
/// Schema metadata of a read: the cursor from which a subscription continues it.
pub const CURSOR_KEY: &str = "tabledock.cursor";
/// Schema metadata of a read: a JSON list of warnings, if there are any.
pub const WARNINGS_KEY: &str = "tabledock.warnings";
/// The column of a `changes_since` read that says `insert`, `update` or `delete`.
pub const CHANGE_COLUMN: &str = "_change";

/// Names exactly one of `table`, `file` and `sql`. `docs/protocol.md` explains each key.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ticket {
    pub table: Option<TableName>,
    pub file: Option<String>,
    pub sql: Option<String>,
    pub columns: Option<Vec<String>>,
    pub limit: Option<u64>,

    // Tables
    pub changes_since: Option<u64>,
    pub sample: Option<Sample>,
    /// How many rows to skip.
    pub offset: Option<u64>,
    /// The present version, or one that `GetFlightInfo` pinned.
    pub version: Option<u64>,

    // Tables and SQL
    pub pre_actions: Option<Vec<PreAction>>,
    /// Carried in the events of the pre-actions.
    pub origin: Option<String>,

    // SQL
    pub collection: Option<String>,

    // Files
    pub variables: Option<Variables>,
    pub include_copy_number: Option<bool>,
    /// Read this one copy.
    pub copy: Option<u32>,
    /// Read copies 0 to `copies - 1`, in order.
    pub copies: Option<u32>,
}

impl Ticket {
    pub fn table(name: TableName) -> Self {
        Self { table: Some(name), ..Self::default() }
    }

    pub fn file(path: impl Into<String>) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    pub fn sql(collection: impl Into<String>, sql: impl Into<String>) -> Self {
        Self { sql: Some(sql.into()), collection: Some(collection.into()), ..Self::default() }
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    pub method: SampleMethod,
    pub rows: u64,
    /// With one seed, one version always gives the same random sample.
    pub seed: Option<u64>,
    /// How long to wait before looking at the table.
    pub wait_seconds: f64,
}

impl Default for Sample {
    fn default() -> Self {
        Self { method: SampleMethod::Top, rows: 100, seed: None, wait_seconds: 0.0 }
    }
}

words! {
    SampleMethod {
        /// The first rows
        Top = "top",
        /// Uniform over all rows, without repeats
        Random = "random",
    }
}
