//! Names of tables.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, bail, hint};

pub const DEFAULT_COLLECTION: &str = "default";

/// The longest name of a collection, table or column, in bytes.
pub const MAX_NAME_BYTES: usize = 1024;

/// `collection/name`. It keeps its spelling, and equals any name that differs only in ASCII case.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TableName {
    collection: String,
    name: String,
}

impl TableName {
    pub fn new(collection: &str, name: &str) -> Result<Self> {
        check_name("collection", collection)?;
        check_name("table", name)?;
        Ok(Self { collection: collection.to_owned(), name: name.to_owned() })
    }

    pub fn collection(&self) -> &str {
        &self.collection
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_in(&self, collection: &str) -> bool {
        self.collection.eq_ignore_ascii_case(collection)
    }

    /// The one spelling that all equal names share.
    pub fn folded(&self) -> String {
        self.to_string().to_ascii_lowercase()
    }
}

/// Checks one half of a table's name, or a procedure's name. `what` says which.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        let name = hint::shorten(name, 60);
        bail!(Exhausted, "the {what} name {name:?} is over the limit of {MAX_NAME_BYTES} bytes");
    }
    if name.trim().is_empty() {
        bail!(Invalid, "a {what} name can't be empty");
    }
    if name == "*" {
        bail!(Invalid, "a {what} can't be named \"*\", which means all in a subscription");
    }
    if name.contains(|c: char| c == '/' || c.is_control()) {
        bail!(Invalid, "the {what} name {name:?} can't hold \"/\" or a control character");
    }
    Ok(())
}

impl PartialEq for TableName {
    fn eq(&self, other: &Self) -> bool {
        self.is_in(&other.collection) && self.name.eq_ignore_ascii_case(&other.name)
    }
}

impl Eq for TableName {}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (collection, name) = text.split_once('/').unwrap_or((DEFAULT_COLLECTION, text));
        Self::new(collection, name)
    }
}

impl TryFrom<String> for TableName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<TableName> for String {
    fn from(name: TableName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.collection, self.name)
    }
}
