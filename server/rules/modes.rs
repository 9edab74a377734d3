//! The resultset modes: incoming rows × stored rows → what to put, what to delete, and the counts.
//!
//! | mode | key is stored | key is new | stored key doesn't come in |
//! |---|---|---|---|
//! | replace | reinserted | inserted | deleted |
//! | insert | ignored | inserted | kept |
//! | update | updated | ignored | kept |
//! | upsert | updated | inserted | kept |
//! | delete | deleted | ignored | kept |
//! | except | kept | ignored | deleted |
//! | sync | updated if it differs | inserted | deleted |

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, UInt8Array},
    datatypes::SchemaRef,
};
use tabledock::{
    Result,
    protocol::{Counts, Mode},
};

use super::{align::Delta, compare::differing_rows, definition::Definition, run::Run};

/// What happened to a key. The numbers are stored in journals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyChange {
    Insert = 0,
    Update = 1,
    Delete = 2,
}

pub struct Rule {
    mode: Mode,
    /// The data columns that decide whether a row differs, the quickest to compare first.
    compared: Vec<usize>,
    /// The columns that an update leaves as they are.
    kept: Vec<usize>,
    /// Whether a matched row is written even if its data is the same, to move its stamp.
    restamps: bool,
    key: Arc<[usize]>,
    log_schema: SchemaRef,
}

#[derive(Default)]
pub struct Plan {
    /// Empty for a replace, whose result is the incoming rows.
    pub delta: Delta,
    /// Each key whose data changes, and then its [`KeyChange`].
    pub log: Vec<RecordBatch>,
    pub counts: Counts,
}

impl Rule {
    /// `mapped` says which stored columns the incoming rows have values for.
    pub fn new(
        mode: Mode,
        table: &Definition,
        mapped: impl Fn(usize) -> bool,
        only_changed: bool,
    ) -> Self {
        let values = table.data_columns().filter(|at| !table.key.contains(at));
        let (mut compared, mut kept): (Vec<_>, Vec<_>) =
            values.partition(|&at| mode == Mode::Replace || mapped(at));
        compared.sort_by_key(|&at| table.schema.field(at).data_type().primitive_width().is_none());
        kept.extend(table.roles().and_then(|roles| roles.created));
        let stamped = table.roles().is_some_and(|roles| roles.updated.is_some());
        let restamps = stamped && !only_changed && mode != Mode::Sync;
        Self {
            mode,
            compared,
            kept,
            restamps,
            key: table.key.clone(),
            log_schema: table.log_schema.clone(),
        }
    }

    /// Whether the plan needs the stored rows whose keys don't come in.
    pub fn sweeps(&self) -> bool {
        self.mode.is_whole_table()
    }

    /// The stored columns that the plan reads, besides the key.
    pub fn stored_columns(&self) -> Vec<usize> {
        match self.mode {
            Mode::Insert | Mode::Delete | Mode::Except => Vec::new(),
            _ => [&self.compared[..], &self.kept].concat(),
        }
    }

    /// Plans one key range. `incoming` has the stored columns, stamped as new rows, or only the key
    /// for a mode that reads no more. `stored` has at least the rows with those keys, and all rows
    /// of the range if the rule [sweeps](Self::sweeps).
    pub fn plan(&self, incoming: &Run, stored: &Run) -> Result<Plan> {
        let mode = self.mode;
        let matches = incoming.matches(stored);
        let matched = matches.ours.len() as u64;
        let unmatched = incoming.len() as u64 - matched;

        let inserted = match mode.adds_rows() {
            true => incoming.pick(&incoming.other_positions(&matches.ours)),
            false => Run::default(),
        };
        let deleted = match mode {
            Mode::Delete => stored.pick(&matches.theirs),
            _ if self.sweeps() => stored.pick(&stored.other_positions(&matches.theirs)),
            _ => Run::default(),
        };
        let (new, old) = match mode {
            Mode::Insert | Mode::Delete | Mode::Except => Default::default(),
            _ => (incoming.pick(&matches.ours), stored.pick(&matches.theirs)),
        };
        let differing = differing_rows(&new, &old, &self.compared)?;
        let updated = new.pick(&differing);

        let mut plan = Plan::default();
        let changes = [KeyChange::Insert, KeyChange::Update, KeyChange::Delete];
        for (rows, change) in [&inserted, &updated, &deleted].into_iter().zip(changes) {
            if !rows.is_empty() {
                plan.log.push(self.log(rows, change)?);
            }
        }
        if mode == Mode::Replace {
            plan.counts.inserted = incoming.len() as u64;
            plan.counts.deleted = stored.len() as u64;
            return Ok(plan);
        }

        plan.counts = Counts {
            received: 0,
            inserted: inserted.len() as u64,
            updated: updated.len() as u64,
            deleted: deleted.len() as u64,
            unchanged: match mode {
                Mode::Except => matched,
                _ => (new.len() - updated.len()) as u64,
            },
            ignored: match mode {
                Mode::Insert => matched,
                _ => unmatched - inserted.len() as u64,
            },
        };
        let (new, old) = if self.restamps { (new, old) } else { (updated, old.pick(&differing)) };
        plan.delta =
            Delta { puts: self.puts(&inserted, &new, &old)?, deletes: deleted.keys_only()? };
        Ok(plan)
    }

    /// The inserted and updated rows, in a batch of their own.
    fn puts(&self, inserted: &Run, new: &Run, old: &Run) -> Result<Run> {
        let puts = inserted.overlaid(new);
        if self.kept.is_empty() || old.is_empty() {
            return puts.compacted();
        }
        let (schema, mut columns, _) = puts.compacted()?.gather()?.into_parts();
        let with_old = inserted.overlaid(old);
        let with_old = with_old.copier();
        for &at in &self.kept {
            columns[at] = with_old.column(at)?;
        }
        Run::presorted(RecordBatch::try_new(schema, columns)?, &self.key)
    }

    fn log(&self, rows: &Run, change: KeyChange) -> Result<RecordBatch> {
        let mut columns = rows.copy_keys()?.into_parts().1;
        columns.push(Arc::new(UInt8Array::from_value(change as u8, rows.len())) as ArrayRef);
        Ok(RecordBatch::try_new(self.log_schema.clone(), columns)?)
    }
}
