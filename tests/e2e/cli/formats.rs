//! What `get` writes, and that `put` reads it back.

use std::{fs::File, sync::Arc};

use arrow::{
    array::{
        ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array,
        Int64Array, ListArray, RecordBatch, StringArray, Time64MicrosecondArray,
        TimestampNanosecondArray, TimestampSecondArray, UInt64Array,
    },
    datatypes::Float64Type,
    ipc::reader::FileReader,
};
use calamine::{Data, Reader, Xlsx};
use tabledock::protocol::{Mode, SaveRequest, Ticket};

use super::{Prompt, with_people};
use crate::daemon::Daemon;

fn awkward_values() -> RecordBatch {
    let text = ["007", "=1+1", " a,\t\"b\"\nç ", "NA"].map(Some);
    let price = [Some(1_234_567_890_123_456_789_012_i128), Some(-1), Some(1250), None];
    let price = Decimal128Array::from(price.to_vec()).with_precision_and_scale(38, 2).unwrap();
    let nanos = vec![Some(1_767_225_600_000_000_001), Some(-1), Some(0), None];
    let bytes: Vec<Option<&[u8]>> = vec![Some(b"\0\xff"), Some(b""), Some(b"a"), None];
    let columns: Vec<(&str, ArrayRef)> = vec![
        ("id", Arc::new(Int64Array::from(vec![1, i64::MIN, i64::MAX, 4]))),
        ("big", Arc::new(UInt64Array::from(vec![Some(u64::MAX), Some(0), Some(1), None]))),
        ("some, text", Arc::new(StringArray::from(text.to_vec()))),
        ("odd", Arc::new(Float64Array::from(vec![f64::NAN, f64::NEG_INFINITY, -0.0, 0.1 + 0.2]))),
        ("price", Arc::new(price)),
        ("flag", Arc::new(BooleanArray::from(vec![Some(true), Some(false), None, None]))),
        ("day", Arc::new(Date32Array::from(vec![Some(20_000), Some(-30_000), Some(0), None]))),
        ("time", Arc::new(Time64MicrosecondArray::from(vec![0, 1, 43_200_000_000, 1_000]))),
        ("local", Arc::new(TimestampSecondArray::from(vec![0, 1, 1_767_225_601, -1]))),
        ("zoned", Arc::new(TimestampNanosecondArray::from(nanos).with_timezone("Europe/Oslo"))),
        ("bytes", Arc::new(BinaryArray::from(bytes))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

async fn save(daemon: &Daemon, table: &str, batch: RecordBatch) {
    let request = SaveRequest::dataset(table.parse().unwrap(), Mode::Create);
    daemon.client().await.save_batch(&request, batch).await.unwrap();
}

async fn save_column(daemon: &Daemon, table: &str, values: ArrayRef) {
    save(daemon, table, RecordBatch::try_from_iter([("v", values)]).unwrap()).await;
}

#[tokio::test]
async fn get_then_put_keeps_every_value() {
    let daemon = Daemon::start();
    let batch = awkward_values();
    save(&daemon, "first", batch.clone()).await;
    for ending in ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx", "csv.gz"] {
        save(&daemon, ending, batch.slice(0, 0)).await;
        daemon.ok(&format!("get first --output rows.{ending}"));
        daemon.ok(&format!("put rows.{ending} --dataset {ending} --mode append"));
        let ticket = Ticket::table(ending.parse().unwrap());
        let rows = daemon.client().await.read(&ticket).await.unwrap();
        let copy = arrow::compute::concat_batches(&rows.schema(), &rows.collect().await.unwrap());
        assert_eq!(copy.unwrap().columns(), batch.columns(), "{ending}");
    }
}

#[test]
fn get_then_put_into_a_new_table_keeps_text_as_text() {
    let daemon = Daemon::start();
    let csv = "id,code,note,day\n1,\"42\",\"\",2026-01-31\n2,\"43\",,\n";
    daemon.write_file("first.csv", csv);
    daemon.ok("put first.csv --type code=string");
    for ending in ["csv", "tsv", "jsonl", "parquet", "arrow"] {
        daemon.ok(&format!("get first --output copy_{ending}.{ending}"));
        daemon.ok(&format!("put copy_{ending}.{ending}"));
        assert_eq!(daemon.ok(&format!("get copy_{ending}")), csv, "{ending}");
    }
}

#[tokio::test]
async fn json_keeps_long_and_odd_numbers_at_any_depth() {
    let daemon = Daemon::start();
    save(&daemon, "flat", awkward_values()).await;
    let lines = daemon.ok("get flat --json --columns big,odd,price");
    let lines: Vec<_> = lines.lines().collect();
    assert_eq!(
        lines[0],
        r#"{"big":18446744073709551615,"odd":"NaN","price":12345678901234567890.12}"#
    );
    assert_eq!(lines[3], r#"{"big":null,"odd":0.30000000000000004,"price":null}"#);

    let list = [Some([Some(1.5), None, Some(f64::INFINITY)])];
    let list = ListArray::from_iter_primitive::<Float64Type, _, _>(list);
    save_column(&daemon, "nested", Arc::new(list)).await;
    assert_eq!(daemon.ok("get nested --json"), "{\"v\":[1.5,null,\"inf\"]}\n");
}

#[tokio::test]
async fn nan_and_infinity_in_a_list_survive_get_then_put() {
    let daemon = Daemon::start();
    let list = [Some([Some(1.5), None, Some(f64::NAN), Some(f64::NEG_INFINITY)])];
    let list = ListArray::from_iter_primitive::<Float64Type, _, _>(list);
    save_column(&daemon, "nested", Arc::new(list)).await;
    let line = "{\"v\":[1.5,null,\"NaN\",\"-inf\"]}\n";
    for ending in ["jsonl", "csv", "xlsx"] {
        daemon.ok(&format!("get nested --limit 1 --output copy.{ending}"));
        daemon.ok(&format!("put copy.{ending} --dataset nested --mode append"));
    }
    assert_eq!(daemon.ok("get nested --json"), line.repeat(4));
    daemon.ok("put copy.jsonl");
    assert_eq!(daemon.json("describe copy")["columns"], daemon.json("describe nested")["columns"]);
}

#[tokio::test]
async fn xlsx_has_no_formulas_and_no_rounded_numbers() {
    let daemon = Daemon::start();
    save(&daemon, "values", awkward_values()).await;
    daemon.ok("get values --output values.xlsx");
    let mut book: Xlsx<_> =
        calamine::open_workbook(daemon.scratch.path().join("values.xlsx")).unwrap();
    assert!(book.worksheet_formula("Sheet1").unwrap().used_cells().next().is_none());
    let cells = book.worksheet_range("Sheet1").unwrap();
    assert_eq!(cells.get((1, 0)), Some(&Data::Float(1.0)));
    assert_eq!(cells.get((3, 0)), Some(&Data::String(i64::MAX.to_string())));
    assert_eq!(cells.get((2, 2)), Some(&Data::String("=1+1".into())));
    assert_eq!(cells.get((4, 3)), Some(&Data::Float(0.1 + 0.2)));
    assert!(matches!(cells.get((1, 6)), Some(Data::DateTime(_))));
}

#[tokio::test]
async fn what_xlsx_cannot_hold_is_refused_and_the_old_file_stays() {
    let daemon = Daemon::start();
    save_column(&daemon, "long", Arc::new(StringArray::from(vec!["x".repeat(32_768)]))).await;
    save_column(&daemon, "tall", Arc::new(BooleanArray::new_null(1_048_576))).await;
    daemon.write_file("out.xlsx", "old");
    daemon.fails("get long --output out.xlsx", "row 1, column \"v\"");
    daemon.fails("get tall --output out.xlsx", "1,048,575 rows");
    assert_eq!(daemon.read_file("out.xlsx"), "old");
    let files = std::fs::read_dir(daemon.scratch.path()).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["data", "out.xlsx"]);
}

#[test]
fn a_written_file_has_no_version_or_cursor_but_its_summary_does() {
    let daemon = with_people();
    let summary = daemon.json("get crm/people --output people.arrow");
    assert!(summary["rows"] == 2 && summary["version"] == 1 && summary["cursor"].is_string());
    let file = File::open(daemon.scratch.path().join("people.arrow")).unwrap();
    assert!(FileReader::try_new(file, None).unwrap().schema().metadata().is_empty());
    daemon.fails("get crm/people --output people.doc", "--output-format");
}
