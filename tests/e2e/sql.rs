//! SQL over a collection: what it selects, what it writes, and what it can't reach.

mod pre_actions;

use serde_json::{Value, json};
use tabledock::ErrorKind;

use crate::support::*;

const PEOPLE: &str = "id int64; name string";

fn sql(statement: &str) -> Value {
    json!({"sql": statement, "collection": "default"})
}

async fn select(dock: &Dock, statement: &str) -> String {
    text(&dock.read(sql(statement)).await)
}

#[tokio::test]
async fn a_join_spans_formats_and_sees_the_last_commit() {
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory, "--apply-delay", "1h"]).await;
        dock.save(keyed("people", "upsert"), rows(PEOPLE, "1,a; 2,b; 3,c")).await;
        let orders = rows("person int64; item int64; n int64", "1,10,2; 1,11,1; 2,10,5");
        dock.save(append("orders", "parquet"), orders).await;
        dock.save(append("price list", "csv"), rows("item int64; cents int64", "10,3; 11,4")).await;
        dock.save(append("cities", "sqlite"), rows("id int64; city string", "1,Oslo")).await;
        dock.save(keyed("people", "upsert"), rows(PEOPLE, "2,x")).await;

        let join = r#"SELECT name, city, sum(n * cents) AS total FROM People
            JOIN orders ON person = people.id JOIN "price list" USING (item)
            LEFT JOIN cities ON cities.id = people.id GROUP BY name ORDER BY name"#;
        let result = dock.read(sql(join)).await;
        assert_eq!(columns(&result), "name string; city string; total int64");
        assert_eq!(text(&result), "a,Oslo,10; x,NULL,15");
        assert_eq!(select(&dock, "SELECT name FROM people WHERE id = 2").await, "x");
        assert_eq!(select(&dock, "SELECT name FROM people WHERE id > 1 AND id < 3").await, "x");
        assert_eq!(columns(&dock.read(sql("SELECT * FROM people WHERE id = 9")).await), PEOPLE);
    }
}

#[tokio::test]
async fn comparisons_select_the_rows_a_person_means() {
    let dock = Dock::start().await;
    let types = "id int64; day date32; ts timestamp[us]; at timestamp[ns, UTC]; \
                 price decimal(38,2); big uint64; paid bool";
    let values = "1,2025-12-31,2025-12-31 23:59:59.999999,2025-12-31 23:00:00,99.50,9,true; \
        2,2026-01-01,2026-01-01 00:00:00,2026-01-01 00:00:00,100.00,18446744073709551614,false; \
        3,2026-02-01,2026-01-01 10:30:00,2026-01-01 00:00:00.000000001,\
        12345678901234567890.12,18446744073709551615,NULL";
    let cases = [
        ("ts < '2026-01-01'", "1"),
        ("ts <= '2026-01-01'", "1; 2"),
        ("ts = '2026-01-01T10:30:00'", "3"),
        ("ts BETWEEN '2026-01-01' AND '2026-01-01 10:30'", "2; 3"),
        ("at > '2026-01-01T00:00:00Z'", "3"),
        ("day >= '2026-01-01'", "2; 3"),
        ("date(ts) = day", "1; 2"),
        ("strftime('%Y', at) = '2025'", "1"),
        ("price > 100", "3"),
        ("price = 100", "2"),
        ("price < 99.6", "1"),
        ("big > 10", "2; 3"),
        ("big = 9", "1"),
        ("big = '18446744073709551615'", "3"),
        ("paid", "1"),
    ];
    let batch = rows(types, values);
    for (name, request) in each_kind() {
        dock.save(request, batch.clone()).await;
        for (condition, expected) in cases {
            let statement = format!("SELECT id FROM {name} WHERE {condition} ORDER BY id");
            assert_eq!(select(&dock, &statement).await, expected, "{statement}");
        }
        for column in ["day", "ts", "at", "price", "big"] {
            let statement = format!("SELECT * FROM {name} ORDER BY {column}");
            let all = dock.read(sql(&statement)).await;
            assert_eq!((columns(&all), text(&all)), (columns(&batch), text(&batch)), "{statement}");
        }
    }
    for name in ["sqlite", "keyed"] {
        dock.act("execute", sql(&format!("DELETE FROM {name} WHERE ts < '2026-01-01'"))).await;
        assert_eq!(dock.text(name).await, text(&batch.slice(1, 2)));
    }
}

#[tokio::test]
async fn a_write_is_a_commit_like_any_other() {
    let steps = [
        ("INSERT INTO t VALUES (3, 'c'), (4, 'd')", "inserted 2, changed", "1,a; 2,b; 3,c; 4,d"),
        (
            "UPDATE t SET name = upper(name) WHERE id > 2",
            "updated 2, changed",
            "1,a; 2,b; 3,C; 4,D",
        ),
        ("DELETE FROM t WHERE id IN (SELECT id FROM gone)", "deleted 2, changed", "1,a; 4,D"),
        ("DELETE FROM t WHERE id = 99", "", "1,a; 4,D"),
        (
            "INSERT INTO t (id) SELECT id + 4 FROM t",
            "inserted 2, changed",
            "1,a; 4,D; 5,NULL; 8,NULL",
        ),
    ];
    for request in [keyed("t", "upsert"), append("t", "sqlite")] {
        let mut dock = Dock::start().await;
        dock.save(request, rows(PEOPLE, "1,a; 2,b")).await;
        dock.save(append("gone", "parquet"), numbered(2..4)).await;
        let mut events = dock.watch(json!({"types": ["resultset_saved", "dataset_saved"]})).await;
        for (version, (statement, counts, result)) in (2..).zip(steps) {
            let receipt =
                dock.act("execute", with(&sql(statement), json!({"origin": "fix"}))).await;
            assert_eq!((receipt.version, &*outcome(&receipt)), (version, counts), "{statement}");
            assert_eq!(dock.text("t").await, result);
            let event = soon(events.next()).await.unwrap();
            assert_eq!((event.version, &*event.mode, &*event.origin), (version, "sql", "fix"));
        }
        dock.restart().await;
        assert_eq!(dock.text("t").await, "1,a; 4,D; 5,NULL; 8,NULL");
    }
}

#[tokio::test]
async fn a_write_takes_a_dry_run_a_version_and_an_idempotency_key() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), rows("id int64; n int64; x float64", "1,0,NaN; 2,0,-0.0"))
        .await;
    let bump = |more| with(&sql("UPDATE t SET n = n + 1"), more);
    let dry = dock.harmless(dock.act("execute", bump(json!({"dry_run": true})))).await;
    assert_eq!(outcome(&dry), "updated 2, changed");
    dock.refuses(dock.try_act("execute", bump(json!({"if_version": 7}))), CONFLICT, "7").await;
    for replayed in [false, true] {
        let receipt = dock.act("execute", bump(json!({"idempotency_key": "bump"}))).await;
        assert_eq!((receipt.version, receipt.replayed), (2, replayed));
    }
    assert_eq!(dock.text("t").await, "1,1,NaN; 2,1,-0.0");
}

#[tokio::test]
async fn bad_writes_change_nothing() {
    let dock = Dock::start().await;
    let batch = rows("id int64; amount int8", "1,1; 2,2");
    for request in [keyed("t", "upsert"), keyed("u", "upsert")] {
        dock.save(request, batch.clone()).await;
    }
    dock.save(append("orders", "parquet"), batch.clone()).await;
    dock.save(append("prices", "csv"), batch).await;
    let clash = &[ErrorKind::Invalid, ErrorKind::Mismatch, ErrorKind::AlreadyExists][..];
    let cases = [
        ("INSERT INTO t VALUES (3, 3), (1, 9)", clash, ""),
        ("UPDATE t SET id = 1", clash, ""),
        ("INSERT INTO t VALUES (NULL, 3)", UNFIT, "id"),
        ("UPDATE t SET amount = 'many'", UNFIT, "amount"),
        ("UPDATE t SET amount = amount * 100", UNFIT, "amount"),
        ("UPDATE t SET amount = 1.5", UNFIT, "amount"),
        ("DELETE FROM t WHERE \"colour\" <> 'red'", UNKNOWN, "colour"),
        ("DELETE FROM t; DELETE FROM u", UNFIT, ""),
        ("DELETE FROM t; DELEET", INVALID, "DELEET"),
        ("DELETE FROM orders", UNFIT, "orders"),
        ("DELETE FROM prices", UNFIT, "prices"),
        ("DELETE FROM absent", UNKNOWN, "absent"),
        ("SELECT * FROM t", INVALID, ""),
    ];
    for (statement, kinds, words) in cases {
        dock.refuses(dock.try_act("execute", sql(statement)), kinds, words).await;
    }
    dock.refuses(dock.try_read(sql("DELETE FROM t")), INVALID, "execute").await;
}

#[tokio::test]
async fn sql_reaches_nothing_but_its_collection() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), rows(PEOPLE, "1,a")).await;
    dock.save(keyed("other/salaries", "upsert"), rows(PEOPLE, "1,a")).await;
    let copy = dock.daemon.scratch.path().join("copy.db");
    let statements: &[&str] = &[
        &format!("ATTACH '{}' AS copy", copy.display()),
        &format!("VACUUM INTO '{}'", copy.display()),
        &format!("SELECT load_extension('{}')", copy.display()),
        "PRAGMA database_list",
        "PRAGMA journal_mode = OFF",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM sqlite_temp_master",
        "SELECT * FROM dbstat",
        "SELECT * FROM journal",
        "SELECT * FROM salaries",
        "SELECT * FROM other.salaries",
        "SELECT * FROM \"other/salaries\"",
        "CREATE TABLE made (id)",
        "CREATE TEMP VIEW seen AS SELECT 1",
        "ALTER TABLE t RENAME TO u",
        "BEGIN",
    ];
    for statement in statements {
        dock.refuses(dock.try_read(sql(statement)), UNKNOWN, "").await;
        // Behind a statement that is allowed, so that it can't be refused for writing nothing.
        let script = sql(&format!("UPDATE t SET name = 'x'; {statement}"));
        dock.refuses(dock.try_act("execute", script), UNKNOWN, "").await;
    }
    assert!(!copy.exists());
}

#[tokio::test]
async fn endless_and_huge_queries_are_stopped() {
    let dock = Dock::with_flags(&["--sql-timeout", "500ms", "--memory", "64MiB"]).await;
    dock.save(keyed("t", "upsert"), numbered(0..1)).await;
    let exhausted = &[ErrorKind::Exhausted];
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let count = sql(&format!("{endless} SELECT count(*) FROM n"));
    dock.refuses(dock.try_read(count), exhausted, "").await;
    let delete = sql(&format!("{endless} DELETE FROM t WHERE id < (SELECT count(*) FROM n)"));
    dock.refuses(dock.try_act("execute", delete), exhausted, "").await;
    fails(dock.try_read(sql("SELECT zeroblob(2000000000)")).await, exhausted, "");

    assert_eq!(select(&dock, &format!("{endless} SELECT i FROM n LIMIT 3")).await, "1; 2; 3");
    assert_eq!(dock.save(keyed("t", "upsert"), numbered(1..2)).await.version, 2);
}
