//! How a column's values decide its type.

use super::{assert_loads, assert_mentions, assert_refused, load};

/// A column `v` of values parted by `|`, beside a column that makes tabs the delimiter.
fn column(values: &str) -> String {
    values.split('|').fold("k\tv\n".to_owned(), |file, value| file + "k\t" + value + "\n")
}

#[track_caller]
fn assert_column(values: &str, choices: &str, data_type: &str, expected: &str) {
    let rows = expected.replace('|', " / k|");
    assert_loads(column(values), choices, &format!("k string|v {data_type} / k|{rows}"));
}

#[test]
fn numbers() {
    for (values, data_type, expected) in [
        ("1|-2|0|", "int64", "1|-2|0|∅"),
        ("-9223372036854775808|7", "int64", "-9223372036854775808|7"),
        ("1|NA|n/a|NULL|#DIV/0!|-", "int64", "1|∅|∅|∅|∅|∅"),
        ("1|1.5|.5|12.0", "float64", "1.0|1.5|0.5|12.0"),
        ("1.234|5.678", "float64", "1.234|5.678"),
        ("1,5|20", "float64", "1.5|20.0"),
        ("1,234.5|1,234", "float64", "1234.5|1234.0"),
        ("1.234,5|1.234", "float64", "1234.5|1234.0"),
        ("1\u{a0}234,5|1'000", "float64", "1234.5|1000.0"),
        ("1,234,567|12,34,567|1,000", "int64", "1234567|1234567|1000"),
        ("−3|(4)|5-|+6", "int64", "-3|-4|-5|6"),
        ("1.25E+02|5e-2", "float64", "125.0|0.05"),
        ("NaN|inf|-Infinity|-0.0|1", "float64", "NaN|inf|-inf|-0.0|1.0"),
        ("0.30000000000000004|1", "float64", "0.30000000000000004|1.0"),
        ("12345678901234567890.12|1", "decimal(38,2)", "12345678901234567890.12|1.00"),
        ("9007199254740993|0.5", "decimal(38,1)", "9007199254740993.0|0.5"),
    ] {
        assert_column(values, "{}", data_type, expected);
    }
}

#[test]
fn dates_times_and_booleans() {
    let days = "2024-02-01|2024-02-13";
    let instant = "2024-01-31 10:00:00Z";
    for (values, data_type, expected) in [
        (days, "date32", days),
        ("01-02-2024|13-02-2024", "date32", days),
        ("13-02-2024|01-02-2024", "date32", "2024-02-13|2024-02-01"),
        ("2/1/2024|2/13/2024", "date32", days),
        ("2/1/24|2/13/24", "date32", days),
        ("01.02.2024|NA", "date32", "2024-02-01|∅"),
        ("2024/02/01|2024/2/13", "date32", days),
        ("1 Feb 2024|13-FEB-24", "date32", days),
        ("February 1st, 2024|Tue, 13 Feb 2024", "date32", days),
        ("2024-01-31T10:00|2024-02-01", "timestamp[s]", "2024-01-31 10:00:00|2024-02-01 00:00:00"),
        ("1/31/2024 12:05 AM", "timestamp[s]", "2024-01-31 00:05:00"),
        ("2024-01-31 10:00:00.5", "timestamp[ms]", "2024-01-31 10:00:00.500"),
        ("1969-12-31 23:59:59.000000001", "timestamp[ns]", "1969-12-31 23:59:59.000000001"),
        ("2024-01-31T10:00:00Z", "timestamp[s, UTC]", instant),
        ("2024-01-31T15:30:00+05:30", "timestamp[s, UTC]", instant),
        ("2024-01-31 05:00:00-0500", "timestamp[s, UTC]", instant),
        ("10:00|9:30 PM", "time[s]", "10:00:00|21:30:00"),
        ("true|FALSE|True", "bool", "true|false|true"),
        ("Yes|no|N/A", "bool", "true|false|∅"),
        ("\\x00ff|\\x", "binary", "\\x00ff|\\x"),
    ] {
        assert_column(values, "{}", data_type, expected);
    }
}

#[test]
fn text_stays_text() {
    for values in [
        "0870|12",
        "12345678901234567890|1",
        "+4930123456|+33123456789",
        "612 345 678|698 765 432",
        "555-1234|555-9876",
        "12E3|45E6",
        "(1)|(2)",
        "1.2.10|1.2.11",
        "1e999|1",
        "NA|DE|NULL",
        "NO|NO",
        "F|F",
        "3:45|4:10",
        "$12.50|7%",
        "１２|3",
        "1.5|1,5",
        "13/02/2024|02/13/2024",
        "2024-02-30|2024-02-01",
        "2024-01-31 10:00:00Z|2024-01-31 10:00:00",
        "1|true",
    ] {
        assert_column(values, "{}", "string", values);
    }
}

#[test]
fn ambiguity_stops_and_a_flag_settles_it() {
    let place = "line 3, column \"v\"";
    assert_refused(column("|01-02-2024"), "{}", &[place, "01-02-2024", "--date-order dmy"]);
    assert_column("01-02-2024", r#"{"date_order": "dmy"}"#, "date32", "2024-02-01");
    assert_column("01-02-2024", r#"{"date_order": "mdy"}"#, "date32", "2024-01-02");
    assert_column("24/01/02", r#"{"date_order": "ymd"}"#, "date32", "2024-01-02");
    assert_refused(column("|13/02/2024"), r#"{"date_order": "mdy"}"#, &[place, "13/02/2024"]);

    assert_refused(column("5|1,234"), "{}", &[place, "1,234", "--decimal"]);
    assert_refused("k;v\nk;5\nk;1.234\n", "{}", &[place, "1.234", "--decimal"]);
    assert_column("1,234", r#"{"decimal": "point"}"#, "int64", "1234");
    assert_column("1,234", r#"{"decimal": "comma"}"#, "float64", "1.234");
    assert_column("1,234", r#"{"types": {"v": "string"}}"#, "string", "1,234");
}

#[test]
fn other_columns_settle_ambiguity() {
    let file = "a;b;c;d\n1,5;1.234;13/02/2024;01/02/2024\n";
    let (table, notes) = load(file, "{}").unwrap();
    assert_eq!(table, "a float64|b int64|c date32|d date32 / 1.5|1234|2024-02-13|2024-02-01");
    assert_mentions(&notes, &["\"b\" is read with --decimal comma", "--date-order dmy"]);
}

#[test]
fn a_single_column_keeps_its_commas() {
    assert_loads("p\n1,5\n2\n", "{}", "p float64 / 1.5 / 2.0");
    assert_loads("d\n01/02/2024\n13/02/2024\n", "{}", "d date32 / 2024-02-01 / 2024-02-13");
}

#[test]
fn money_keeps_its_currency_unless_a_type_is_named() {
    let dollars = "$1,234.50|-$5|$-6|($7.25)|8";
    assert_column(dollars, "{}", "string", dollars);
    assert_mentions(&load(column(dollars), "{}").unwrap().1, &["currency", "\"v=float64\""]);
    let named = r#"{"types": {"v": "decimal(8,2)"}}"#;
    assert_column(dollars, named, "decimal(8,2)", "1234.50|-5.00|-6.00|-7.25|8.00");
    assert_column("1.234,50 €|€ 3|-0,5\u{a0}€", named, "decimal(8,2)", "1234.50|3.00|-0.50");
    assert_refused(column("$1,234"), named, &["line 2", "--decimal"]);
}
