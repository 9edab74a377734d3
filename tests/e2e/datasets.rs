//! Datasets in each format: modes, schema matching, and files that other tools open.

use std::fs::{self, File};

use arrow::{array::RecordBatch, compute::cast, datatypes::DataType};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rusqlite::{Connection, OpenFlags};
use serde_json::json;

use crate::support::*;

const ORDERS: &str = "id int64; item string";

#[tokio::test]
async fn create_append_and_replace_keep_saved_order() {
    for memory in MEMORIES {
        let mut dock = Dock::with_flags(&["--memory", memory]).await;
        for format in FORMATS {
            let create = json!({"dataset": format, "format": format});
            let made = dock.save(create.clone(), rows(ORDERS, "3,c; 1,a")).await;
            assert_eq!(made.table, format!("default/{format}"));
            assert_eq!((made.version, made.created, made.total_rows), (1, true, 2));
            dock.refuses_save(create, rows(ORDERS, "9,z"), EXISTS, format).await;

            let added = dock.save(append(format, format), rows(ORDERS, "2,; 1,NULL")).await;
            assert_eq!((added.version, added.created, added.total_rows), (2, false, 4));
            assert_eq!((added.counts.received, added.counts.inserted), (2, 2));
        }
        dock.restart().await;
        for format in FORMATS {
            assert_eq!(dock.text(format).await, "3,c; 1,a; 2,; 1,NULL", "{format}");
            let replace = json!({"dataset": format, "mode": "replace"});
            let replaced = dock.save(replace, rows(ORDERS, "7,g")).await;
            assert_eq!((replaced.version, replaced.total_rows), (3, 1));
            assert_eq!(dock.text(format).await, "7,g");
            assert_eq!(dock.describe(format).await.format.to_string(), format);
        }
    }
}

#[tokio::test]
async fn zero_rows_make_a_table_but_empty_one_only_when_allowed() {
    let dock = Dock::start().await;
    for format in FORMATS {
        dock.save(append(format, format), rows(ORDERS, "")).await;
        assert_eq!(dock.table(format).await.num_rows(), 0);
        assert_eq!(columns(&dock.table(format).await), ORDERS);

        dock.save(append(format, format), rows(ORDERS, "1,a; 2,b")).await;
        let replace = json!({"dataset": format, "mode": "replace"});
        dock.refuses_save(replace.clone(), rows(ORDERS, ""), MISMATCH, "allow_empty").await;
        dock.save(with(&replace, json!({"allow_empty": true})), rows(ORDERS, "")).await;
        assert_eq!(dock.table(format).await.num_rows(), 0);
        assert_eq!(columns(&dock.table(format).await), ORDERS);
    }
}

#[tokio::test]
async fn only_a_replace_changes_the_format() {
    let dock = Dock::start().await;
    dock.save(json!({"dataset": "t"}), rows(ORDERS, "1,a")).await;
    dock.refuses_save(append("t", "csv"), rows(ORDERS, "2,b"), UNFIT, "csv parquet").await;
    for format in ["csv", "sqlite", "parquet"] {
        let replace = json!({"dataset": "t", "mode": "replace", "format": format});
        dock.save(replace, rows(ORDERS, &format!("1,{format}"))).await;
        assert_eq!(dock.describe("t").await.format.to_string(), format);
        assert_eq!(dock.text("t").await, format!("1,{format}"));
    }
}

#[tokio::test]
async fn columns_match_by_name_or_by_mapping() {
    let dock = Dock::start().await;
    for format in FORMATS {
        let request = append(format, format);
        dock.save(request.clone(), rows(ORDERS, "1,a")).await;
        dock.save(request.clone(), rows("ITEM string; Id int64", "b,2")).await;
        let chosen = with(&request, json!({"columns": ["id", "item"]}));
        dock.save(chosen, rows("extra bool; id int64; item string", "true,3,c")).await;
        let mapped = with(&request, json!({"mapping": {"id": "n", "item": "label"}}));
        dock.save(mapped, rows("id int64; n int64; label string", "99,4,d")).await;
        dock.save(request, rows("id int64; item null", "5,NULL")).await;
        assert_eq!(columns(&dock.table(format).await), ORDERS);
        assert_eq!(dock.text(format).await, "1,a; 2,b; 3,c; 4,d; 5,NULL", "{format}");
    }
}

#[tokio::test]
async fn an_enforced_schema_lists_every_difference() {
    let dock = Dock::start().await;
    let stored = "amount int64; item string; region string";
    for format in FORMATS {
        dock.save(append(format, format), rows(stored, "1,a,north")).await;
        for mode in ["append", "replace"] {
            let request = json!({"dataset": format, "mode": mode});
            let other = rows("amount float64; item string; colour string", "2,b,red");
            dock.refuses_save(request, other, MISMATCH, "amount region colour").await;
        }
        dock.refuses_save(append(format, format), rows("amount int64", "2"), MISMATCH, "item")
            .await;
    }
}

#[tokio::test]
async fn a_lenient_append_warns_and_loses_no_value() {
    let dock = Dock::start().await;
    // Incoming columns and rows, the column warned of, then the table's columns and rows.
    let cases = [
        ("id int64", "2", "amount", "id int64; amount int64", "1,10; 2,NULL"),
        ("id int64; amount float64", "2,3.0", "amount", "id int64; amount int64", "1,10; 2,3"),
        ("id int64; amount string", "2,42", "amount", "id int64; amount int64", "1,10; 2,42"),
        ("id int64; amount string", "2,007", "amount", "id int64; amount string", "1,10; 2,007"),
        (
            "id int64; amount float64",
            "2,1.5",
            "amount",
            "id int64; amount float64",
            "1,10.0; 2,1.5",
        ),
        (
            "id int64; amount int64; paid bool",
            "2,20,true",
            "paid",
            "id int64; amount int64; paid bool",
            "1,10,NULL; 2,20,true",
        ),
    ];
    for format in FORMATS {
        for (case, (incoming, values, warning, schema, result)) in cases.into_iter().enumerate() {
            let name = format!("{format} {case}");
            let request = with(&append(&name, format), json!({"enforce_schema": false}));
            dock.save(request.clone(), rows("id int64; amount int64", "1,10")).await;
            warns(&dock.save(request, rows(incoming, values)).await, warning);
            let table = dock.table(&name).await;
            assert_eq!((&*columns(&table), &*text(&table)), (schema, result), "{name}");
        }
    }
}

#[tokio::test]
async fn widening_never_rounds_a_stored_integer() {
    let dock = Dock::start().await;
    for format in FORMATS {
        let request = with(&append(format, format), json!({"enforce_schema": false}));
        dock.save(request.clone(), rows("n int64", "9007199254740993")).await;
        dock.save(request, rows("n float64", "1.5")).await;
        let values = cells(&dock.table(format).await).concat();
        assert!(values[0].starts_with("9007199254740993"), "{format}: {values:?}");
        assert!(values[1].starts_with("1.5"), "{format}: {values:?}");
    }
}

#[tokio::test]
async fn a_lenient_replace_and_a_null_column_take_the_new_type() {
    let dock = Dock::start().await;
    for format in FORMATS {
        dock.save(append(format, format), rows("id int64; item null", "1,NULL")).await;
        dock.save(append(format, format), rows(ORDERS, "2,b")).await;
        assert_eq!(columns(&dock.table(format).await), ORDERS);
        assert_eq!(dock.text(format).await, "1,NULL; 2,b");

        let replace = json!({"dataset": format, "mode": "replace", "enforce_schema": false});
        warns(&dock.save(replace, rows("paid bool", "true")).await, "paid");
        assert_eq!(columns(&dock.table(format).await), "paid bool");
    }
}

#[tokio::test]
async fn encodings_of_text_are_one_type() {
    let dock = Dock::start().await;
    let dictionary = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    let encoded = |value: &str, encoding: &DataType| {
        let column = cast(rows("item string", value).column(0), encoding).unwrap();
        RecordBatch::try_from_iter([("item", column)]).unwrap()
    };
    // Both batches use index 0, of different dictionaries.
    let replaced = [encoded("a", &dictionary), encoded("b", &dictionary)];
    for format in FORMATS {
        dock.try_save(append(format, format), &replaced).await.unwrap();
        for encoding in [&DataType::Utf8, &DataType::LargeUtf8, &DataType::Utf8View, &dictionary] {
            let receipt = dock.save(append(format, format), encoded("c", encoding)).await;
            assert!(receipt.warnings.is_empty(), "{receipt:?}");
        }
        assert_eq!(columns(&dock.table(format).await), "item string");
        assert_eq!(dock.text(format).await, "a; b; c; c; c; c");
    }
    dock.try_save(json!({"file": "t.arrow"}), &replaced).await.unwrap();
    assert_eq!(text(&dock.read(json!({"file": "t.arrow"})).await), "a; b");
}

#[tokio::test]
async fn bad_requests_are_refused() {
    let dock = Dock::start().await;
    dock.save(json!({"dataset": "orders"}), rows(ORDERS, "1,a")).await;
    dock.save(keyed("people", "upsert"), rows(ORDERS, "1,a")).await;
    let cases = [
        (json!({"mode": "append"}), INVALID, "dataset"),
        (
            json!({"dataset": "t", "resultset": "t", "mode": "replace"}),
            INVALID,
            "dataset resultset",
        ),
        (json!({"dataset": "t", "mode": "upsert"}), INVALID, "upsert"),
        (json!({"dataset": "t", "key": ["id"]}), INVALID, "key"),
        (json!({"dataset": "t", "copy": 1}), INVALID, "copy"),
        (json!({"dataset": "t", "format": "csv", "compression": "zstd"}), UNFIT, "compression"),
        (json!({"dataset": "t", "columns": ["colour"]}), UNFIT, "colour"),
        (json!({"dataset": "t", "mapping": {"id": "colour"}}), UNFIT, "colour"),
        (json!({"dataset": "absent", "mode": "append", "must_exist": true}), NOT_FOUND, "absent"),
        (json!({"dataset": "people", "mode": "append"}), UNFIT, "people resultset"),
        (keyed("orders", "upsert"), UNFIT, "orders dataset"),
    ];
    for (request, kinds, words) in cases {
        dock.refuses_save(request, rows(ORDERS, "2,b"), kinds, words).await;
    }
    let twins = rows("id int64; ID int64", "1,2");
    dock.refuses_save(json!({"dataset": "t"}), twins, INVALID, "ID").await;
}

#[tokio::test]
async fn names_are_text_and_ignore_ascii_case() {
    let mut dock = Dock::start().await;
    let long = "x".repeat(1000);
    let names = ["../..", "Продажи/二月 orders", "a/\"; DROP TABLE t --", "a/É", "a/é", &long];
    for (id, name) in (0..).zip(names) {
        dock.save(append(name, "sqlite"), numbered(id..id + 1)).await;
    }
    dock.restart().await;
    for (id, name) in (0..).zip(names) {
        assert_eq!(ids(&dock.table(&name.to_ascii_uppercase()).await), [id], "{name}");
    }
    let files = files_under(dock.daemon.scratch.path());
    assert!(files.iter().all(|file| file.starts_with(dock.daemon.data_dir())), "{files:?}");
}

#[tokio::test]
async fn described_files_hold_the_version_for_other_tools() {
    let dock = Dock::with_flags(&["--apply-delay", "1h"]).await;
    let sales = |values: &str| rows("id int64; amount int64", values);
    for (name, request) in each_kind() {
        dock.save(request.clone(), sales("1,10; 2,20")).await;
        dock.save(request, sales("3,30")).await;
        let description = dock.describe(name).await;
        assert_eq!((description.version, description.total_rows), (2, 3));
        assert!(description.bytes > 0);
        let read = match name {
            "parquet" => parquet_rows,
            "csv" => csv_rows,
            _ => sqlite_rows,
        };
        let found: Vec<String> = description.files.iter().flat_map(|file| read(file)).collect();
        assert_eq!(found.join("; "), "1,10; 2,20; 3,30", "{name}");
    }

    let superseded = dock.describe("parquet").await.files;
    dock.save(json!({"dataset": "parquet", "mode": "replace"}), sales("4,40")).await;
    assert_eq!(parquet_rows(&dock.describe("parquet").await.files[0]), ["4,40"]);
    let kept: Vec<String> = superseded.iter().flat_map(|file| parquet_rows(file)).collect();
    assert_eq!(kept.join("; "), "1,10; 2,20; 3,30");
}

#[tokio::test]
async fn parquet_is_compressed_as_asked() {
    let dock = Dock::start().await;
    let cases = [(None, "ZSTD"), (Some("snappy"), "SNAPPY"), (Some("none"), "UNCOMPRESSED")];
    for (compression, codec) in cases {
        dock.save(json!({"dataset": codec, "compression": compression}), numbered(0..100)).await;
        let file = File::open(&dock.describe(codec).await.files[0]).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
        let found = format!("{:?}", reader.metadata().row_group(0).column(0).compression());
        assert!(found.starts_with(codec), "{found} is not {codec}");
    }
}

fn parquet_rows(path: &str) -> Vec<String> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    reader.build().unwrap().map(|batch| text(&batch.unwrap())).collect()
}

fn csv_rows(path: &str) -> Vec<String> {
    let content = fs::read_to_string(path).unwrap();
    let mut lines = content.lines();
    assert_eq!(lines.next(), Some("id,amount"));
    lines.map(str::to_owned).collect()
}

fn sqlite_rows(path: &str) -> Vec<String> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let find = "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c \
                WHERE t.type = 'table' AND c.name = 'amount'";
    let table: String = db.query_row(find, [], |row| row.get(0)).unwrap();
    let select = format!("SELECT group_concat(id || ',' || amount, '; ') FROM \"{table}\"");
    vec![db.query_row(&select, [], |row| row.get(0)).unwrap()]
}
