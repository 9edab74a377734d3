//! Seeded random saves, SQL writes, alters, drops and crashes. After each, the daemon's receipt,
//! events and rows must be those of a plain map, and so must a replica fed by `changes_since`.
//!
//! A failing run prints its steps. The same seed takes the same steps again.

mod draw;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::RecordBatch;
use rand::prelude::*;
use serde_json::{Value, json};
use tabledock::{
    Subscription,
    protocol::{Counts, EventType, Receipt},
};

use self::{
    draw::Keying,
    table::{Data, Key, Refusal, Save, Table},
};
use crate::support::*;

const STEPS: usize = 120;

#[tokio::test]
async fn from_memory_with_the_apply_step_behind() {
    run("1GiB", "1h", 10).await;
}

#[tokio::test]
async fn from_memory_with_the_apply_step_caught_up() {
    run("1GiB", "0s", 20).await;
}

#[tokio::test]
async fn from_sqlite_with_the_apply_step_behind() {
    run("1KiB", "1h", 30).await;
}

#[tokio::test]
async fn from_sqlite_with_the_apply_step_caught_up() {
    run("1KiB", "0s", 40).await;
}

async fn run(memory: &str, apply_delay: &str, first_seed: u64) {
    for (seed, keying) in (first_seed..).zip([Keying::Integer, Keying::Text, Keying::Composite]) {
        println!("seed {seed}, {keying:?} key");
        let dock = Dock::with_flags(&["--memory", memory, "--apply-delay", apply_delay]).await;
        let mut run = Run {
            rng: StdRng::seed_from_u64(seed),
            keying,
            events: dock.watch(json!({})).await,
            dock,
            table: None,
            times: Vec::new(),
            reshaped: 0,
            replica: None,
            touched: BTreeSet::new(),
        };
        for _ in 0..STEPS {
            match run.rng.random_range(0..100) {
                0..4 => {
                    println!("restart");
                    run.dock.restart().await;
                }
                _ if run.table.is_none() => run.save().await,
                4..6 => run.drop_table().await,
                6..12 => run.alter().await,
                12..27 => run.execute().await,
                _ => run.save().await,
            }
            if apply_delay == "0s" && run.table.is_some() && run.rng.random_bool(0.3) {
                assert_eq!(run.dock.describe("t").await.version, run.version());
            }
            // A read may warm the table, so some steps go without one.
            if run.rng.random_bool(0.7) {
                run.check_rows().await;
            }
            if run.rng.random_bool(0.4) {
                run.check_replica().await;
            }
        }
        run.dock.restart().await;
        run.check_rows().await;
        run.check_replica().await;
    }
}

struct Run {
    rng: StdRng,
    keying: Keying,
    dock: Dock,
    events: Subscription,
    table: Option<Table>,
    /// The time of each commit so far, spelled as a stamp.
    times: Vec<String>,
    /// The version of the last alter or drop.
    reshaped: u64,
    /// A copy of the data, and its version.
    replica: Option<(Data, u64)>,
    /// The keys whose data some commit changed since the replica's version.
    touched: BTreeSet<Key>,
}

impl Run {
    fn version(&self) -> u64 {
        self.times.len() as u64
    }

    async fn save(&mut self) {
        let version = self.version() + 1;
        let created = self.table.is_none();
        let blank = || Table { columns: draw::first_columns(), rows: BTreeMap::new() };
        let mut table = self.table.clone().unwrap_or_else(blank);
        let save = draw::save(&mut self.rng, &table, created);
        let (mut request, batch) = self.spell(&save, &table, created);

        let mut before = Counts::default();
        if !created && !save.rows.is_empty() && self.rng.random_bool(0.2) {
            let (sql, effect) = draw::statement(&mut self.rng, &table, self.keying);
            before = Counts { received: 0, ..table.apply(&effect, version).unwrap() };
            request["pre_actions"] = json!([{"sql": sql}]);
        }
        println!("save {request} {}", text(&batch));
        let cut = self.rng.random_range(0..=batch.num_rows());
        let batches = [batch.slice(0, cut), batch.slice(cut, batch.num_rows() - cut)];
        let result = self.dock.try_save(request, &batches).await;

        // The next commit's version and events show that a refusal left no trace.
        if created && !save.mode.adds_rows() {
            let repeats_a_key = table.apply(&save, version).is_err();
            return fails(result, if repeats_a_key { UNKNOWN } else { NOT_FOUND }, "");
        }
        let mut counts = match table.apply(&save, version) {
            Ok(counts) => counts,
            Err(Refusal::RepeatedKey) => return fails(result, INVALID, "on_duplicate"),
            Err(Refusal::WouldEmpty) => return fails(result, MISMATCH, "allow_empty"),
        };
        counts += before;
        let receipt = result.unwrap();
        assert_eq!((receipt.counts, receipt.created), (counts, created));
        self.committed(&receipt, &save.mode.to_string(), table).await;
    }

    /// The request and rows of a save. Some come under other names, with a mapping.
    fn spell(&mut self, save: &Save, table: &Table, creates: bool) -> (Value, RecordBatch) {
        let mut request = json!({"resultset": "t", "mode": save.mode});
        if creates {
            let roles = json!({"key": self.keying.names(), "created": "born", "updated": "seen"});
            request = with(&request, roles);
        }
        request["on_duplicate"] = json!(save.on_duplicate);
        request["only_changed"] = json!(save.only_changed.then_some(true));
        request["allow_empty"] = json!(save.allow_empty.then_some(true));

        let mut sent: Vec<(&str, &str)> = self.keying.columns().to_vec();
        sent.extend(save.mapped.iter().map(|i| &table.columns[*i]).map(|c| (&*c.name, c.spelling)));
        let prefix = if self.rng.random_bool(0.3) { "in_" } else { "" };
        if !prefix.is_empty() {
            let pairs = sent.iter().map(|(name, _)| (*name, format!("{prefix}{name}")));
            request["mapping"] = json!(pairs.collect::<BTreeMap<_, _>>());
        }
        let header: Vec<String> = sent.iter().map(|(n, s)| format!("{prefix}{n} {s}")).collect();
        let body =
            save.rows.iter().map(|(key, row)| [self.keying.cells(*key), row.clone()].concat());
        (request, rows(&header.join("; "), &literal(&body.collect::<Vec<_>>())))
    }

    async fn execute(&mut self) {
        let mut table = self.table.clone().unwrap();
        let (sql, effect) = draw::statement(&mut self.rng, &table, self.keying);
        println!("{sql}");
        let counts = table.apply(&effect, self.version() + 1).unwrap();
        let receipt = self.dock.act("execute", json!({"sql": sql})).await;
        assert_eq!(receipt.counts, Counts { received: receipt.counts.received, ..counts });
        self.committed(&receipt, "sql", table).await;
    }

    async fn alter(&mut self) {
        let mut table = self.table.clone().unwrap();
        self.reshaped = self.version() + 1;
        let steps = draw::alter(&mut self.rng, &mut table, format!("c{}", self.reshaped));
        println!("alter {steps}");
        let receipt =
            self.dock.act("alter_resultset", with(&steps, json!({"resultset": "t"}))).await;
        self.committed(&receipt, "alter", table).await;
    }

    async fn drop_table(&mut self) {
        println!("drop");
        let receipt = self.dock.act("drop", json!({"table": "t"})).await;
        self.check_events(&receipt, "drop", &[EventType::TableDropped]).await;
        self.table = None;
        self.reshaped = receipt.version;
    }

    /// Checks a commit that should have left `table`, and moves on to it.
    async fn committed(&mut self, receipt: &Receipt, mode: &str, table: Table) {
        let (old, new) = (self.table.as_ref().map(Table::data), table.data());
        let changed = mode == "alter" || old.as_ref() != Some(&new);
        assert_eq!((receipt.changed, receipt.total_rows), (changed, new.len() as u64));
        let types = [EventType::ResultsetSaved, EventType::ResultsetChanged];
        self.check_events(receipt, mode, &types[..=usize::from(changed)]).await;

        let old = old.unwrap_or_default();
        self.touched.extend(old.keys().chain(new.keys()).filter(|k| old.get(*k) != new.get(*k)));
        self.table = Some(table);
    }

    async fn check_events(&mut self, receipt: &Receipt, mode: &str, types: &[EventType]) {
        assert_eq!(receipt.version, self.version() + 1);
        let Counts { inserted, updated, deleted, .. } = receipt.counts;
        let mut time = String::new();
        for expected in types {
            let event = soon(self.events.next()).await.unwrap();
            assert_eq!(
                (event.r#type, event.version, &*event.mode),
                (*expected, receipt.version, mode)
            );
            assert_eq!(
                (event.inserted, event.updated, event.deleted),
                (inserted, updated, deleted)
            );
            time = event.time;
        }
        self.times.push(time.replace('T', " "));
    }

    /// The key's columns, the others and then `last`, whatever their stored order.
    fn arrange(&self, batch: &RecordBatch, last: &[&str]) -> Vec<Vec<String>> {
        let schema = batch.schema();
        let mut names: Vec<&str> = self.keying.names();
        names.extend(self.table.iter().flat_map(|t| &t.columns).map(|c| c.name.as_str()));
        names.extend(last);
        let order: Vec<usize> = names.iter().map(|name| schema.index_of(name).unwrap()).collect();
        cells(&batch.project(&order).unwrap())
    }

    async fn check_rows(&self) {
        let result = self.dock.try_read(json!({"table": "t"})).await;
        let Some(table) = &self.table else { return fails(result, NOT_FOUND, "") };
        let batch = result.unwrap();
        assert_eq!(batch.num_columns(), self.keying.names().len() + table.columns.len() + 2);
        for column in &table.columns {
            assert!(columns(&batch).contains(&format!("{} {}", column.name, column.spelling)));
        }
        let expected = table.rows.iter().map(|(key, row)| {
            let stamps = [row.created, row.updated].map(|v| self.times[v as usize - 1].clone());
            [self.keying.cells(*key), row.values.clone(), stamps.to_vec()].concat()
        });
        assert_eq!(self.arrange(&batch, &["born", "seen"]), expected.collect::<Vec<_>>());
    }

    async fn check_replica(&mut self) {
        let Some(today) = self.table.as_ref().map(Table::data) else { return };
        if let Some((copy, since)) = self.replica.take() {
            println!("changes since {since}");
            let result = self.dock.try_read(json!({"table": "t", "changes_since": since})).await;
            if since < self.reshaped {
                fails(result, OUT_OF_RANGE, "");
            } else {
                assert_eq!(self.follow(copy, &result.unwrap()), today);
            }
        }
        self.replica = Some((today, self.version()));
        self.touched.clear();
    }

    /// Applies `changes` to `copy`. None may be needless, repeated or of the wrong kind.
    fn follow(&self, mut copy: Data, changes: &RecordBatch) -> Data {
        let mut unreported = self.touched.clone();
        for mut row in self.arrange(changes, &["_change"]) {
            let change = row.pop().unwrap();
            let values = row.split_off(self.keying.names().len());
            let key = self.keying.key_of(&row);
            assert!(unreported.remove(&key), "{row:?} is repeated, or didn't change");
            let expected = if change == "delete" {
                assert!(values.iter().all(|value| value == "NULL"), "{values:?}");
                copy.remove(&key);
                "delete"
            } else {
                copy.insert(key, values).map_or("insert", |_| "update")
            };
            assert_eq!(change, expected, "{row:?}");
        }
        copy
    }
}
