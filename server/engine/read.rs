//! Reads: a table's rows, a sample of them, its changes, files, or the result of SQL.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arrow::datatypes::{Schema, SchemaRef};
use tabledock::{
    Result, bail, error,
    protocol::{
        CURSOR_KEY, DEFAULT_COLLECTION, Level, Sample, SampleMethod, TableName, Ticket,
        VERSION_KEY, WARNINGS_KEY, check_name, to_json,
    },
};

use super::{Caller, Engine, changes, table::Table};
use crate::{
    rules::{
        Batches,
        definition::Columns,
        file_name::FileName,
        request::{self, Script, refuse_leftovers},
        sample,
    },
    store::{contents::View, recovery::State},
};

const MAX_COPIES: u32 = 100_000;
const MAX_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A checked ticket.
pub struct Read {
    source: Source,
    columns: Option<Vec<String>>,
    limit: Option<u64>,
    pre_actions: Vec<Script>,
    origin: Option<String>,
    /// The caller waits this long first.
    pub wait: Duration,
}

enum Source {
    Table { name: TableName, version: Option<u64>, extent: Extent },
    Files(Vec<FileName>),
    Sql { collection: String, sql: String },
}

enum Extent {
    From { offset: u64 },
    Sample(Sample),
    ChangesSince(u64),
}

impl Read {
    pub fn new(mut ticket: Ticket) -> Result<Self> {
        let (t, mut wait) = (&mut ticket, Duration::ZERO);
        let (what, source) = match (t.table.take(), t.file.take(), t.sql.take()) {
            (Some(name), None, None) => {
                let extent = match (t.sample.take(), t.changes_since.take()) {
                    (None, None) => Extent::From { offset: t.offset.take().unwrap_or(0) },
                    (None, Some(version)) => Extent::ChangesSince(version),
                    (Some(sample), None) => {
                        wait = Duration::try_from_secs_f64(sample.wait_seconds)
                            .ok()
                            .filter(|wait| *wait <= MAX_WAIT)
                            .ok_or_else(|| {
                                error!(
                                    Invalid,
                                    "wait_seconds must be from 0 to {}",
                                    MAX_WAIT.as_secs()
                                )
                            })?;
                        Extent::Sample(sample)
                    }
                    _ => bail!(Invalid, "a ticket can't have both sample and changes_since"),
                };
                let what = if matches!(extent, Extent::From { .. }) {
                    "a table"
                } else {
                    "a sample, or to changes"
                };
                (what, Source::Table { name, version: t.version.take(), extent })
            }
            (None, Some(pattern), None) => ("a file", Source::Files(file_names(&pattern, t)?)),
            (None, None, Some(sql)) => {
                ("sql", Source::Sql { collection: collection(t.collection.take())?, sql })
            }
            _ => bail!(Invalid, "a ticket must name exactly one of table, file and sql"),
        };
        let (pre_actions, origin) = match source {
            Source::Files(_) => Default::default(),
            _ => (request::scripts(t.pre_actions.take())?, t.origin.take()),
        };
        let (columns, limit) = (t.columns.take(), t.limit.take());
        if columns.as_ref().is_some_and(Vec::is_empty) {
            bail!(Invalid, "columns is empty: name at least one, or leave it out");
        }
        if matches!(source, Source::Table { version: Some(_), .. }) && !pre_actions.is_empty() {
            bail!(Invalid, "a ticket can't have both version and pre_actions");
        }
        refuse_leftovers(&ticket, what)?;
        Ok(Self { source, columns, limit, pre_actions, origin, wait })
    }

    fn check_access(&self, caller: &Caller) -> Result<()> {
        let level = if self.pre_actions.is_empty() { Level::Read } else { Level::Write };
        match &self.source {
            Source::Table { name, .. } => caller.require(level, name.collection()),
            Source::Sql { collection, .. } => caller.require(level, collection),
            Source::Files(names) => {
                names.iter().try_for_each(|name| caller.require(level, name.collection()))
            }
        }
    }

    /// The places of the wanted columns.
    fn places(&self, schema: &Schema) -> Result<Vec<usize>> {
        let Some(names) = &self.columns else { return Ok((0..schema.fields().len()).collect()) };
        let columns = Columns::of(schema)?;
        let places: Vec<usize> =
            names.iter().map(|name| columns.require(name, "columns")).collect::<Result<_>>()?;
        Columns::of(&schema.project(&places)?)?;
        Ok(places)
    }

    fn project(&self, (schema, batches): (SchemaRef, Batches)) -> Result<(Schema, Batches)> {
        let places = self.places(&schema)?;
        Ok((
            schema.project(&places)?,
            Box::new(batches.map(move |batch| Ok(batch?.project(&places)?))),
        ))
    }
}

/// The collection that a request names, or the default one.
pub fn collection(name: Option<String>) -> Result<String> {
    let name = name.unwrap_or_else(|| DEFAULT_COLLECTION.to_owned());
    check_name("collection", &name).map(|()| name)
}

fn file_names(pattern: &str, ticket: &mut Ticket) -> Result<Vec<FileName>> {
    let copies = match (ticket.copy.take(), ticket.copies.take()) {
        (copy, None) => copy.unwrap_or(0)..=copy.unwrap_or(0),
        (None, Some(count @ 1..=MAX_COPIES)) => 0..=count - 1,
        (None, Some(_)) => bail!(Invalid, "copies must be from 1 to {MAX_COPIES}"),
        _ => bail!(Invalid, "a ticket can't have both copy and copies"),
    };
    let (variables, numbered) = (
        ticket.variables.take().unwrap_or_default(),
        ticket.include_copy_number.take().unwrap_or(false),
    );
    let names: Vec<FileName> = copies
        .map(|copy| FileName::resolve(pattern, &variables, copy, numbered))
        .collect::<Result<_>>()?;
    if matches!(&names[..], [first, second, ..] if first == second) {
        bail!(
            Invalid,
            "all copies would be the same file: set include_copy_number, or put ${{COPY}} in the name"
        );
    }
    Ok(names)
}

pub struct Reading {
    pub schema: SchemaRef,
    pub batches: Batches,
}

/// One version of a table, which later commits don't disturb.
pub(super) struct Snapshot {
    pub table: Arc<Table>,
    pub state: Arc<State>,
    pub view: View,
}

impl Engine {
    pub fn read(&self, caller: &Caller, read: &Read) -> Result<Reading> {
        read.check_access(caller)?;
        let mut metadata = HashMap::new();
        let mut before = |collection: &str| {
            let warnings = self.run_before_read(collection, &read.pre_actions, &read.origin)?;
            if !warnings.is_empty() {
                metadata.insert(WARNINGS_KEY.to_owned(), to_json(&warnings)?);
            }
            // Taken before the rows, so that no commit falls between the two.
            Ok::<_, tabledock::Error>(self.feed.watermark())
        };
        let (schema, batches) = match &read.source {
            Source::Files(names) => read.project(self.read_files(names.clone())?)?,
            Source::Sql { collection, sql } => {
                crate::sql::check_is_query(sql)?;
                let sequence = before(collection)?;
                metadata.insert(CURSOR_KEY.to_owned(), self.feed.cursor_after(sequence));
                read.project(self.query(collection, sql)?)?
            }
            Source::Table { name, version, extent } => {
                if !read.pre_actions.is_empty() {
                    // A read that is sure to be refused must not commit them.
                    read.places(&self.info(caller, name)?.1)?;
                }
                let watermark = before(name.collection())?;
                let (snapshot, watermark) = match version {
                    Some(version) => (self.snapshot_at(name, *version)?, 0),
                    None => (self.snapshot(name)?.into(), watermark),
                };
                let sequence = watermark.max(snapshot.state.sequence());
                self.feed.wait_for(sequence);
                metadata.insert(VERSION_KEY.to_owned(), snapshot.state.version().to_string());
                metadata.insert(CURSOR_KEY.to_owned(), self.feed.cursor_after(sequence));
                let (schema, batches) =
                    self.read_table(read, extent, &snapshot).map_err(|error| error.within(name))?;
                let name = name.clone();
                (
                    schema,
                    Box::new(batches.map(move |batch| batch.map_err(|error| error.within(&name))))
                        as Batches,
                )
            }
        };
        let caller = caller.clone();
        let batches = sample::first(batches, read.limit.unwrap_or(u64::MAX));
        let batches = Box::new(batches.map(move |batch| caller.check_not_revoked().and(batch)));
        Ok(Reading { schema: schema.with_metadata(metadata).into(), batches })
    }

    /// The table's present version.
    pub(super) fn snapshot(&self, name: &TableName) -> Result<Snapshot> {
        loop {
            let (table, state) = self.existing(name)?;
            self.upkeep.note_use(&table, true);
            let view =
                state.contents.as_ref().map(|contents| contents.view(state.version())).transpose();
            if let Some(view) = view.map_err(|error| error.within(name))?.flatten() {
                return Ok(Snapshot { table, state, view });
            }
        }
    }

    fn read_table(
        &self,
        read: &Read,
        extent: &Extent,
        snapshot: &Snapshot,
    ) -> Result<(Schema, Batches)> {
        let Snapshot { table, state, view } = snapshot;
        let (columns, total) = (read.places(&view.definition.schema)?, view.total_rows);
        let batches = match *extent {
            Extent::From { offset: 0 } if read.limit.is_none() => view.scan(&columns),
            Extent::From { offset } => {
                view.take(&columns, sample::within(total, offset, read.limit.unwrap_or(total)))
            }
            Extent::Sample(Sample { method: SampleMethod::Top, rows, .. }) => {
                view.take(&columns, sample::within(total, 0, rows))
            }
            Extent::Sample(Sample { rows, seed, .. }) => {
                view.take(&columns, sample::random(total, rows, seed.unwrap_or_else(rand::random)))
            }
            Extent::ChangesSince(version) => {
                return changes::since(table, state, view.clone(), version, columns, &self.scratch);
            }
        };
        Ok((view.definition.schema.project(&columns)?, batches))
    }
}
