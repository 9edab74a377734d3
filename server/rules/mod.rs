//! What Tabledock does with rows, as pure functions over Arrow: no I/O, clock or async.

pub mod align;
pub mod alter;
pub mod coalesce;
pub mod compare;
pub mod convert;
pub mod definition;
pub mod file_name;
pub mod fit;
pub mod key;
pub mod marketing;
pub mod modes;
pub mod parallel;
pub mod plain;
pub mod profile;
pub mod request;
pub mod run;
pub mod sample;
pub mod schema_match;
pub mod selection;
pub mod storable;
pub mod tokens;

use arrow::array::RecordBatch;
use tabledock::Result;

/// Rows, a batch at a time.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
