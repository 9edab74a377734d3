//! Starts the real daemon on a free port, with a data folder of its own.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use tabledock::Client;
use tempfile::TempDir;

pub struct Daemon {
    pub url: String,
    /// For the test's own files. The data folder is inside it.
    pub scratch: TempDir,
    flags: Vec<String>,
    process: Child,
}

impl Daemon {
    pub fn start() -> Self {
        Self::with_flags(&[])
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        let scratch = TempDir::new().unwrap();
        let flags: Vec<String> = flags.iter().map(ToString::to_string).collect();
        let (process, url) = spawn(&scratch, "127.0.0.1:0", &flags);
        Self { url, scratch, flags, process }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.url).await.unwrap()
    }

    /// The `tabledock` program, pointed at this daemon and working in the scratch folder.
    pub fn cli(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tabledock"));
        command.env("TABLEDOCK_SERVER", &self.url).current_dir(self.scratch.path());
        command
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Kills the daemon if it runs, and starts it again on the same folder and port.
    pub fn restart(&mut self) {
        self.kill();
        let address = self.url.trim_start_matches("grpc://");
        self.process = spawn(&self.scratch, address, &self.flags).0;
    }

    pub fn restart_with_flags(&mut self, flags: &[&str]) {
        self.flags = flags.iter().map(ToString::to_string).collect();
        self.restart();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(scratch: &TempDir, address: &str, flags: &[String]) -> (Child, String) {
    let mut process = Command::new(env!("CARGO_BIN_EXE_tabledock-server"))
        .arg("--data-dir")
        .arg(scratch.path().join("data"))
        .args(["--listen", address])
        .args(flags)
        .env("TABLEDOCK_LOG", "warn")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let url = line.trim().strip_prefix("listening on ").expect("the daemon didn't start");
    (process, url.to_owned())
}
