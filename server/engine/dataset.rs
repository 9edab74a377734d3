//! Saves to datasets.

use arrow::{compute::concat_batches, datatypes::DataType};
use tabledock::{
    Result, bail,
    protocol::{Counts, Format, Kind, Mode},
};

use super::{
    draft::{Draft, locked_view},
    upload::Received,
};
use crate::{
    rules::{
        convert::all_convert,
        fit::Fit,
        request::{DatasetSave, Save, TableSave},
        schema_match, tokens,
    },
    store::{
        contents::Contents,
        part::Part,
        parts::{INLINE_BYTES, Segment},
    },
};

pub fn save(
    draft: &mut Draft<'_>,
    save: &Save,
    target: &TableSave,
    options: &DatasetSave,
    received: Received,
) -> Result<()> {
    if save.mode == Mode::Create && draft.definition().is_some() {
        bail!(AlreadyExists, "it exists already: use the mode append or replace");
    }
    let needs_table = draft.definition().is_some() || target.must_exist;
    let stored = needs_table.then(|| draft.require(Kind::Dataset)).transpose()?;
    save.check_not_emptying(received.rows, draft.before.map_or(0, |before| before.total_rows))?;
    let values = Values { received: &received, stored: draft.outcome.contents.as_ref() };
    let matched = schema_match::dataset(
        draft.name,
        stored.as_ref(),
        options,
        (save.mode, target.enforce_schema),
        &received.schema,
        &values,
    )?;
    let table = matched.table;
    draft.outcome.warnings.extend(matched.warnings);

    let kept = stored.filter(|_| save.mode == Mode::Append);
    let counted = options.content_length
        || draft.before.is_some_and(|before| kept.is_some() && before.content_length.is_some());
    let (rows, deleted) = (received.rows, if kept.is_some() { 0 } else { draft.total_rows() });
    let (part, is_small) = (received.part_for(&table), received.bytes <= INLINE_BYTES);
    let batches = Fit::by_name(&table, &received.schema)?.apply_all(received.drain());
    let counts = draft.outcome.counts;
    match (kept, part) {
        (None, Some(part)) => draft.rewrite_as_part(&table, part)?,
        (None, None) => draft.rewrite(&table, batches)?,
        // Every file has the table's columns, so that other tools can read them as one.
        (Some(kept), _) if kept != table => {
            let earlier = Fit::by_name(&table, &kept.schema)?
                .apply_all(draft.view()?.scan(&kept.all_columns()));
            draft.rewrite(&table, Box::new(earlier.chain(batches)))?;
        }
        _ if rows == 0 => {}
        (_, Some(part)) => draft.append_segment(Segment::File(part))?,
        _ if table.format() == Format::Sqlite => draft.append_rows(batches)?,
        _ if is_small => {
            let batch = concat_batches(&table.schema, &batches.collect::<Result<Vec<_>>>()?)?;
            draft.append_segment(Segment::inline(batch, draft.scratch()))?;
        }
        _ => draft.append_segment(Segment::File(Part::write(&table, batches, draft.scratch())?))?,
    }
    draft.outcome.counts =
        Counts { inserted: counts.inserted + rows, deleted: counts.deleted + deleted, ..counts };

    let contents = draft.contents()?;
    if counted && contents.content_length.is_none() {
        contents.content_length =
            Some(tokens::count(locked_view(contents)?.scan(&table.all_columns()))?);
    }
    Ok(())
}

struct Values<'a> {
    received: &'a Received,
    stored: Option<&'a Contents>,
}

impl schema_match::Values for Values<'_> {
    fn is_all_null(&self, incoming: usize) -> bool {
        self.received.is_all_null(incoming)
    }

    fn incoming_converts(&self, incoming: usize, to: &DataType) -> Result<bool> {
        all_convert(self.received.scan(), incoming, to)
    }

    fn stored_converts(&self, stored: usize, to: &DataType) -> Result<bool> {
        self.stored
            .map_or(Ok(true), |contents| all_convert(locked_view(contents)?.scan(&[stored]), 0, to))
    }
}
