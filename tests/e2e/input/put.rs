//! Awkward files through the real `tabledock put`.

use std::{fs, process::Output};

use super::assert_mentions;
use crate::daemon::Daemon;

fn put(daemon: &Daemon, file: &str, flags: &[&str]) -> Output {
    fs::write(daemon.scratch.path().join("in.csv"), file).unwrap();
    daemon.cli().args(["put", "in.csv", "--dataset"]).args(flags).output().unwrap()
}

#[track_caller]
fn put_and_get(daemon: &Daemon, file: &str, flags: &[&str]) -> String {
    let saved = put(daemon, file, flags);
    assert!(saved.status.success(), "{}", String::from_utf8_lossy(&saved.stderr));
    String::from_utf8(daemon.cli().args(["get", flags[0]]).output().unwrap().stdout).unwrap()
}

#[test]
fn a_spreadsheet_export_needs_no_flags_and_survives_get_and_put() {
    let daemon = Daemon::start();
    let export = "\u{feff}Sales report;;\r\n;;\r\nzip;price;day\r\n01234;1.234,5;31.01.2026\r\n\
                  \"\";NA;01.02.2026\r\n";
    let table = "zip,price,day\n\"01234\",1234.5,2026-01-31\n\"\",,2026-02-01\n";
    assert_eq!(put_and_get(&daemon, export, &["sales"]), table);
    assert_eq!(put_and_get(&daemon, table, &["copy"]), table);

    let more = "ZIP,Price,Day\n55555,2,3 Feb 2026\n";
    let appended = put_and_get(&daemon, more, &["sales", "--mode", "append"]);
    assert_eq!(appended, format!("{table}\"55555\",2.0,2026-02-03\n"));
}

#[test]
fn an_ambiguous_date_stores_nothing_until_the_flag_is_given() {
    let daemon = Daemon::start();
    let refused = put(&daemon, "d\n01-02-2024\n", &["days"]);
    assert!(!refused.status.success());
    assert_mentions(&String::from_utf8_lossy(&refused.stderr), &["line 2", "--date-order"]);
    let saved = put_and_get(&daemon, "d\n01-02-2024\n", &["days", "--date-order", "dmy"]);
    assert_eq!(saved, "d\n2024-02-01\n");
}

#[test]
fn a_late_fraction_keeps_every_row_once() {
    let daemon = Daemon::start();
    let row = format!("{},1\n", "x".repeat(1000));
    let saved = put_and_get(&daemon, &format!("s,v\n{}end,1.5\n", row.repeat(3000)), &["late"]);
    assert_eq!(saved.lines().filter(|line| line.ends_with(",1.0")).count(), 3000);
    assert!(saved.ends_with("\"end\",1.5\n"));
}
