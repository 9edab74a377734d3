//! What an operator watches, in Prometheus's text format.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        gauge::ConstGauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tabledock::{
    Result, error,
    protocol::{EVERYTHING, Level, Receipt},
};

use super::{Caller, Engine};
use crate::store::rows::Rows;

pub struct Metrics {
    commits: Counter,
    refusals: Counter,
    rows: Counter,
    latency: Histogram,
    /// The sequence that each subscriber has reached.
    subscribers: Mutex<Vec<Weak<AtomicU64>>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let latency = Histogram::new(exponential_buckets(0.000_25, 2.0, 18));
        Self {
            commits: Counter::default(),
            refusals: Counter::default(),
            rows: Counter::default(),
            latency,
            subscribers: Mutex::default(),
        }
    }
}

impl Metrics {
    pub fn note_commit(&self, result: &Result<Receipt>, took: Duration) {
        match result {
            Ok(receipt) if receipt.dry_run || receipt.replayed => {}
            Ok(receipt) => {
                self.commits.inc();
                self.rows.inc_by(receipt.counts.received);
                self.latency.observe(took.as_secs_f64());
                tracing::debug!(
                    table = receipt.table,
                    version = receipt.version,
                    rows = receipt.counts.received,
                    ?took,
                    "committed"
                );
            }
            Err(_) => _ = self.refusals.inc(),
        }
    }

    pub fn add_subscriber(&self, sequence: u64) -> Arc<AtomicU64> {
        let (reached, mut all) = (Arc::new(AtomicU64::new(sequence)), self.subscribers.lock());
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&reached));
        reached
    }
}

impl Engine {
    pub fn metrics(&self, caller: &Caller) -> Result<String> {
        caller.require(Level::Read, EVERYTHING)?;
        let Metrics { commits, refusals, rows, latency, subscribers } = &self.metrics;
        let mut registry = Registry::with_prefix("tabledock");
        registry.register("commits", "Commits to tables", commits.clone());
        registry.register(
            "refused_commits",
            "Commits that were refused or failed",
            refusals.clone(),
        );
        registry.register("received_rows", "Rows that came in with commits", rows.clone());
        registry.register(
            "commit_seconds",
            "From a commit's last row to its receipt",
            latency.clone(),
        );

        let tables = self.tables_where(|_| true);
        let states: Vec<_> = tables.iter().filter_map(|table| table.loaded()).collect();
        let contents =
            || states.iter().filter_map(|state| Some((state.version(), state.contents.as_ref()?)));
        let lags: Vec<u64> = subscribers
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .map(|reached| self.feed.commits_since(reached.load(Relaxed)))
            .collect();
        for (name, help, value) in [
            (
                "tables",
                "Datasets and resultsets",
                tables.iter().filter(|table| table.may_exist()).count() as u64,
            ),
            (
                "apply_backlog_commits",
                "Commits that the data files don't hold yet",
                contents().map(|(version, c)| version - c.applied).sum(),
            ),
            (
                "apply_backlog_bytes",
                "Memory that those commits take",
                contents().map(|(_, c)| c.backlog_bytes() as u64).sum(),
            ),
            ("subscribers", "Open subscriptions", lags.len() as u64),
            (
                "subscriber_lag_commits",
                "How far the slowest subscriber is behind",
                lags.iter().copied().max().unwrap_or(0),
            ),
            ("memory_budget_bytes", "The --memory setting", self.settings.memory as u64),
            (
                "memory_copies_bytes",
                "Copies of tables in memory",
                contents().map(|(_, c)| c.rows().map_or(0, Rows::copy_bytes) as u64).sum(),
            ),
            (
                "memory_in_flight_bytes",
                "Uploads, sorts and unapplied commits in memory",
                self.scratch.used() as u64,
            ),
        ] {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        let mut text = String::new();
        encode(&mut text, &registry)
            .map_err(|cause| error!(Internal, "can't write the metrics: {cause}"))?;
        Ok(text)
    }
}
