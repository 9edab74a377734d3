//! Who hears of a commit, and that a cursor never leaves a gap.

use arrow_flight::Action;
use futures::{future::join_all, stream};
use serde_json::json;
use tabledock::{
    ErrorKind,
    protocol::{
        Event, EventType,
        proto::{SubscribeRequest, events_client::EventsClient},
    },
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::support::*;

#[tokio::test]
async fn each_commit_sends_its_events() {
    let dock = Dock::start().await;
    let mut events = dock.watch(json!({})).await;
    let people = |values| rows("id int64; name string", values);
    dock.save(keyed("crm/people", "upsert"), people("1,a; 2,b; 3,c")).await;
    hears(&mut events, &["resultset_saved crm/people 1", "resultset_changed crm/people 1"]).await;

    let sync = with(&keyed("crm/people", "sync"), json!({"origin": "import"}));
    dock.save(sync.clone(), people("1,x; 4,d; 5,e; 6,f")).await;
    dock.save(sync, people("1,x; 4,d; 5,e; 6,f")).await;
    dock.act("drop", json!({"table": "crm/people"})).await;
    dock.save(append("crm/people", "csv"), people("1,a")).await;
    let expected = [
        "resultset_saved crm/people 2",
        "resultset_changed crm/people 2",
        "resultset_saved crm/people 3",
        "table_dropped crm/people 4",
        "dataset_saved crm/people 5",
    ];
    let heard = hears(&mut events, &expected).await;
    let modes: Vec<&str> = heard.iter().map(|event| event.mode.as_str()).collect();
    assert_eq!(modes, ["sync", "sync", "sync", "drop", "append"]);
    let Event { origin, inserted, updated, deleted, time, .. } = &heard[1];
    assert_eq!((origin.as_str(), *inserted, *updated, *deleted), ("import", 3, 1, 2));
    assert_eq!(chrono::DateTime::parse_from_rfc3339(time).unwrap().offset().local_minus_utc(), 0);
}

#[tokio::test]
async fn filters_choose_tables_types_and_origins() {
    let dock = Dock::start().await;
    let cases = [
        (json!({"tables": ["CRM/People"]}), "resultset_saved crm/people 1"),
        (json!({"tables": ["sales/*", "crm/other"]}), "dataset_saved sales/orders 1"),
        (json!({"types": ["resultset_changed"]}), "resultset_changed crm/people 1"),
        (json!({"tables": ["crm/*"], "ignore_origin": "self"}), "resultset_saved crm/people 2"),
    ];
    let subscriptions = join_all(cases.iter().map(|(filter, _)| dock.watch(filter.clone()))).await;
    dock.save(append("salesmen/orders", "csv"), numbered(0..1)).await;
    dock.save(with(&keyed("crm/people", "upsert"), json!({"origin": "self"})), numbered(0..1))
        .await;
    dock.save(keyed("crm/people", "upsert"), numbered(1..2)).await;
    dock.save(append("sales/orders", "csv"), numbered(0..1)).await;
    for (mut subscription, (_, first)) in subscriptions.into_iter().zip(cases) {
        hears(&mut subscription, &[first]).await;
    }
}

#[tokio::test]
async fn every_cursor_resumes_exactly_after_itself_across_a_crash() {
    let mut dock = Dock::start().await;
    let start = dock.watch(json!({})).await.cursor().to_owned();
    for (id, name) in (0..).zip(["a", "b", "a"]) {
        dock.save(keyed(name, "upsert"), numbered(id..id + 1)).await;
    }
    dock.act("drop", json!({"table": "b"})).await;
    dock.restart().await;

    let mut all = dock.watch(json!({"cursor": start})).await;
    let mut events = Vec::new();
    for _ in 0..7 {
        events.push(soon(all.next()).await.unwrap());
    }
    for (table, expected) in [("default/a", &[1, 1, 2, 2][..]), ("default/b", &[1, 1, 2][..])] {
        let of_table = events.iter().filter(|event| event.table == table);
        assert_eq!(of_table.map(|event| event.version).collect::<Vec<_>>(), expected);
    }
    let facts = |event: &Event| Event { cursor: String::new(), ..event.clone() };
    for (index, event) in events.iter().enumerate() {
        let mut resumed = dock.watch(json!({"cursor": event.cursor})).await;
        for expected in &events[index + 1..] {
            assert_eq!(facts(&soon(resumed.next()).await.unwrap()), facts(expected));
        }
    }
}

#[tokio::test]
async fn a_subscription_reconnects_by_itself() {
    let mut dock = Dock::start().await;
    let mut events = dock.watch(json!({})).await;
    dock.save(append("t", "parquet"), numbered(0..1)).await;
    dock.restart().await;
    dock.save(append("t", "parquet"), numbered(1..2)).await;
    hears(&mut events, &["dataset_saved default/t 1", "dataset_saved default/t 2"]).await;
}

#[tokio::test]
async fn a_reads_cursor_continues_the_read() {
    let dock = Dock::start().await;
    let write = async {
        for id in 0..60 {
            dock.save(append("t", "parquet"), numbered(id..id + 1)).await;
        }
    };
    dock.save(append("t", "parquet"), numbered(0..1)).await;
    let read = async {
        let mut seen = Vec::new();
        for _ in 0..20 {
            let rows = dock.client.read(&typed(json!({"table": "t"}))).await.unwrap();
            seen.push((rows.version().unwrap(), rows.cursor().unwrap().to_owned()));
            let batches = rows.collect().await.unwrap();
            let count: usize = batches.iter().map(|batch| batch.num_rows()).sum();
            assert_eq!(count as u64, seen.last().unwrap().0);
        }
        seen
    };
    let ((), seen) = tokio::join!(write, read);
    dock.save(append("t", "parquet"), numbered(0..1)).await;
    for (version, cursor) in seen {
        let mut events = dock.watch(json!({"cursor": cursor})).await;
        assert_eq!(soon(events.next()).await.unwrap().version, version + 1);
    }
}

#[tokio::test]
async fn an_events_version_is_readable_on_arrival() {
    let dock = Dock::start().await;
    let mut events = dock.watch(json!({"types": ["resultset_saved"]})).await;
    let write = join_all((0..30).map(|id| dock.save(keyed("t", "upsert"), numbered(id..id + 1))));
    let listen = async {
        for version in 1..=30 {
            assert_eq!(soon(events.next()).await.unwrap().version, version);
            assert!(dock.table("t").await.num_rows() as u64 >= version);
        }
    };
    tokio::join!(write, listen);
}

#[tokio::test]
async fn a_stalled_subscriber_holds_up_no_writer_and_misses_nothing() {
    let dock = Dock::start().await;
    // A small window and a long origin fill every buffer between the two ends early on.
    let channel = dock.endpoint().initial_stream_window_size(4096).connect().await.unwrap();
    let mut client = EventsClient::new(channel);
    let mut stalled = client.subscribe(SubscribeRequest::default()).await.unwrap().into_inner();
    assert_eq!(soon(stalled.message()).await.unwrap().unwrap().r#type, "heartbeat");

    let request = typed(with(&append("t", "csv"), json!({"origin": "o".repeat(500)})));
    let writers = (0..8).map(|_| async {
        let mut writer = dock.client.writer(&request, numbered(0..0).schema()).await.unwrap();
        for id in 0..250 {
            writer.write(&numbered(id..id + 1)).await.unwrap();
            soon(writer.commit()).await.unwrap();
        }
    });
    join_all(writers).await;

    let mut version = 0;
    while version < 2000 {
        let event = soon(stalled.message()).await.unwrap().unwrap();
        if event.r#type != "heartbeat" {
            version += 1;
            assert_eq!(event.version, version);
        }
    }
}

#[tokio::test]
async fn an_expired_cursor_is_out_of_range_and_never_a_gap() {
    let mut dock = Dock::with_flags(&["--retention", "1s", "--apply-delay", "0s"]).await;
    let mut live = dock.watch(json!({"types": ["resultset_saved"]})).await;
    // The cursor at index `n` comes after version `n`.
    let mut cursors = vec![live.cursor().to_owned()];
    let next_version = async |dock: &Dock, cursor: &str| -> tabledock::Result<u64> {
        let request = typed(json!({"cursor": cursor, "types": ["resultset_saved"]}));
        Ok(soon(dock.client.subscribe(request).await?.next()).await?.version)
    };
    for id in 0..3 {
        dock.save(keyed("t", "upsert"), numbered(id..id + 1)).await;
        cursors.push(soon(live.next()).await.unwrap().cursor);
    }
    eventually(async || next_version(&dock, &cursors[1]).await.is_err()).await;
    fails(dock.try_read(json!({"table": "t", "changes_since": 1})).await, OUT_OF_RANGE, "");
    dock.save(keyed("t", "upsert"), numbered(3..4)).await;

    for _ in 0..2 {
        fails(next_version(&dock, &cursors[0]).await, OUT_OF_RANGE, "cursor");
        for (version, cursor) in (0..).zip(&cursors) {
            match next_version(&dock, cursor).await {
                Ok(next) => assert_eq!(next, version + 1),
                Err(error) => assert_eq!(error.kind, ErrorKind::OutOfRange),
            }
        }
        assert_eq!(dock.text("t").await, "0; 1; 2; 3");
        dock.restart().await;
    }
}

#[tokio::test]
async fn bad_subscriptions_are_refused() {
    let dock = Dock::start().await;
    let cases = [
        (json!({"cursor": "yesterday"}), "cursor"),
        (json!({"types": ["resultset_chnaged"]}), "resultset_chnaged"),
        (json!({"tables": ["a/b/c"]}), "b/c"),
        (json!({"table": "t"}), "table"),
    ];
    for (request, words) in cases {
        fails(dock.try_act("subscribe", request).await, INVALID, words);
    }
}

#[tokio::test]
async fn the_flight_action_streams_events_as_json() {
    let dock = Dock::start().await;
    let action = Action::new("subscribe", json!({"tables": ["t"]}).to_string());
    let mut replies = dock.flight().do_action(action).await.unwrap().into_inner();
    let mut next = async || {
        let reply = soon(replies.message()).await.unwrap().unwrap();
        serde_json::from_slice::<Event>(&reply.body).unwrap()
    };
    let heartbeat = next().await;
    assert_eq!(heartbeat.r#type, EventType::Heartbeat);

    dock.save(append("t", "csv"), numbered(0..2)).await;
    let mut same = dock.watch(json!({"cursor": heartbeat.cursor})).await;
    let expected = hears(&mut same, &["dataset_saved default/t 1"]).await.remove(0);
    let event = next().await;
    assert_eq!(event, Event { cursor: event.cursor.clone(), ..expected });
}

#[tokio::test]
async fn reflection_lists_the_events_service() {
    let dock = Dock::start().await;
    let request = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut client = ServerReflectionClient::new(dock.endpoint().connect_lazy());
    let replies = client.server_reflection_info(stream::iter([request])).await.unwrap();
    let reply = format!("{:?}", replies.into_inner().message().await.unwrap());
    assert!(reply.contains("tabledock.v1.Events"), "{reply}");
}
