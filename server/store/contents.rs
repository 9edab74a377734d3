//! One version of one table, whatever its format. It never changes: a commit makes another.

use std::sync::Arc;

use tabledock::{Result, error};

use super::{
    disk::DataFile,
    manifest::{Manifest, ManifestPart},
    parts::Parts,
    rows::{self, Rows},
};
use crate::rules::{
    Batches,
    align::in_chunks,
    definition::Definition,
    parallel,
    run::Runs,
    sample::{self, Picker, Spans},
};

#[derive(Clone)]
pub struct Contents {
    pub definition: Arc<Definition>,
    pub data: Data,
    pub total_rows: u64,
    /// Kept up to date once a save has asked for it.
    pub content_length: Option<u64>,
    pub notes: Arc<str>,
    /// The oldest version whose rows had today's columns and key.
    pub changes_from: u64,
    /// The data files hold this version. Later commits are only in the journal.
    pub applied: u64,
    /// The files in which the journal keeps the rows of those commits.
    pub journaled: Vec<Arc<DataFile>>,
}

#[derive(Clone)]
pub enum Data {
    Rows(Rows),
    Parts(Parts),
}

impl Contents {
    /// A table whose rows were all written anew by `version`.
    pub fn rewritten(
        before: Option<&Self>,
        definition: Arc<Definition>,
        data: Data,
        total_rows: u64,
        version: u64,
    ) -> Self {
        let changes_from = match before {
            None => version - 1,
            Some(before) if before.definition == definition => before.changes_from,
            Some(_) => version,
        };
        let notes = before.map(|before| before.notes.clone()).unwrap_or_default();
        Self {
            definition,
            data,
            total_rows,
            content_length: None,
            notes,
            changes_from,
            applied: version - 1,
            journaled: Vec::new(),
        }
    }

    /// The files that other tools can read.
    pub fn data_files(&self) -> Vec<&Arc<DataFile>> {
        match &self.data {
            Data::Rows(rows) => rows.file().into_iter().collect(),
            Data::Parts(parts) => parts.files().map(|part| &part.file).collect(),
        }
    }

    /// Every file that this version needs.
    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.data_files().into_iter().chain(&self.journaled)
    }

    /// The size of the data files, and an estimate for the rows that they have yet to take.
    pub fn bytes(&self) -> u64 {
        match self.rows() {
            Some(rows) if rows.file().is_none() => rows.estimated_bytes() as u64,
            _ => {
                self.data_files().iter().map(|file| file.bytes()).sum::<u64>()
                    + self.backlog_bytes() as u64
            }
        }
    }

    pub fn backlog_bytes(&self) -> usize {
        match &self.data {
            Data::Rows(rows) => rows.backlog_bytes(),
            Data::Parts(parts) => parts.backlog_bytes(),
        }
    }

    pub fn rows(&self) -> Option<&Rows> {
        match &self.data {
            Data::Rows(rows) => Some(rows),
            Data::Parts(_) => None,
        }
    }

    pub fn rows_mut(&mut self) -> Result<&mut Rows> {
        match &mut self.data {
            Data::Rows(rows) => Ok(rows),
            Data::Parts(_) => Err(not_sqlite()),
        }
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let (base_version, parts) = match &self.data {
            Data::Rows(rows) => (rows.generation - 1, Vec::new()),
            Data::Parts(parts) => {
                let parts = parts
                    .settled
                    .iter()
                    .map(|part| ManifestPart { file: part.file.name(), rows: part.rows });
                (self.applied, parts.collect())
            }
        };
        Manifest::new(
            &self.definition,
            self.notes.to_string(),
            self.changes_from,
            base_version,
            parts,
        )
    }

    /// These are the contents at `version`. `None` means that a newer one must be read instead.
    pub fn view(&self, version: u64) -> Result<Option<View>> {
        let source = match &self.data {
            Data::Rows(rows) => rows.reader(&self.definition, version)?.map(Source::Rows),
            Data::Parts(parts) => Some(Source::Parts(parts.clone())),
        };
        let row_bytes =
            self.rows().map_or(0, Rows::estimated_bytes) / self.total_rows.max(1) as usize;
        Ok(source.map(|source| View {
            definition: self.definition.clone(),
            total_rows: self.total_rows,
            row_bytes,
            source,
        }))
    }
}

fn not_sqlite() -> tabledock::Error {
    error!(Mismatch, "it is not stored in SQLite")
}

/// Reads one version, for as long as it is held.
#[derive(Clone)]
pub struct View {
    pub definition: Arc<Definition>,
    pub total_rows: u64,
    /// Of an average row, roughly. Only known for a SQLite table.
    pub row_bytes: usize,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Rows(rows::Reader),
    Parts(Parts),
}

impl View {
    /// Only a SQLite-backed table has one.
    pub fn rows(&self) -> Result<&rows::Reader> {
        match &self.source {
            Source::Rows(rows) => Ok(rows),
            Source::Parts(_) => Err(not_sqlite()),
        }
    }

    /// All rows, in the table's order. `columns` must not be empty.
    pub fn scan(&self, columns: &[usize]) -> Batches {
        match &self.source {
            Source::Rows(rows) => gather(rows.scan(columns), columns),
            Source::Parts(parts) => parts.read(&self.definition, columns, None),
        }
    }

    /// The rows in `spans`.
    pub fn take(&self, columns: &[usize], spans: Spans) -> Batches {
        let rows = match &self.source {
            Source::Rows(rows) => rows,
            Source::Parts(parts) => return parts.read(&self.definition, columns, Some(spans)),
        };
        // For a few scattered rows it is quicker to walk the keys alone, and then look them up.
        let is_sparse = spans.len() > 1 && sample::count(&spans) * 8 < self.total_rows as usize;
        let first = spans.first().map_or(0, |first| first.start);
        let (skipped, mut runs) = rows.scan_near(if is_sparse { &[] } else { columns }, first);
        let (mut picker, rows, wanted) = (Picker::new(spans), rows.clone(), columns.to_vec());
        picker.next_piece(skipped);
        let picked = std::iter::from_fn(move || {
            let run = if picker.is_done() { None } else { runs.next() };
            Some(run?.and_then(|run| {
                let picked = match &picker.next_piece(run.len())[..] {
                    [span] if !is_sparse => return Ok(run.slice(span.clone())),
                    spans => run.pick(
                        &spans.iter().cloned().flatten().map(|at| at as u32).collect::<Vec<_>>(),
                    ),
                };
                // Copied at once, or a few rows would hold on to their whole chunk.
                if is_sparse { rows.lookup(&picked, &wanted)? } else { picked }.compacted()
            }))
        });
        gather(Box::new(picked), columns)
    }
}

pub fn gather(runs: Runs, columns: &[usize]) -> Batches {
    let columns = columns.to_vec();
    Box::new(parallel::map(in_chunks(runs), move |run| run.gatherer().batch(&columns)))
}
