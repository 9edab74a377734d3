//! A commit in the making. Its steps (pre-actions, a change of columns, the save) each see the table
//! as the one before left it, and their sum becomes one journal entry.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use tabledock::{
    Result, bail, error,
    protocol::{Counts, Format, Kind, Receipt, TableName},
};

use super::{Engine, entry::Planned, resultset};
use crate::{
    rules::{
        Batches,
        compare::digest,
        definition::Definition,
        run::{Run, Runs},
        tokens,
    },
    store::{
        contents::{Contents, Data, View, gather},
        part::Part,
        parts::{Parts, Segment},
        recovery::State,
        rows::{Layer, Rows},
        scratch::Scratch,
        sorted::{Sink, Sorted},
        sorter::{self, Repeats},
        spool::Spool,
    },
};

pub struct Draft<'a> {
    pub engine: &'a Engine,
    pub name: &'a TableName,
    pub time: DateTime<Utc>,
    version: u64,
    /// The table before this commit.
    pub before: Option<&'a Contents>,
    /// Whether it existed. One that is damaged does, with no `before`.
    existed: bool,
    pub outcome: Outcome,
}

/// The steps so far. Putting back a clone rolls back the steps since.
#[derive(Clone, Default)]
pub struct Outcome {
    pub contents: Option<Contents>,
    pub counts: Counts,
    pub warnings: Vec<String>,
    pub rewritten: bool,
    pub layers: Vec<Layer>,
    pub segment: Option<Segment>,
    /// What happened to each key since the commit began, if one step knows it all.
    pub log: Option<Arc<Spool>>,
}

impl<'a> Draft<'a> {
    pub fn new(engine: &'a Engine, name: &'a TableName, state: &'a State) -> Self {
        // A table's commits stay in order of time even if the clock is set back.
        let earliest = state.last.as_ref().map(|last| last.time + TimeDelta::microseconds(1));
        let time = Utc::now().trunc_subsecs(6).max(earliest.unwrap_or_default());
        let outcome = Outcome { contents: state.contents.clone(), ..Outcome::default() };
        Self {
            engine,
            name,
            time,
            version: state.version() + 1,
            before: state.contents.as_ref(),
            existed: state.last.as_ref().is_some_and(|last| last.summary.kind.is_some()),
            outcome,
        }
    }

    pub fn scratch(&self) -> &'a Arc<Scratch> {
        &self.engine.scratch
    }

    pub fn definition(&self) -> Option<Arc<Definition>> {
        self.outcome.contents.as_ref().map(|contents| contents.definition.clone())
    }

    pub fn total_rows(&self) -> u64 {
        self.outcome.contents.as_ref().map_or(0, |contents| contents.total_rows)
    }

    pub fn contents(&mut self) -> Result<&mut Contents> {
        self.outcome.contents.as_mut().ok_or_else(|| self.engine.not_found(self.name))
    }

    /// The table, which must exist and be a `kind`.
    pub fn require(&mut self, kind: Kind) -> Result<Arc<Definition>> {
        match self.contents()?.definition.clone() {
            table if table.kind() == kind => Ok(table),
            table => bail!(
                Mismatch,
                "it is a {}, not a {kind}: use another name, or drop it first",
                table.kind()
            ),
        }
    }

    pub fn view(&mut self) -> Result<View> {
        locked_view(self.contents()?)
    }

    /// Makes `batches`, which have the columns of `table`, all of its rows.
    pub fn rewrite(&mut self, table: &Arc<Definition>, batches: Batches) -> Result<()> {
        if table.format() != Format::Sqlite {
            return self.rewrite_as_part(table, Part::write(table, batches, self.scratch())?);
        }
        let rows = match table.has_key() {
            true => sorter::sort(
                batches,
                &table.key,
                Repeats::Refuse("rows would collide"),
                self.scratch(),
            )?,
            false => numbered(table, batches, 1, self.scratch())?,
        };
        self.rewrite_as_rows(table, rows, None);
        Ok(())
    }

    pub fn rewrite_as_part(&mut self, table: &Arc<Definition>, part: Part) -> Result<()> {
        self.start_afresh(table, Data::Parts(Parts::default()), 0);
        self.append_segment(Segment::File(part))
    }

    /// `log` is against the table before this commit.
    pub fn rewrite_as_rows(&mut self, table: &Arc<Definition>, rows: Sorted, log: Option<Spool>) {
        let total_rows = rows.rows();
        self.start_afresh(table, Data::Rows(Rows::rewritten(rows, self.version)), total_rows);
        self.outcome.log = log.map(Arc::new);
    }

    fn start_afresh(&mut self, table: &Arc<Definition>, data: Data, total_rows: u64) {
        let contents =
            Contents::rewritten(self.before, table.clone(), data, total_rows, self.version);
        let Outcome { counts, warnings, .. } = std::mem::take(&mut self.outcome);
        self.outcome = Outcome {
            contents: Some(contents),
            counts,
            warnings,
            rewritten: true,
            ..Outcome::default()
        };
    }

    /// Adds a part, or a few rows, to a Parquet or CSV dataset.
    pub fn append_segment(&mut self, segment: Segment) -> Result<()> {
        let scratch = self.scratch();
        let Contents { data: Data::Parts(parts), definition, total_rows, content_length, .. } =
            self.contents()?
        else {
            bail!(Internal, "a part can't be added to a SQLite table");
        };
        *total_rows += segment.rows();
        if let Some(length) = content_length {
            *length += tokens::count(segment.read(definition, &definition.all_columns(), None)?)?;
        }
        parts.push(segment.clone(), scratch)?;
        self.outcome.segment = Some(segment);
        Ok(())
    }

    /// Adds `batches`, which have the table's columns, to the end of a SQLite table with no key.
    pub fn append_rows(&mut self, batches: Batches) -> Result<()> {
        let (scratch, contents) = (self.scratch(), self.contents()?);
        let table = contents.definition.clone();
        let next_number = &mut contents.rows_mut()?.next_number;
        let puts = numbered(&table, batches, *next_number, scratch)?;
        *next_number += puts.rows() as i64;
        let counts = Counts { inserted: puts.rows(), ..Counts::default() };
        self.lay(Layer { puts, deletes: Sorted::default() }, counts, Spool::new(scratch))
    }

    /// Lays a planned change over a SQLite table.
    pub fn lay(&mut self, layer: Layer, counts: Counts, log: Spool) -> Result<()> {
        let (scratch, contents) = (self.scratch(), self.contents()?);
        contents.total_rows = contents.total_rows + counts.inserted - counts.deleted;
        if let Some(length) = contents.content_length {
            let (view, columns) = (locked_view(contents)?, contents.definition.all_columns());
            let count = |runs: Runs| tokens::count(gather(runs, &columns));
            let old_rows = |keys: &Sorted| {
                let (rows, columns) = (view.rows()?.clone(), columns.clone());
                count(Box::new(keys.scan().map(move |keys| rows.lookup(&keys?, &columns))))
            };
            contents.content_length = Some(
                length + count(layer.puts.scan())?
                    - old_rows(&layer.puts)?
                    - old_rows(&layer.deletes)?,
            );
        }
        contents.rows_mut()?.push(layer.clone(), scratch)?;
        self.outcome.counts += counts;
        if layer.bytes() > 0 {
            let is_first = self.outcome.layers.is_empty() && !self.outcome.rewritten;
            self.outcome.log = is_first.then(|| log.into());
            self.outcome.layers.push(layer);
        }
        Ok(())
    }

    pub fn drop_table(&mut self) -> Result<()> {
        if !self.existed {
            return Err(self.engine.not_found(self.name));
        }
        let deleted = self.total_rows();
        self.outcome =
            Outcome { counts: Counts { deleted, ..Counts::default() }, ..Outcome::default() };
        Ok(())
    }

    /// Sums up the steps, and works out whether the data differs after them.
    pub fn finish(mut self) -> Result<Planned> {
        let (scratch, steps) = (self.scratch(), self.outcome.layers.len());
        if steps > 0 && self.outcome.rewritten {
            let view = self.view()?;
            let rows = Sorted::collect(view.rows()?.scan(&[]), scratch)?;
            let next_number = self.contents()?.rows_mut()?.next_number;
            self.rewrite_as_rows(&view.definition, rows, None);
            self.contents()?.rows_mut()?.next_number = next_number;
        } else if steps > 1 {
            let layer = Layer::merge(&self.outcome.layers, scratch)?;
            if let Some(before) = self.before {
                self.outcome.log =
                    Some(resultset::net_log(&layer, &locked_view(before)?, scratch)?.into());
            }
            self.outcome.layers = vec![layer];
        }
        let Outcome { contents, counts, warnings, .. } = &self.outcome;
        let touched = counts.inserted + counts.updated + counts.deleted > 0;
        let changed = match (self.before, contents) {
            (Some(before), Some(after)) if before.definition == after.definition => {
                match after.definition.kind() {
                    _ if !touched => false,
                    Kind::Dataset => true,
                    _ if before.total_rows != after.total_rows => true,
                    _ if after.definition.has_key() => {
                        self.outcome.log.as_ref().is_some_and(|log| log.rows() > 0)
                    }
                    _ => {
                        (steps == 1 && !self.outcome.rewritten)
                            || data_digest(before)? != data_digest(after)?
                    }
                }
            }
            _ => true,
        };
        let table = contents
            .as_ref()
            .or(self.before)
            .map_or(self.name, |contents| &contents.definition.name)
            .clone();
        let receipt = Receipt {
            table: table.to_string(),
            version: self.version,
            created: !self.existed,
            changed,
            counts: *counts,
            total_rows: self.total_rows(),
            warnings: warnings.clone(),
            content_length: contents.as_ref().and_then(|contents| contents.content_length),
            ..Receipt::default()
        };
        Ok(Planned { receipt, table, time: self.time, outcome: self.outcome })
    }
}

/// Under the table's lock, no file is ahead of the contents.
pub fn locked_view(contents: &Contents) -> Result<View> {
    contents.view(u64::MAX)?.ok_or_else(|| error!(Internal, "its file is ahead of its journal"))
}

fn data_digest(contents: &Contents) -> Result<u128> {
    digest(locked_view(contents)?.scan(&contents.definition.data_columns().collect::<Vec<_>>()))
}

/// Gives rows their hidden key, counting from `next`.
fn numbered(
    table: &Definition,
    batches: Batches,
    mut next: i64,
    scratch: &Arc<Scratch>,
) -> Result<Sorted> {
    let mut sink = Sink::new(scratch);
    for batch in batches {
        let (_, mut columns, rows) = batch?.into_parts();
        columns.push(Arc::new(Int64Array::from_iter_values(next..next + rows as i64)));
        next += rows as i64;
        sink.push(Run::presorted(
            RecordBatch::try_new(table.row_schema.clone(), columns)?,
            &table.key,
        )?)?;
    }
    Ok(sink.finish())
}
