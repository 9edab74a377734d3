//! The `tabledock` program against the real daemon.

mod catalog;
mod formats;
mod habits;
mod put;
#[cfg(unix)]
mod triggers;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Output, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::daemon::Daemon;

const PEOPLE: &str = "id,name\n1,Ada\n2,Bo\n";
/// Only so that a broken program fails its test rather than hangs it.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a user does at a prompt. A line is split at spaces, but not within 'quotes'.
trait Prompt {
    fn command(&self, line: &str) -> Command;
    fn write_file(&self, name: &str, text: &str);
    fn read_file(&self, name: &str) -> String;

    /// The standard output of a command that succeeds.
    fn ok(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Checks that a command fails, prints no result, and names `cause`.
    fn fails(&self, line: &str, cause: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{line}: {status}: {stderr}");
        assert!(stdout.is_empty() && stderr.contains(cause), "{line}: {stderr}");
    }

    fn start_command(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }
}

impl Prompt for Daemon {
    fn command(&self, line: &str) -> Command {
        let mut command = self.cli();
        for (index, part) in line.split('\'').enumerate() {
            if index % 2 == 0 {
                command.args(part.split_whitespace());
            } else {
                command.arg(part);
            }
        }
        command.env("TABLEDOCK", env!("CARGO_BIN_EXE_tabledock")).env_remove("TABLEDOCK_ORIGIN");
        command
    }

    fn write_file(&self, name: &str, text: &str) {
        fs::write(self.scratch.path().join(name), text).unwrap();
    }

    fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap()
    }
}

/// A daemon with `people.csv` saved as the keyed resultset `crm/people`.
fn with_people() -> Daemon {
    let daemon = Daemon::start();
    daemon.write_file("people.csv", PEOPLE);
    daemon.ok("put people.csv --resultset crm/people --mode upsert --key id");
    daemon
}

/// More than a pipe holds.
fn many_rows() -> String {
    (0..50_000).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},person {id}\n"))
}

/// A command in the background. Dropping it kills it.
struct Running {
    child: Child,
    stderr: mpsc::Receiver<String>,
}

impl Running {
    fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, stderr) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).all(|line| sender.send(line).is_ok()));
        Self { child, stderr }
    }

    fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn end_input(&mut self) {
        self.child.stdin = None;
    }

    fn wait_until_it_says(&self, text: &str) {
        let mut said = Vec::new();
        while let Ok(line) = self.stderr.recv_timeout(PATIENCE) {
            if line.contains(text) {
                return;
            }
            said.push(line);
        }
        panic!("it never said {text:?}, only {said:?}");
    }

    /// Waits for the end, and gives the exit code and the rest of standard error.
    fn end(&mut self) -> (Option<i32>, String) {
        let mut said = String::new();
        loop {
            match self.stderr.recv_timeout(PATIENCE) {
                Ok(line) => said += &(line + "\n"),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("it didn't end: {said}"),
            }
        }
        (self.child.wait().unwrap().code(), said)
    }

    /// The standard output of a command that ends well.
    fn succeed(mut self) -> String {
        self.end_input();
        let (code, said) = self.end();
        assert_eq!(code, Some(0), "{said}");
        std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
