//! One subscriber. It is only a position: events are fetched when it asks, so a stalled one costs
//! nothing, and finds in the journals what has left memory since.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tabledock::{
    Result, bail,
    protocol::{Event, EventType, Kind, Level, SubscribeRequest, TableName, check_name, time_text},
};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{Caller, Engine, feed::Position};
use crate::store::journal::Commit;

const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);
/// Commits fetched at once.
const PAGE: usize = 512;

pub struct Subscription {
    engine: Arc<Engine>,
    filter: Arc<Filter>,
    watermark: watch::Receiver<u64>,
    /// Every event up to here is in `ready`, or was sent.
    position: Position,
    ready: VecDeque<Event>,
    /// For the metrics.
    reached: Arc<AtomicU64>,
}

struct Filter {
    caller: Caller,
    /// Empty means all.
    tables: Vec<Pattern>,
    types: Vec<EventType>,
    ignore_origin: Option<String>,
}

enum Pattern {
    All,
    Collection(String),
    Table(TableName),
}

impl Filter {
    fn new(caller: &Caller, request: SubscribeRequest) -> Result<Self> {
        let pattern = |text: &String| match text.strip_suffix("/*") {
            _ if text == "*" || text == "*/*" => Ok(Pattern::All),
            Some(collection) => check_name("collection", collection)
                .map(|()| Pattern::Collection(collection.to_owned())),
            None => text.parse().map(Pattern::Table),
        };
        let tables: Vec<Pattern> = request.tables.iter().map(pattern).collect::<Result<_>>()?;
        for pattern in &tables {
            match pattern {
                Pattern::All => {}
                Pattern::Collection(collection) => caller.require(Level::Read, collection)?,
                Pattern::Table(table) => caller.require(Level::Read, table.collection())?,
            }
        }
        Ok(Self {
            caller: caller.clone(),
            tables,
            types: request.types,
            ignore_origin: request.ignore_origin.filter(|origin| !origin.is_empty()),
        })
    }

    fn covers(&self, name: &TableName) -> bool {
        let is_asked_for = self.tables.is_empty()
            || self.tables.iter().any(|pattern| match pattern {
                Pattern::All => true,
                Pattern::Collection(collection) => name.is_in(collection),
                Pattern::Table(table) => table == name,
            });
        is_asked_for && self.caller.can(Level::Read, name.collection())
    }
}

impl Subscription {
    /// Its first event is a heartbeat.
    pub async fn open(
        engine: &Arc<Engine>,
        caller: &Caller,
        request: SubscribeRequest,
    ) -> Result<Self> {
        let feed = &engine.feed;
        let position = match request.cursor.as_deref().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => feed.position(cursor)?,
            None => Position::after(feed.watermark()),
        };
        let ready = VecDeque::from([Event::heartbeat(feed.cursor(position))]);
        let mut subscription = Self {
            engine: engine.clone(),
            filter: Filter::new(caller, request)?.into(),
            reached: engine.metrics.add_subscriber(position.passed()),
            watermark: feed.watch(),
            position,
            ready,
        };
        subscription.fetch().await?; // So that a cursor that is too old is refused at once.
        Ok(subscription)
    }

    pub async fn next(&mut self) -> Result<Event> {
        let idle_at = Instant::now() + HEARTBEAT_EVERY;
        loop {
            let caller = &self.filter.caller;
            caller.check_not_revoked()?;
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            let passed = self.position.passed();
            let news = timeout_at(
                idle_at,
                self.watermark.wait_for(|&watermark| {
                    watermark > passed || caller.check_not_revoked().is_err()
                }),
            )
            .await
            .is_ok();
            if !news || Instant::now() > idle_at {
                return Ok(Event::heartbeat(self.engine.feed.cursor(self.position)));
            }
            self.fetch().await?;
        }
    }

    async fn fetch(&mut self) -> Result<()> {
        let (after, watermark) = (self.position.passed(), self.engine.feed.watermark());
        if watermark <= after {
            return Ok(());
        }
        let through = watermark.min(after + PAGE as u64);
        let (commits, through) = match self.engine.feed.recent(after, through) {
            Some(commits) => (commits, through),
            None => {
                let (engine, filter) = (self.engine.clone(), self.filter.clone());
                tokio::task::spawn_blocking(move || {
                    from_journals(&engine, &filter, after, watermark)
                })
                .await??
            }
        };
        commits.iter().for_each(|commit| self.queue(commit));
        self.position = Position::after(through);
        self.reached.store(through, Relaxed);
        Ok(())
    }

    fn queue(&mut self, commit: &Commit) {
        let Commit { summary, sequence, .. } = commit;
        if !self.filter.covers(&summary.table)
            || self.filter.ignore_origin.as_ref() == Some(&summary.origin)
        {
            return;
        }
        let (within, after) = (Position::within(*sequence), Position::after(*sequence));
        let events: &[_] = match summary.kind {
            Some(Kind::Resultset) if summary.changed => {
                &[(EventType::ResultsetSaved, within), (EventType::ResultsetChanged, after)]
            }
            Some(Kind::Resultset) => &[(EventType::ResultsetSaved, after)],
            Some(Kind::Dataset) => &[(EventType::DatasetSaved, after)],
            None => &[(EventType::TableDropped, after)],
        };
        for &(r#type, position) in events {
            if position > self.position
                && (self.filter.types.is_empty() || self.filter.types.contains(&r#type))
            {
                self.ready.push_back(Event {
                    r#type,
                    table: summary.table.to_string(),
                    version: commit.version,
                    mode: summary.mode.clone(),
                    origin: summary.origin.clone(),
                    inserted: summary.counts.inserted,
                    updated: summary.counts.updated,
                    deleted: summary.counts.deleted,
                    time: time_text(commit.time),
                    cursor: self.engine.feed.cursor(position),
                });
            }
        }
    }
}

/// The next commits after `after`, and the sequence up to which they are complete.
fn from_journals(
    engine: &Engine,
    filter: &Filter,
    after: u64,
    mut through: u64,
) -> Result<(Vec<Arc<Commit>>, u64)> {
    let tables = engine.tables_where(|name| filter.covers(name));
    // Each page visits every table, so with many tables pages must be longer to stay linear.
    let page = PAGE.max(4 * tables.len());
    let mut earliest = BTreeMap::new();
    for table in tables {
        // A table whose rows are damaged may still have its events.
        if table.state(engine).is_ok_and(|state| state.sequence() <= after) {
            continue;
        }
        let Some(journal) = table.read_journal()? else { continue };
        let commits = journal.transaction(|| {
            if journal.trimmed_sequence()? > after {
                bail!(OutOfRange, "events of {} after this cursor are no longer kept: read the table again, and subscribe from that read's cursor", table.name);
            }
            journal.commits_after(journal.last_version_where(|commit| commit.sequence <= after)?, page + 1)
        })?;
        earliest.extend(
            commits
                .into_iter()
                .filter(|commit| commit.sequence <= through)
                .map(|commit| (commit.sequence, Arc::new(commit))),
        );
        while earliest.len() > page
            && let Some((left_out, _)) = earliest.pop_last()
        {
            through = left_out - 1;
        }
    }
    Ok((earliest.into_values().collect(), through))
}
