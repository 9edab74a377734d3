//! Requests, receipts, tickets and events, as both the client and the daemon see them.
//!
//! Each is one JSON object on the wire. Requests refuse unknown keys; replies tolerate them.

mod access;
mod action;
mod event;
mod name;
mod save;
mod ticket;
mod types;

pub use access::*;
pub use action::*;
pub use event::*;
pub use name::*;
pub use save::*;
pub use ticket::*;
pub use types::*;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, error};

/// Where the daemon listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8815";

/// Reads a JSON object. `what` names it in the error.
pub fn from_json<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    // serde would also fill a struct from an array, by position.
    if json.trim_ascii_start().first() != Some(&b'{') {
        return Err(error!(Invalid, "{what} must be one JSON object"));
    }
    let mut text = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut text)
        .map_err(|cause| error!(Invalid, "bad {what}: {cause}"))?;
    text.end().map(|()| value).map_err(|cause| error!(Invalid, "bad {what}: {cause}"))
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| error!(Internal, "can't write JSON: {cause}"))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An enum whose variants are fixed words, in JSON, in messages and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        $(#[$meta])*
        pub enum $name {
            $(
                $(#[$doc])*
                #[serde(rename = $word)]
                #[cfg_attr(feature = "cli", value(name = $word))]
                $variant,
            )+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => $crate::bail!(Invalid, "{word:?} is not one of {}", [$($word),+].join(", ")),
                }
            }
        }
    };
}
pub(crate) use words;
