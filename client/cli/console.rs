//! What the user sees: results on standard output, and everything else on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::task::spawn_blocking;

/// The daemon's messages speak of requests. This is what their words mean at a prompt.
const ADVICE: [(&str, &str); 11] = [
    ("allow_empty", "The flag is --allow-empty."),
    ("enforce_schema", "The flag is --enforce-schema false."),
    ("on_duplicate", "The flag is --on-duplicate first, or last."),
    ("create_parent_folders", "The flag is --create-parent-folders."),
    ("needs a key", "The flag is --key COLUMN, for `put` and for `resultset alter`."),
    ("change it with alter_resultset", "The command is `tabledock resultset alter`."),
    ("broke: transport error", "If the daemon uses TLS, its address begins with grpc+tls://."),
    ("use the mode append or replace", "The flag is --mode append, or --mode replace."),
    ("a dataset has no mode", "The other modes are for a resultset: pass --resultset TABLE."),
    ("SQL: there is no table", "For another collection, pass -c COLLECTION."),
    ("SQL: near \"/\"", "SQL names a table without its collection, which goes in -c COLLECTION."),
];

#[derive(Args, Clone, Copy)]
pub struct Console {
    /// Print JSON, for programs
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

impl Console {
    /// Prints a result: `value` as a line of JSON for programs, or `words` for people.
    pub async fn answer(self, value: &impl Serialize, words: String) -> Result<()> {
        print(if self.json { serde_json::to_string(value)? } else { words }).await
    }
}

/// Prints `lines`, if there are any.
pub async fn print(lines: String) -> Result<()> {
    if !lines.is_empty() {
        spawn_blocking(move || writeln!(Stdout, "{lines}").and_then(|()| Stdout.flush())).await??;
    }
    Ok(())
}

/// Standard output. When its reader has left, as `head` does, the program ends quietly.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(exit_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(exit_if_closed)
    }
}

fn exit_if_closed(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
}

/// Says something on standard error.
pub fn note(message: impl Display) {
    // A failure here has nowhere to be reported.
    let _ = writeln!(io::stderr(), "{}", printable_lines(&message.to_string()));
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        note(format_args!("warning: {warning}"));
    }
}

pub fn report(error: &anyhow::Error) {
    let message = format!("{error:#}");
    note(format_args!("error: {message}"));
    for (_, advice) in ADVICE.iter().filter(|(words, _)| message.contains(words)) {
        note(advice);
    }
}

/// `text` on one line, with escapes for the characters that steer a terminal or reorder its text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`printable`], but it keeps the lines.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// `1 row`, `1,200 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// A progress line. It is drawn only if standard error is a terminal.
pub fn progress(template: &str) -> ProgressBar {
    let bar = ProgressBar::no_length();
    bar.set_style(style(template));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
