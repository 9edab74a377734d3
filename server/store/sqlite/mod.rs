//! A table's plain SQLite file, and how the daemon opens any SQLite file.

mod layout;
mod reader;
pub mod values;
mod writer;

use std::{path::Path, time::Duration};

pub use reader::Reader;
use rusqlite::{Connection, OpenFlags};
use tabledock::{Error, Result, error};
pub use writer::{create, update};

/// Opens a file in WAL mode whose commits are synced.
pub fn open(path: &Path, create: bool) -> Result<Connection> {
    let connect = || {
        let connection = connect(path, create)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216")?;
        Ok(connection)
    };
    connect().or_else(|cause: rusqlite::Error| match super::reserve::release_if_full() {
        true => connect().map_err(|_| error!(DiskFull, "the disk is full")),
        false => Err(Error::from(cause).within(path.display())),
    })
}

/// Like [`open`], for a writer. SQLite syncs the folder of a new WAL too, but ignores a failure.
pub fn open_for_writing(path: &Path, create: bool) -> Result<Connection> {
    let connection = open(path, create)?;
    connection.execute_batch("PRAGMA user_version")?;
    super::disk::sync_parent(path).map(|()| connection)
}

fn connect(path: &Path, create: bool) -> rusqlite::Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, create);
    let connection = Connection::open_with_flags(path, flags)?;
    // The last connection to close holds a lock while it checkpoints.
    connection.busy_timeout(Duration::from_secs(120))?;
    Ok(connection)
}

/// A name as SQL text.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
