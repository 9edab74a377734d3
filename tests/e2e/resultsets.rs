//! Resultset modes, keys, stamps and conversions, one example each. `model` mixes them at random.

use futures::future::join_all;
use serde_json::json;

use crate::support::*;

const PEOPLE: &str = "id int64; name string";

#[tokio::test]
async fn each_mode_does_what_its_name_says() {
    let cases = [
        ("replace", "2,b; 3,X; 4,d", "inserted 3, deleted 3, changed"),
        ("insert", "1,a; 2,b; 3,c; 4,d", "inserted 1, ignored 2, changed"),
        ("update", "1,a; 2,b; 3,X", "updated 1, unchanged 1, ignored 1, changed"),
        ("upsert", "1,a; 2,b; 3,X; 4,d", "inserted 1, updated 1, unchanged 1, changed"),
        ("delete", "1,a", "ignored 1, deleted 2, changed"),
        ("except", "2,b; 3,c", "unchanged 2, ignored 1, deleted 1, changed"),
        ("sync", "2,b; 3,X; 4,d", "inserted 1, updated 1, unchanged 1, deleted 1, changed"),
    ];
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory]).await;
        for (mode, result, counts) in cases {
            dock.save(keyed(mode, "insert"), rows(PEOPLE, "3,c; 1,a; 2,b")).await;
            let request = json!({"resultset": mode, "mode": mode});
            let receipt = dock.save(request, rows(PEOPLE, "4,d; 2,b; 3,X")).await;
            assert_eq!((&*dock.text(mode).await, &*outcome(&receipt)), (result, counts), "{mode}");
        }
    }
}

#[tokio::test]
async fn a_repeated_key_is_refused_unless_told_which_to_keep() {
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory]).await;
        dock.save(keyed("t", "upsert"), rows(PEOPLE, "4711,x")).await;
        let together = [rows(PEOPLE, "4711,a; 4711,b")];
        let apart = [rows(PEOPLE, "4711,a"), rows(PEOPLE, "4711,b")];
        for mode in ["upsert", "update", "replace", "sync"] {
            for batches in [&together[..], &apart[..]] {
                let attempt = dock.try_save(keyed("t", mode), batches);
                dock.refuses(attempt, INVALID, "4711 on_duplicate").await;
                for (keep, result) in [("first", "4711,a"), ("last", "4711,b")] {
                    let request = with(&keyed("t", mode), json!({"on_duplicate": keep}));
                    assert_eq!(dock.try_save(request, batches).await.unwrap().counts.ignored, 1);
                    assert_eq!(dock.text("t").await, result, "{mode}");
                }
            }
        }
    }
}

#[tokio::test]
async fn bad_keys_and_roles_are_refused() {
    let dock = Dock::start().await;
    dock.save(keyed("people", "upsert"), rows(PEOPLE, "1,a; 2,b")).await;
    dock.save(json!({"resultset": "plain", "mode": "replace"}), rows(PEOPLE, "1,a")).await;
    let people = |more| with(&keyed("people", "upsert"), more);
    let fresh = |more| with(&keyed("fresh", "upsert"), more);
    let cases = [
        (keyed("people", "upsert"), rows(PEOPLE, "NULL,a"), INVALID, "id NULL"),
        (keyed("people", "except"), rows("id int64", "1; NULL"), INVALID, "id NULL"),
        (keyed("fresh", "upsert"), rows(PEOPLE, "NULL,a"), INVALID, "id NULL"),
        (keyed("people", "upsert"), rows("name string", "a"), UNFIT, "id"),
        (keyed("fresh", "upsert"), rows("id float64", "1"), UNFIT, "id float"),
        (keyed("people", "replace"), rows(PEOPLE, ""), MISMATCH, "allow_empty"),
        (keyed("people", "except"), rows(PEOPLE, ""), MISMATCH, "allow_empty"),
        (keyed("people", "sync"), rows(PEOPLE, ""), MISMATCH, "allow_empty"),
        (keyed("absent", "update"), rows(PEOPLE, "1,a"), NOT_FOUND, "absent"),
        (keyed("absent", "delete"), rows(PEOPLE, "1,a"), NOT_FOUND, "absent"),
        (keyed("people", "append"), rows(PEOPLE, "1,a"), INVALID, "append"),
        (json!({"resultset": "people"}), rows(PEOPLE, "1,a"), INVALID, "mode"),
        (json!({"resultset": "plain", "mode": "upsert"}), rows(PEOPLE, "1,a"), MISMATCH, "key"),
        (json!({"resultset": "fresh", "mode": "upsert"}), rows(PEOPLE, "1,a"), UNFIT, "key"),
        (people(json!({"key": ["name"]})), rows(PEOPLE, "1,a"), MISMATCH, "id name"),
        (people(json!({"created": "born"})), rows(PEOPLE, "1,a"), MISMATCH, "born"),
        (people(json!({"format": "csv"})), rows(PEOPLE, "1,a"), INVALID, "format"),
        (fresh(json!({"key": ["code"]})), rows(PEOPLE, "1,a"), UNFIT, "code"),
        (fresh(json!({"updated": "name"})), rows(PEOPLE, "1,a"), UNFIT, "name"),
        (fresh(json!({"must_exist": true})), rows(PEOPLE, "1,a"), NOT_FOUND, "fresh"),
    ];
    for (request, batch, kinds, words) in cases {
        dock.refuses_save(request, batch, kinds, words).await;
    }
}

#[tokio::test]
async fn a_large_identical_upsert_is_no_change() {
    for (memory, count) in [("1GiB", 100_000), ("1KiB", 20_000)] {
        let dock = Dock::with_flags(&["--memory", memory]).await;
        let starts = (0..count).step_by(1000);
        let mut batches: Vec<_> = starts.map(|start| numbered(start..start + 1000)).collect();
        dock.try_save(keyed("t", "upsert"), &batches).await.unwrap();
        batches.reverse();
        let mut events = dock.watch(json!({})).await;
        let again = dock.try_save(keyed("t", "upsert"), &batches).await.unwrap();
        assert_eq!(outcome(&again), format!("unchanged {count}"));
        dock.save(keyed("t", "except"), numbered(5..count - 5)).await;
        hears(&mut events, &["resultset_saved default/t 2", "resultset_saved default/t 3"]).await;
        assert!(ids(&dock.table("t").await).into_iter().eq(5..count - 5));
    }
}

#[tokio::test]
async fn only_different_data_is_a_change() {
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory, "--apply-delay", "0s"]).await;
        let odd = "1,NaN; 2,NULL; 3,inf; 4,-0.0";
        let steps = [
            ("upsert", "1,NULL", "inserted 1, changed", "1,NULL"),
            ("upsert", "1,7", "updated 1, changed", "1,7.0"),
            ("upsert", "1,NULL", "updated 1, changed", "1,NULL"),
            ("upsert", "1,NULL", "unchanged 1", "1,NULL"),
            ("update", "2,5", "ignored 1", "1,NULL"),
            ("upsert", odd, "inserted 3, updated 1, changed", odd),
            ("upsert", odd, "unchanged 4", odd),
            ("replace", "4,-0.0; 3,inf; 2,NULL; 1,NaN", "inserted 4, deleted 4", odd),
            ("sync", "4,0.0", "updated 1, deleted 3, changed", "4,0.0"),
        ];
        for (mode, values, counts, result) in steps {
            let receipt = dock.save(keyed("t", mode), rows("id int64; x float64", values)).await;
            assert_eq!(outcome(&receipt), counts, "{mode} {values}");
            assert_eq!(dock.describe("t").await.version, receipt.version);
            assert_eq!(dock.text("t").await, result);
        }

        // Without a key the order doesn't count, but how often a row comes does.
        for (values, changed) in [("a; a; b", true), ("b; a; a", false), ("a; b; b", true)] {
            let request = json!({"resultset": "plain", "mode": "replace"});
            assert_eq!(dock.save(request, rows("name string", values)).await.changed, changed);
        }
    }
}

#[tokio::test]
async fn unmapped_columns_survive_an_update() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), rows(PEOPLE, "1,a")).await;
    let only_key = with(&keyed("t", "upsert"), json!({"mapping": {"id": "n"}}));
    let receipt = dock.save(only_key, rows("n int64; name string", "1,x; 2,y")).await;
    assert_eq!(outcome(&receipt), "inserted 1, unchanged 1, changed");
    assert_eq!(dock.text("t").await, "1,a; 2,NULL");
}

#[tokio::test]
async fn keys_are_exact_and_in_order() {
    let cases = [
        ("id uint64", "1; 9223372036854775808; 18446744073709551614; 18446744073709551615"),
        ("id int64", "-9223372036854775808; -1; 0; 9223372036854775807"),
        ("id string", "007; 10; 7; A; a; é"),
        ("id decimal(38,2)", "-10.00; -2.00; 9.00; 12345678901234567890.12"),
        ("id timestamp[ns]", "2026-01-01 00:00:00.000000001; 2026-01-01 00:00:00.000000002"),
    ];
    for memory in MEMORIES {
        let mut dock = Dock::with_flags(&["--memory", memory]).await;
        for (column, ordered) in cases {
            let backwards = ordered.rsplit("; ").collect::<Vec<_>>().join("; ");
            dock.save(keyed(column, "upsert"), rows(column, &backwards)).await;
            assert_eq!(dock.text(column).await, ordered);
            assert_eq!(dock.describe(column).await.key, ["id"]);
        }
        dock.restart().await;
        for (column, ordered) in cases {
            assert!(!dock.save(keyed(column, "upsert"), rows(column, ordered)).await.changed);
            assert_eq!(dock.text(column).await, ordered);
        }
    }
}

#[tokio::test]
async fn a_composite_key_matches_as_a_whole() {
    let dock = Dock::start().await;
    let request = |mode| json!({"resultset": "t", "mode": mode, "key": ["id", "name"]});
    dock.save(request("insert"), rows(PEOPLE, "1,x; 1,y; 2,x")).await;
    dock.save(request("delete"), rows("name string; id int64; other bool", "x,1,true")).await;
    assert_eq!(dock.text("t").await, "1,y; 2,x");
}

#[tokio::test]
async fn racing_inserts_of_one_key_store_one_row() {
    let dock = Dock::start().await;
    let inserts = (0..8).map(|n| dock.save(keyed("t", "insert"), rows(PEOPLE, &format!("1,{n}"))));
    let receipts = join_all(inserts).await;
    let winner = receipts.iter().position(|r| r.counts.inserted == 1).unwrap();
    assert_eq!(receipts.iter().filter(|r| outcome(r) == "ignored 1").count(), 7);
    assert_eq!(dock.text("t").await, format!("1,{winner}"));
}

#[tokio::test]
async fn values_convert_only_when_exact() {
    let dock = Dock::start().await;
    let cases = [
        ("int64", "float64", "3.0", Some("3")),
        ("int64", "string", "42", Some("42")),
        ("string", "int64", "42", Some("42")),
        ("int8", "int64", "127", Some("127")),
        ("decimal(10,2)", "int64", "5", Some("5.00")),
        (
            "timestamp[ms]",
            "timestamp[ns]",
            "2026-01-01 00:00:00.5",
            Some("2026-01-01 00:00:00.500"),
        ),
        ("int64", "float64", "3.5", None),
        ("int64", "float64", "1e17", None),
        ("int64", "string", "007", None),
        ("int8", "int64", "128", None),
        ("uint64", "int64", "-1", None),
        ("float64", "int64", "9007199254740993", None),
        ("decimal(10,2)", "decimal(10,3)", "1.005", None),
        ("timestamp[us]", "timestamp[ns]", "2026-01-01 00:00:00.000000001", None),
    ];
    for (stored, incoming, value, result) in cases {
        let row =
            |spelling, value| rows(&format!("id int64; amount {spelling}"), &format!("1,{value}"));
        let (name, batch) = (format!("{stored} from {incoming} {value}"), row(incoming, value));
        dock.save(keyed(&name, "upsert"), row(stored, "NULL")).await;
        if let Some(result) = result {
            dock.save(keyed(&name, "upsert"), batch).await;
            assert_eq!(dock.text(&name).await, format!("1,{result}"), "{name}");
        } else {
            dock.refuses_save(keyed(&name, "upsert"), batch, UNFIT, "amount").await;
        }
    }
}

#[tokio::test]
async fn an_unknown_column_is_refused_or_added() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), rows(PEOPLE, "1,a; 2,b")).await;
    let wider = rows("id int64; city string", "2,Oslo");
    dock.refuses_save(keyed("t", "upsert"), wider.clone(), MISMATCH, "city").await;

    let lenient = with(&keyed("t", "upsert"), json!({"enforce_schema": false}));
    warns(&dock.save(lenient.clone(), wider).await, "city");
    assert_eq!(dock.text("t").await, "1,a,NULL; 2,b,Oslo");
    assert!(dock.save(lenient, rows("id int64; age int64", "1,NULL")).await.changed);
}

#[tokio::test]
async fn rows_that_were_read_can_be_saved_back() {
    let dock = Dock::start().await;
    let stamped = with(&keyed("t", "upsert"), json!({"created": "born", "updated": "seen"}));
    dock.save(stamped, rows(PEOPLE, "1,a")).await;
    let first = dock.table("t").await;

    let careful = with(&keyed("t", "upsert"), json!({"only_changed": true}));
    let receipt = dock.save(careful, first.clone()).await;
    warns(&receipt, "born");
    warns(&receipt, "seen");
    assert_eq!(dock.text("t").await, text(&first));

    let forged = rows("id int64; born timestamp[us, UTC]", "1,2001-01-01");
    assert_eq!(outcome(&dock.save(keyed("t", "upsert"), forged).await), "unchanged 1");
    let second = dock.table("t").await;
    assert_eq!(second.column_by_name("born").unwrap(), first.column_by_name("born").unwrap());
    assert_ne!(second.column_by_name("seen").unwrap(), first.column_by_name("seen").unwrap());
}
