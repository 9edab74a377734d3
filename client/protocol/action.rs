//! Flight actions. Each takes one JSON object and returns one.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_with::{rust::double_option, skip_serializing_none};

use super::{
    ColumnType, Compression, CreateToken, Format, ListTokens, NewToken, Receipt, RevokeToken,
    SaveRequest, TableName, TokenInfo, TokenList, words,
};

/// The body of an action, which knows its name and the type of its reply.
pub trait Action: Serialize + DeserializeOwned {
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! actions {
    ($($name:literal: $body:ty => $reply:ty,)+) => {
        $(impl Action for $body {
            const NAME: &str = $name;
            type Reply = $reply;
        })+
    };
}

actions! {
    "describe": Describe => Description,
    "drop": DropTable => Receipt,
    "create_resultset": CreateResultset => Receipt,
    "alter_resultset": AlterResultset => Receipt,
    "set_notes": SetNotes => Description,
    "execute": Execute => Receipt,
    "set_procedure": SetProcedure => SetProcedure,
    "result_files": ResultFiles => RunFiles,
    "commit": CommitParts => Receipt,
    "abort": AbortParts => Aborted,
    "create_token": CreateToken => NewToken,
    "revoke_token": RevokeToken => TokenInfo,
    "list_tokens": ListTokens => TokenList,
    "backup": Backup => BackupReport,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Describe {
    pub table: TableName,
}

words! {
    Kind {
        Dataset = "dataset",
        Resultset = "resultset",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub table: TableName,
    pub kind: Kind,
    pub format: Format,
    pub compression: Option<Compression>,
    pub columns: Vec<ColumnInfo>,
    pub key: Vec<String>,
    pub created: Option<String>,
    pub updated: Option<String>,
    pub version: u64,
    pub total_rows: u64,
    /// The size of the data files.
    pub bytes: u64,
    /// Known once a save has asked for it.
    pub content_length: Option<u64>,
    pub notes: String,
    /// The time of the last commit.
    pub saved: String,
    /// Absolute paths that hold exactly `version`. Only `describe` fills this.
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnInfo {
    pub name: String,
    pub r#type: String,
    pub role: Option<Role>,
}

words! {
    Role {
        Key = "key",
        Created = "created",
        Updated = "updated",
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DropTable {
    pub table: TableName,
    pub origin: Option<String>,
    pub dry_run: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewColumn {
    pub name: String,
    pub r#type: ColumnType,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateResultset {
    pub resultset: TableName,
    pub columns: Vec<NewColumn>,
    pub key: Option<Vec<String>>,
    pub created: Option<String>,
    pub updated: Option<String>,
    pub origin: Option<String>,
    pub dry_run: Option<bool>,
}

/// Its steps run in the order of the fields, so the later ones use the new names.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlterResultset {
    pub resultset: TableName,
    #[serde(default)]
    pub drop: Vec<String>,
    /// Old name to new name.
    #[serde(default)]
    pub rename: IndexMap<String, String>,
    #[serde(default)]
    pub retype: IndexMap<String, ColumnType>,
    #[serde(default)]
    pub add: Vec<NewColumn>,
    /// An empty list removes the key.
    pub key: Option<Vec<String>>,
    /// `Some(None)`, which is `null` in JSON, removes the role.
    #[serde(default, with = "double_option")]
    pub created: Option<Option<String>>,
    #[serde(default, with = "double_option")]
    pub updated: Option<Option<String>>,
    pub if_version: Option<u64>,
    pub origin: Option<String>,
    pub dry_run: Option<bool>,
}

impl AlterResultset {
    /// An alter with no steps yet.
    pub fn of(resultset: TableName) -> Self {
        Self {
            resultset,
            drop: Vec::new(),
            rename: IndexMap::new(),
            retype: IndexMap::new(),
            add: Vec::new(),
            key: None,
            created: None,
            updated: None,
            if_version: None,
            origin: None,
            dry_run: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetNotes {
    pub table: TableName,
    pub notes: String,
}

/// `INSERT`, `UPDATE` and `DELETE` statements that write one table, as one commit.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Execute {
    pub sql: String,
    pub collection: Option<String>,
    pub if_version: Option<u64>,
    pub idempotency_key: Option<String>,
    pub origin: Option<String>,
    pub dry_run: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetProcedure {
    pub collection: Option<String>,
    pub name: String,
    /// `None`, which must be spelled `null` in JSON, removes the procedure.
    #[serde(deserialize_with = "Option::deserialize")]
    pub sql: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultFiles {
    pub run: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunFiles {
    pub run: String,
    /// Absolute paths.
    pub files: Vec<String>,
}

/// A save request with `parts`: it applies those staged parts, in order, as one commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitParts(pub SaveRequest);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbortParts {
    pub parts: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Aborted {
    /// How many of the parts were still there.
    pub aborted: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backup {
    /// An absolute path on the daemon's machine, where nothing is yet.
    pub to: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BackupReport {
    pub to: String,
    pub tables: u64,
    pub files: u64,
    /// Tables that can't be opened. Their files were copied as they are.
    pub damaged: Vec<TableName>,
}
