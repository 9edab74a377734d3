//! Flags and kinds of values that several commands share.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use tabledock::protocol::{PreAction, Sample, SampleMethod, Variables};
use tokio::io::AsyncReadExt;

/// How a watcher hands its origin to the commands that it runs.
pub const ORIGIN_VARIABLE: &str = "TABLEDOCK_ORIGIN";

#[derive(Args)]
pub struct CommitFlags {
    /// Show the receipt, but store nothing
    #[arg(long)]
    dry_run: bool,
    /// The name of the flow that writes, carried in events
    #[arg(long, env = ORIGIN_VARIABLE, value_name = "NAME")]
    origin: Option<String>,
}

impl CommitFlags {
    pub fn dry_run(&self) -> Option<bool> {
        switch(self.dry_run)
    }

    pub fn origin(&self) -> Option<String> {
        self.origin.clone().filter(|origin| !origin.is_empty())
    }
}

#[derive(Args)]
pub struct SampleFlags {
    /// Which rows to take
    #[arg(long, default_value_t = Sample::default().method)]
    method: SampleMethod,
    /// How many rows to take
    #[arg(long, value_name = "N", default_value_t = Sample::default().rows)]
    rows: u64,
    /// Take the same random rows each time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl SampleFlags {
    pub fn sample(&self) -> Sample {
        Sample { method: self.method, rows: self.rows, seed: self.seed, ..Sample::default() }
    }
}

/// `--pre-sql` and `--pre-procedure` in the order given, which derived flags would lose.
pub struct PreActions(pub Option<Vec<PreAction>>);

impl PreActions {
    const SQL: &str = "pre-sql";
    const PROCEDURE: &str = "pre-procedure";
    const IGNORE_ERROR: &str = "pre-ignore-error";
}

impl Args for PreActions {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str, action: ArgAction, help: &'static str| {
            Arg::new(name).long(name).action(action).help(help).help_heading("Pre-actions")
        };
        command.args([
            flag(Self::SQL, ArgAction::Append, "Run this SQL first").value_name("SQL"),
            flag(Self::PROCEDURE, ArgAction::Append, "Run this procedure first").value_name("NAME"),
            flag(Self::IGNORE_ERROR, ArgAction::SetTrue, "Only warn when a pre-action fails"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for PreActions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ignore_error = switch(matches.get_flag(Self::IGNORE_ERROR));
        let mut actions = BTreeMap::new();
        for flag in [Self::SQL, Self::PROCEDURE] {
            let positions = matches.indices_of(flag).into_iter().flatten();
            let values = matches.get_many::<String>(flag).into_iter().flatten();
            for (position, value) in positions.zip(values) {
                let sql = (flag == Self::SQL).then(|| value.clone());
                let procedure = (flag == Self::PROCEDURE).then(|| value.clone());
                actions.insert(position, PreAction { sql, procedure, ignore_error, enabled: None });
            }
        }
        Ok(Self(listed(actions.into_values().collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Parses `NAME=VALUE`.
pub fn pair<T: FromStr<Err: Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("it needs a \"=\" between its two parts")?;
    Ok((name.to_owned(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

/// A flag that is off leaves its key out, since the daemon refuses keys that don't apply.
pub fn switch(on: bool) -> Option<bool> {
    on.then_some(true)
}

/// Likewise for a flag that takes a list.
pub fn listed<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

pub fn variables(pairs: Vec<(String, String)>) -> Option<Variables> {
    listed(pairs).map(|pairs| pairs.into_iter().map(|(name, text)| (name, text.into())).collect())
}

/// The argument itself, or standard input if it is `-`.
pub async fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut text = String::new();
    tokio::io::stdin().read_to_string(&mut text).await.context("can't read standard input")?;
    Ok(text)
}
