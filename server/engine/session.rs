//! One writer's stream: its rows, and when they commit.
//!
//! Clients end a stream cleanly even when their source fails half way, so its end proves nothing.
//! Rows commit only when the writer vouches for them.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::Schema};
use tabledock::{
    Result, bail, error,
    protocol::{CommitMessage, Counts, Level, Receipt},
};

use super::{Caller, Engine, commit::Job, dataset, failed, resultset, scripts, upload::Upload};
use crate::{
    rules::{
        request::{Save, SaveKind, Target, Terms, Vouch},
        selection::Selection,
    },
    store::{files::FileWriter, reserve, scratch::Scratch, staged},
};

const THREE_WAYS: &str = "Vouch for them in one of three ways: put \"rows\": N in the request, send a \
    message with the app_metadata {\"commit\": true}, or put \"commit_on_close\": true in the request";

pub struct Session {
    engine: Arc<Engine>,
    caller: Caller,
    save: Arc<Save>,
    selection: Option<Selection>,
    /// The rows since the last commit.
    table_rows: Option<Upload>,
    file_rows: Option<FileWriter>,
    rows: u64,
    warnings: Vec<String>,
    commits: u64,
}

impl Session {
    pub fn new(engine: &Arc<Engine>, caller: &Caller, save: Save) -> Result<Self> {
        caller.require(Level::Write, save.collection())?;
        Ok(Self {
            engine: engine.clone(),
            caller: caller.clone(),
            save: save.into(),
            selection: None,
            table_rows: None,
            file_rows: None,
            rows: 0,
            warnings: Vec::new(),
            commits: 0,
        })
    }

    pub fn has_uncommitted_rows(&self) -> bool {
        self.rows > 0
    }

    /// Takes away the uncommitted rows. Dropping them may close large files, which blocks.
    pub fn abandon(&mut self) -> impl Send + use<> {
        (self.table_rows.take(), self.file_rows.take())
    }

    /// For the next commit's receipt.
    pub fn warn(&mut self, warnings: Vec<String>) {
        self.warnings.extend(warnings);
    }

    pub fn begin(&mut self, schema: &Schema) -> Result<()> {
        let selection =
            Selection::new(schema, self.save.columns.as_deref(), self.save.mapping.as_ref());
        self.selection = Some(selection.map_err(|error| error.within(self.save.label()))?);
        Ok(())
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.caller.check_not_revoked()?;
        self.take(batch).map_err(|error| failed(&self.save.label(), error))
    }

    fn take(&mut self, batch: &RecordBatch) -> Result<()> {
        let Self { engine, save, selection, table_rows, file_rows, .. } = self;
        let selection = selection.as_ref().ok_or_else(no_schema)?;
        self.rows = self.rows.saturating_add(batch.num_rows() as u64);
        if let Vouch::Rows(promised) = save.vouch
            && self.rows > promised
        {
            bail!(
                Invalid,
                "rows is {promised}, but {} rows have arrived already: nothing was saved",
                self.rows
            );
        }
        selection.apply(batch, |batch| match (&save.target, &mut *file_rows) {
            (Target::Table(target), _) => table_rows
                .get_or_insert_with(|| Upload::new(engine, &selection.schema))
                .push(batch, engine, save, target),
            (_, Some(file)) => file.write(&batch),
            (target, none) => {
                none.insert(file_writer(target, &selection.schema, &engine.scratch)?).write(&batch)
            }
        })
    }

    /// Commits the rows since the last commit.
    pub fn commit(&mut self, message: CommitMessage) -> Result<Receipt> {
        let terms = self.terms(message).map_err(|error| error.within(self.save.label()))?;
        self.commit_on(terms)
    }

    fn terms(&self, message: CommitMessage) -> Result<Terms> {
        let Save { mode, vouch, terms, target, .. } = &*self.save;
        if *vouch != Vouch::Messages {
            bail!(
                Invalid,
                "a stream with rows or commit_on_close in its request can't also send commit messages: use one way"
            );
        }
        if let Some(promised) = message.rows {
            self.check_rows(promised)?;
        }
        if self.commits > 0 && mode.is_whole_table() && !matches!(target, Target::Part(_)) {
            bail!(
                Invalid,
                "{mode} allows one commit a stream: the first stands, and this one was refused"
            );
        }
        if terms.idempotency_key.is_some() && self.commits > 0 {
            bail!(
                Invalid,
                "the request's idempotency_key names one commit, and this is the stream's second: put a key in each commit message instead"
            );
        }
        match (&terms.idempotency_key, &message.idempotency_key) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                bail!(Invalid, "the request and the commit message give different idempotency_keys")
            }
            (_, Some(_)) if !matches!(target, Target::Table(_)) => {
                bail!(Invalid, "idempotency_key doesn't apply to a file, or to a save with stage")
            }
            _ => {}
        }
        Ok(Terms {
            if_version: terms.if_version.filter(|_| self.commits == 0),
            idempotency_key: message.idempotency_key.or_else(|| terms.idempotency_key.clone()),
            ..terms.clone()
        })
    }

    fn check_rows(&self, promised: u64) -> Result<()> {
        if promised != self.rows {
            bail!(
                Invalid,
                "rows is {promised}, but {} rows arrived: they were not saved",
                self.rows
            );
        }
        Ok(())
    }

    /// The writer ended the stream cleanly. Returns a receipt if that commits.
    pub fn end(&mut self) -> Result<Option<Receipt>> {
        match self.save.vouch {
            Vouch::Rows(promised) => {
                self.check_rows(promised).map_err(|error| error.within(self.save.label()))?
            }
            Vouch::Close => {}
            Vouch::Messages if self.rows == 0 && self.commits > 0 => return Ok(None),
            Vouch::Messages => {
                bail!(
                    Invalid,
                    "{}: the stream ended with {} rows that nobody vouched for, so they were discarded. {THREE_WAYS}",
                    self.save.label(),
                    self.rows
                )
            }
        }
        self.commit_on(self.save.terms.clone()).map(Some)
    }

    fn commit_on(&mut self, terms: Terms) -> Result<Receipt> {
        let (engine, save, rows) =
            (&*self.engine, self.save.clone(), std::mem::take(&mut self.rows));
        let named = |error| failed(&self.save.label(), error);
        self.caller.check_not_revoked()?;
        let schema = &self.selection.as_ref().ok_or_else(no_schema).map_err(named)?.schema;
        // Pre-actions prepare the target for the stream, so they run once, in its first commit.
        let is_first = self.commits == 0;
        self.commits += 1;
        let target = match &self.save.target {
            Target::File(file) => {
                return engine
                    .save_file(&save, file, schema, self.file_rows.take(), rows)
                    .map_err(named);
            }
            Target::Part(_) => {
                let written = self
                    .file_rows
                    .take()
                    .map_or_else(|| file_writer(&save.target, schema, &engine.scratch), Ok);
                let part = written
                    .and_then(|written| staged::publish(&engine.folder.staged(), written))
                    .map_err(named)?;
                return Ok(Receipt {
                    part: Some(part),
                    counts: Counts { received: rows, ..Counts::default() },
                    ..Receipt::default()
                });
            }
            Target::Table(target) => target,
        };
        let upload = self.table_rows.take().unwrap_or_else(|| Upload::new(engine, schema));
        let (received, job_target) =
            (upload.finish(engine, &save, target).map_err(named)?, target.clone());
        let warnings = std::mem::take(&mut self.warnings);
        let job = Job::new(save.mode, rows, terms, move |draft| {
            draft.outcome.warnings.extend(warnings);
            if is_first {
                scripts::run_before_save(draft, &job_target.pre_actions)?;
            }
            match &job_target.kind {
                SaveKind::Dataset(options) => {
                    dataset::save(draft, &save, &job_target, options, received)
                }
                SaveKind::Resultset(options) => {
                    resultset::save(draft, &save, &job_target, options, received)
                }
            }
        });
        engine.commit(&target.name, job)
    }
}

fn file_writer(target: &Target, schema: &Schema, scratch: &Scratch) -> Result<FileWriter> {
    reserve::require()?;
    match target {
        Target::Part(table) => staged::writer(scratch.folder(), table, schema),
        _ => FileWriter::new(scratch.folder(), schema),
    }
}

fn no_schema() -> tabledock::Error {
    error!(Invalid, "the stream has no schema: send one first, even with no rows")
}
