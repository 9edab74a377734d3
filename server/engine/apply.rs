//! The work behind a commit: bringing data files up to date, keeping copies in memory, and trimming
//! journals. None of it changes what a reader sees, and it holds a table's lock only for moments.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use tabledock::Result;

use super::{Engine, draft::locked_view, table::Table};
use crate::store::{
    contents::{Contents, Data},
    journal::Commit,
    parts::Parts,
    recovery::State,
    rows::{Base, Layer, Rows},
    sorted::Sorted,
};

const IDEMPOTENCY_KEY_LIFE: TimeDelta = TimeDelta::days(7);
/// So that one trim doesn't hold the table's lock for long.
const COMMITS_PER_TRIM: u64 = 10_000;
/// Each costs every look-up a search, and every read a merge.
const MAX_LAYERS: usize = 48;

impl Engine {
    pub(super) fn copy_budget(&self) -> usize {
        self.settings.memory / 2
    }

    pub(super) fn retention_start(&self) -> DateTime<Utc> {
        let retention = TimeDelta::from_std(self.settings.retention).unwrap_or(TimeDelta::MAX);
        Utc::now().checked_sub_signed(retention).unwrap_or_default()
    }

    /// Makes a writer wait for the apply step if the backlog has grown too large.
    pub(super) fn relieve_backlog(&self, table: &Arc<Table>) -> Result<()> {
        let state = table.state(self)?;
        let Some(contents) = &state.contents else { return Ok(()) };
        let is_deep = contents.rows().is_some_and(|rows| {
            rows.layers.len() > MAX_LAYERS || rows.layers.iter().any(Layer::is_spilled)
        });
        if is_deep || contents.backlog_bytes() > (self.scratch.budget() / 2).max(1 << 20) {
            drop(state);
            self.apply(table)?;
        }
        Ok(())
    }

    /// Folds the commits so far into the table's data files. Returns the version that they hold.
    pub(super) fn apply(&self, table: &Arc<Table>) -> Result<State> {
        self.apply_unnamed(table).map_err(|error| error.within(&table.name))
    }

    fn apply_unnamed(&self, table: &Arc<Table>) -> Result<State> {
        let _one_at_a_time = table.applying.lock();
        let mut locked = table.lock(self)?;
        let (last, version) = (locked.state.last.clone(), locked.state.version());
        let (Some(mut sealed), Some(folder)) =
            (locked.state.contents.clone().filter(|c| c.applied < version), table.folder())
        else {
            return Ok((*locked.state).clone());
        };
        match &mut sealed.data {
            Data::Rows(rows) => rows.sealed = rows.layers.len(),
            Data::Parts(parts) => parts.sealed = parts.recent.len(),
        }
        locked.install_contents(sealed.clone());
        drop(locked);

        let data = match &sealed.data {
            Data::Rows(rows) => {
                // While a copy is rebuilt there are two, so one table gets at most half the room.
                let keep_copy = rows.estimated_bytes() <= self.copy_budget() / 2;
                let base =
                    rows.apply(&sealed.definition, version, folder, &self.scratch, keep_copy)?;
                Data::Rows(Rows { base, layers: Vec::new(), sealed: 0, ..*rows })
            }
            Data::Parts(parts) => {
                let settled = parts.apply(&sealed.definition, version, folder, &self.scratch)?;
                Data::Parts(Parts { settled: settled.into(), ..Parts::default() })
            }
        };
        let applied = Contents { data, applied: version, journaled: Vec::new(), ..sealed.clone() };

        let mut locked = table.lock(self)?;
        match locked.state.contents.as_ref().filter(|now| now.applied == sealed.applied) {
            Some(now) => {
                let next = rebase(now, &sealed, &applied);
                if matches!(next.data, Data::Parts(_)) {
                    locked.journal()?.1.set_manifest(&next.manifest()?)?;
                }
                locked.install_contents(next);
            }
            // The table was rewritten or dropped meanwhile.
            None => applied.files().for_each(|file| file.retire()),
        }
        drop(locked);
        self.upkeep.note_use(table, false);
        Ok(State { first: None, last, contents: Some(applied) })
    }

    /// Reads a cold table into memory, if `make_room` finds the bytes.
    pub(super) fn load_copy(
        &self,
        table: &Arc<Table>,
        make_room: impl FnOnce(usize) -> bool,
    ) -> Result<()> {
        let Some(_file_stands_still) = table.applying.try_lock() else { return Ok(()) };
        let Some(mut contents) = table.state(self)?.contents.clone() else { return Ok(()) };
        let Ok(rows) = contents.rows_mut() else { return Ok(()) };
        let Base::Cold(file) = rows.base.clone() else { return Ok(()) };
        let bytes = rows.estimated_bytes();
        if bytes > self.copy_budget() / 2 || !make_room(bytes) {
            return Ok(());
        }
        rows.layers.clear();
        let copy = Sorted::copy_of(
            locked_view(&contents)?.rows()?.scan(&contents.definition.all_columns()),
        )?;

        // The table may have been rewritten meanwhile.
        let has_same_file = |now: &Contents| {
            now.rows().and_then(Rows::file).is_some_and(|now| Arc::ptr_eq(now, &file))
        };
        let mut locked = table.lock(self)?;
        if let Some(mut now) = locked.state.contents.clone().filter(has_same_file) {
            now.rows_mut()?.base = Base::Cached { copy, file };
            locked.install_contents(now);
        }
        Ok(())
    }

    /// Says whether it did: a busy table is left alone.
    pub(super) fn drop_copy(&self, table: &Arc<Table>) -> Result<bool> {
        let Some(mut locked) = table.try_lock(self)? else { return Ok(false) };
        let Some(mut contents) = locked.state.contents.clone() else { return Ok(false) };
        let rows = contents.rows_mut()?;
        let Base::Cached { file, .. } = &rows.base else { return Ok(false) };
        rows.base = Base::Cold(file.clone());
        locked.install_contents(contents);
        Ok(true)
    }

    /// Forgets applied commits that are past the retention or the journal's size. The newest always
    /// stays, since it has the table's version and counts.
    pub(super) fn trim(&self, table: &Arc<Table>) -> Result<()> {
        loop {
            let state = table.state(self)?;
            let (Some(first), Some(last)) = (&state.first, &state.last) else { return Ok(()) };
            let applied = state.contents.as_ref().map_or(last.version, |contents| contents.applied);
            let (start, most_bytes) = (self.retention_start(), self.settings.journal_bytes);
            let is_old = |commit: &Commit| {
                commit.version <= applied.min(last.version - 1)
                    && (commit.time < start || last.bytes_so_far - commit.bytes_so_far > most_bytes)
            };
            if !is_old(first) {
                return Ok(());
            }
            self.upkeep.note_use(table, false);
            let _files_stand_still = table.applying.lock();
            let mut locked = table.lock(self)?;
            let journal = locked.journal()?.1;
            let through = journal.last_version_where(is_old)?.min(first.version + COMMITS_PER_TRIM);
            journal.trim(through, Utc::now() - IDEMPOTENCY_KEY_LIFE)?;
            let first = journal.first()?.map(Arc::new);
            locked.install(State { first, ..(*locked.state).clone() });
        }
    }
}

/// The commits of `now` that came after `sealed`, on top of `applied`.
fn rebase(now: &Contents, sealed: &Contents, applied: &Contents) -> Contents {
    let mut data = applied.data.clone();
    match (&mut data, &now.data) {
        (Data::Rows(base), Data::Rows(now)) => {
            base.layers = now.layers[now.sealed..].to_vec();
            base.next_number = now.next_number;
        }
        (Data::Parts(base), Data::Parts(now)) => base.recent = now.recent[now.sealed..].to_vec(),
        _ => {}
    }
    Contents {
        data,
        applied: applied.applied,
        journaled: now.journaled[sealed.journaled.len()..].to_vec(),
        ..now.clone()
    }
}
