//! A table's journal: the one truth behind its durability, events, changes and retries.
//!
//! It is a SQLite file with a row for each commit. A commit exists once that row is synced.

use std::{
    cell::Cell,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Row, ffi, params};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tabledock::{
    Result, error,
    protocol::{Counts, Format, Kind, Receipt, TableName, to_json},
};

use super::{manifest::Manifest, payload::Payload, sqlite};

pub const FILE_NAME: &str = "journal.sqlite";

/// A journal that stays open for so many appends will probably see many more.
const BUSY_APPENDS: u64 = 32;
/// SQLite starts its WAL again after 1,000 pages.
const WAL_BYTES: u64 = 4 << 20;

const SCHEMA: &str = "
    CREATE TABLE commits (
        version INTEGER PRIMARY KEY,
        sequence INTEGER NOT NULL,
        time INTEGER NOT NULL,
        bytes_so_far INTEGER NOT NULL,
        summary TEXT NOT NULL,
        keys,
        rows
    );
    CREATE TABLE receipts (key TEXT PRIMARY KEY, time INTEGER NOT NULL, replay TEXT NOT NULL) WITHOUT ROWID;
    CREATE INDEX receipts_by_time ON receipts (time);
    CREATE TABLE used_parts (id TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE head (manifest TEXT, trimmed_sequence INTEGER NOT NULL);
    INSERT INTO head VALUES (NULL, 0);
";
const COMMIT_COLUMNS: &str = "version, sequence, time, bytes_so_far, summary";

#[derive(Debug, Clone)]
pub struct Commit {
    pub version: u64,
    /// Its place among the commits of all tables.
    pub sequence: u64,
    pub time: DateTime<Utc>,
    /// What this commit and all before it have added to the journal.
    pub bytes_so_far: u64,
    pub summary: Summary,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub table: TableName,
    /// `None` for a drop.
    pub kind: Option<Kind>,
    pub mode: String,
    pub origin: String,
    pub changed: bool,
    pub counts: Counts,
    pub total_rows: u64,
    pub content_length: Option<u64>,
    /// For the hidden key of the next appended row.
    pub next_number: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A commit with all that it writes.
pub struct Entry {
    pub commit: Commit,
    /// The rows to put, or a dataset's new part.
    pub rows: Payload,
    /// What happened to each key whose data changed.
    pub keys: Payload,
    /// Set for a Parquet or CSV dataset, where a file of rows is a part.
    pub part_format: Option<Format>,
    /// Set if the commit rewrites the table.
    pub manifest: Option<Manifest>,
    /// With its idempotency key.
    pub replay: Option<(String, Replay)>,
    /// The staged parts that it uses up.
    pub parts: Vec<String>,
}

/// What a repeat of an idempotency key is checked against, and answered with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replay {
    /// The mode and row count, in words.
    pub request: String,
    pub receipt: Receipt,
}

pub struct Journal {
    connection: Connection,
    folder: PathBuf,
    appends: Cell<u64>,
}

impl Journal {
    pub fn create(folder: &Path) -> Result<Self> {
        let connection = sqlite::open_for_writing(&folder.join(FILE_NAME), true)?;
        connection.execute_batch(&format!("BEGIN; {SCHEMA} COMMIT"))?;
        Ok(Self { connection, folder: folder.to_owned(), appends: Cell::default() })
    }

    pub fn open_for_writing(folder: &Path) -> Result<Self> {
        Ok(Self {
            connection: sqlite::open_for_writing(&folder.join(FILE_NAME), false)?,
            folder: folder.to_owned(),
            appends: Cell::default(),
        })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            connection: sqlite::open(&folder.join(FILE_NAME), false)?,
            folder: folder.to_owned(),
            appends: Cell::default(),
        })
    }

    /// Commits all entries with one fsync.
    pub fn append<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        if self.appends.replace(self.appends.get() + 1) == BUSY_APPENDS {
            // Only a matter of speed, and a full disk shows again below.
            let _ = self.extend_wal();
        }
        self.transaction(|| entries.into_iter().try_for_each(|entry| self.insert(entry)))
    }

    /// An fsync takes half as long when the file doesn't grow. SQLite reads its WAL only as far as
    /// the checksums hold, so zeros at the end mean nothing to it.
    fn extend_wal(&self) -> io::Result<()> {
        let mut wal =
            File::options().append(true).open(self.folder.join(format!("{FILE_NAME}-wal")))?;
        let missing = WAL_BYTES.saturating_sub(wal.metadata()?.len());
        wal.write_all(&vec![0; missing as usize])
    }

    /// Runs `work` on one state of the journal, and commits what it wrote.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let run = |sql| self.connection.prepare_cached(sql)?.execute([]);
        run("BEGIN")?;
        let result = work().map(|value| run("COMMIT").map(|_| value));
        if !self.connection.is_autocommit() {
            // If this fails, so does the next BEGIN.
            let _ = run("ROLLBACK");
        }
        result?.map_err(|cause| self.settle_doubt(cause))
    }

    /// A commit whose fsync failed may be on disk all the same, and would appear after a crash,
    /// though it was refused and subscribers have moved past it. Another commit overwrites it. If
    /// that fails too, only recovery can tell what is true, so the daemon stops, as PostgreSQL does.
    fn settle_doubt(&self, cause: rusqlite::Error) -> tabledock::Error {
        let never_written = cause.sqlite_error().is_some_and(|error| {
            matches!(error.extended_code.get(), ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE)
        });
        if !never_written
            && let Err(again) = self.connection.execute_batch("PRAGMA user_version = 0")
        {
            tracing::error!(folder = ?self.folder, %cause, %again, "a journal can't be synced: stopping");
            std::process::exit(1);
        }
        cause.into()
    }

    fn insert(&self, entry: &Entry) -> Result<()> {
        let Commit { version, sequence, time, bytes_so_far, summary } = &entry.commit;
        let mut insert =
            self.connection.prepare_cached("INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        let numbers =
            [*version as i64, *sequence as i64, time.timestamp_micros(), *bytes_so_far as i64];
        for (number, parameter) in numbers.into_iter().zip(1..) {
            insert.raw_bind_parameter::<usize, _>(parameter, number)?;
        }
        insert.raw_bind_parameter(5, to_json(summary)?)?;
        entry.keys.bind(&mut insert, 6)?;
        entry.rows.bind(&mut insert, 7)?;
        insert.raw_execute()?;

        if summary.kind.is_none() {
            self.connection
                .execute_batch("DELETE FROM receipts; UPDATE head SET manifest = NULL")?;
        }
        if let Some(manifest) = &entry.manifest {
            self.write_manifest(manifest)?;
        }
        for id in &entry.parts {
            self.connection
                .prepare_cached("INSERT INTO used_parts VALUES (?, ?)")?
                .execute(params![id, time.timestamp_micros()])?;
        }
        if let Some((key, replay)) = &entry.replay {
            let mut insert =
                self.connection.prepare_cached("INSERT INTO receipts VALUES (?, ?, ?)")?;
            insert.execute(params![key, time.timestamp_micros(), to_json(replay)?])?;
        }
        Ok(())
    }

    pub fn has_used_part(&self, id: &str) -> Result<bool> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM used_parts WHERE id = ?")?.exists([id])?)
    }

    pub fn set_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.transaction(|| self.write_manifest(manifest))
    }

    fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.connection.execute("UPDATE head SET manifest = ?", [to_json(manifest)?])?;
        Ok(())
    }

    /// `None` if the table doesn't exist at present.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let json: Option<String> =
            self.connection.query_row("SELECT manifest FROM head", [], |row| row.get(0))?;
        json.as_deref().map(parse).transpose()
    }

    pub fn replay(&self, key: &str) -> Result<Option<Replay>> {
        let mut select =
            self.connection.prepare_cached("SELECT replay FROM receipts WHERE key = ?")?;
        select
            .query_row([key], |row| row.get::<_, String>(0))
            .optional()?
            .as_deref()
            .map(parse)
            .transpose()
    }

    /// The oldest commit that is kept.
    pub fn first(&self) -> Result<Option<Commit>> {
        Ok(self.select("ORDER BY version LIMIT 1", [])?.pop())
    }

    pub fn last(&self) -> Result<Option<Commit>> {
        Ok(self.select("ORDER BY version DESC LIMIT 1", [])?.pop())
    }

    /// Up to `limit` commits after `version`, oldest first.
    pub fn commits_after(&self, version: u64, limit: usize) -> Result<Vec<Commit>> {
        self.select("WHERE version > ? ORDER BY version LIMIT ?", [version as i64, limit as i64])
    }

    /// The version before the first kept commit that isn't `old`. Commits age in order, so this is
    /// a binary search, and the commits need no index that each would have to write.
    pub fn last_version_where(&self, old: impl Fn(&Commit) -> bool) -> Result<u64> {
        let (Some(first), Some(last)) = (self.first()?, self.last()?) else { return Ok(0) };
        let (mut low, mut high) = (first.version - 1, last.version);
        while low < high {
            let middle = low.midpoint(high);
            match self.commits_after(middle, 1)?.first().is_some_and(&old) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }

    /// The sequence of the newest commit that is no longer kept.
    pub fn trimmed_sequence(&self) -> Result<u64> {
        Ok(self
            .connection
            .query_row("SELECT trimmed_sequence FROM head", [], |row| row.get::<_, i64>(0))?
            as u64)
    }

    /// Calls `visit(commit, keys, rows)` for the versions in `after + 1..=through`, and says whether
    /// they were all still kept.
    pub fn visit(
        &self,
        after: u64,
        through: u64,
        with_rows: bool,
        mut visit: impl FnMut(Commit, Payload, Payload) -> Result<()>,
    ) -> Result<bool> {
        let rows = if with_rows { "rows" } else { "NULL" };
        let sql = format!(
            "SELECT {COMMIT_COLUMNS}, keys, {rows} FROM commits WHERE version > ? AND version <= ? ORDER BY version"
        );
        let mut select = self.connection.prepare(&sql)?;
        let (mut found, mut next) = (select.query([after as i64, through as i64])?, after + 1);
        while let Some(row) = found.next()? {
            let commit = commit(row)?;
            if commit.version != next {
                return Ok(false);
            }
            let payload =
                |index| row.get_ref(index).map(|value| Payload::from_sql(value, &self.folder));
            visit(commit, payload(5)?, payload(6)?)?;
            next += 1;
        }
        Ok(next > through)
    }

    /// Forgets the commits up to `version`, and the idempotency keys from before `keys_from`.
    pub fn trim(&self, version: u64, keys_from: DateTime<Utc>) -> Result<()> {
        let mut files = Vec::new();
        self.transaction(|| {
            let mut select = self
                .connection
                .prepare("SELECT keys FROM commits WHERE version <= ? AND typeof(keys) = 'text'")?;
            files = select
                .query_map([version as i64], |row| row.get::<_, String>(0))?
                .collect::<Result<_, _>>()?;
            self.connection.execute(
                "UPDATE head SET trimmed_sequence = sequence FROM commits WHERE version = ?",
                [version as i64],
            )?;
            self.connection.execute("DELETE FROM commits WHERE version <= ?", [version as i64])?;
            for table in ["receipts", "used_parts"] {
                self.connection.execute(
                    &format!("DELETE FROM {table} WHERE time < ?"),
                    [keys_from.timestamp_micros()],
                )?;
            }
            Ok(())
        })?;
        files.into_iter().for_each(|name| super::janitor::remove(self.folder.join(name), false));
        Ok(())
    }

    fn select(&self, clause: &str, parameters: impl rusqlite::Params) -> Result<Vec<Commit>> {
        let mut select = self
            .connection
            .prepare_cached(&format!("SELECT {COMMIT_COLUMNS} FROM commits {clause}"))?;
        select.query_and_then(parameters, commit)?.collect()
    }
}

fn commit(row: &Row<'_>) -> Result<Commit> {
    let number = |index: usize| row.get::<_, i64>(index);
    Ok(Commit {
        version: number(0)? as u64,
        sequence: number(1)? as u64,
        time: DateTime::from_timestamp_micros(number(2)?).unwrap_or_default(),
        bytes_so_far: number(3)? as u64,
        summary: parse(&row.get::<_, String>(4)?)?,
    })
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| error!(Internal, "its journal is damaged: {cause}"))
}
