//! When background work happens. `apply.rs` has the work itself.
//!
//! One thread looks after the tables that are *awake*: those with commits to apply, a copy in
//! memory or an open journal.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tabledock::Result;

use super::{Engine, table::Table};
use crate::store::{reserve, rows::Rows, staged};

const TICK: Duration = Duration::from_millis(100);
/// A table that is never idle is still applied this often.
const LONGEST_BACKLOG: Duration = Duration::from_secs(30);
/// A table that has been left alone so long closes its journal, and its copy may make way for another.
const IDLE: Duration = Duration::from_secs(5);
/// Making a copy at once would slow the very read or save that asked for it.
const COPY_AFTER: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Upkeep {
    awake: Mutex<HashMap<String, Arc<Table>>>,
}

#[derive(Clone, Copy)]
pub struct Activity {
    awake: bool,
    last_use: Instant,
    last_commit: Instant,
    /// When the oldest commit that may need applying was made.
    backlog_since: Option<Instant>,
    /// Since when the table has been in use, if no one has yet seen to its copy.
    wanted_since: Option<Instant>,
    failed: Option<Instant>,
}

impl Default for Activity {
    fn default() -> Self {
        let now = Instant::now();
        Self {
            awake: false,
            last_use: now,
            last_commit: now,
            backlog_since: None,
            wanted_since: None,
            failed: None,
        }
    }
}

impl Upkeep {
    /// The table may have commits to apply.
    pub fn note_backlog(&self, table: &Arc<Table>) {
        self.wake(table, |activity, now| {
            activity.last_commit = now;
            activity.backlog_since.get_or_insert(now);
        });
    }

    pub fn note_use(&self, table: &Arc<Table>, wants_copy: bool) {
        self.wake(table, |activity, now| {
            activity.last_use = now;
            activity.wanted_since = activity.wanted_since.or(wants_copy.then_some(now));
        });
    }

    fn wake(&self, table: &Arc<Table>, note: impl FnOnce(&mut Activity, Instant)) {
        let mut activity = table.activity.lock();
        note(&mut activity, Instant::now());
        if !std::mem::replace(&mut activity.awake, true) {
            self.awake.lock().insert(table.name.folded(), table.clone());
        }
    }

    fn tables(&self) -> Vec<Arc<Table>> {
        self.awake.lock().values().cloned().collect()
    }
}

pub fn start(engine: &Arc<Engine>) {
    let (tending, sweeping) = (engine.clone(), engine.clone());
    thread::spawn(move || {
        loop {
            thread::sleep(TICK);
            tending.upkeep.tables().iter().for_each(|table| attempt(table, || tending.tend(table)));
            tending.evict(0, Duration::ZERO);
            tending.pins.expire(tending.copy_budget());
        }
    });
    thread::spawn(move || {
        loop {
            sweeping.sweep();
            thread::sleep((sweeping.settings.retention / 4).clamp(TICK, Duration::from_secs(600)));
        }
    });
}

/// One table's trouble must not stop the work for the others.
fn attempt(table: &Table, work: impl FnOnce() -> Result<()>) {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => tracing::error!(table = %table.name, %error, "background work failed"),
        Err(_) => tracing::error!(table = %table.name, "background work panicked"),
    }
    table.activity.lock().failed = Some(Instant::now());
}

fn copy_bytes(table: &Table) -> usize {
    table
        .loaded()
        .and_then(|state| state.contents.as_ref()?.rows().map(Rows::copy_bytes))
        .unwrap_or(0)
}

impl Engine {
    fn tend(&self, table: &Arc<Table>) -> Result<()> {
        let activity = *table.activity.lock();
        if activity.failed.is_some_and(|failed| failed.elapsed() < RETRY_AFTER) {
            return Ok(());
        }
        // Waiting lets one pass over the file serve many commits, and keeps the disk free for them.
        let delay = self.settings.apply_delay;
        if activity.backlog_since.is_some_and(|since| {
            activity.last_commit.elapsed() >= delay || since.elapsed() >= LONGEST_BACKLOG.max(delay)
        }) {
            table.activity.lock().backlog_since = None;
            reserve::require()
                .and_then(|()| self.apply(table))
                .inspect_err(|_| self.upkeep.note_backlog(table))?;
            self.trim(table)?;
        }
        if activity.wanted_since.is_some_and(|since| since.elapsed() >= COPY_AFTER) {
            table.activity.lock().wanted_since = None;
            self.load_copy(table, |bytes| self.evict(bytes, IDLE))?;
        }
        if activity.last_use.elapsed() >= IDLE
            && let Some(mut locked) = table.try_lock(self)?
        {
            locked.close_journal();
            let mut activity = table.activity.lock();
            if activity.backlog_since.is_none()
                && activity.wanted_since.is_none()
                && copy_bytes(table) == 0
            {
                activity.awake = false;
                self.upkeep.awake.lock().remove(&table.name.folded());
            }
        }
        Ok(())
    }

    /// Drops the copies that were used longest ago, but at least `idle` ago, until `bytes` more
    /// fit. Says whether they do.
    fn evict(&self, bytes: usize, idle: Duration) -> bool {
        let tables = self.upkeep.tables().into_iter();
        let mut copies: Vec<_> = tables
            .map(|table| ({ table.activity.lock().last_use }, copy_bytes(&table), table.clone()))
            .collect();
        let mut needed = bytes + copies.iter().map(|(_, bytes, _)| bytes).sum::<usize>();
        copies.retain(|(used, bytes, _)| *bytes > 0 && used.elapsed() >= idle);
        copies.sort_by_key(|(used, ..)| *used);
        for (_, bytes, table) in copies {
            if needed > self.copy_budget() && self.drop_copy(&table).unwrap_or(false) {
                needed -= bytes;
            }
        }
        needed <= self.copy_budget()
    }

    /// Recovers the tables that nobody has asked for yet, and forgets what is past its time.
    fn sweep(&self) {
        for table in self.tables_where(|_| true) {
            attempt(&table, || self.trim(&table));
        }
        self.feed.forget_before(self.retention_start());
        staged::expire(&self.folder.staged())
            .unwrap_or_else(|error| tracing::error!(%error, "can't expire staged parts"));
        // Names that were saved to in vain.
        self.tables
            .write()
            .retain(|_, table| table.folder().is_some() || Arc::strong_count(table) > 1);
    }

    /// Brings every table's files up to date, for a clean stop.
    pub fn settle(&self) {
        for table in self.upkeep.tables() {
            attempt(&table, || {
                self.apply(&table)?;
                table.lock(self).map(|mut locked| locked.close_journal())
            });
        }
    }
}
