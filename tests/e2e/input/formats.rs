//! JSON, xlsx, Parquet, Arrow and gzip.

use std::{io::Write, path::Path};

use flate2::{Compression, write::GzEncoder};
use rust_xlsxwriter::{Format, Workbook};
use tabledock::{
    arrow::ipc::writer::StreamWriter,
    input::{FileFormat, Guess},
    protocol::Sample,
};

use super::{
    assert_loads, assert_mentions, assert_refused, input, load, read, round_trip::written,
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_format_is_known_by_its_content_gzipped_or_not() {
    let table = "id int64|name string / 1|Ann / 2|∅";
    let (batch, _) = read(&input("id,name\n1,Ann\n2,\n", "{}"), None, Guess::Quick).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(&batch).unwrap();
    stream.finish().unwrap();
    let formats = ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx"];
    let files = formats.map(|format| written(&batch, format.parse().unwrap()));
    for file in files.into_iter().chain([stream.into_inner().unwrap()]) {
        assert_loads(&file, "{}", table);
        assert_loads(gzip(&file), "{}", table);
        let choices = r#"{"types": {"ID": "float64"}, "rename": {"id": "n"}, "exclude": ["name"]}"#;
        assert_loads(&file, choices, "n float64 / 1.0 / 2.0");
        assert_refused(&file, r#"{"types": {"name": "int8"}}"#, &["column \"name\"", "Ann"]);
        let preview = input(&file, "{}").preview(&Sample::default()).unwrap();
        assert_eq!((preview.rows, preview.columns[1].nulls), (2, 1));
        let packed = gzip(&file);
        assert_refused(&packed[..packed.len() - 10], "{}", &["cut short"]);
    }
    for format in [FileFormat::Parquet, FileFormat::Arrow, FileFormat::Xlsx] {
        let file = written(&batch, format);
        assert_refused(&file[..file.len() / 2], "{}", &["not a readable"]);
    }
    assert_eq!(FileFormat::of_path(Path::new("a b/X.TSV.gz")), Some(FileFormat::Tsv));
    assert_eq!(FileFormat::of_path(Path::new("x.txt")), None);
}

#[test]
fn json_keeps_its_types_and_digits() {
    let table = "a int64|b string / 1|é / 2|∅";
    for (file, expected) in [
        ("{\"a\":1,\"b\":\"\\u00e9\"}\r\n  \n{\"b\":null,\"a\":2}", table),
        ("\u{feff}[\n {\"a\": 1,\n  \"b\": \"é\"},\n {\"a\": 2}\n]\n", table),
        (r#"{"a":1} {"b":"}\"{"}"#, "a int64|b string / 1|∅ / ∅|}\"{"),
        (r#"{"a":"42","b":"true","c":""}"#, "a string|b string|c string / 42|true|"),
        (
            r#"{"a":1.234} {"a":NaN} {"a":-Infinity} {"a":"n/a"}"#,
            "a float64 / 1.234 / NaN / -inf / ∅",
        ),
        (r#"{"a":12345678901234567890.12}"#, "a decimal(38,2) / 12345678901234567890.12"),
        (r#"{"a":"2026-01-31T10:00:00Z"}"#, "a timestamp[s, UTC] / 2026-01-31 10:00:00Z"),
        (r#"{"a":[1]} {"a":[2.5]} {"a":null}"#, "a list<float64> / [1.0] / [2.5] / ∅"),
        (r#"{"a":{"b":true}}"#, r#"a struct<b: bool> / {"b":true}"#),
        (r#"{"a":[1,"x"]}"#, r#"a string / [1,"x"]"#),
    ] {
        assert_loads(file, "{}", expected);
    }
    assert_refused("{\"a\":1}\n{\"a\":2,}\n", "{}", &["line 2", "not valid JSON"]);
    assert_refused("{\"a\":1}\n{\"a\":2\n", "{}", &["line 2", "never closed"]);
    assert_refused("[{\"a\":1},", "{}", &["cut short"]);
    assert_refused("// x\n{\"a\":1}", r#"{"input_format": "jsonl"}"#, &["line 1", "comment"]);
}

#[test]
fn a_workbook_with_notes_a_title_and_margins() {
    let mut workbook = Workbook::new();
    let notes = workbook.add_worksheet().set_name("Read me").unwrap();
    notes.write_string(0, 0, "About").unwrap().write_string(1, 0, "Sales by day").unwrap();
    let sheet = workbook.add_worksheet().set_name("Sales").unwrap();
    sheet.write_string(1, 1, "Sales report").unwrap();
    for (name, column) in ["zip", "price", "day", "paid"].into_iter().zip(1..) {
        sheet.write_string(3, column, name).unwrap();
    }
    let date = Format::new().set_num_format("dd/mm/yyyy");
    for (row, zip) in [(4, "12345"), (6, "54321")] {
        sheet.write_string(row, 1, zip).unwrap();
        sheet.write_number_with_format(row, 3, 45_323, &date).unwrap();
        sheet.write_boolean(row, 4, row == 4).unwrap();
    }
    sheet.write_number(4, 2, 1.234).unwrap().write_string(6, 2, "1.234,5").unwrap();
    let file = workbook.save_to_buffer().unwrap();

    let (table, notes) = load(&file, "{}").unwrap();
    assert_eq!(
        table,
        "zip string|price float64|day date32|paid bool / \
         12345|1.234|2024-02-01|true / 54321|1234.5|2024-02-01|false"
    );
    assert_mentions(&notes, &["\"Sales\"", "skipped row 2", "1 empty row", "\"zip\" is text"]);
    assert_loads(&file, r#"{"sheet": "read me"}"#, "About string / Sales by day");
    assert_refused(&file, r#"{"sheet": "Sale"}"#, &["did you mean \"Sales\""]);
}

#[test]
fn a_retyped_column_is_read_one_way_in_all_batches() {
    let load_batches = |values: [&str; 2], to: &str| {
        let batch = |value| {
            let file = input(format!("v\n\"{value}\"\n"), r#"{"types": {"v": "string"}}"#);
            read(&file, None, Guess::Quick).unwrap().0
        };
        let mut stream = StreamWriter::try_new(Vec::new(), &batch("x").schema()).unwrap();
        values.into_iter().for_each(|value| stream.write(&batch(value)).unwrap());
        load(stream.into_inner().unwrap(), &format!(r#"{{"types": {{"v": "{to}"}}}}"#))
    };
    let (table, _) = load_batches(["01/13/2026", "02/03/2026"], "date").unwrap();
    assert_eq!(table, "v date32 / 2026-01-13 / 2026-02-03");
    assert_mentions(&load_batches(["13/01/2026", "01/13/2026"], "date").unwrap_err(), &["row 2"]);
    assert_mentions(&load_batches(["1.234", "1,5"], "float64").unwrap_err(), &["--decimal comma"]);
}
