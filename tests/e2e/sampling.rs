//! Top and random samples of every kind of table.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

/// Where each commit's rows begin and end: parts of 1 to 1,700 rows.
const EDGES: [i64; 7] = [0, 1, 10, 1710, 1711, 1800, 2000];

/// One table of each kind, each with the ids 0 to 1,999.
async fn lopsided_tables(dock: &Dock) -> Vec<&'static str> {
    let mut names = Vec::new();
    for (name, request) in each_kind() {
        for edges in EDGES.windows(2) {
            dock.save(request.clone(), numbered(edges[0]..edges[1])).await;
        }
        names.push(name);
    }
    names
}

async fn sample(dock: &Dock, name: &str, sample: Value) -> Vec<i64> {
    ids(&dock.read(json!({"table": name, "sample": sample})).await)
}

fn random(rows: u64, seed: u64) -> Value {
    json!({"method": "random", "rows": rows, "seed": seed})
}

#[tokio::test]
async fn a_sample_has_the_rows_asked_for() {
    let dock = Dock::start().await;
    for name in lopsided_tables(&dock).await {
        assert!(sample(&dock, name, json!({})).await.into_iter().eq(0..100), "{name}");
        assert_eq!(sample(&dock, name, json!({"rows": 3})).await, [0, 1, 2]);
        assert_eq!(sample(&dock, name, json!({"method": "random"})).await.len(), 100);
        for method in ["top", "random"] {
            let mut all = sample(&dock, name, json!({"method": method, "rows": 5000})).await;
            all.sort_unstable();
            assert!(all.into_iter().eq(0..2000), "{name} {method}");
        }
    }
    dock.save(append("empty", "parquet"), numbered(0..0)).await;
    assert!(sample(&dock, "empty", random(10, 1)).await.is_empty());
}

#[tokio::test]
async fn a_seed_fixes_the_sample_of_a_version() {
    let mut dock = Dock::with_flags(&["--apply-delay", "1h"]).await;
    let mut firsts = Vec::new();
    for name in lopsided_tables(&dock).await {
        let first = sample(&dock, name, random(50, 1)).await;
        assert_ne!(sample(&dock, name, random(50, 2)).await, first);
        let unseeded = || sample(&dock, name, json!({"method": "random"}));
        assert_ne!(unseeded().await, unseeded().await);
        assert_eq!(dock.describe(name).await.version, 6);
        firsts.push((name, first));
    }
    // The same version, but now from its data files.
    dock.daemon.restart_with_flags(&["--memory", "1KiB"]);
    dock.client = dock.daemon.client().await;
    for (name, first) in firsts {
        assert_eq!(sample(&dock, name, random(50, 1)).await, first, "{name}");
    }
}

#[tokio::test]
async fn random_is_uniform_over_parts_of_very_different_sizes() {
    const SEEDS: u64 = 40;
    const ROWS: u64 = 400;
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory]).await;
        for name in lopsided_tables(&dock).await {
            let mut hits = vec![0.0; 2000];
            for seed in 0..SEEDS {
                let drawn = sample(&dock, name, random(ROWS, seed)).await;
                assert_eq!(drawn.len() as u64, ROWS);
                assert_eq!(drawn.iter().collect::<BTreeSet<_>>().len(), drawn.len(), "a repeat");
                for id in drawn {
                    hits[id as usize] += 1.0;
                }
            }
            // Each part, and each stretch within the parts, gets its share within 5 deviations.
            let parts = EDGES.windows(2).map(|edges| edges[0] as usize..edges[1] as usize);
            let stretches = (0..2000).step_by(100).map(|start| start..start + 100);
            for range in parts.chain(stretches) {
                let share = (range.len() as u64 * SEEDS * ROWS) as f64 / 2000.0;
                let found: f64 = hits[range.clone()].iter().sum();
                let fair = found > 0.0 && (found - share).abs() < 5.0 * share.sqrt();
                assert!(fair, "{name}: rows {range:?} came {found} times, not about {share}");
            }
        }
    }
}

#[tokio::test]
async fn a_sample_waits_before_it_looks() {
    let dock = Dock::start().await;
    // Polled first, so the sample is asked for before its table exists.
    let waiting = sample(&dock, "late", json!({"wait_seconds": 3}));
    let (drawn, _) =
        tokio::join!(biased; waiting, dock.save(append("late", "csv"), numbered(0..2)));
    assert_eq!(drawn, [0, 1]);

    let backwards = json!({"table": "late", "sample": {"wait_seconds": -1}});
    fails(dock.try_read(backwards).await, INVALID, "wait_seconds");
}
