//! Rebuilds a table from its folder.
//!
//! The commits that the data files lack are put back as they stood in memory, so the ordinary apply
//! step finishes the job, and a crash is no different from a clean stop.

use std::{collections::HashSet, fs, path::Path, sync::Arc};

use arrow::{
    array::{RecordBatch, UInt8Array},
    compute::{filter_record_batch, kernels::cmp::eq},
};
use tabledock::{Result, bail, protocol::Format};

use super::{
    contents::{Contents, Data},
    disk::{self, DataFile},
    janitor,
    journal::{self, Commit, Journal},
    manifest::Manifest,
    part::Part,
    parts::{Parts, Segment},
    payload::{KEYS_EXTENSION, Payload, ROWS_EXTENSION},
    rows::{Base, Layer, Rows},
    scratch::Scratch,
    sorter::{self, Repeats},
    sqlite,
};
use crate::rules::{definition::Definition, modes::KeyChange};

/// A table at one version.
#[derive(Clone, Default)]
pub struct State {
    /// The oldest commit that the journal keeps.
    pub first: Option<Arc<Commit>>,
    /// The commit that made this version.
    pub last: Option<Arc<Commit>>,
    /// `None` if the table was dropped, or never made.
    pub contents: Option<Contents>,
}

impl State {
    pub fn version(&self) -> u64 {
        self.last.as_ref().map_or(0, |commit| commit.version)
    }

    pub fn sequence(&self) -> u64 {
        self.last.as_ref().map_or(0, |commit| commit.sequence)
    }
}

pub fn recover(folder: &Path, scratch: &Arc<Scratch>) -> Result<State> {
    // A crash may have come between a write and its fsync. What we now show must stay.
    for entry in fs::read_dir(folder).map_err(disk::at(folder))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "sqlite-wal") {
            disk::sync(&path)?;
        }
    }
    let journal = &Journal::open_for_writing(folder)?;
    let last = journal.last()?;
    let contents = match (journal.manifest()?, &last) {
        (Some(manifest), Some(last)) => Some(replay(journal, &manifest, last, folder, scratch)?),
        _ => None,
    };
    let state = State { first: journal.first()?.map(Arc::new), last: last.map(Arc::new), contents };
    remove_orphans(&state, folder)?;
    Ok(state)
}

/// The state of a table that exists, as if it had no rows or columns.
pub fn versions_only(folder: &Path) -> Result<Option<State>> {
    let journal = Journal::open(folder)?;
    let (first, last) = (journal.first()?.map(Arc::new), journal.last()?.map(Arc::new));
    let exists = last.as_ref().is_some_and(|last| last.summary.kind.is_some());
    Ok(exists.then_some(State { first, last, contents: None }))
}

fn replay(
    journal: &Journal,
    manifest: &Manifest,
    last: &Commit,
    folder: &Path,
    scratch: &Arc<Scratch>,
) -> Result<Contents> {
    let table = manifest.definition()?;
    let (mut applied, mut journaled) = (manifest.base_version, Vec::new());
    let mut data = if table.format() == Format::Sqlite {
        let mut rows = Rows::rewritten(Default::default(), manifest.base_version + 1);
        rows.next_number = last.summary.next_number;
        let path = folder.join(Rows::file_name(rows.generation));
        if path.try_exists().map_err(disk::at(&path))? {
            let file = DataFile::existing(path);
            applied = sqlite::Reader::open(&file, &table)?.version();
            rows.base = Base::Cold(file);
        }
        Data::Rows(rows)
    } else {
        let settled = manifest
            .parts
            .iter()
            .map(|part| Part::new(DataFile::existing(folder.join(&part.file)), part.rows));
        Data::Parts(Parts { settled: settled.collect(), ..Parts::default() })
    };

    let mut total_rows = manifest.parts.iter().map(|part| part.rows).sum::<u64>();
    let whole = journal.visit(applied, last.version, true, |commit, keys, rows| {
        let added = commit.summary.total_rows.saturating_sub(total_rows);
        total_rows = commit.summary.total_rows;
        match (&mut data, rows) {
            (Data::Parts(parts), Payload::File(file)) => {
                parts.push(Segment::File(Part::new(file, added)), scratch)
            }
            (Data::Parts(parts), inline) => inline
                .read()?
                .try_for_each(|batch| parts.push(Segment::inline(batch?, scratch), scratch)),
            (Data::Rows(stored), rows) => {
                journaled.extend(rows.file().cloned());
                let puts = sorter::sort(rows.read()?, &table.key, Repeats::NONE, scratch)?;
                if commit.version == stored.generation {
                    stored.base = Base::Unwritten(puts);
                    return Ok(());
                }
                let deleted = keys.read()?.map(|log| deleted_keys(&log?, &table));
                stored.push(
                    Layer {
                        puts,
                        deletes: sorter::sort(
                            deleted,
                            &table.leading_key(),
                            Repeats::NONE,
                            scratch,
                        )?,
                    },
                    scratch,
                )
            }
        }
    })?;
    if !whole || applied > last.version {
        bail!(
            Internal,
            "its data file holds version {applied}, which its journal can't bring to version {}",
            last.version
        );
    }
    Ok(Contents {
        definition: table,
        data,
        total_rows: last.summary.total_rows,
        content_length: last.summary.content_length,
        notes: manifest.notes.as_str().into(),
        changes_from: manifest.changes_from,
        applied,
        journaled,
    })
}

fn deleted_keys(log: &RecordBatch, table: &Definition) -> Result<RecordBatch> {
    let deleted =
        eq(log.column(table.key.len()), &UInt8Array::new_scalar(KeyChange::Delete as u8))?;
    Ok(filter_record_batch(&log.project(&table.leading_key())?, &deleted)?)
}

/// Removes what a crash left between writing a file and committing it, or before deleting it.
fn remove_orphans(state: &State, folder: &Path) -> Result<()> {
    let first_kept = state.first.as_ref().map_or(0, |first| first.version);
    let needed: HashSet<String> =
        state.contents.iter().flat_map(Contents::files).map(|file| file.name()).collect();
    for entry in fs::read_dir(folder).map_err(disk::at(folder))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let Some((stem, extension)) = name.rsplit_once('.').filter(|_| name != journal::FILE_NAME)
        else {
            continue;
        };
        let Some(version) = stem.split('-').next().and_then(|number| number.parse::<u64>().ok())
        else {
            continue;
        };
        let committed = version <= state.version();
        match extension {
            _ if needed.contains(&name) => {}
            KEYS_EXTENSION if committed && version >= first_kept => {}
            KEYS_EXTENSION | ROWS_EXTENSION => janitor::remove(folder.join(&name), false),
            // Before the restart, `describe` may have listed it.
            "parquet" | "csv" | "sqlite" => janitor::remove(folder.join(&name), committed),
            _ => {}
        }
    }
    Ok(())
}

/// Removes the folders of tables whose first commit never got as far as the catalog.
pub fn remove_unborn(tables: &Path, known: &HashSet<&str>) -> Result<()> {
    for entry in fs::read_dir(tables).map_err(disk::at(tables))? {
        let path = entry?.path();
        if !path.is_dir()
            || path
                .file_name()
                .and_then(|name| name.to_str())
                .is_none_or(|name| known.contains(name))
        {
            continue;
        }
        let is_journal =
            |file: fs::DirEntry| file.file_name().to_string_lossy().starts_with(journal::FILE_NAME);
        let has_commits = || {
            Journal::open(&path).and_then(|journal| journal.last()).is_ok_and(|last| last.is_some())
        };
        match fs::read_dir(&path)?.all(|file| file.is_ok_and(is_journal)) && !has_commits() {
            true => fs::remove_dir_all(&path).map_err(disk::at(&path))?,
            false => tracing::warn!(
                ?path,
                "the catalog doesn't name this table's folder: it is left alone"
            ),
        }
    }
    Ok(())
}
