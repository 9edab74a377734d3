//! Which incoming columns a save takes, and under what names: its `columns` and `mapping`.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    datatypes::{Schema, SchemaRef},
};
use indexmap::IndexMap;
use tabledock::{Result, bail, wire};

use super::{definition::Columns, plain};

/// The most that one batch holds once it is taken in.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_ROWS: usize = 1 << 17;
/// The most that one batch may grow to on the way there.
const EXPANDED_BYTES: usize = 128 << 20;

pub struct Selection {
    sources: Vec<usize>,
    /// Stored names and plain types.
    pub schema: SchemaRef,
}

impl Selection {
    pub fn new(
        incoming: &Schema,
        columns: Option<&[String]>,
        mapping: Option<&IndexMap<String, String>>,
    ) -> Result<Self> {
        let known = Columns::of(incoming)?;
        let listed: Vec<usize> = match columns {
            Some(names) => {
                names.iter().map(|name| known.require(name, "columns")).collect::<Result<_>>()?
            }
            None => (0..incoming.fields().len()).collect(),
        };
        let mut taken = Vec::new();
        match mapping {
            None => taken.extend(listed.iter().map(|&at| (incoming.field(at).name(), at))),
            Some(mapping) => {
                for (stored, source) in mapping {
                    let at = known.require(source, "mapping")?;
                    if !listed.contains(&at) {
                        bail!(Invalid, "mapping names {source:?}, which columns leaves out");
                    }
                    taken.push((stored, at));
                }
            }
        }
        let fields = taken.iter().map(|(name, at)| plain::field(incoming.field(*at), name));
        let schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        Columns::of(&schema)?;
        Ok(Self { sources: taken.into_iter().map(|(_, at)| at).collect(), schema })
    }

    /// Hands the selected columns to `take`, plain and in batches of a bounded size.
    pub fn apply(
        &self,
        batch: &RecordBatch,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let selected = plain::detached(batch.project(&self.sources)?, batch)?;
        let growth: usize = selected.columns().iter().map(plain::growth_per_row).sum();
        let step = (EXPANDED_BYTES / growth.max(1)).clamp(1, BATCH_ROWS);
        for start in (0..selected.num_rows()).step_by(step) {
            for slice in wire::split(
                &selected.slice(start, step.min(selected.num_rows() - start)),
                BATCH_BYTES,
            ) {
                let columns = slice.columns().iter().zip(self.schema.fields());
                let columns = columns.map(|(column, field)| plain::column(column, field));
                let plain =
                    RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?;
                wire::split(&plain, BATCH_BYTES).into_iter().try_for_each(&mut take)?;
            }
        }
        Ok(())
    }
}
