//! How the program behaves at a prompt: hints, pipes, Ctrl-C and the terminal.

use std::io::Read;

use super::{Prompt, many_rows, with_people};
use crate::daemon::Daemon;

#[test]
fn mistakes_get_hints() {
    let mut daemon = with_people();
    daemon.fails("get crm/poeple", "did you mean");
    daemon.fails("get crm/people --columns nmae", "did you mean");
    daemon.fails("sql 'SELECT * FROM people'", "-c COLLECTION");
    daemon.fails("sql 'SELECT * FROM crm/people'", "-c COLLECTION");
    daemon.fails("put people.csv --mode upsert", "--resultset TABLE");
    daemon.fails("put people.csv --resultset crm/new --mode upsert", "--key COLUMN");
    daemon.fails("put people.csv --resultset crm/new", "--mode <MODE>");
    daemon.fails("resultset create crm/people --column id=int", "resultset alter");
    daemon.ok("put people.csv");
    daemon.fails("put people.csv", "--mode append");
    daemon.start_command("ls crn").wait_until_it_says("did you mean \"crm\"");
    daemon.kill();
    daemon.fails("ls", "tabledock-server");
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    let daemon = Daemon::start();
    for command in ["put", "preview", "get", "sample", "sql", "watch", "ls", "resultset alter"] {
        let help = daemon.ok(&format!("{command} --help"));
        assert!(help.contains(&format!("\n  tabledock {command}")), "{help}");
    }
    assert!(daemon.ok("completions bash").contains("--cursor-file"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let daemon = Daemon::start();
    daemon.write_file("people.csv", &many_rows());
    daemon.ok("put people.csv");
    for format in ["csv", "jsonl", "arrow"] {
        let mut get = daemon.start_command(&format!("get people --output-format {format}"));
        get.child.stdout.take().unwrap().read_exact(&mut [0; 8]).unwrap();
        assert_eq!(get.end(), (Some(0), String::new()), "{format}");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_stores_nothing() {
    let daemon = Daemon::start();
    let mut put = daemon.start_command("put - --dataset half/people");
    put.type_in(&many_rows());
    let interrupt = format!("kill -INT {}", put.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(put.end().0, Some(130));
    assert_eq!(daemon.ok("ls half --json"), "[]\n");
}

/// util-linux's `script` lends the program a terminal.
#[cfg(target_os = "linux")]
fn on_a_terminal(daemon: &Daemon, arguments: &str) -> String {
    let line = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_tabledock"));
    let mut script = std::process::Command::new("script");
    script.args(["-qec", &line, "/dev/null"]).env("TABLEDOCK_SERVER", &daemon.url);
    String::from_utf8(script.current_dir(daemon.scratch.path()).output().unwrap().stdout).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_terminal_gets_a_link_and_only_to_what_was_saved() {
    let daemon = with_people();
    let link = format!("{}/tables/crm/a%20b", daemon.url.replace("grpc://", "http://"));
    let put = "put people.csv --dataset 'crm/a b' --mode append";
    let screen = on_a_terminal(&daemon, put);
    assert!(screen.contains(&link), "{screen}");
    let screen = on_a_terminal(&daemon, &format!("{put} --dry-run"));
    assert!(screen.contains("dry run") && !screen.contains("http"), "{screen}");
    assert_eq!(daemon.start_command(put).end(), (Some(0), String::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_the_first_rows_as_a_harmless_table() {
    let daemon = Daemon::start();
    let odd_rows = "id,name\n-3,\n-2,\"\"\n-1,\u{1b}[2Jwiped\n";
    daemon.write_file("people.csv", &many_rows().replace("id,name\n", odd_rows));
    daemon.ok("put people.csv");
    let screen = on_a_terminal(&daemon, "get people");
    for expected in ["NULL", "-2  \"\"", r"\u{1b}[2Jwiped", "The first 40 rows", "--output"] {
        assert!(screen.contains(expected), "{expected}: {screen}");
    }
    assert!(!screen.contains("\u{1b}[2J") && !screen.contains("person 40"), "{screen}");
}
