//! The one way in which a table changes: plan, journal, publish.
//!
//! Writers queue up at their table. The first becomes the *leader*: it takes the whole queue, plans
//! each job on the result of the one before, and journals them all with one fsync.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::Instant,
};

use parking_lot::Mutex;
use tabledock::{
    Result, bail, error,
    protocol::{Receipt, TableName},
};

use super::{
    Engine,
    design::DROP,
    draft::Draft,
    failed,
    table::{Locked, Table},
};
use crate::{
    rules::request::Terms,
    store::{
        journal::{Entry, Replay},
        parts::part_path,
        payload::{KEYS_EXTENSION, ROWS_EXTENSION},
        recovery::State,
        reserve,
    },
};

type Work = Box<dyn FnOnce(&mut Draft<'_>) -> Result<()> + Send>;

/// One commit to be made.
pub struct Job {
    /// For its events.
    mode: String,
    /// How many rows came in.
    received: u64,
    terms: Terms,
    work: Work,
}

impl Job {
    pub fn new(
        mode: impl ToString,
        received: u64,
        terms: Terms,
        work: impl FnOnce(&mut Draft<'_>) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { mode: mode.to_string(), received, terms, work: Box::new(work) }
    }
}

/// With the table's name as its writer spelled it, which a new table takes.
type Named = (TableName, Job);

#[derive(Default)]
pub struct Queue(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    jobs: Vec<(Named, mpsc::Sender<Turn>)>,
    has_leader: bool,
}

enum Turn {
    Lead,
    Done(Box<Result<Receipt>>),
}

/// Passes the lead on, even if the leader panics.
struct Lead<'a>(&'a Queue);

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut waiting = self.0.0.lock();
        waiting.has_leader =
            waiting.jobs.first().is_some_and(|(_, next)| next.send(Turn::Lead).is_ok());
    }
}

impl Engine {
    /// Returns once the commit is on disk and readable.
    pub(super) fn commit(&self, name: &TableName, job: Job) -> Result<Receipt> {
        job.terms.check()?;
        let (started, stopping) = (Instant::now(), self.stopping.read());
        if *stopping {
            bail!(Unavailable, "{name}: the daemon is stopping, and the rows were not saved");
        }
        let result = self.queue_up(name, job).map_err(|error| failed(name, error));
        self.metrics.note_commit(&result, started.elapsed());
        result
    }

    fn queue_up(&self, name: &TableName, job: Job) -> Result<Receipt> {
        let _room = (job.mode == DROP).then(reserve::Clearing::begin);
        let table = self.table(name);
        let (sender, turns) = mpsc::channel();
        let mut waiting = table.queue.0.lock();
        if !std::mem::replace(&mut waiting.has_leader, true) {
            let _ = sender.send(Turn::Lead);
        }
        waiting.jobs.push(((name.clone(), job), sender));
        drop(waiting);
        loop {
            match turns.recv() {
                Ok(Turn::Lead) => self.lead(&table),
                Ok(Turn::Done(result)) => return *result,
                Err(_) => bail!(
                    Internal,
                    "{name}: the commit failed unexpectedly; the daemon's log has the cause"
                ),
            }
        }
    }

    fn lead(&self, table: &Arc<Table>) {
        let _lead = Lead(&table.queue);
        let mut relieved =
            unwinding(|| reserve::require().and_then(|()| self.relieve_backlog(table)));
        let locked = unwinding(|| table.lock(self)).or_else(|damage| {
            relieved = Err(damage.clone());
            table.lock_damaged(self).ok_or(damage)
        });
        let (jobs, senders): (Vec<_>, Vec<_>) =
            std::mem::take(&mut table.queue.0.lock().jobs).into_iter().unzip();
        let results = match locked {
            Ok(mut locked) => self.commit_group(table, &mut locked, jobs, &relieved),
            Err(error) => vec![Err(error); jobs.len()],
        };
        for (sender, result) in senders.iter().zip(results) {
            let _ = sender.send(Turn::Done(result.into()));
        }
    }

    fn commit_group(
        &self,
        table: &Arc<Table>,
        locked: &mut Locked<'_>,
        jobs: Vec<Named>,
        relieved: &Result<()>,
    ) -> Vec<Result<Receipt>> {
        let mut group = Group { state: (*locked.state).clone(), entries: Vec::new() };
        let mut results: Vec<Result<Receipt>> = Vec::with_capacity(jobs.len());
        for (name, job) in jobs {
            results.push(unwinding(|| self.plan(table, locked, &mut group, (name, job), relieved)));
        }
        if !group.entries.is_empty() {
            match self.write(locked, group) {
                Ok(()) => self.upkeep.note_backlog(table),
                Err(error) => results
                    .iter_mut()
                    .filter(|result| result.is_ok())
                    .for_each(|result| *result = Err(error.clone())),
            }
        }
        if table.folder().is_some() && table.loaded().is_some() {
            self.upkeep.note_use(table, true);
        }
        results
    }

    /// Everything that can refuse a job happens here. Nothing is written but temporary files.
    fn plan(
        &self,
        table: &Table,
        locked: &mut Locked<'_>,
        group: &mut Group,
        (name, job): Named,
        relieved: &Result<()>,
    ) -> Result<Receipt> {
        let Job { mode, received, terms, work } = job;
        let request = match terms.parts {
            Some(_) => format!("{mode} of staged parts"),
            None => format!("{mode} of {received} rows"),
        };
        if let Some(key) = &terms.idempotency_key
            && let Some(first) = group.replay(key, table, locked)?
        {
            if first.request != request {
                bail!(
                    Invalid,
                    "the idempotency_key {key:?} was used for {}, and this is {request}: give each commit its own key",
                    first.request
                );
            }
            return Ok(Receipt { replayed: true, ..first.receipt });
        }
        // Damage, a full disk or a backlog that can't be applied stops all but a repeat or a drop.
        if mode != DROP {
            relieved.clone()?;
        }
        let parts = terms.parts.unwrap_or_default();
        for id in &parts {
            let in_group = group.entries.iter().any(|entry| entry.parts.contains(id));
            if in_group || (table.folder().is_some() && locked.journal()?.1.has_used_part(id)?) {
                bail!(NotFound, "the part {id:?} was used up by an earlier commit");
            }
        }
        let version = group.state.version();
        let is_new = group.state.contents.is_none();
        if let Some(wanted) =
            terms.if_version.filter(|&wanted| wanted != version && !(is_new && wanted == 0))
        {
            bail!(
                Conflict,
                "if_version is {wanted}, but the table is at version {version}: read it again, then retry"
            );
        }

        let mut draft = Draft::new(self, &name, &group.state);
        draft.outcome.counts.received = received;
        work(&mut draft)?;
        let planned = draft.finish()?;
        let receipt = Receipt { dry_run: terms.dry_run, ..planned.receipt.clone() };
        if !terms.dry_run {
            let (contents, mut entry) = planned.into_entry(
                mode,
                terms.origin.unwrap_or_default(),
                &group.state,
                &self.scratch,
            )?;
            entry.parts = parts;
            entry.replay = terms
                .idempotency_key
                .map(|key| (key, Replay { request, receipt: receipt.clone() }));
            (group.state.last, group.state.contents) =
                (Some(entry.commit.clone().into()), contents);
            group.entries.push(entry);
        }
        Ok(receipt)
    }

    fn write(&self, locked: &mut Locked<'_>, group: Group) -> Result<()> {
        let Group { mut state, mut entries } = group;
        let (folder, journal) = locked.journal()?;
        for Entry { commit, rows, keys, part_format, .. } in &entries {
            keys.place(folder, commit.version, KEYS_EXTENSION)?;
            match (part_format, rows.file()) {
                (Some(format), Some(part)) => {
                    part.move_to(part_path(folder, *format, commit.version))?
                }
                _ => rows.place(folder, commit.version, ROWS_EXTENSION)?,
            }
        }

        // Later events wait for this slot, so it is taken only now that the slow part is over.
        let slot = self.feed.reserve(entries.len());
        entries
            .iter_mut()
            .zip(slot.sequences())
            .for_each(|(entry, sequence)| entry.commit.sequence = sequence);
        journal.append(&entries)?;

        entries.iter().filter_map(|entry| entry.keys.file()).for_each(|file| file.keep());
        let commits: Vec<_> = entries.into_iter().map(|entry| Arc::new(entry.commit)).collect();
        state.first = state.first.or_else(|| commits.first().cloned());
        state.last = commits.last().cloned();
        locked.install(state);
        slot.publish(commits);
        Ok(())
    }
}

/// A panic fails the job that caused it, and not the others in the queue.
fn unwinding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let unexpected =
        |_| error!(Internal, "the commit failed unexpectedly; the daemon's log has the cause");
    catch_unwind(AssertUnwindSafe(work)).map_err(unexpected)?
}

/// Commits that are planned and not yet written.
struct Group {
    /// The table after them.
    state: State,
    entries: Vec<Entry>,
}

impl Group {
    fn replay(&self, key: &str, table: &Table, locked: &mut Locked<'_>) -> Result<Option<Replay>> {
        for entry in self.entries.iter().rev() {
            match &entry.replay {
                Some((used, replay)) if used == key => return Ok(Some(replay.clone())),
                _ if entry.commit.summary.kind.is_none() => return Ok(None),
                _ => {}
            }
        }
        if table.folder().is_some() { locked.journal()?.1.replay(key) } else { Ok(None) }
    }
}
