//! `watch`, with and without a command.

use serde_json::Value;

use super::{PEOPLE, Prompt, Running, with_people};
use crate::daemon::Daemon;

const APPEND: &str = "put people.csv --dataset flow/log --mode append";
const LOG_VERSION: &str = "echo $TABLEDOCK_VERSION >> seen";

fn daemon() -> Daemon {
    let daemon = Daemon::start();
    daemon.write_file("people.csv", PEOPLE);
    daemon
}

fn watch(daemon: &Daemon, flags: &str) -> Running {
    let watcher = daemon.start_command(&format!("watch {flags}"));
    watcher.wait_until_it_says("Watching");
    watcher
}

#[test]
fn events_are_printed_from_a_read_s_cursor() {
    let daemon = with_people();
    let read = daemon.json("get crm/people --output copy.csv");
    daemon.ok("put people.csv --resultset crm/people --mode upsert");
    daemon.ok("sql -c crm 'DELETE FROM people' --origin cleaner");
    let cursor = read["cursor"].as_str().unwrap();
    let flags = format!("crm/* --type resultset_changed --cursor '{cursor}' --limit 1");
    let line = watch(&daemon, &flags).succeed();
    assert!(line.ends_with("crm/people: version 3, sql, 2 deleted, from cleaner\n"), "{line}");
    let json = watch(&daemon, &format!("{flags} --json")).succeed();
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["version"], 3);
}

#[test]
fn the_command_gets_the_event_as_data() {
    let daemon = daemon();
    let command = r#"cat > event; printf %s "$TABLEDOCK_TABLE,$TABLEDOCK_INSERTED" > variables"#;
    let watcher = watch(&daemon, &format!("flow/* --limit 1 --exec '{command}'"));
    let table = "flow/costs in $HOME; `final`";
    daemon.ok(&format!("put people.csv --dataset '{table}'"));
    watcher.succeed();
    assert_eq!(daemon.read_file("variables"), format!("{table},2"));
    let event: Value = serde_json::from_str(&daemon.read_file("event")).unwrap();
    assert!(event["table"] == table && event["type"] == "dataset_saved", "{event}");
}

#[test]
fn a_failing_command_is_retried_and_holds_the_cursor() {
    let daemon = daemon();
    let flags = format!("flow/log --cursor-file cursor --exec 'test -e ready && {LOG_VERSION}'");
    let mut watcher = watch(&daemon, &format!("{flags} --retries 1"));
    daemon.ok(APPEND);
    watcher.wait_until_it_says("trying again");
    assert_eq!(watcher.end().0, Some(1));

    let watcher = watch(&daemon, &format!("{flags} --limit 1"));
    watcher.wait_until_it_says("trying again");
    daemon.write_file("ready", "");
    watcher.succeed();
    assert_eq!(daemon.read_file("seen"), "1\n");
}

#[test]
fn no_event_is_lost_when_either_side_restarts() {
    let mut daemon = daemon();
    let flags = format!("flow/log --cursor-file cursor --exec '{LOG_VERSION}'");
    drop(watch(&daemon, &flags));
    daemon.ok(APPEND);

    daemon.kill();
    let watcher = daemon.start_command(&format!("watch {flags} --limit 2"));
    watcher.wait_until_it_says("Waiting for the daemon");
    daemon.restart();
    watcher.wait_until_it_says("version 1");
    daemon.restart();
    daemon.ok(APPEND);
    watcher.succeed();

    daemon.ok(APPEND);
    watch(&daemon, &format!("{flags} --limit 1")).succeed();
    assert_eq!(daemon.read_file("seen"), "1\n2\n3\n");
}

#[test]
fn a_flow_that_writes_what_it_watches_does_not_loop() {
    let daemon = daemon();
    let command = format!("{LOG_VERSION}; \"$TABLEDOCK\" {APPEND}");
    let flags = format!("flow/log --cursor-file cursor --limit 1 --exec '{command}'");
    let other = watch(&daemon, "flow/log --limit 4 --exec 'echo $TABLEDOCK_VERSION >> others'");
    for _restart in 0..2 {
        let watcher = watch(&daemon, &flags);
        daemon.ok(APPEND);
        watcher.succeed();
    }
    other.succeed();
    assert_eq!(daemon.read_file("seen"), "1\n3\n");
    assert_eq!(daemon.read_file("others"), "1\n2\n3\n4\n");
}
