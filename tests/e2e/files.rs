//! Write-once Arrow files: names, parallel copies, and staying inside `files/`.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use arrow::ipc::reader::FileReader;
use futures::future::join_all;
use serde_json::json;
use tabledock::{ErrorKind, protocol::ResultFiles};

use crate::support::*;

fn folder(dock: &Dock) -> PathBuf {
    dock.daemon.data_dir().join("files")
}

/// Reads a file as any Arrow program would.
fn stored_ids(path: impl AsRef<Path>) -> Vec<i64> {
    let reader = FileReader::try_new(File::open(path).unwrap(), None).unwrap();
    reader.flat_map(|batch| ids(&batch.unwrap())).collect()
}

#[tokio::test]
async fn a_file_is_written_once_unless_replaced() {
    let dock = Dock::start().await;
    let file = json!({"file": "out/day 1/data.arrow"});
    let receipt = dock.try_save(file.clone(), &[numbered(0..2), numbered(2..3)]).await.unwrap();
    assert_eq!((receipt.created, receipt.total_rows), (true, 3));
    assert_eq!(stored_ids(&receipt.files.unwrap()[0]), [0, 1, 2]);
    assert_eq!(text(&dock.read(with(&file, json!({"limit": 2}))).await), "0; 1");

    let mode = |mode| with(&file, json!({"mode": mode}));
    dock.refuses_save(file.clone(), numbered(5..6), EXISTS, "data.arrow").await;
    dock.refuses_save(mode("append"), numbered(5..6), INVALID, "append").await;
    dock.refuses_save(mode("replace"), numbered(0..0), MISMATCH, "allow_empty").await;
    assert_eq!(stored_ids(folder(&dock).join("out/day 1/data.arrow")), [0, 1, 2]);

    dock.save(mode("replace"), rows("name string", "a")).await;
    assert_eq!(text(&dock.read(file).await), "a");
}

#[tokio::test]
async fn a_file_appears_whole_and_for_one_of_its_writers() {
    let dock = Dock::start().await;
    let file = json!({"file": "data.arrow"});
    let mut writers = Vec::new();
    for id in 0..4 {
        let batch = numbered(id..id + 1);
        let mut writer = dock.client.writer(&typed(file.clone()), batch.schema()).await.unwrap();
        writer.write(&batch).await.unwrap();
        writers.push(writer);
    }
    fails(dock.try_read(file.clone()).await, NOT_FOUND, "data.arrow");

    let results = join_all(writers.into_iter().map(|writer| writer.finish())).await;
    let winner = results.iter().position(Result::is_ok).unwrap();
    let losers: Vec<_> = results.into_iter().filter_map(|r| Some(r.err()?.kind)).collect();
    assert_eq!(losers, [ErrorKind::AlreadyExists; 3]);
    assert_eq!(text(&dock.read(file).await), winner.to_string());
}

#[tokio::test]
async fn names_take_variables_and_copy_numbers() {
    let dock = Dock::start().await;
    let cases = [
        (json!({"file": "${DAY}/${N}.arrow", "variables": {"DAY": "mon", "N": 7}}), "mon/7.arrow"),
        (json!({"file": "a-${COPY}.arrow", "copy": 2}), "a-2.arrow"),
        (json!({"file": "b-${Internal.Transform.CopyNr}.arrow", "copy": 3}), "b-3.arrow"),
        (json!({"file": "v1.0/c.arrow", "copy": 1, "include_copy_number": true}), "v1.0/c_1.arrow"),
    ];
    for (id, (request, path)) in (0..).zip(cases) {
        assert!(dock.save(request.clone(), numbered(id..id + 1)).await.warnings.is_empty());
        assert_eq!(stored_ids(folder(&dock).join(path)), [id]);
        assert_eq!(ids(&dock.read(request).await), [id]);
    }
    let twice = json!({"file": "d${COPY}.arrow", "copy": 1, "include_copy_number": true});
    warns(&dock.save(twice, numbered(0..1)).await, "include_copy_number");
    assert_eq!(stored_ids(folder(&dock).join("d1_1.arrow")), [0]);
}

#[tokio::test]
async fn parallel_copies_read_back_together_and_make_a_runs_result() {
    let mut dock = Dock::start().await;
    let file = json!({"file": "data.arrow", "include_copy_number": true});
    let copy = |n: i64| with(&file, json!({"copy": n, "add_to_result": "nightly"}));
    join_all((0..4).rev().map(|n| dock.save(copy(n), numbered(n * 10..n * 10 + 10)))).await;
    dock.save(json!({"file": "other.arrow", "add_to_result": "weekly"}), numbered(0..1)).await;
    dock.restart().await;

    let copies = |count: u32| with(&file, json!({"copies": count}));
    assert!(ids(&dock.read(copies(4)).await).into_iter().eq(0..40));
    assert!(ids(&dock.read(with(&copies(4), json!({"limit": 15}))).await).into_iter().eq(0..15));
    let mut listed = dock.client.act(&ResultFiles { run: "nightly".into() }).await.unwrap().files;
    listed.sort();
    assert!(listed.iter().flat_map(stored_ids).eq(0..40));

    fails(dock.try_read(copies(5)).await, NOT_FOUND, "data_4.arrow");
    dock.save(copy(4), rows("name string", "a")).await;
    fails(dock.try_read(copies(5)).await, UNFIT, "data_4.arrow");
}

#[tokio::test]
async fn an_empty_stream_makes_a_file_unless_it_waits_for_a_row() {
    let dock = Dock::start().await;
    let empty = rows("id int64; name string", "");
    let waiting = json!({"file": "waits.arrow", "wait_for_first_row": true});
    assert!(!dock.harmless(dock.save(waiting, empty.clone())).await.created);
    let dry = json!({"file": "dry/data.arrow", "dry_run": true});
    assert_eq!(dock.harmless(dock.save(dry, numbered(0..2))).await.total_rows, 2);
    assert!(!folder(&dock).join("dry").exists());

    dock.save(json!({"file": "empty.arrow"}), empty.clone()).await;
    let read = dock.read(json!({"file": "empty.arrow"})).await;
    assert_eq!((columns(&read), read.num_rows()), (columns(&empty), 0));
}

#[tokio::test]
async fn bad_file_requests_are_refused() {
    let dock = Dock::start().await;
    let cases = [
        (json!({"file": "${DAY}.arrow"}), INVALID, "DAY"),
        (json!({"file": ""}), INVALID, "file"),
        (json!({"file": "a.arrow", "format": "csv"}), INVALID, "format"),
        (json!({"file": "a.arrow", "idempotency_key": "k"}), INVALID, "idempotency_key"),
        (json!({"file": "a.arrow", "rows": 9}), INVALID, "9"),
        (json!({"file": "absent/a.arrow", "create_parent_folders": false}), UNKNOWN, "absent"),
    ];
    for (request, kinds, words) in cases {
        dock.refuses_save(request, numbered(0..1), kinds, words).await;
    }
}

#[tokio::test]
async fn no_name_variable_or_link_leads_out() {
    let dock = Dock::start().await;
    dock.save(json!({"file": "inside.arrow"}), numbered(0..1)).await;
    let outside = dock.daemon.scratch.path().join("outside");
    let target = outside.join("kept.arrow");
    fs::create_dir(&outside).unwrap();
    fs::copy(folder(&dock).join("inside.arrow"), &target).unwrap();
    symlink(&outside, folder(&dock).join("door")).unwrap();
    symlink(&target, folder(&dock).join("link.arrow")).unwrap();

    let ways = [
        json!({"file": "../../outside/kept.arrow"}),
        json!({"file": "a/../../../outside/kept.arrow"}),
        json!({"file": target}),
        json!({"file": "${DIR}/kept.arrow", "variables": {"DIR": "../../outside"}}),
        json!({"file": "${DIR}/kept.arrow", "variables": {"DIR": outside}}),
        json!({"file": "door/kept.arrow"}),
        json!({"file": "door/new/made.arrow"}),
        json!({"file": "link.arrow"}),
    ];
    for way in ways {
        fails(dock.try_read(way.clone()).await, UNKNOWN, "");
        let replace = with(&way, json!({"mode": "replace"}));
        dock.refuses_save(replace, numbered(5..6), UNFIT, "").await;
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(stored_ids(target), [0]);
}
