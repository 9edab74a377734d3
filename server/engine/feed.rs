//! One order for the commits of all tables, so that one number says where a subscriber is.
//!
//! A commit takes its *sequence* just before its journal's fsync. The *watermark* is the sequence
//! up to which every commit has either succeeded or failed, and subscribers read no further. So a
//! cursor never passes a commit that may yet appear. Each start of the daemon counts on from a
//! higher base, above anything that a crash left unannounced.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use chrono::{DateTime, Utc};
use parking_lot::{Condvar, Mutex};
use tabledock::{Result, bail};
use tokio::sync::watch;

use crate::store::journal::Commit;

/// Subscribers that are further behind read the journals.
const RECENT_COMMITS: usize = 16_384;
/// Each start has room for 2^40 commits.
const START_SHIFT: u32 = 40;

/// A place between events. A commit has up to two, so it is twice the sequence for just after the
/// first, and one more for after both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u64);

impl Position {
    pub fn within(sequence: u64) -> Self {
        Self(sequence * 2)
    }

    pub fn after(sequence: u64) -> Self {
        Self(sequence * 2 + 1)
    }

    /// The newest commit whose events all lie behind.
    pub fn passed(self) -> u64 {
        self.0.saturating_sub(1) / 2
    }
}

pub struct Feed {
    identity: u32,
    state: Mutex<Order>,
    watermark: watch::Sender<u64>,
    slot_closed: Condvar,
}

struct Order {
    next: u64,
    /// The first sequence of each open slot.
    open: BTreeSet<u64>,
    recent: BTreeMap<u64, Arc<Commit>>,
    /// `recent` has every commit after this one.
    forgotten: u64,
}

impl Feed {
    pub fn new(identity: u32, start: u64) -> Self {
        let base = start << START_SHIFT;
        let state = Order {
            next: base + 1,
            open: BTreeSet::new(),
            recent: BTreeMap::new(),
            forgotten: base,
        };
        Self {
            identity,
            state: state.into(),
            watermark: watch::Sender::new(base),
            slot_closed: Condvar::new(),
        }
    }

    pub fn reserve(&self, commits: usize) -> Slot<'_> {
        let mut order = self.state.lock();
        let sequences = order.next..order.next + commits as u64;
        order.next = sequences.end;
        order.open.insert(sequences.start);
        Slot { feed: self, sequences, commits: Vec::new() }
    }

    pub fn watermark(&self) -> u64 {
        *self.watermark.borrow()
    }

    /// Waits for any commit with a lower sequence, of another table, to end its fsync.
    pub fn wait_for(&self, sequence: u64) {
        self.slot_closed.wait_while(&mut self.state.lock(), |_| self.watermark() < sequence);
    }

    /// About how many commits of this start came after `sequence`.
    pub fn commits_since(&self, sequence: u64) -> u64 {
        let watermark = self.watermark();
        watermark.saturating_sub(sequence.max(watermark >> START_SHIFT << START_SHIFT))
    }

    pub fn wake_subscribers(&self) {
        self.watermark.send_modify(|_| {});
    }

    pub fn watch(&self) -> watch::Receiver<u64> {
        self.watermark.subscribe()
    }

    /// The commits in `after + 1..=through`, or `None` if only the journals have them all.
    pub fn recent(&self, after: u64, through: u64) -> Option<Vec<Arc<Commit>>> {
        let order = self.state.lock();
        (after >= order.forgotten).then(|| {
            order.recent.range(after + 1..=through).map(|(_, commit)| commit.clone()).collect()
        })
    }

    pub fn forget_before(&self, time: DateTime<Utc>) {
        let mut order = self.state.lock();
        while order.recent.first_key_value().is_some_and(|(_, oldest)| oldest.time < time) {
            order.forget_oldest();
        }
    }

    pub fn cursor(&self, position: Position) -> String {
        format!("{:08x}-{:016x}", self.identity, position.0)
    }

    pub fn cursor_after(&self, sequence: u64) -> String {
        self.cursor(Position::after(sequence))
    }

    pub fn position(&self, cursor: &str) -> Result<Position> {
        let parts = cursor
            .split_once('-')
            .filter(|(identity, position)| (identity.len(), position.len()) == (8, 16));
        let Some((Ok(identity), Ok(position))) =
            parts.map(|(a, b)| (u32::from_str_radix(a, 16), u64::from_str_radix(b, 16)))
        else {
            bail!(Invalid, "{cursor:?} is not a cursor: take one from an event or a read");
        };
        if identity != self.identity || position / 2 >= self.state.lock().next {
            bail!(
                OutOfRange,
                "the cursor {cursor:?} is from another data folder: read the table again, and subscribe from that read's cursor"
            );
        }
        Ok(Position(position))
    }
}

impl Order {
    fn forget_oldest(&mut self) {
        if let Some((sequence, _)) = self.recent.pop_first() {
            self.forgotten = self.forgotten.max(sequence);
        }
    }
}

/// Sequences whose commits are being written. Dropping it unpublished means that they failed.
pub struct Slot<'a> {
    feed: &'a Feed,
    sequences: Range<u64>,
    commits: Vec<Arc<Commit>>,
}

impl Slot<'_> {
    pub fn sequences(&self) -> Range<u64> {
        self.sequences.clone()
    }

    pub fn publish(mut self, commits: Vec<Arc<Commit>>) {
        self.commits = commits;
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut order = self.feed.state.lock();
        order.recent.extend(self.commits.drain(..).map(|commit| (commit.sequence, commit)));
        while order.recent.len() > RECENT_COMMITS {
            order.forget_oldest();
        }
        order.open.remove(&self.sequences.start);
        self.feed.watermark.send_replace(order.open.first().unwrap_or(&order.next) - 1);
        self.feed.slot_closed.notify_all();
    }
}
