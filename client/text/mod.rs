//! Values as text, in one spelling that reads back exactly.
//!
//! | type | text |
//! |---|---|
//! | float | the shortest that reads back: `1.5`, `3.0`, `-0.0`, `NaN`, `inf` |
//! | decimal | all its digits: `12.50` |
//! | date, time | `2026-01-31`, `10:00:00.000` |
//! | timestamp | `2026-01-31 10:00:00.000000`; a zoned one is in UTC and ends in `Z` |
//! | duration | a count of its unit |
//! | binary | `\x` and hex digits |
//! | list, struct, map | JSON |

mod cells;
pub mod csv;
pub(crate) mod json;
mod parse;

pub mod time;

pub use cells::{Cells, to_strings, value_text};
pub use parse::{Unreadable, parse};
