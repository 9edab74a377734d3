//! `changes_since`: the journal says which keys changed, and the table gives their present values.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array, new_null_array},
    compute::take,
    datatypes::{DataType, Field, Schema, SchemaRef, UInt8Type},
};
use tabledock::{
    Result, bail,
    protocol::{CHANGE_COLUMN, OnDuplicate},
};

use super::table::Table;
use crate::{
    rules::{
        Batches, align,
        coalesce::Coalescer,
        definition::Columns,
        modes::KeyChange,
        parallel,
        run::{CHUNK_BYTES, Run},
    },
    store::{
        contents::View,
        recovery::State,
        scratch::Scratch,
        sorter::{self, Repeats},
        spool::Spool,
    },
};

/// The key is always sent, whatever `columns` says.
pub fn since(
    table: &Table,
    state: &State,
    view: View,
    version: u64,
    mut columns: Vec<usize>,
    scratch: &Arc<Scratch>,
) -> Result<(Schema, Batches)> {
    let definition = view.definition.clone();
    if !definition.has_key() {
        bail!(Mismatch, "changes_since needs a resultset with a key: read the whole table instead");
    }
    if Columns::of(&definition.schema)?.find(CHANGE_COLUMN).is_some() {
        bail!(
            Mismatch,
            "changes_since adds the column {CHANGE_COLUMN:?}, and the resultset has one: rename it"
        );
    }
    if version > state.version() {
        bail!(
            OutOfRange,
            "version {version} doesn't exist yet: the table is at version {}",
            state.version()
        );
    }
    if state.contents.as_ref().is_some_and(|contents| version < contents.changes_from) {
        bail!(OutOfRange, "it was altered or dropped after version {version}: read it again");
    }

    let (mut logs, mut tiny) = (Spool::new(scratch), Coalescer::default());
    let mut gather = |log: Batches| {
        log.into_iter()
            .try_for_each(|batch| tiny.push(batch?)?.try_for_each(|batch| logs.push(batch)))
    };
    if let Some(journal) = table.read_journal()?
        && !journal.visit(version, state.version(), false, |_, keys, _| gather(keys.read()?))?
    {
        bail!(OutOfRange, "the changes since version {version} are no longer kept: read it again");
    }
    tiny.flush()?.map_or(Ok(()), |batch| logs.push(batch))?;
    // A key's first change tells whether it was there at `version`.
    let first_changes = sorter::sort(
        logs.drain(),
        &definition.leading_key(),
        Repeats::Keep(OnDuplicate::First),
        scratch,
    )?;

    let missing_key: Vec<usize> =
        definition.key.iter().copied().filter(|at| !columns.contains(at)).collect();
    columns.splice(..0, missing_key);
    let mut fields = definition.schema.project(&columns)?.fields().to_vec();
    fields.push(Field::new(CHANGE_COLUMN, DataType::Utf8, false).into());
    let schema = Schema::new(fields);
    let (shared, most_rows) = (Arc::new(schema.clone()), CHUNK_BYTES / view.row_bytes.max(1));
    let windows = align::split(first_changes.scan(), most_rows);
    Ok((
        schema,
        Box::new(parallel::map(windows, move |log| changed_rows(&log, &view, &columns, &shared))),
    ))
}

fn changed_rows(
    log: &Run,
    view: &View,
    columns: &[usize],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let key = &view.definition.key;
    let present = view.rows()?.lookup(log, columns)?;
    let mut places = vec![None; log.len()];
    log.matches(&present)
        .ours
        .into_iter()
        .zip(0..)
        .for_each(|(at, place)| places[at as usize] = Some(place));

    let log = log.gather()?;
    let first_changes = log.column(key.len()).as_primitive::<UInt8Type>().values();
    let (mut keys, mut rows, mut words) = (Vec::new(), Vec::new(), Vec::new());
    for ((at, place), &first) in (0..).zip(places).zip(first_changes) {
        words.push(match (first == KeyChange::Insert as u8, place) {
            (true, None) => continue,
            (true, Some(_)) => "insert",
            (false, Some(_)) => "update",
            (false, None) => "delete",
        });
        keys.push(at);
        rows.push(place);
    }
    let (keys, rows, values) =
        (UInt32Array::from(keys), UInt32Array::from(rows), present.gatherer());
    let mut arrays = Vec::with_capacity(columns.len() + 1);
    for (at, field) in columns.iter().zip(schema.fields()) {
        arrays.push(match key.iter().position(|part| part == at) {
            Some(part) => take(log.column(part), &keys, None)?,
            None if present.is_empty() => new_null_array(field.data_type(), keys.len()),
            None => take(&values.column(*at)?, &rows, None)?,
        });
    }
    arrays.push(Arc::new(StringArray::from(words)) as ArrayRef);
    Ok(RecordBatch::try_new(schema.clone(), arrays)?)
}
