//! Designing resultsets, and what a table carries beside its rows.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const PEOPLE: &str = "id int64; name string; code string";

fn design() -> Value {
    json!({
        "resultset": "people",
        "columns": [
            {"name": "id", "type": "int64"},
            {"name": "price", "type": "decimal(10,2)"},
            {"name": "born", "type": "date"},
            {"name": "seen", "type": "timestamp[ms, UTC]"},
        ],
        "key": ["id"], "created": "born", "updated": "seen",
    })
}

fn alter(steps: Value) -> Value {
    with(&json!({"resultset": "people"}), steps)
}

#[tokio::test]
async fn a_designed_resultset_keeps_its_types_and_roles() {
    let dock = Dock::start().await;
    let mut events = dock.watch(json!({"types": ["resultset_changed"]})).await;
    let made = dock.act("create_resultset", design()).await;
    assert_eq!((made.version, made.created, made.changed, made.total_rows), (1, true, true, 0));
    assert_eq!(hears(&mut events, &["resultset_changed default/people 1"]).await[0].mode, "alter");

    let described = dock.describe("people").await;
    let roles: Vec<_> = described.columns.iter().map(|c| c.role.map(|r| r.to_string())).collect();
    assert_eq!(json!(roles), json!(["key", null, "created", "updated"]));

    let upsert = json!({"resultset": "people", "mode": "upsert"});
    dock.save(upsert, rows("id int32; price int64", "1,5")).await;
    let time = hears(&mut events, &["resultset_changed default/people 2"]).await.remove(0).time;
    let table = dock.table("people").await;
    let types = "id int64; price decimal(10,2); born date32; seen timestamp[ms, UTC]";
    assert_eq!(columns(&table), types);
    assert_eq!(text(&table), format!("1,5.00,{day},{day} {}Z", &time[11..23], day = &time[..10]));
    dock.refuses(dock.try_act("create_resultset", design()), EXISTS, "people").await;
}

#[tokio::test]
async fn bad_designs_are_refused() {
    let dock = Dock::start().await;
    let only = |columns: Value| json!({"columns": columns, "created": null, "updated": null});
    let column = |name: &str, spelling: &str| json!({"name": name, "type": spelling});
    let cases = [
        (json!({"key": ["colour"]}), "colour"),
        (json!({"created": "price"}), "price"),
        (json!({"updated": "colour"}), "colour"),
        (json!({"key": ["born"]}), "born"),
        (json!({"created": "seen"}), "seen"),
        (only(json!([column("id", "float64")])), "id float"),
        (only(json!([column("id", "number")])), "number"),
        (only(json!([column("id", "int64"), column("ID", "int64")])), "ID"),
        (with(&only(json!([])), json!({"key": null})), "column"),
    ];
    for (more, words) in cases {
        dock.refuses(dock.try_act("create_resultset", with(&design(), more)), UNFIT, words).await;
    }
}

#[tokio::test]
async fn alters_keep_the_rows() {
    let steps = [
        (json!({"add": [{"name": "age", "type": "int8"}]}), "1,b,10,NULL; 2,a,9,NULL"),
        (json!({"rename": {"id": "number"}, "drop": ["age"]}), "1,b,10; 2,a,9"),
        (json!({"key": ["name"]}), "2,a,9; 1,b,10"),
        (json!({"key": ["code"]}), "1,b,10; 2,a,9"),
        (json!({"retype": {"code": "int32", "number": "float64"}}), "2.0,a,9; 1.0,b,10"),
    ];
    for memory in MEMORIES {
        let mut dock = Dock::with_flags(&["--memory", memory]).await;
        dock.save(keyed("people", "upsert"), rows(PEOPLE, "1,b,10; 2,a,9")).await;
        for (version, (step, result)) in (2..).zip(steps.clone()) {
            let dry = with(&alter(step.clone()), json!({"dry_run": true}));
            assert_eq!(dock.harmless(dock.act("alter_resultset", dry)).await.version, version);
            let receipt = dock.act("alter_resultset", alter(step)).await;
            assert_eq!((receipt.version, receipt.changed, receipt.total_rows), (version, true, 2));
            assert_eq!(dock.text("people").await, result);
        }
        dock.restart().await;
        assert_eq!(columns(&dock.table("people").await), "number float64; name string; code int32");
        let upsert = json!({"resultset": "people", "mode": "upsert"});
        dock.save(upsert.clone(), rows("code int64; name string", "9,z")).await;
        assert_eq!(dock.text("people").await, "2.0,z,9; 1.0,b,10");

        dock.act("alter_resultset", alter(json!({"key": []}))).await;
        dock.refuses_save(upsert, rows("code int64", "9"), MISMATCH, "key").await;
    }
}

#[tokio::test]
async fn a_role_is_given_and_taken_away() {
    let dock = Dock::start().await;
    dock.save(keyed("people", "upsert"), numbered(1..2)).await;
    let give = json!({"add": [{"name": "seen", "type": "timestamp"}], "updated": "seen"});
    dock.act("alter_resultset", alter(give)).await;
    dock.save(keyed("people", "upsert"), numbered(1..2)).await;
    assert_ne!(dock.text("people").await, "1,NULL");

    dock.act("alter_resultset", alter(json!({"updated": null}))).await;
    assert_eq!(dock.describe("people").await.updated, None);
    dock.save(keyed("people", "upsert"), rows("id int64; seen timestamp", "1,2001-02-03")).await;
    assert_eq!(dock.text("people").await, "1,2001-02-03 00:00:00.000000");
}

#[tokio::test]
async fn alters_that_would_lose_data_are_refused() {
    let dock = Dock::start().await;
    dock.save(keyed("people", "upsert"), rows(PEOPLE, "1,twin,007; 2,twin,NULL")).await;
    dock.save(append("orders", "sqlite"), rows(PEOPLE, "1,a,b")).await;
    let cases = [
        (json!({"retype": {"code": "int64"}}), UNFIT, "code 007"),
        (json!({"retype": {"id": "float64"}}), UNFIT, "id"),
        (json!({"key": ["name"]}), UNFIT, "twin"),
        (json!({"key": ["code"]}), UNFIT, "code NULL"),
        (json!({"drop": ["id"]}), UNFIT, "id"),
        (json!({"drop": ["code", "colour"]}), UNKNOWN, "colour"),
        (json!({"rename": {"code": "name"}}), UNFIT, "name"),
        (json!({"add": [{"name": "code", "type": "bool"}]}), UNFIT, "code"),
        (json!({"created": "name"}), UNFIT, "name"),
        (json!({"drop": ["code"], "if_version": 7}), CONFLICT, "7"),
        (json!({"drop": ["code"], "resultset": "orders"}), UNFIT, "orders"),
        (json!({"drop": ["code"], "resultset": "absent"}), NOT_FOUND, "absent"),
    ];
    for (steps, kinds, words) in cases {
        dock.refuses(dock.try_act("alter_resultset", alter(steps)), kinds, words).await;
    }
}

#[tokio::test]
async fn notes_outlive_saves_and_restarts_but_not_a_drop() {
    let mut dock = Dock::start().await;
    let notes = json!({"table": "orders", "notes": "Nightly 'load'\nпо месяцам"});
    fails(dock.try_act("set_notes", notes.clone()).await, NOT_FOUND, "orders");
    let replace = json!({"dataset": "orders", "mode": "replace"});
    dock.save(replace.clone(), numbered(0..1)).await;
    assert_eq!(dock.try_act("set_notes", notes.clone()).await.unwrap()["notes"], notes["notes"]);
    dock.save(replace.clone(), numbered(1..2)).await;
    dock.restart().await;
    assert_eq!(dock.describe("orders").await.notes, notes["notes"].as_str().unwrap());

    dock.act("drop", json!({"table": "orders"})).await;
    dock.save(replace, numbered(0..1)).await;
    assert_eq!(dock.describe("orders").await.notes, "");
}

#[tokio::test]
async fn content_length_counts_the_whole_dataset() {
    let dock = Dock::start().await;
    let posts = |values| rows("id int64; body string", values);
    for format in FORMATS {
        let plain = append(format, format);
        let counted = with(&plain, json!({"content_length": true}));
        let first = dock.save(plain.clone(), posts("1, two  words ; NULL,NULL")).await;
        assert_eq!(first.content_length, None);
        let second = dock.save(counted.clone(), posts("2,a\tb\nc; 3,")).await;
        assert_eq!(second.content_length, Some(3 + 5), "{format}");
        dock.save(plain, posts("4,one")).await;
        assert_eq!(dock.save(counted.clone(), posts("5,NULL")).await.content_length, Some(11));

        let replace = with(&counted, json!({"mode": "replace"}));
        assert_eq!(dock.save(replace, posts("6,fresh start")).await.content_length, Some(3));
        assert_eq!(dock.describe(format).await.content_length, Some(3));
    }
}

#[tokio::test]
async fn a_new_folder_starts_with_the_same_sample_dataset() {
    const NAME: &str = "samples/marketing";
    let mut dock = Dock::start().await;
    let table = dock.table(NAME).await;
    assert_eq!((table.num_rows(), table.num_columns()), (1000, 17));
    assert_eq!(ids(&table).into_iter().collect::<BTreeSet<_>>().len(), 1000);
    let described = dock.describe(NAME).await;
    assert_eq!(described.format.to_string(), "csv");
    assert!(described.columns.iter().map(|c| &c.r#type).collect::<BTreeSet<_>>().len() >= 4);
    assert!(Dock::start().await.table(NAME).await.columns() == table.columns());

    dock.act("drop", json!({"table": NAME})).await;
    dock.restart().await;
    fails(dock.try_read(json!({"table": NAME})).await, NOT_FOUND, "marketing");
}

#[tokio::test]
async fn an_alter_that_only_shuffles_values_is_refused() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), rows("id int64; a string; b string", "1,A,B")).await;
    let add = json!([{"name": "b", "type": "string"}]);
    let alter = json!({"resultset": "t", "drop": ["a"], "rename": {"b": "a"}, "add": add});
    dock.refuses(dock.try_act("alter_resultset", alter), INVALID, "two alters").await;
}

#[tokio::test]
async fn column_names_mean_nothing_to_sqlite() {
    let dock = Dock::with_flags(&["--memory", "1KiB"]).await;
    let columns = "id int64; true int64; false int64; null int64";
    dock.save(keyed("t", "upsert"), rows(columns, "1,0,1,0; 2,1,0,0")).await;
    dock.describe("t").await;
    assert_eq!(dock.text("t").await, "1,0,1,0; 2,1,0,0");
    let hidden = [rows("id int64; _rowid_ int64", "1,1")];
    dock.refuses(dock.try_save(keyed("u", "upsert"), &hidden), INVALID, "_rowid_ mapping").await;
}

#[tokio::test]
async fn a_table_is_spelled_as_the_save_that_made_it_was() {
    let dock = Dock::start().await;
    fails(dock.try_save(keyed("ORDERS", "update"), &[numbered(0..1)]).await, NOT_FOUND, "ORDERS");
    assert_eq!(dock.save(keyed("orders", "upsert"), numbered(0..1)).await.table, "default/orders");
}
