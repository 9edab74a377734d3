//! What belongs to no one table: which folder each table has, procedures, tokens and runs' files.

use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};
use tabledock::{
    Result,
    protocol::{TableName, TokenInfo, from_json, to_json},
};

use super::sqlite;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS daemon (identity INTEGER, starts INTEGER NOT NULL, seeded INTEGER NOT NULL);
        INSERT INTO daemon SELECT NULL, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM daemon);
    UPDATE daemon SET identity = abs(random() % 4294967296) WHERE identity IS NULL;
    CREATE TABLE IF NOT EXISTS tables (name TEXT COLLATE NOCASE PRIMARY KEY, folder TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS procedures (
        collection TEXT COLLATE NOCASE, name TEXT COLLATE NOCASE, sql TEXT NOT NULL, PRIMARY KEY (collection, name)
    );
    CREATE TABLE IF NOT EXISTS tokens (hash TEXT PRIMARY KEY, info TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS result_files (run TEXT, path TEXT, PRIMARY KEY (run, path)) WITHOUT ROWID;
";

pub struct Catalog {
    connection: Mutex<Connection>,
}

/// One start of the daemon on one data folder.
pub struct Start {
    /// Tells this data folder's cursors from another's.
    pub identity: u32,
    /// 1 for the first start.
    pub number: u64,
    /// Whether the sample dataset has ever been made.
    pub seeded: bool,
}

impl Catalog {
    pub fn open(path: &Path) -> Result<(Self, Start)> {
        let connection = sqlite::open_for_writing(path, true)?;
        connection.execute_batch(&format!(
            "BEGIN; {SCHEMA} UPDATE daemon SET starts = starts + 1; COMMIT"
        ))?;
        let start =
            connection.query_row("SELECT identity, starts, seeded FROM daemon", [], |row| {
                Ok(Start {
                    identity: row.get(0)?,
                    number: row.get::<_, i64>(1)? as u64,
                    seeded: row.get(2)?,
                })
            })?;
        Ok((Self { connection: connection.into() }, start))
    }

    pub fn mark_seeded(&self) -> Result<()> {
        self.write("UPDATE daemon SET seeded = 1", params![])
    }

    /// Each table that ever had a commit, and the name of its folder.
    pub fn tables(&self) -> Result<Vec<(TableName, String)>> {
        let connection = self.connection.lock();
        let mut select = connection.prepare("SELECT name, folder FROM tables")?;
        select
            .query_and_then([], |row| Ok((row.get::<_, String>(0)?.parse()?, row.get(1)?)))?
            .collect()
    }

    pub fn add_table(&self, name: &TableName, folder: &str) -> Result<()> {
        // A row may be left from an attempt whose fsync failed.
        self.write("INSERT OR REPLACE INTO tables VALUES (?, ?)", params![name.to_string(), folder])
    }

    pub fn procedure(&self, collection: &str, name: &str) -> Result<Option<String>> {
        let sql = "SELECT sql FROM procedures WHERE collection = ? AND name = ?";
        Ok(self
            .connection
            .lock()
            .query_row(sql, [collection, name], |row| row.get(0))
            .optional()?)
    }

    pub fn procedures(&self, collection: &str) -> Result<Vec<String>> {
        self.texts("SELECT name FROM procedures WHERE collection = ?", collection)
    }

    pub fn set_procedure(&self, collection: &str, name: &str, sql: Option<&str>) -> Result<()> {
        match sql {
            Some(sql) => self.write(
                "INSERT OR REPLACE INTO procedures VALUES (?, ?, ?)",
                params![collection, name, sql],
            ),
            None => self.write(
                "DELETE FROM procedures WHERE collection = ? AND name = ?",
                params![collection, name],
            ),
        }
    }

    /// Each token, with the hash of its secret.
    pub fn tokens(&self) -> Result<Vec<(String, TokenInfo)>> {
        let connection = self.connection.lock();
        let mut select = connection.prepare("SELECT hash, info FROM tokens")?;
        select
            .query_and_then([], |row| {
                Ok((row.get(0)?, from_json("stored token", row.get::<_, String>(1)?.as_bytes())?))
            })?
            .collect()
    }

    pub fn add_token(&self, hash: &str, info: &TokenInfo) -> Result<()> {
        self.write("INSERT INTO tokens VALUES (?, ?)", params![hash, to_json(info)?])
    }

    pub fn remove_token(&self, hash: &str) -> Result<()> {
        self.write("DELETE FROM tokens WHERE hash = ?", params![hash])
    }

    /// Returns the copy's tables. Each restore of it draws an identity of its own, so that no cursor
    /// points into commits that were lost.
    pub fn copy_to(&self, path: &Path) -> Result<Vec<(TableName, String)>> {
        super::backup::copy_database(&self.connection.lock(), path)?;
        let (copy, _) = Self::open(path)?;
        copy.write("UPDATE daemon SET identity = NULL", params![])?;
        copy.tables()
    }

    pub fn add_result_file(&self, run: &str, path: &str) -> Result<()> {
        self.write("INSERT OR IGNORE INTO result_files VALUES (?, ?)", params![run, path])
    }

    /// Paths under `files/`.
    pub fn result_files(&self, run: &str) -> Result<Vec<String>> {
        self.texts("SELECT path FROM result_files WHERE run = ? ORDER BY path", run)
    }

    fn write(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.connection.lock().execute(sql, parameters)?;
        Ok(())
    }

    fn texts(&self, sql: &str, parameter: &str) -> Result<Vec<String>> {
        let connection = self.connection.lock();
        let mut select = connection.prepare(sql)?;
        Ok(select.query_map([parameter], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
