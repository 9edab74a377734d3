//! Options, stored types and previews.

use tabledock::{
    arrow::datatypes::{Field, Schema},
    input::{Guess, Preview},
    protocol::{ColumnType, Sample, SampleMethod, to_json},
};

use super::{assert_loads, assert_mentions, assert_refused, input, options, read, render};

const FILE: &str = "Id,Zip,Price\n1,01234,2.5\n2,99999,3\n";

#[test]
fn options_shape_the_table() {
    let choices = r#"{"types": {"price": "decimal(6,2)", "ZIP": "int32"},
                      "rename": {"zip": "code"}, "exclude": ["ID"]}"#;
    assert_loads(FILE, choices, "code int32|Price decimal(6,2) / 1234|2.50 / 99999|3.00");
    for (file, choices, table) in [
        ("1,a\n2,b\n", r#"{"no_header": true}"#, "column_1 int64|column_2 string / 1|a / 2|b"),
        ("\"x\nv,w\na,b\n1,2\n", r#"{"skip_lines": 2}"#, "a int64|b int64 / 1|2"),
        ("a:b\n1:x,z\n", r#"{"delimiter": ":"}"#, "a int64|b string / 1|x,z"),
        ("a,b\n-99,?\n1,x\n", r#"{"null": ["-99", "?"]}"#, "a int64|b string / ∅|∅ / 1|x"),
    ] {
        assert_loads(file, choices, table);
    }
}

#[test]
fn wrong_options_are_refused() {
    assert_refused(FILE, r#"{"exclude": ["prise"]}"#, &["--exclude", "did you mean \"Price\""]);
    assert_refused(FILE, r#"{"rename": {"zip": "ID"}}"#, &["--rename", "\"ID\""]);
    assert_refused(FILE, r#"{"types": {"price": "int64"}}"#, &["line 2", "\"Price\"", "\"2.5\""]);
    assert_refused(FILE, r#"{"types": {"zip": "int16"}}"#, &["line 3", "99999", "int16"]);
    assert_refused(FILE, r#"{"skip_lines": 9}"#, &["--skip-lines"]);
}

#[test]
fn flags_overrule_a_choices_file() {
    let kept =
        options(r#"{"sheet": "a", "decimal": "comma", "types": {"x": "bool", "z": "bool"}}"#);
    let merged = options(r#"{"sheet": "b", "types": {"X": "int8"}}"#).or(kept);
    assert_eq!(
        to_json(&merged).unwrap(),
        r#"{"sheet":"b","decimal":"comma","types":{"z":"bool","X":"int8"}}"#
    );
}

fn onto(stored: &[(&str, &str)], file: &str) -> Result<String, String> {
    let fields: Vec<Field> = stored
        .iter()
        .map(|&(name, spelled)| Field::new(name, spelled.parse::<ColumnType>().unwrap().0, true))
        .collect();
    let found = read(&input(file, "{}"), Some(&Schema::new(fields)), Guess::Quick);
    found.map(|(batch, _)| render(&batch)).map_err(|error| error.to_string())
}

#[test]
fn text_is_parsed_with_the_stored_types() {
    let stored = [("order_id", "string"), ("n", "uint64"), ("ok", "bool"), ("at", "timestamp[ms]")];
    assert_eq!(
        onto(&stored, "Order ID,N,ok,at,more\n7,18446744073709551615,1,31.01.2026,2\n").unwrap(),
        "order_id string|N uint64|ok bool|at timestamp[ms]|more int64 / \
         7|18446744073709551615|true|2026-01-31 00:00:00.000|2"
    );
    assert_eq!(onto(&[("v", "int8")], "v\n3.0\nNA\n").unwrap(), "v int8 / 3 / ∅");
    for (stored, value) in [
        ("int64", "x"),
        ("int64", "1.5"),
        ("int64", "007"),
        ("float64", "$1.5"),
        ("decimal(5,1)", "1.25"),
        ("date", "2026-01-31 10:00"),
        ("timestamp[s]", "2026-01-31 10:00+02:00"),
        ("timestamp[s, Europe/Oslo]", "2026-01-31 10:00"),
        ("timestamp[s]", "2026-01-31 10:00:00.5"),
    ] {
        let message = onto(&[("v", stored)], &format!("k,v\nk,\nk,{value}\n")).unwrap_err();
        assert_mentions(&message, &["line 3, column \"v\"", value, "stored type"]);
    }
}

#[test]
fn a_preview_guesses_from_its_sample_alone() {
    let rows: String = (0..300).map(|n| format!("{n};01/02/2024;\n")).collect();
    let input = input(format!("n;d;e\n{rows}x;13/02/2024;\n"), "{}");
    let types = |preview: &Preview| -> Vec<String> {
        preview.columns.iter().map(|column| column.r#type.to_string()).collect()
    };

    let top = input.preview(&Sample::default()).unwrap();
    assert_eq!((top.rows, top.columns[2].nulls), (100, 100));
    assert_eq!(types(&top), ["int64", "string", "string"]);
    assert_eq!(top.columns[0].examples, ["0", "1", "2"]);
    assert_mentions(top.columns[1].problem.as_deref().unwrap(), &["line 2", "--date-order"]);

    let all = input.preview(&Sample { rows: 1000, ..Sample::default() }).unwrap();
    assert_eq!(all.rows, 301);
    assert_eq!(types(&all), ["string", "date32", "string"]);

    let random = |seed: u64| {
        let sample =
            Sample { method: SampleMethod::Random, rows: 3, seed: Some(seed), wait_seconds: 0.0 };
        input.preview(&sample).unwrap().columns[0].examples.clone()
    };
    assert_eq!(random(1), random(1));
    assert_ne!(random(1), random(2));
}
