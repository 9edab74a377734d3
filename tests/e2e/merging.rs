//! Small appends end up in few files, and no reader can tell.

use serde_json::json;

use crate::support::*;

const APPENDS: i64 = 2000;

async fn small_appends_merge(format: &str) {
    let mut dock = Dock::with_flags(&["--apply-delay", "0s"]).await;
    let request = typed(append("t", format));
    let mut writer = dock.client.writer(&request, numbered(0..0).schema()).await.unwrap();
    let mut readers = Vec::new();
    let mut early_files = Vec::new();
    for id in 0..APPENDS {
        writer.write(&numbered(id..id + 1)).await.unwrap();
        soon(writer.commit()).await.unwrap();
        // Each describe puts the rows so far in files, which makes many small ones to merge.
        if id % 25 == 0 {
            let described = dock.describe("t").await;
            assert_eq!(described.total_rows, id as u64 + 1);
            early_files.extend(described.files);
        }
        if id % 400 == 0 {
            readers.push((id, dock.client.read(&typed(json!({"table": "t"}))).await.unwrap()));
        }
    }
    drop(writer);
    eventually(async || dock.describe("t").await.files.len() <= 20).await;

    for (last, reader) in readers {
        assert!(reader.collect().await.unwrap().iter().flat_map(ids).eq(0..=last));
    }
    assert!(early_files.iter().all(|file| std::path::Path::new(file).exists()));
    assert!(ids(&dock.table("t").await).into_iter().eq(0..APPENDS));

    dock.restart().await;
    let described = dock.describe("t").await;
    assert!(described.files.len() <= 20, "{:?}", described.files);
    assert_eq!(described.version, APPENDS as u64, "a merge is not a commit");
    assert!(ids(&dock.table("t").await).into_iter().eq(0..APPENDS));
}

#[tokio::test]
async fn small_parquet_appends_merge() {
    small_appends_merge("parquet").await;
}

#[tokio::test]
async fn small_csv_appends_merge() {
    small_appends_merge("csv").await;
}

#[tokio::test]
async fn merging_keeps_order_across_large_parts_and_new_columns() {
    let dock = Dock::with_flags(&["--apply-delay", "0s"]).await;
    for format in ["parquet", "csv"] {
        let request = with(&append(format, format), json!({"enforce_schema": false}));
        let mut count = 0;
        for step in 0..50 {
            let batch = match step {
                10 | 30 => numbered(count..count + 20_000),
                20 => rows("id int64; note string", &format!("{count},late")),
                _ => numbered(count..count + 1),
            };
            count += batch.num_rows() as i64;
            dock.save(request.clone(), batch).await;
            assert_eq!(dock.describe(format).await.total_rows, count as u64);
        }
        eventually(async || dock.describe(format).await.files.len() <= 20).await;
        let table = dock.table(format).await;
        assert!(ids(&table).into_iter().eq(0..count), "{format}");
        assert_eq!(text(&table.slice(20_018, 3)), "20018,NULL; 20019,late; 20020,NULL");
    }
}
