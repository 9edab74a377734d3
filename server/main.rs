//! `tabledock-server`: the daemon. Imports run down this list of modules, and never up.

mod api;

mod engine;

mod sql;

mod store;

mod rules;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Context;
use bytesize::ByteSize;
use clap::Parser;
use tabledock::protocol::DEFAULT_ADDRESS;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use crate::engine::{Engine, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The daemon that ETL workers save their Arrow rows into.
#[derive(Parser)]
#[command(name = "tabledock-server", version)]
struct Flags {
    /// Where everything is stored
    #[arg(
        long,
        env = "TABLEDOCK_DATA_DIR",
        value_name = "DIR",
        default_value = "./tabledock-data"
    )]
    data_dir: PathBuf,
    /// The address to serve on; port 0 picks a free one
    #[arg(long, env = "TABLEDOCK_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// Memory for rows; what doesn't fit is read from disk, or spilled to it
    #[arg(long, env = "TABLEDOCK_MEMORY", value_name = "SIZE", default_value = "1GiB")]
    memory: ByteSize,
    /// How long events and changes are kept
    #[arg(long, env = "TABLEDOCK_RETENTION", value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
    retention: Duration,
    /// The size past which one table's journal forgets its oldest events and changes
    #[arg(long, env = "TABLEDOCK_JOURNAL_SIZE", value_name = "SIZE", default_value = "4GiB")]
    journal_size: ByteSize,
    /// How long a table is idle before its data files are brought up to date
    #[arg(long, env = "TABLEDOCK_APPLY_DELAY", value_name = "TIME", default_value = "1s", value_parser = humantime::parse_duration)]
    apply_delay: Duration,
    /// How long one request's SQL may run
    #[arg(long, env = "TABLEDOCK_SQL_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    sql_timeout: Duration,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let filter = EnvFilter::try_from_env("TABLEDOCK_LOG").unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    match run(flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tabledock-server: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> anyhow::Result<()> {
    let engine = Engine::open(Settings {
        data_dir: flags.data_dir,
        memory: flags.memory.as_u64().try_into()?,
        retention: flags.retention,
        journal_bytes: flags.journal_size.as_u64(),
        apply_delay: flags.apply_delay,
        sql_timeout: flags.sql_timeout,
    })?;
    // Each waiting commit holds a blocking thread, and one busy table must not use them all.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(8_192)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let listener = TcpListener::bind(&flags.listen)
            .await
            .with_context(|| format!("can't listen on {}", flags.listen))?;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        println!("listening on grpc://{}", listener.local_addr()?);
        tokio::select! {
            served = api::serve(engine.clone(), listener) => served,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    })?;
    // This waits for the commits that are under way.
    drop(runtime);
    engine.settle();
    Ok(())
}
