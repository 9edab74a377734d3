//! Tokens and what they allow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// Each level includes those before it.
    #[derive(PartialOrd, Ord)]
    Level {
        /// Read rows, listings and events
        Read = "read",
        /// Also save rows, and make tables
        Write = "write",
        /// Also drop and alter tables, and set procedures
        Admin = "admin",
    }
}

/// Stands for every collection in [`Grants`], and for the daemon as a whole.
pub const EVERYTHING: &str = "*";

/// A level for each collection.
pub type Grants = BTreeMap<String, Level>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    pub grants: Grants,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NewToken {
    pub name: String,
    pub grants: Grants,
    /// The secret. The daemon keeps only its hash.
    pub token: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListTokens {}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TokenInfo {
    pub name: String,
    pub grants: Grants,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TokenList {
    pub tokens: Vec<TokenInfo>,
}
