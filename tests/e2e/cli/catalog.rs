//! The commands that query, design and list tables.

use serde_json::json;

use super::{Prompt, with_people};
use crate::daemon::Daemon;

#[test]
fn tables_are_listed_described_and_dropped() {
    let daemon = with_people();
    let words = |line: &str| daemon.ok(line).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words("ls").contains("crm/people resultset sqlite 2"));
    assert_eq!(daemon.json("ls crm").as_array().unwrap().len(), 1);

    daemon.ok("notes crm/people 'From the CRM'");
    assert_eq!(daemon.ok("notes crm/people"), "From the CRM\n");
    let described = words("describe crm/people");
    assert!(
        described.contains("From the CRM") && described.contains("id int64 key"),
        "{described}"
    );

    daemon.ok("drop crm/people --dry-run");
    assert_eq!(daemon.ok("drop crm/people"), "crm/people: dropped\n");
    assert_eq!(daemon.json("ls crm"), json!([]));
}

#[test]
fn sql_reads_and_writes() {
    let daemon = with_people();
    let with = "WITH chosen AS (SELECT 1 AS id)";
    assert_eq!(daemon.ok(&format!("sql -c crm '{with} SELECT id FROM chosen'")), "id\n1\n");
    let delete = format!("sql -c crm '{with} DELETE FROM people WHERE id IN chosen'");
    daemon.fails(&format!("{delete} --limit 1"), "SELECT");
    assert_eq!(daemon.json(&format!("{delete} --dry-run"))["deleted"], 1);
    assert_eq!(daemon.ok(&delete), "crm/people: 1 deleted; 1 row in version 2\n");

    let mut query = daemon.start_command("sql -c crm - --json");
    query.type_in("SELECT name FROM people");
    assert_eq!(query.succeed(), "{\"name\":\"Bo\"}\n");
    daemon.fails("sql -c crm 'SELECT age FROM people'", "age");
}

#[test]
fn changes_since_a_version_are_read() {
    let daemon = with_people();
    daemon.ok("sql -c crm 'DELETE FROM people WHERE id = 2'");
    let change = daemon.json("get crm/people --changes-since 1");
    assert_eq!(change, json!({"id": 2, "name": null, "_change": "delete"}));
}

#[test]
fn a_sample_is_shown_or_kept() {
    let daemon = Daemon::start();
    let top = daemon.ok("sample samples/marketing");
    assert_eq!(top, daemon.ok("get samples/marketing --limit 100"));
    let random = "sample samples/marketing --method random --seed 7";
    assert_eq!(daemon.json(&format!("{random} --save-as few"))["total_rows"], 100);
    assert_eq!(daemon.ok("get few"), daemon.ok(random));
    assert_ne!(daemon.ok(random), top);
}

#[test]
fn a_resultset_is_designed() {
    let daemon = Daemon::start();
    daemon.ok("resultset create shop/items --key id --updated seen --column id=int32 \
               --column name=string --column old=bool --column seen=timestamp");
    daemon.ok("resultset alter shop/items --drop old --rename name=title --retype id=int64 \
               --add price=decimal(10,2) --no-updated");
    let columns = json!([
        {"name": "id", "type": "int64", "role": "key"},
        {"name": "title", "type": "string", "role": null},
        {"name": "seen", "type": "timestamp[us]", "role": null},
        {"name": "price", "type": "decimal(10,2)", "role": null},
    ]);
    assert_eq!(daemon.json("describe shop/items")["columns"], columns);
    daemon.fails("resultset alter shop/items --add size=large", "not a type");
}
