//! Tables of many chunks, in memory and spilled, and what can go wrong only at that size.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arrow::{
    array::{ArrayRef, RecordBatch, StringArray},
    compute::concat_batches,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use tabledock::protocol::{Counts, Ticket};

use crate::support::*;

/// The keys share a long start, so that sorting them has to look past it.
fn batch(rows: &[(i64, String)]) -> RecordBatch {
    let ids = rows.iter().map(|(id, _)| format!("customer-number-{id:07}"));
    let ids = Arc::new(StringArray::from_iter_values(ids)) as ArrayRef;
    let notes = Arc::new(StringArray::from_iter_values(rows.iter().map(|(_, note)| note)));
    RecordBatch::try_from_iter([("id", ids), ("note", notes as ArrayRef)]).unwrap()
}

/// What a mode does, as plainly as it can be said.
fn apply(table: &mut BTreeMap<i64, String>, mode: &str, rows: &[(i64, String)]) -> Counts {
    let incoming: BTreeMap<i64, String> = rows.iter().cloned().collect();
    let (before, mut counts) = (table.len() as u64, Counts::default());
    match mode {
        "replace" => table.clear(),
        "delete" => table.retain(|id, _| !incoming.contains_key(id)),
        "except" | "sync" => table.retain(|id, _| incoming.contains_key(id)),
        _ => {}
    }
    counts.deleted = before - table.len() as u64;
    for (id, note) in incoming.into_iter().filter(|_| !matches!(mode, "delete" | "except")) {
        match table.get(&id) {
            None if mode != "update" => counts.inserted += 1,
            Some(old) if mode != "insert" && *old != note => counts.updated += 1,
            _ => continue,
        }
        table.insert(id, note);
    }
    counts
}

#[tokio::test]
async fn every_mode_agrees_with_a_map_over_many_chunks() {
    let modes = ["replace", "upsert", "delete", "insert", "update", "sync", "upsert", "except"];
    for memory in MEMORIES {
        let mut dock = Dock::with_flags(&["--memory", memory, "--apply-delay", "1h"]).await;
        let (mut random, mut table) = (StdRng::seed_from_u64(7), BTreeMap::new());
        for (step, mode) in modes.into_iter().enumerate() {
            let count = if mode == "delete" { 3_000 } else { 14_000 };
            let mut row =
                |_| (random.random_range(0..24_000), "x".repeat(random.random_range(300..303)));
            let rows: Vec<_> = (0..count).map(&mut row).collect();
            let batches: Vec<_> = rows.chunks(1_500).map(batch).collect();
            let request = with(&keyed("t", mode), json!({"on_duplicate": "last"}));
            let got = dock.try_save(request, &batches).await.unwrap().counts;
            let wanted = apply(&mut table, mode, &rows);
            let changes = |counts: Counts| (counts.inserted, counts.updated, counts.deleted);
            assert_eq!(changes(got), changes(wanted), "{mode} in {memory}");
            match step % 3 {
                1 => dock.restart().await,
                2 => drop(dock.describe("t").await),
                _ => {}
            }
            let all = batch(&Vec::from_iter(table.clone()));
            assert!(dock.table("t").await.columns() == all.columns(), "{mode} in {memory}");
            let page = dock.read(json!({"table": "t", "offset": 5_000, "limit": 700})).await;
            assert!(page.columns() == all.slice(5_000, 700).columns(), "{mode} in {memory}");
        }
    }
}

#[tokio::test]
async fn a_replace_stands_while_the_old_rows_are_being_read_into_memory() {
    let mut dock = Dock::start().await;
    for pause in [1_020, 1_100, 1_200] {
        dock.save(keyed("t", "replace"), numbered(0..300_000)).await;
        dock.describe("t").await;
        dock.restart().await;
        dock.read(json!({"table": "t", "limit": 1})).await;
        tokio::time::sleep(Duration::from_millis(pause)).await;
        dock.save(keyed("t", "replace"), numbered(8..9)).await;
        dock.describe("t").await;
        assert_eq!(ids(&dock.table("t").await), [8]);
    }
}

#[tokio::test]
async fn a_read_from_sqlite_keeps_its_version_and_its_rows_of_uneven_size() {
    let dock = Dock::with_flags(&["--memory", "1KiB"]).await;
    let note = |id: i64| "x".repeat(if (40_000..40_030).contains(&id) { 200_000 } else { 300 });
    let stored = batch(&Vec::from_iter((0..150_000).map(|id| (id, note(id)))));
    dock.save(keyed("t", "replace"), stored.clone()).await;
    dock.describe("t").await;

    let reading = dock.client.read(&Ticket::table("t".parse().unwrap())).await.unwrap();
    let later = Vec::from_iter((0..150).map(|id| (id * 1_000, "changed".to_owned())));
    dock.save(keyed("t", "upsert"), batch(&later)).await;
    dock.describe("t").await;
    let batches = reading.collect().await.unwrap();
    let found = concat_batches(&batches[0].schema(), &batches).unwrap();
    assert!(found.columns() == stored.columns());
}

#[tokio::test]
async fn one_large_value_does_not_shatter_a_read() {
    let dock = Dock::with_flags(&["--apply-delay", "1h"]).await;
    let small: Vec<_> = (0..20_000).map(|id| (id, "x".to_owned())).collect();
    dock.save(keyed("t", "upsert"), batch(&small)).await;
    dock.save(keyed("t", "upsert"), batch(&[(5, "y".repeat(1 << 20))])).await;
    let rows = dock.client.read(&Ticket::table("t".parse().unwrap())).await.unwrap();
    let batches = rows.collect().await.unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 20_000);
    assert!(batches.len() < 10, "{} batches", batches.len());
}
