//! Saves to resultsets: feeds the planner of `rules::modes`, a key range at a time.

use std::sync::Arc;

use tabledock::{
    Result,
    protocol::{Counts, Kind, Mode, OnDuplicate},
};

use super::{
    draft::{Draft, locked_view},
    upload::Received,
};
use crate::{
    rules::{
        Batches,
        align::{self, align},
        definition::Definition,
        fit::Fit,
        modes::Rule,
        parallel,
        request::{ResultsetSave, Save, TableSave},
        run::{CHUNK_BYTES, Run},
        schema_match,
    },
    store::{
        contents::View,
        rows::Layer,
        scratch::Scratch,
        sorted::{Sink, Sorted},
        sorter::{self, Repeats},
        spool::Spool,
    },
};

pub fn save(
    draft: &mut Draft<'_>,
    save: &Save,
    target: &TableSave,
    options: &ResultsetSave,
    received: Received,
) -> Result<()> {
    let mode = save.mode;
    let needs_table = draft.definition().is_some() || target.must_exist || !mode.adds_rows();
    let stored = needs_table.then(|| draft.require(Kind::Resultset)).transpose()?;
    let matched = schema_match::resultset(
        draft.name,
        stored.as_ref(),
        options,
        (mode, target.enforce_schema),
        &received.schema,
    )?;
    let table = matched.table;
    draft.outcome.warnings.extend(matched.warnings);
    save.check_not_emptying(received.rows, draft.before.map_or(0, |before| before.total_rows))?;

    let repeats = match (options.on_duplicate, mode) {
        (Some(keep), _) => Repeats::Keep(keep),
        (None, Mode::Insert | Mode::Delete | Mode::Except) => Repeats::Keep(OnDuplicate::First),
        (None, _) => Repeats::Refuse("remove one, or set on_duplicate to first or last"),
    };
    let fit = Fit::by_name(&table, &received.schema)?.stamped(&table, draft.time);
    // Into an empty table, every mode that adds rows is a replace, which copies none.
    if mode == Mode::Replace
        || (mode.adds_rows() && draft.total_rows() == 0 && received.rows > 10_000)
        || stored.is_none()
    {
        return replace(draft, &table, received.rows, fit.apply_all(received.drain()), repeats);
    }
    if let Some(stored) = stored.filter(|stored| *stored != table) {
        let rows = draft.view()?.scan(&stored.all_columns());
        draft.rewrite(&table, Fit::by_name(&table, &stored.schema)?.apply_all(rows))?;
    }
    let edit = Edit { mode, repeats, only_changed: options.only_changed };
    edit.run(draft, fit, received.rows, received.drain())
}

fn replace(
    draft: &mut Draft<'_>,
    table: &Arc<Definition>,
    received: u64,
    batches: Batches,
    repeats: Repeats,
) -> Result<()> {
    let deleted = draft.total_rows();
    if table.has_key() {
        let rows = sorter::sort(batches, &table.key, repeats, draft.scratch())?;
        let rule = Rule::new(Mode::Replace, table, |_| true, false);
        let log = match draft.before {
            // No reader follows changes across a change of columns.
            Some(before) if before.definition != *table => None,
            before => Some(
                plan(&rule, &rows, before.map(locked_view).transpose()?.as_ref(), draft.scratch())?
                    .log,
            ),
        };
        draft.rewrite_as_rows(table, rows, log);
    } else {
        draft.rewrite(table, batches)?;
    }
    let inserted = draft.total_rows();
    draft.outcome.counts +=
        Counts { inserted, deleted, ignored: received - inserted, ..Counts::default() };
    Ok(())
}

/// Any mode but `replace`, on a SQLite table that exists.
pub struct Edit {
    pub mode: Mode,
    pub repeats: Repeats,
    pub only_changed: bool,
}

impl Edit {
    /// `batches` have `rows` rows in all.
    pub fn run(&self, draft: &mut Draft<'_>, fit: Fit, rows: u64, batches: Batches) -> Result<()> {
        let view = draft.view()?;
        let table = &view.definition;
        let rule = Rule::new(self.mode, table, |at| fit.is_mapped(at), self.only_changed);
        let (fit, key) = match self.mode.reads_only_key() {
            true => (fit.keys_only(table)?, table.leading_key()),
            false => (fit, table.key.clone()),
        };
        let incoming = sorter::sort(fit.apply_all(batches), &key, self.repeats, draft.scratch())?;
        let Edits { layer, mut counts, log } =
            plan(&rule, &incoming, Some(&view), draft.scratch())?;
        counts.ignored += rows - incoming.rows();
        draft.lay(layer, counts, log)
    }
}

/// What happened to each key, if `layer` is laid over `before`.
pub fn net_log(layer: &Layer, before: &View, scratch: &Arc<Scratch>) -> Result<Spool> {
    let log_of = |mode, rows| {
        plan(&Rule::new(mode, &before.definition, |_| true, true), rows, Some(before), scratch)
    };
    let mut log = log_of(Mode::Upsert, &layer.puts)?.log;
    log_of(Mode::Delete, &layer.deletes)?.log.drain().try_for_each(|batch| log.push(batch?))?;
    Ok(log)
}

struct Edits {
    layer: Layer,
    counts: Counts,
    log: Spool,
}

fn plan(
    rule: &Rule,
    incoming: &Sorted,
    stored: Option<&View>,
    scratch: &Arc<Scratch>,
) -> Result<Edits> {
    let (reader, wanted) = (stored.map(View::rows).transpose()?, rule.stored_columns());
    let plans: Box<dyn Iterator<Item = _>> = match reader {
        Some(reader) if rule.sweeps() => {
            let windows = align(vec![incoming.scan(), reader.scan(&wanted)]);
            Box::new(parallel::map(windows, |window: Vec<Run>| rule.plan(&window[0], &window[1])))
        }
        _ => {
            // Narrow incoming rows may match wide stored ones.
            let most_rows = 4 * CHUNK_BYTES / stored.map_or(1, |view| view.row_bytes.max(1));
            let windows = align::split(incoming.scan(), most_rows);
            Box::new(parallel::map(windows, |keys: Run| {
                let found = reader.map(|reader| reader.lookup(&keys, &wanted)).transpose()?;
                rule.plan(&keys, &found.unwrap_or_default())
            }))
        }
    };
    let (mut puts, mut deletes) = (Sink::new(scratch), Sink::new(scratch));
    let (mut counts, mut log) = (Counts::default(), Spool::new(scratch));
    for plan in plans {
        let plan = plan?;
        puts.push(plan.delta.puts)?;
        deletes.push(plan.delta.deletes)?;
        plan.log.into_iter().try_for_each(|batch| log.push(batch))?;
        counts += plan.counts;
    }
    Ok(Edits { layer: Layer { puts: puts.finish(), deletes: deletes.finish() }, counts, log })
}
