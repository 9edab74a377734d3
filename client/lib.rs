//! The async client of Tabledock, a daemon that ETL workers save Arrow rows into.
//!
//! ```no_run
//! # async fn example(batch: arrow::array::RecordBatch) -> tabledock::Result<()> {
//! use tabledock::protocol::{Mode, SaveRequest};
//!
//! let client = tabledock::Client::connect("grpc://127.0.0.1:8815").await?;
//! let request = SaveRequest {
//!     key: Some(vec!["id".into()]),
//!     ..SaveRequest::resultset("crm/people".parse()?, Mode::Upsert)
//! };
//! let receipt = client.save_batch(&request, batch).await?;
//! println!("version {}: {} new rows", receipt.version, receipt.counts.inserted);
//! # Ok(())
//! # }
//! ```

mod channel;
mod client;
mod error;
pub mod hint;
#[cfg(feature = "files")]
pub mod input;
#[cfg(feature = "files")]
pub mod output;
pub mod protocol;
mod subscription;
#[cfg(feature = "text")]
#[doc(hidden)]
pub mod task;
#[cfg(feature = "text")]
pub mod text;
pub mod wire;
mod writer;

pub use arrow;
pub use channel::Credentials;
pub use client::{Client, Rows};
pub use error::{Error, ErrorKind, Result};
pub use subscription::Subscription;
pub use writer::Writer;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
