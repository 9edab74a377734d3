//! `put` and `preview`.

use serde_json::json;

use super::{PEOPLE, Prompt, many_rows, with_people};
use crate::daemon::Daemon;

#[test]
fn a_file_becomes_a_dataset_of_its_name() {
    let daemon = Daemon::start();
    daemon.write_file("people.csv", PEOPLE);
    let receipt = daemon.ok("put people.csv");
    assert_eq!(receipt, "default/people: created, 2 inserted; 2 rows in version 1\n");
    assert_eq!(daemon.ok("get people"), "id,name\n1,\"Ada\"\n2,\"Bo\"\n");
    daemon.fails("put people.csv", "default/people");
    daemon.fails("put -", "--dataset");
    daemon.fails("put missing.csv", "missing.csv");
    daemon.fails("put people.csv --resultset crm/people", "--mode");
}

#[test]
fn standard_input_is_saved() {
    let daemon = with_people();
    let mut put = daemon.start_command("put - --resultset crm/people --mode upsert");
    put.type_in("id,name\n1,Ada\n2,Bob\n3,Cy\n");
    let receipt = "crm/people: 1 inserted, 1 updated, 1 unchanged; 3 rows in version 2\n";
    assert_eq!(put.succeed(), receipt);
}

#[test]
fn guards_leave_the_table_alone() {
    let daemon = with_people();
    daemon.write_file("one.csv", "id,name\n3,Cy\n");
    daemon.write_file("none.csv", "id,name\n");
    let sync = "--resultset crm/people --mode sync";
    let receipt = daemon.ok(&format!("put one.csv {sync} --dry-run"));
    assert!(receipt.contains("2 deleted") && receipt.contains("dry run"), "{receipt}");
    daemon.fails(&format!("put one.csv {sync} --if-version 5"), "version");
    daemon.fails(&format!("put one.csv {sync} --rows 2"), "row");
    daemon.fails(&format!("put none.csv {sync}"), "--allow-empty");
    daemon.fails("put one.csv --dataset crm/other --mode append --must-exist", "crm/other");
    assert_eq!(daemon.json("describe crm/people")["version"], 1);
    assert_eq!(daemon.json(&format!("put none.csv {sync} --allow-empty"))["total_rows"], 0);
}

#[test]
fn a_repeat_under_one_key_saves_once() {
    let daemon = with_people();
    let put = "put people.csv --dataset log --mode append --format csv --idempotency-key monday";
    assert_eq!(daemon.json(put)["replayed"], false);
    assert_eq!(daemon.json(put)["replayed"], true);
    let table = daemon.json("describe log");
    assert_eq!((&table["total_rows"], &table["format"]), (&json!(2), &json!("csv")));
}

#[test]
fn text_is_read_with_the_stored_types_through_a_mapping() {
    let daemon = Daemon::start();
    daemon.write_file("first.csv", "code,price\nA1,1.5\n");
    daemon.write_file("next.csv", "sku,cost,note\n42,2,x\n");
    daemon.ok("put first.csv --dataset items");
    daemon.ok("put next.csv --dataset items --mode append --mapping code=sku --mapping price=cost");
    assert_eq!(daemon.ok("get items"), "code,price\n\"A1\",1.5\n\"42\",2.0\n");

    daemon.write_file("other.csv", "code,price\n7,free\n");
    daemon.fails("put other.csv --dataset items --mode replace", "price");
    daemon.ok("put other.csv --dataset items --mode replace --enforce-schema false");
    assert_eq!(daemon.ok("get items"), "code,price\n7,\"free\"\n");
}

#[test]
fn a_late_row_changes_the_guess_and_not_the_count() {
    let daemon = Daemon::start();
    let padding = "x".repeat(200);
    daemon.write_file("late.csv", &(many_rows().replace("person", &padding) + "last,row\n"));
    let receipt = daemon.json("put late.csv");
    assert_eq!((&receipt["version"], &receipt["total_rows"]), (&json!(1), &json!(50_001)));
    assert_eq!(daemon.json("describe late")["columns"][0]["type"], "string");
}

#[test]
fn pre_actions_run_in_the_order_given() {
    let daemon = with_people();
    daemon.ok("procedure -c crm double 'UPDATE people SET name = name || name'");
    daemon.write_file("one.csv", "id,name\n3,Cy\n");
    let put = "put one.csv --resultset crm/people --mode insert";
    daemon.ok(&format!(
        "{put} --pre-sql 'UPDATE people SET name = name || 1' --pre-procedure double \
         --pre-sql 'UPDATE people SET name = name || 2'"
    ));
    assert_eq!(
        daemon.ok("get crm/people --columns name"),
        "name\n\"Ada1Ada12\"\n\"Bo1Bo12\"\n\"Cy\"\n"
    );

    daemon.ok("procedure -c crm double --remove");
    daemon.fails(&format!("{put} --pre-procedure double"), "double");
    let receipt = daemon.json(&format!("{put} --pre-procedure double --pre-ignore-error"));
    assert_eq!(receipt["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn copies_of_a_file_are_read_together() {
    let daemon = Daemon::start();
    let file = "--file ${DAY}/part.arrow --variables DAY=monday --include-copy-number";
    for copy in 0..2 {
        daemon.write_file("part.csv", &format!("n\n{}\n", copy + 10));
        daemon.ok(&format!("put part.csv {file} --copy {copy} --add-to-result nightly"));
    }
    assert_eq!(daemon.ok(&format!("get {file} --copies 2")), "n\n10\n11\n");
    assert_eq!(daemon.ok(&format!("get {file} --copy 1")), "n\n11\n");
    let listed = daemon.ok("result-files nightly");
    let names: Vec<_> = listed.lines().map(|path| path.rsplit_once("monday/").unwrap().1).collect();
    assert_eq!(names, ["part_0.arrow", "part_1.arrow"]);
}

#[test]
fn choices_made_in_a_preview_are_kept_for_put() {
    let daemon = Daemon::start();
    daemon.write_file("towns.txt", "zip\ttown\tjunk\n1234\tOslo\tx\n");
    let flags =
        "--input-format csv --delimiter tab --type zip=string --rename town=city --exclude junk";
    let shown = daemon.ok(&format!("preview towns.txt {flags} --save-choices towns.json"));
    assert!(shown.contains("city (from town)") && shown.contains("Oslo"), "{shown}");
    assert_eq!(
        daemon.json("preview towns.txt --choices towns.json")["columns"][0]["type"],
        "string"
    );
    daemon.ok("put towns.txt --choices towns.json");
    assert_eq!(daemon.ok("get towns"), "zip,city\n\"1234\",\"Oslo\"\n");
    daemon.fails("put towns.txt --choices towns.txt", "JSON");
}

#[test]
fn a_save_outlasts_a_restart_of_the_daemon() {
    let mut daemon = Daemon::start();
    let mut put = daemon.start_command("put - --dataset people --mode append --json");
    // It connects before it reads, so this returns only once it has connected.
    put.type_in(&many_rows());
    daemon.kill();
    put.end_input();
    put.wait_until_it_says("trying again");
    daemon.restart();
    assert!(put.succeed().contains("\"total_rows\":50000"));
    assert_eq!(daemon.json("describe people")["version"], 1);
}
