//! When a save commits, and that it commits once, whole and durably.

use arrow::array::RecordBatch;
use arrow_flight::{FlightData, FlightDescriptor};
use futures::{TryStreamExt, future::join_all, stream};
use serde_json::{Value, json};
use tabledock::{Error, ErrorKind, Result, Writer, protocol::Receipt, wire::Encoder};

use crate::support::*;

fn command(request: Value) -> FlightDescriptor {
    FlightDescriptor::new_cmd(request.to_string())
}

/// Sends one batch with a stock client, which adds no commit message, and ends the stream.
async fn put(dock: &Dock, descriptor: FlightDescriptor, batch: RecordBatch) -> Result<Receipt> {
    let (mut encoder, schema) = Encoder::new(batch.schema_ref());
    let mut messages = vec![schema.with_descriptor(descriptor)];
    messages.extend(encoder.encode(&batch)?);
    Ok(send(dock, messages).await?.pop().expect("no receipt"))
}

async fn send(dock: &Dock, messages: Vec<FlightData>) -> Result<Vec<Receipt>> {
    let replies = soon(dock.flight().do_put(stream::iter(messages))).await?.into_inner();
    let replies: Vec<_> = soon(replies.try_collect()).await?;
    Ok(replies.iter().map(|reply| serde_json::from_slice(&reply.app_metadata).unwrap()).collect())
}

async fn open(dock: &Dock, request: Value) -> Result<Writer> {
    soon(dock.client.writer(&typed(request), numbered(0..0).schema())).await
}

async fn commit(writer: &mut Writer, id: i64) -> Result<Receipt> {
    writer.write(&numbered(id..id + 1)).await?;
    soon(writer.commit()).await
}

#[tokio::test]
async fn a_stream_commits_only_when_vouched_for() {
    let dock = Dock::start().await;
    let request = |more| command(with(&append("t", "parquet"), more));
    put(&dock, request(json!({"rows": 3})), numbered(0..3)).await.unwrap();
    put(&dock, request(json!({"commit_on_close": true})), numbered(3..4)).await.unwrap();
    assert_eq!(dock.text("t").await, "0; 1; 2; 3");

    let cases = [
        (request(json!({})), "rows commit commit_on_close"),
        (request(json!({"commit_on_close": false})), "commit_on_close"),
        (request(json!({"rows": 4})), "4 3"),
        (request(json!({"rows": 2})), "2"),
        (request(json!({"rows": 3, "commit_on_close": true})), "rows commit_on_close"),
        (request(json!({"rows": 3, "colour": "red"})), "colour"),
        (request(json!({"rows": 3, "mode": "apend"})), "apend"),
        (request(json!({"rows": 3, "dataset": "a/b/c"})), "b/c"),
        (FlightDescriptor::new_cmd("orders"), "JSON"),
    ];
    for (descriptor, words) in cases {
        dock.refuses(put(&dock, descriptor, numbered(0..3)), INVALID, words).await;
    }
    let short = with(&append("t", "parquet"), json!({"rows": 4}));
    dock.refuses_save(short, numbered(0..3), INVALID, "4 3").await;
}

#[tokio::test]
async fn a_path_descriptor_creates_and_never_overwrites() {
    let dock = Dock::start().await;
    let path = FlightDescriptor::new_path(vec!["sales".into(), "orders".into()]);
    put(&dock, path.clone(), numbered(0..2)).await.unwrap();
    assert_eq!(dock.text("sales/orders").await, "0; 1");
    dock.refuses(put(&dock, path, numbered(5..6)), EXISTS, "orders").await;
}

#[tokio::test]
async fn a_commit_may_ride_on_a_batch_and_the_rest_is_lost() {
    let dock = Dock::start().await;
    let (mut encoder, schema) = Encoder::new(numbered(0..0).schema_ref());
    let mut batch = |range| encoder.encode(&numbered(range)).unwrap().remove(0);
    let messages = vec![
        schema.with_descriptor(command(append("t", "csv"))),
        batch(0..2),
        batch(2..3).with_app_metadata(r#"{"commit": true, "rows": 3}"#),
        batch(3..9),
    ];
    fails(send(&dock, messages).await, INVALID, "commit");
    assert_eq!(dock.text("t").await, "0; 1; 2");
}

#[tokio::test]
async fn one_stream_commits_again_and_again() {
    let dock = Dock::start().await;
    for (name, request) in each_kind() {
        let mut writer = open(&dock, with(&request, json!({"origin": "feed"}))).await.unwrap();
        for version in 1..=3 {
            let receipt = commit(&mut writer, version as i64).await.unwrap();
            assert_eq!((receipt.version, receipt.total_rows), (version, version));
            assert_eq!(receipt.counts.received, 1);
        }
        writer.write(&numbered(4..9)).await.unwrap();
        drop(writer);
        assert_eq!(dock.save(request, numbered(9..10)).await.version, 4);
        assert_eq!(dock.text(name).await, "1; 2; 3; 9");
    }
}

#[tokio::test]
async fn whole_table_modes_and_keyed_requests_commit_once_a_stream() {
    let dock = Dock::start().await;
    let requests = [
        json!({"dataset": "created"}),
        keyed("t", "replace"),
        keyed("t", "except"),
        keyed("t", "sync"),
        with(&keyed("t", "upsert"), json!({"idempotency_key": "once"})),
    ];
    for request in requests {
        let mut writer = open(&dock, request).await.unwrap();
        commit(&mut writer, 1).await.unwrap();
        dock.refuses(commit(&mut writer, 2), INVALID, "commit").await;
    }
}

#[tokio::test]
async fn a_broken_upload_leaves_nothing_on_disk() {
    let dock = Dock::with_flags(&["--memory", "1KiB"]).await;
    for format in FORMATS {
        dock.save(append(format, format), numbered(0..2)).await;
        assert_eq!(dock.describe(format).await.version, 1);
        let before = files_under(&dock.daemon.data_dir());
        let replace = json!({"dataset": format, "mode": "replace"});

        let source = [Ok(numbered(0..50_000)), Err(Error::new(ErrorKind::Invalid, "source"))];
        let schema = numbered(0..0).schema();
        let failed = dock.client.save(&typed(replace.clone()), schema, stream::iter(source)).await;
        fails(failed, INVALID, "source");
        fails(put(&dock, command(replace), numbered(0..50_000)).await, INVALID, "commit");

        eventually(async || {
            // SQLite's side files come and go with its connections.
            files_under(&dock.daemon.data_dir()).difference(&before).all(|file| {
                ["-wal", "-shm"].iter().any(|side| file.to_string_lossy().ends_with(side))
            })
        })
        .await;
        assert_eq!(dock.text(format).await, "0; 1");
    }
}

#[tokio::test]
async fn a_repeated_key_replays_the_first_receipt_after_a_crash() {
    let mut dock = Dock::with_flags(&["--apply-delay", "1h"]).await;
    for (name, plain) in each_kind() {
        let watch = json!({"tables": [name], "types": ["dataset_saved", "resultset_saved"]});
        let mut events = dock.watch(watch).await;
        let request = with(&plain, json!({"idempotency_key": "load-1"}));
        let first = dock.save(request.clone(), numbered(0..2)).await;
        dock.restart().await;
        dock.save(plain.clone(), numbered(2..3)).await;

        let again = dock.harmless(dock.save(request.clone(), numbered(0..2))).await;
        assert_eq!(again, Receipt { replayed: true, ..first });
        assert_eq!(dock.text(name).await, "0; 1; 2");
        dock.refuses_save(request.clone(), numbered(0..5), UNFIT, "load-1").await;
        let other_mode = with(&request, json!({"mode": "replace"}));
        dock.refuses_save(other_mode, numbered(0..2), UNFIT, "load-1").await;

        dock.act("drop", json!({"table": name})).await;
        let fresh = dock.save(request, numbered(0..2)).await;
        assert_eq!((fresh.version, fresh.created, fresh.replayed), (4, true, false));
        for version in [1, 2, 4] {
            assert_eq!(soon(events.next()).await.unwrap().version, version);
        }
    }
}

#[tokio::test]
async fn keys_name_single_commits_and_only_successful_ones() {
    let dock = Dock::start().await;
    let request = with(&append("t", "parquet"), json!({"idempotency_key": "first"}));
    dock.refuses_save(with(&request, json!({"rows": 9})), numbered(0..1), INVALID, "9").await;
    let racers = join_all((0..6).map(|_| dock.save(request.clone(), numbered(0..1)))).await;
    assert_eq!(racers.iter().filter(|receipt| !receipt.replayed).count(), 1);

    let mut writer = open(&dock, append("t", "parquet")).await.unwrap();
    for (id, key, replayed) in [(0, "first", true), (1, "second", false), (1, "second", true)] {
        writer.write(&numbered(id..id + 1)).await.unwrap();
        assert_eq!(writer.commit_with_key(Some(key.into())).await.unwrap().replayed, replayed);
    }
    assert_eq!(dock.text("t").await, "0; 1");
}

#[tokio::test]
async fn if_version_admits_one_of_many_writers() {
    let dock = Dock::start().await;
    for request in [append("dataset", "parquet"), keyed("resultset", "upsert")] {
        dock.save(request.clone(), numbered(0..1)).await;
        let onto = |version: u64| with(&request, json!({"if_version": version}));
        dock.refuses_save(onto(7), numbered(1..2), CONFLICT, "7 1").await;

        let batches = [numbered(1..2)];
        let results = join_all((0..6).map(|_| dock.try_save(onto(1), &batches))).await;
        let losers: Vec<_> = results.into_iter().filter_map(|r| Some(r.err()?.kind)).collect();
        assert_eq!(losers, [ErrorKind::Conflict; 5]);

        // It binds a stream's first commit only.
        let mut writer = open(&dock, onto(2)).await.unwrap();
        assert_eq!(commit(&mut writer, 2).await.unwrap().version, 3);
        assert_eq!(commit(&mut writer, 3).await.unwrap().version, 4);
    }
}

#[tokio::test]
async fn a_dry_run_foretells_the_receipt_and_stores_nothing() {
    let dock = Dock::start().await;
    let requests = FORMATS.map(|f| append(f, f)).into_iter().chain([keyed("keyed", "sync")]);
    for request in requests {
        for batch in [numbered(0..3), numbered(2..4)] {
            let dry = with(&request, json!({"dry_run": true}));
            let foretold = dock.harmless(dock.save(dry, batch.clone())).await;
            let real = dock.save(request.clone(), batch).await;
            assert_eq!(foretold, Receipt { dry_run: true, files: foretold.files.clone(), ..real });
        }
    }
}

#[tokio::test]
async fn an_open_upload_holds_up_nobody_and_is_checked_at_its_commit() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), numbered(0..1)).await;
    let mut slow = open(&dock, keyed("t", "insert")).await.unwrap();
    slow.write(&numbered(1..3)).await.unwrap();
    dock.save(keyed("t", "upsert"), numbered(1..2)).await;
    assert_eq!(dock.text("t").await, "0; 1");
    assert_eq!(outcome(&slow.finish().await.unwrap()), "inserted 1, ignored 1, changed");

    let mut late = open(&dock, append("d", "parquet")).await.unwrap();
    late.write(&numbered(0..1)).await.unwrap();
    dock.save(append("d", "parquet"), rows("name string", "a")).await;
    dock.refuses(late.finish(), MISMATCH, "name").await;
}

#[tokio::test]
async fn parallel_appends_each_get_a_version_and_survive_a_crash() {
    let mut dock = Dock::start().await;
    for format in FORMATS {
        let part = |n: i64| numbered(n * 100..n * 100 + 100);
        let receipts = join_all((0..12).map(|n| dock.save(append(format, format), part(n)))).await;
        dock.restart().await;

        let mut order: Vec<(u64, i64)> = receipts.iter().map(|r| r.version).zip(0..).collect();
        order.sort_unstable();
        assert!(order.iter().map(|(version, _)| *version).eq(1..=12));
        let expected: Vec<i64> = order.iter().flat_map(|(_, n)| ids(&part(*n))).collect();
        assert_eq!(ids(&dock.table(format).await), expected, "{format}");
    }
}

#[tokio::test]
async fn a_cancelled_commit_leaves_no_receipt_for_the_next() {
    let dock = Dock::start().await;
    let (request, batch) = (typed(keyed("t", "upsert")), numbered(0..1));
    let mut writer = dock.client.writer(&request, batch.schema()).await.unwrap();
    writer.write(&batch).await.unwrap();
    assert!(futures::FutureExt::now_or_never(writer.commit()).is_none());
    fails(writer.commit().await, INVALID, "cancelled");
}

#[tokio::test]
async fn a_table_that_lost_its_file_keeps_its_events_and_can_be_dropped() {
    let mut dock = Dock::start().await;
    let cursor = dock.watch(json!({})).await.cursor().to_owned();
    dock.save(keyed("t", "replace"), numbered(0..200_000)).await;
    let file = dock.describe("t").await.files.remove(0);
    let is_journaled = |path: &std::path::PathBuf| path.extension().is_some_and(|e| e == "rows");
    eventually(async || !files_under(&dock.daemon.data_dir()).iter().any(is_journaled)).await;
    dock.daemon.kill();
    std::fs::remove_file(file).unwrap();
    dock.restart().await;

    fails(
        dock.try_read(json!({"table": "t"})).await,
        &[tabledock::ErrorKind::Internal],
        "default/t",
    );
    assert_eq!(dock.act("drop", json!({"table": "t"})).await.version, 2);
    assert_eq!(dock.save(keyed("t", "replace"), numbered(0..1)).await.version, 3);
    let mut events = dock.watch(json!({"cursor": cursor, "types": ["resultset_saved"]})).await;
    hears(&mut events, &["resultset_saved default/t 1", "resultset_saved default/t 3"]).await;
}
