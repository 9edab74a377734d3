//! Tickets, changes, listings and drops.

use arrow::datatypes::Schema;
use arrow_flight::{Empty, FlightDescriptor, Ticket};
use futures::TryStreamExt;
use serde_json::json;
use tabledock::{
    Error,
    wire::{Decoder, Piece},
};

use crate::support::*;

const PEOPLE: &str = "id int64; name string";

#[tokio::test]
async fn a_ticket_chooses_columns_and_a_limit() {
    for memory in MEMORIES {
        let dock = Dock::with_flags(&["--memory", memory]).await;
        for (name, request) in each_kind() {
            dock.save(request.clone(), rows(PEOPLE, "1,a; 2,b")).await;
            dock.save(request, rows(PEOPLE, "3,c; 4,d")).await;
            let cases = [
                (json!({"columns": ["NAME", "id"]}), "a,1; b,2; c,3; d,4"),
                (json!({"columns": ["name"], "limit": 3}), "a; b; c"),
                (json!({"limit": 0}), ""),
                (json!({"limit": u64::MAX}), "1,a; 2,b; 3,c; 4,d"),
            ];
            for (more, expected) in cases {
                let ticket = with(&json!({"table": name}), more);
                assert_eq!(text(&dock.read(ticket.clone()).await), expected, "{ticket}");
            }
        }
    }
}

#[tokio::test]
async fn bad_tickets_are_refused() {
    let dock = Dock::start().await;
    dock.save(keyed("people", "upsert"), rows(PEOPLE, "1,a")).await;
    dock.save(append("orders", "csv"), rows(PEOPLE, "1,a")).await;
    dock.save(json!({"resultset": "plain", "mode": "replace"}), rows(PEOPLE, "1,a")).await;
    let cases = [
        (json!({"table": "peple"}), NOT_FOUND, "peple"),
        (json!({"table": "people", "columns": ["colour"]}), UNKNOWN, "colour"),
        (json!({"table": "people", "limt": 1}), INVALID, "limt"),
        (json!({"table": "people", "limit": -1}), INVALID, "limit"),
        (json!({"table": "people", "copies": 2}), INVALID, "copies"),
        (json!({"table": "people", "sql": "SELECT 1"}), INVALID, "table sql"),
        (json!({"table": "people", "changes_since": 99}), OUT_OF_RANGE, "99"),
        (json!({"table": "orders", "changes_since": 1}), UNFIT, "resultset"),
        (json!({"table": "plain", "changes_since": 1}), UNFIT, "key"),
        (json!({}), INVALID, "table"),
        (json!("people"), INVALID, "JSON"),
    ];
    for (ticket, kinds, words) in cases {
        let result = dock.flight().do_get(Ticket::new(ticket.to_string())).await;
        fails(result.map(|_| ticket).map_err(Error::from), kinds, words);
    }
}

#[tokio::test]
async fn changes_since_gives_each_key_once() {
    let dock = Dock::start().await;
    let since = |version: u64| json!({"table": "t", "changes_since": version});
    let changes = async |version| {
        let batch = dock.read(since(version)).await;
        let order = ["id", "name", "_change"].map(|name| batch.schema().index_of(name).unwrap());
        let mut changes = cells(&batch.project(&order).unwrap());
        changes.sort();
        literal(&changes)
    };
    let stamped = with(&keyed("t", "upsert"), json!({"updated": "seen"}));
    dock.save(stamped.clone(), rows(PEOPLE, "1,a; 2,b; 3,c")).await;
    dock.save(stamped.clone(), rows(PEOPLE, "1,a; 2,x; 4,d")).await;
    dock.save(stamped, rows(PEOPLE, "2,y; 4,e")).await;
    dock.save(keyed("t", "delete"), numbered(3..4)).await;
    assert_eq!(changes(1).await, "2,y,update; 3,NULL,delete; 4,e,insert");
    assert_eq!(changes(2).await, "2,y,update; 3,NULL,delete; 4,e,update");
    assert_eq!(changes(4).await, "");

    dock.save(keyed("t", "replace"), rows(PEOPLE, "1,a; 2,z; 5,f")).await;
    assert_eq!(changes(4).await, "2,z,update; 4,NULL,delete; 5,f,insert");

    let add = json!({"resultset": "t", "add": [{"name": "age", "type": "int64"}]});
    dock.act("alter_resultset", add).await;
    fails(dock.try_read(since(5)).await, OUT_OF_RANGE, "");
    assert_eq!(changes(6).await, "");
}

#[tokio::test]
async fn wide_rows_reach_a_client_with_the_default_message_limit() {
    let dock = Dock::start().await;
    let page = "x".repeat(10_000);
    let pages = (0..2000).map(|id| format!("{id},{page}")).collect::<Vec<_>>();
    let batch = rows(PEOPLE, &pages.join("; "));
    for (name, request) in [("d", append("d", "parquet")), ("r", keyed("r", "upsert"))] {
        dock.save(request, batch.clone()).await;
        let ticket = Ticket::new(json!({"table": name}).to_string());
        let mut messages = dock.flight().do_get(ticket).await.unwrap().into_inner();
        let (mut decoder, mut arrived) = (Decoder::default(), 0);
        while let Some(message) = messages.message().await.unwrap() {
            if let Piece::Batch(part) = decoder.decode(&message).unwrap() {
                assert!(part.columns() == batch.slice(arrived, part.num_rows()).columns());
                arrived += part.num_rows();
            }
        }
        assert_eq!(arrived, 2000);
    }
}

#[tokio::test]
async fn an_open_read_keeps_its_version_and_holds_up_nobody() {
    let dock = Dock::with_flags(&["--memory", "1KiB", "--apply-delay", "0s"]).await;
    // With so small a window, the daemon is still reading when the table changes.
    let channel = dock.endpoint().initial_stream_window_size(4096).connect().await.unwrap();
    let mut flight = arrow_flight::flight_service_client::FlightServiceClient::new(channel);
    for (name, request) in each_kind() {
        for start in (0..40_000).step_by(10_000) {
            dock.save(request.clone(), numbered(start..start + 10_000)).await;
        }
        let ticket = Ticket::new(json!({"table": name}).to_string());
        let mut messages = flight.do_get(ticket).await.unwrap().into_inner();
        let mut decoder = Decoder::default();
        decoder.decode(&messages.message().await.unwrap().unwrap()).unwrap();

        dock.save(with(&request, json!({"mode": "replace"})), numbered(7..8)).await;
        assert_eq!(dock.describe(name).await.total_rows, 1);
        dock.act("drop", json!({"table": name})).await;

        let mut arrived = Vec::new();
        while let Some(message) = soon(messages.message()).await.unwrap() {
            if let Piece::Batch(batch) = decoder.decode(&message).unwrap() {
                arrived.extend(ids(&batch));
            }
        }
        assert!(arrived.into_iter().eq(0..40_000), "{name}");
    }
}

#[tokio::test]
async fn flight_lists_tables_schemas_and_actions() {
    let dock = Dock::start().await;
    dock.save(keyed("crm/people", "upsert"), rows(PEOPLE, "1,a; 2,b")).await;
    dock.save(append("sales/orders", "csv"), numbered(0..3)).await;
    let names = async |collection| {
        let tables = dock.client.list(collection).await.unwrap();
        tables
            .iter()
            .map(|t| format!("{} {} {}", t.table, t.kind, t.total_rows))
            .collect::<Vec<_>>()
    };
    let all =
        ["crm/people resultset 2", "sales/orders dataset 3", "samples/marketing dataset 1000"];
    assert_eq!(names(None).await, all);
    assert_eq!(names(Some("crm")).await, all[..1]);

    let mut flight = dock.flight();
    let path = |name: &str| FlightDescriptor::new_path(vec!["crm".into(), name.into()]);
    let schema = flight.get_schema(path("people")).await.unwrap().into_inner();
    assert_eq!(Schema::try_from(schema).unwrap().fields(), rows(PEOPLE, "").schema().fields());
    let info = flight.get_flight_info(path("people")).await.unwrap().into_inner();
    assert_eq!(info.total_records, 2);
    let ticket = serde_json::from_slice(&info.endpoint[0].ticket.as_ref().unwrap().ticket).unwrap();
    assert_eq!(text(&dock.read(ticket).await), "1,a; 2,b");
    fails(flight.get_flight_info(path("absent")).await.map_err(Error::from), NOT_FOUND, "absent");

    let actions = flight.list_actions(Empty {}).await.unwrap().into_inner();
    let actions: Vec<_> = actions.try_collect().await.unwrap();
    let expected = "describe create_resultset alter_resultset set_notes drop subscribe \
                    result_files execute set_procedure";
    for name in expected.split_whitespace() {
        assert!(actions.iter().any(|a| a.r#type == name && !a.description.is_empty()), "{name}");
    }
    fails(dock.try_act("descibe", json!({})).await, UNKNOWN, "descibe");
}

#[tokio::test]
async fn a_dropped_table_stays_gone_and_its_name_continues_its_versions() {
    let mut dock = Dock::start().await;
    dock.save(append("orders", "parquet"), numbered(0..2)).await;
    let dry = dock.act("drop", json!({"table": "orders", "dry_run": true}));
    assert!(dock.harmless(dry).await.dry_run);
    assert_eq!(dock.client.drop_table(&"orders".parse().unwrap()).await.unwrap().version, 2);
    dock.restart().await;

    fails(dock.try_read(json!({"table": "orders"})).await, NOT_FOUND, "orders");
    for action in ["drop", "describe"] {
        dock.refuses(dock.try_act(action, json!({"table": "orders"})), NOT_FOUND, "orders").await;
    }
    assert!(dock.client.list(Some("default")).await.unwrap().is_empty());
    let again = dock.save(keyed("orders", "upsert"), rows(PEOPLE, "1,a")).await;
    assert_eq!((again.version, again.created), (3, true));
    assert_eq!(dock.text("orders").await, "1,a");
}

#[tokio::test]
async fn a_read_of_an_unknown_column_runs_no_pre_action() {
    let dock = Dock::start().await;
    dock.save(keyed("t", "upsert"), numbered(0..3)).await;
    let ticket =
        json!({"table": "t", "columns": ["nope"], "pre_actions": [{"sql": "DELETE FROM t"}]});
    dock.refuses(dock.try_read(ticket), INVALID, "nope").await;
}
