//! SQL that runs before a save, inside its commit, or before a read.

use serde_json::{Value, json};

use super::PEOPLE;
use crate::support::*;

fn after(pre_actions: Value, request: Value) -> Value {
    with(&request, json!({"pre_actions": pre_actions}))
}

#[tokio::test]
async fn pre_actions_run_in_order_within_the_saves_commit() {
    for request in [keyed("t", "insert"), append("t", "sqlite")] {
        let dock = Dock::start().await;
        dock.save(request.clone(), rows(PEOPLE, "1,a; 2,b")).await;
        dock.save(append("gone", "csv"), numbered(2..3)).await;
        let steps = json!([
            {"sql": "DELETE FROM t WHERE id IN (SELECT id FROM gone)"},
            {"sql": "DELETE FROM t", "enabled": false},
            {"sql": "DELETE FROM t; DELETE FROM absent", "ignore_error": true},
            {"sql": "UPDATE t SET name = name || (SELECT count(*) FROM t)"},
        ]);
        let receipt = dock.save(after(steps, request), rows(PEOPLE, "2,x")).await;
        assert_eq!(receipt.version, 2);
        assert_eq!(outcome(&receipt), "inserted 1, updated 1, deleted 1, changed");
        warns(&receipt, "absent");
        assert_eq!(dock.text("t").await, "1,a1; 2,x");
    }
}

#[tokio::test]
async fn change_is_judged_on_the_net_result_and_a_replay_skips_them() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "insert"), rows(PEOPLE, "1,a; 2,b")).await;
    let reload = after(json!([{"sql": "DELETE FROM t"}]), keyed("t", "insert"));
    let reload = with(&reload, json!({"idempotency_key": "reload"}));
    let receipt = dock.save(reload.clone(), rows(PEOPLE, "1,a; 2,b")).await;
    assert_eq!(outcome(&receipt), "inserted 2, deleted 2");

    dock.save(keyed("t", "insert"), rows(PEOPLE, "3,c")).await;
    assert!(dock.harmless(dock.save(reload, rows(PEOPLE, "1,a; 2,b"))).await.replayed);
}

#[tokio::test]
async fn a_refused_save_takes_its_pre_actions_with_it() {
    let dock = Dock::start().await;
    for request in [keyed("t", "upsert"), keyed("other", "upsert"), append("orders", "parquet")] {
        dock.save(request, rows(PEOPLE, "1,a; 2,b")).await;
    }
    dock.save(append("prices", "csv"), rows(PEOPLE, "1,a")).await;
    let clear = |name: &str| json!({"sql": format!("DELETE FROM {name}")});
    let upsert = |steps| after(steps, keyed("t", "upsert"));
    let cases = [
        (upsert(json!([clear("t")])), "3,c; NULL,d", INVALID, "id NULL"),
        (upsert(json!([clear("t")])), "4711,c; 4711,d", INVALID, "4711"),
        (upsert(json!([clear("t"), clear("absent")])), "3,c", UNKNOWN, "absent"),
        (upsert(json!([clear("other")])), "3,c", UNFIT, "other"),
        (upsert(json!([{"sql": "PRAGMA user_version = 1"}])), "3,c", INVALID, ""),
        (upsert(json!([{"procedure": "tidy"}])), "3,c", UNKNOWN, "tidy"),
        (upsert(json!([{}])), "3,c", INVALID, "sql procedure"),
        (after(json!([clear("orders")]), append("orders", "parquet")), "3,c", UNFIT, "orders"),
        (after(json!([clear("prices")]), append("prices", "csv")), "3,c", UNFIT, "prices"),
    ];
    for (request, values, kinds, words) in cases {
        dock.refuses_save(request, rows(PEOPLE, values), kinds, words).await;
    }
    let dry = with(&upsert(json!([clear("t")])), json!({"dry_run": true}));
    assert_eq!(dock.harmless(dock.save(dry, rows(PEOPLE, "3,c"))).await.total_rows, 1);
}

#[tokio::test]
async fn a_procedure_is_kept_in_its_collection() {
    let mut dock = Dock::start().await;
    for name in ["crm/t", "sales/t"] {
        dock.save(keyed(name, "upsert"), rows(PEOPLE, "1,a; 2,b")).await;
    }
    let set = |sql: Option<&str>| json!({"collection": "crm", "name": "tidy", "sql": sql});
    let script = "DELETE FROM t WHERE id = 1; UPDATE t SET name = 'a;b'";
    dock.try_act("set_procedure", set(Some(script))).await.unwrap();
    dock.restart().await;

    let tidy = |name| after(json!([{"procedure": "tidy"}]), keyed(name, "upsert"));
    dock.save(tidy("crm/t"), rows(PEOPLE, "3,c")).await;
    assert_eq!(dock.text("crm/t").await, "2,a;b; 3,c");
    dock.refuses_save(tidy("sales/t"), rows(PEOPLE, "3,c"), UNKNOWN, "tidy").await;
    dock.try_act("set_procedure", set(None)).await.unwrap();
    dock.refuses_save(tidy("crm/t"), rows(PEOPLE, "4,d"), UNKNOWN, "tidy").await;
}

#[tokio::test]
async fn a_read_sees_what_its_pre_actions_did() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), numbered(1..4)).await;
    let mut events = dock.watch(json!({"types": ["resultset_changed"]})).await;
    let shorten = json!([{"sql": "DELETE FROM t WHERE id = (SELECT min(id) FROM t)"}]);
    let table = json!({"table": "t", "origin": "reader"});
    assert_eq!(text(&dock.read(after(shorten.clone(), table.clone())).await), "2; 3");
    assert_eq!(hears(&mut events, &["resultset_changed default/t 2"]).await[0].origin, "reader");
    assert_eq!(text(&dock.read(after(shorten, json!({"sql": "SELECT id FROM t"}))).await), "3");

    let broken = |ignore: bool| {
        after(json!([{"sql": "DELETE FROM absent", "ignore_error": ignore}]), table.clone())
    };
    dock.refuses(dock.try_read(broken(false)), UNKNOWN, "absent").await;
    let warnings = dock.client.read(&typed(broken(true))).await.unwrap().warnings();
    assert!(warnings.concat().contains("absent"), "{warnings:?}");
}
