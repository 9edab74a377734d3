//! What a person looking around wants to know: a table's past commits, and the written files.

use serde::Serialize;
use tabledock::{
    Result,
    protocol::{Counts, Level, TableName, time_text},
};

use super::{Caller, Engine};
use crate::{
    rules::file_name::collection_of,
    store::{files, journal::Commit},
};

const PAGE_COMMITS: u64 = 200;
const MAX_FILES: usize = 10_000;

#[derive(Serialize)]
pub struct History {
    /// Newest first.
    commits: Vec<PastCommit>,
    /// Whether older ones are kept.
    more: bool,
}

#[derive(Serialize)]
struct PastCommit {
    version: u64,
    time: String,
    mode: String,
    origin: String,
    changed: bool,
    #[serde(flatten)]
    counts: Counts,
    total_rows: u64,
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct WrittenFiles {
    /// In order of path.
    files: Vec<WrittenFile>,
    /// Whether some were left out.
    more: bool,
}

#[derive(Serialize)]
struct WrittenFile {
    path: String,
    bytes: u64,
    saved: String,
}

impl Engine {
    /// One page of the commits that are still kept, up to the version `through` or the present one.
    pub fn history(
        &self,
        caller: &Caller,
        name: &TableName,
        through: Option<u64>,
    ) -> Result<History> {
        caller.require(Level::Read, name.collection())?;
        let (table, state) = self.existing(name)?;
        let through = through.unwrap_or(u64::MAX).min(state.version());
        let older = through.saturating_sub(PAGE_COMMITS);
        // It starts one early, to learn whether there are more.
        let kept = match table.read_journal()? {
            Some(journal) => {
                journal.commits_after(older.saturating_sub(1), PAGE_COMMITS as usize + 1)?
            }
            None => Vec::new(),
        };
        let more = kept.first().is_some_and(|commit| commit.version <= older);
        let page =
            kept.into_iter().filter(|commit| (older + 1..=through).contains(&commit.version));
        Ok(History { commits: page.rev().map(PastCommit::from).collect(), more })
    }

    /// Those that the caller may read.
    pub fn written_files(&self, caller: &Caller) -> Result<WrittenFiles> {
        let readable = |path: &str| caller.require(Level::Read, collection_of(path)).is_ok();
        let mut found = files::list(&self.folder.files(), readable, MAX_FILES + 1)?;
        let more = found.len() > MAX_FILES;
        found.truncate(MAX_FILES);
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let files = found.into_iter().map(|file| WrittenFile {
            path: file.path,
            bytes: file.bytes,
            saved: time_text(file.modified.into()),
        });
        Ok(WrittenFiles { files: files.collect(), more })
    }
}

impl From<Commit> for PastCommit {
    fn from(Commit { version, time, summary, .. }: Commit) -> Self {
        Self {
            version,
            time: time_text(time),
            mode: summary.mode,
            origin: summary.origin,
            changed: summary.changed,
            counts: summary.counts,
            total_rows: summary.total_rows,
            warnings: summary.warnings,
        }
    }
}
