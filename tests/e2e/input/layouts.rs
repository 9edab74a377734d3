//! Delimiters, line ends, encodings, quotes, titles and broken rows.

use super::{assert_loads, assert_mentions, assert_refused, load};

const PLAIN: &str = "id,name,price\n1,Ann,1.5\n2,Bob,20.25\n";
const TABLE: &str = "id int64|name string|price float64 / 1|Ann|1.5 / 2|Bob|20.25";

#[test]
fn one_table_saved_in_many_ways_is_one_table() {
    let files = [
        PLAIN.to_owned(),
        PLAIN.replace(',', ";"),
        PLAIN.replace(',', "\t"),
        PLAIN.replace(',', "|"),
        PLAIN.replace(',', ", "),
        PLAIN.replace(',', ";").replace('.', ",").replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replacen('\n', "\r\n", 1),
        PLAIN.replace('\n', ",\n"),
        PLAIN.replace("\n2", "\n\n   \n,,\n2"),
        PLAIN.replace("Ann", " Ann "),
        PLAIN.replace("Ann", " \"Ann\""),
        PLAIN.replace("id,name,price", "id ,name ,price "),
        PLAIN.trim_end().to_owned(),
        format!("\u{feff}{PLAIN}"),
        format!("{PLAIN}\n\n,,\n,,\n"),
        format!("sep=;\r\n{}", PLAIN.replace(',', ";")),
        format!("Sales report\n{PLAIN}"),
        format!("Sales report,,\n,,\n{PLAIN}"),
        format!("Sales, north\n\n{}", PLAIN.replace(',', ";")),
        format!("# Exported: 2026-01-31\n# Source: north\n{PLAIN}"),
        "\"id\",\"name\",\"price\"\n\"1\",\"Ann\",\"1.5\"\n\"2\",\"Bob\",\"20.25\"\n".to_owned(),
        "\"id\",\"name\",\"price\"\n1,\"Ann\",1.5\n2,\"Bob\",20.25\n".to_owned(),
    ];
    for file in files {
        assert_loads(file, "{}", TABLE);
    }
}

#[test]
fn encodings_are_detected() {
    let text = "name,city\nRenée Müller,Besançon\nJosé Muñoz,Düsseldorf\nFrançois,Orléans\n";
    let table = "name string|city string / Renée Müller|Besançon / José Muñoz|Düsseldorf / \
                 François|Orléans";
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    let windows: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for file in [text.as_bytes(), &little, &big, &windows] {
        assert_loads(file, "{}", table);
    }
    assert_mentions(&load(&windows, "{}").unwrap().1, &["windows-1252"]);
    assert_loads(&little[2..], r#"{"encoding": "utf-16le"}"#, table);
    assert_refused(&windows, r#"{"encoding": "utf-8"}"#, &["line 2", "--encoding"]);
    assert_refused(text, r#"{"encoding": "runes"}"#, &["runes", "not an encoding"]);
}

#[test]
fn quotes_keep_text_as_it_is() {
    for (file, table) in [
        ("id,s\n1,\"\"\n2,\n", "id int64|s string / 1| / 2|∅"),
        ("id,s\n1,\"42\"\n2,\"NA\"\n", "id int64|s string / 1|42 / 2|NA"),
        ("s,t\n\"42\",\"1,234\"\n", "s string|t string / 42|1,234"),
        ("\"id\",\"s\"\n1,\"42\"\n2,NA\n", "id int64|s string / 1|42 / 2|∅"),
        ("\"id\",\"d\"\n1,\"2026-01-31\"\n", "id int64|d date32 / 1|2026-01-31"),
        ("\"id\",\"n\"\n\"1\",\"\"\n\"2\",\"7\"\n", "id int64|n int64 / 1|∅ / 2|7"),
        ("id,s\n1,\" a, \"\"b\"\"\r\nc\"\n", "id int64|s string / 1| a, \"b\"\r\nc"),
        ("id,s\n1,5\" nail\n2,\"Big\" Joe\n", "id int64|s string / 1|5\" nail / 2|\"Big\" Joe"),
        ("id,s\n1,'tis\n2,it's\n", "id int64|s string / 1|'tis / 2|it's"),
        ("id,s\n1,a\tb\0\n", "id int64|s string / 1|a\tb\0"),
    ] {
        assert_loads(file, "{}", table);
    }
}

#[test]
fn headers_and_rows_are_never_lost() {
    for (file, table) in [
        ("id,name\n", "id string|name string"),
        ("name\nAnn Lee\n\nBob Ray\n", "name string / Ann Lee / ∅ / Bob Ray"),
        ("a,b\n1,2\n,\n", "a int64|b int64 / 1|2 / ∅|∅"),
        ("name,city\n\nAnn,Rome\nBob,Oslo\n", "name string|city string / Ann|Rome / Bob|Oslo"),
        (",a,b\nr,x,z\ns,u,v\n", "column_1 string|a string|b string / r|x|z / s|u|v"),
        ("name,\nAnn,x\nBob,z\n", "name string|column_2 string / Ann|x / Bob|z"),
        ("#,name\n1,Ann\n", "# int64|name string / 1|Ann"),
        ("id,ID\n1,2\n", "id int64|ID_2 int64 / 1|2"),
        ("land,2025,2026\nPeru,1,2\n", "land string|2025 int64|2026 int64 / Peru|1|2"),
        ("0,1\n5,6\n", "0 int64|1 int64 / 5|6"),
    ] {
        assert_loads(file, "{}", table);
    }
}

#[test]
fn what_is_skipped_or_odd_is_noted() {
    for (file, parts) in [
        (format!("Sales report\n\n{PLAIN}"), ["skipped line 1", "Sales report"]),
        (format!("{PLAIN}\n,,\n"), ["skipped", "2 empty rows"]),
        (PLAIN.replace(',', ";"), ["delimiter", "';'"]),
        (format!("{PLAIN}Total,,21.75\n"), ["line 4", "totals"]),
        (format!("{PLAIN}3,Cy,about 7\n"), ["\"price\" is text", "line 4 has \"about 7\""]),
        (format!("{PLAIN}3,Cy,#DIV/0!\n"), ["read as NULL", "#DIV/0!"]),
    ] {
        assert_mentions(&load(file, "{}").unwrap().1, &parts);
    }
    assert_eq!(load(PLAIN, "{}").unwrap().1, "");
}

#[test]
fn broken_files_are_refused_with_the_place() {
    assert_refused("", "{}", &["empty"]);
    assert_refused("\n \n", "{}", &["empty"]);
    assert_refused(format!("{PLAIN}3,Lee, Cy,4\n"), "{}", &["line 4", "4 fields", "\"4\""]);
    assert_refused(format!("{PLAIN}3,Cy"), "{}", &["line 4", "\"price\""]);
    assert_refused("id,s\n1,\"a\nb\"\n2,\"open\n3,c\n", "{}", &["line 4", "never closed"]);
    assert_refused("id,s\n1,\"open\n2,\"b\"\n", "{}", &["line 2, column 2", "pair up"]);
    assert_refused(format!("```csv\n{PLAIN}```\n"), "{}", &["code fence"]);
    assert_refused("1,Ann\n2,Bob\n", "{}", &["line 1", "--no-header", "--skip-lines 0"]);
}

#[test]
fn short_rows_are_padded_only_when_asked() {
    let file = format!("{PLAIN}3,Cy\n4\n");
    assert_refused(&file, "{}", &["line 4", "--pad-short-rows"]);
    assert_loads(&file, r#"{"pad_short_rows": true}"#, &format!("{TABLE} / 3|Cy|∅ / 4|∅|∅"));
    assert_refused(format!("{PLAIN}3,Lee, Cy,4\n"), r#"{"pad_short_rows": true}"#, &["4 fields"]);
}
