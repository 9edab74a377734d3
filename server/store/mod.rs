//! Everything that knows the disk. `docs/architecture.md` shows the data folder.

pub mod backup;
pub mod catalog;
pub mod certificate;
pub mod contents;
mod csv;
pub mod disk;
pub mod files;
pub mod folder;
mod ipc;
pub mod janitor;
pub mod journal;
mod manifest;
mod parquet;
pub mod part;
pub mod parts;
pub mod payload;
pub mod recovery;
pub mod reserve;
pub mod rows;
pub mod scratch;
pub mod sorted;
pub mod sorter;
pub mod spool;
pub mod sqlite;
pub mod staged;
