//! How to reach the daemon, and how long to wait for one that is away.

use std::{iter, time::Duration};

use clap::Args;
use tabledock::{Client, ErrorKind, protocol::DEFAULT_ADDRESS};

const SERVER_VARIABLE: &str = "TABLEDOCK_SERVER";

#[derive(Args)]
pub struct Connection {
    /// The daemon's address
    #[arg(long, global = true, env = SERVER_VARIABLE, value_name = "URL")]
    #[arg(default_value_t = format!("grpc://{DEFAULT_ADDRESS}"), help_heading = "Global options")]
    server: String,
}

impl Connection {
    pub async fn connect(&self) -> tabledock::Result<Client> {
        Client::connect(&self.server).await.map_err(|mut error| {
            if error.kind == ErrorKind::Unavailable {
                error.message +=
                    "\nStart one with `tabledock-server`, or name another with --server.";
            }
            error
        })
    }

    /// The variables that lead a child's `tabledock` to the same daemon.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![(SERVER_VARIABLE, self.server.clone())]
    }
}

/// Endless pauses between tries, which double up to `longest`.
pub fn back_off(longest: Duration) -> impl Iterator<Item = Duration> {
    iter::successors(Some(Duration::from_millis(250)), move |pause| Some(longest.min(*pause * 2)))
}
