//! `tabledock-server`: the daemon. Imports run down this list of modules, and never up.

mod flags;

mod api;

mod console;
mod engine;

mod sql;

mod store;

mod rules;

use std::{
    fs,
    io::{self, IsTerminal, Write},
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::Identity;
use tracing_subscriber::EnvFilter;

use crate::{
    engine::{Engine, Limits, Settings},
    flags::{Access, Flags, LogFormat},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Time for the last receipts to leave, once their commits are done.
const LAST_RECEIPTS: Duration = Duration::from_millis(100);

fn main() -> ExitCode {
    let flags = Flags::parse();
    let filter = EnvFilter::try_from_env("TABLEDOCK_LOG").unwrap_or_else(|_| "info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    match flags.log_format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().init(),
    }
    api::panics::log_them();
    raise_file_limit();
    run(&flags).map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "tabledock-server: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The usual 1,024 descriptors are fewer than the connections that the daemon serves.
fn raise_file_limit() {
    if let Err(error) = rlimit::increase_nofile_limit(1 << 20) {
        tracing::warn!(%error, "can't raise the limit on open files");
    }
}

fn run(flags: &Flags) -> Result<()> {
    let Flags { access, limits, .. } = flags;
    let listener = TcpListener::bind(&flags.listen)
        .with_context(|| format!("can't listen on {}", flags.listen))?;
    let asks_for_tokens = access.secure
        || access.behind_proxy
        || access.tls_cert.is_some()
        || !access.tls_name.is_empty();
    let engine = Engine::open(Settings {
        data_dir: flags.data_dir.clone(),
        memory: flags.memory.as_u64().try_into()?,
        retention: limits.retention,
        journal_bytes: limits.journal_size.as_u64(),
        apply_delay: limits.apply_delay,
        sql_timeout: limits.sql_timeout,
        needs_tokens: asks_for_tokens || !listener.local_addr()?.ip().is_loopback(),
        limits: Limits {
            message_bytes: limits.max_message.as_u64().try_into()?,
            streams: limits.max_streams.try_into()?,
            idle: limits.idle_timeout,
        },
    })?;
    // Each waiting commit holds a blocking thread, and one busy table must not use them all.
    let threads = 2 * engine.limits().streams + 16;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(threads)
        .enable_all()
        .build()?;
    let served = runtime.block_on(serve(&engine, listener, access));
    runtime.shutdown_background();
    engine.settle();
    served
}

async fn serve(engine: &Arc<Engine>, listener: TcpListener, access: &Access) -> Result<()> {
    let address = listener.local_addr()?;
    let tls = (engine.needs_tokens() && !access.behind_proxy)
        .then(|| Tls::load(engine, address, access))
        .transpose()?;
    listener.set_nonblocking(true)?;
    let identity = tls.as_ref().map(|tls| tls.identity.clone());
    let server = api::server(
        engine.clone(),
        listener.try_into()?,
        identity,
        console::router(engine.clone()),
    )
    .await
    .context("can't serve")?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    announce(engine, address, tls.as_ref(), access)?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping: finishing commits, and bringing files up to date");
        let engine = engine.clone();
        tokio::task::spawn_blocking(move || engine.finish_commits()).await?;
        tokio::time::sleep(LAST_RECEIPTS).await;
        Ok(())
    };
    tokio::select! {
        served = server => served,
        stopped = stop => stopped,
    }
}

struct Tls {
    identity: Identity,
    /// The file that clients must trust, if the daemon signed it itself.
    own_certificate: Option<PathBuf>,
}

impl Tls {
    fn load(engine: &Engine, address: SocketAddr, access: &Access) -> Result<Self> {
        let read =
            |path: &Path| fs::read(path).with_context(|| format!("can't read {}", path.display()));
        if let (Some(certificate), Some(key)) = (&access.tls_cert, &access.tls_key) {
            return Ok(Self {
                identity: Identity::from_pem(read(certificate)?, read(key)?),
                own_certificate: None,
            });
        }
        let mut names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
        names.extend(host_name());
        let required: Vec<String> = access
            .tls_name
            .iter()
            .cloned()
            .chain((!address.ip().is_unspecified()).then(|| address.ip().to_string()))
            .collect();
        let own = engine.certificate(names, &required)?;
        Ok(Self {
            identity: Identity::from_pem(read(&own.certificate)?, read(&own.key)?),
            own_certificate: Some(own.certificate),
        })
    }
}

fn host_name() -> Option<String> {
    gethostname::gethostname().into_string().ok().filter(|name| name.is_ascii() && !name.is_empty())
}

/// Says that the daemon is ready, and how to reach it.
fn announce(
    engine: &Engine,
    address: SocketAddr,
    tls: Option<&Tls>,
    access: &Access,
) -> Result<()> {
    let (grpc, web) = if tls.is_some() { ("grpc+tls", "https") } else { ("grpc", "http") };
    let reachable = match access.tls_name.first().cloned().or_else(host_name) {
        Some(name) if address.ip().is_unspecified() => format!("{name}:{}", address.port()),
        _ => address.to_string(),
    };
    let mut lines = vec![format!("listening on {grpc}://{address}")];
    if engine.needs_tokens() {
        lines.push(format!("export TABLEDOCK_SERVER={grpc}://{reachable}"));
        lines.extend(
            tls.and_then(|tls| tls.own_certificate.as_ref())
                .map(|path| format!("export TABLEDOCK_CA_CERT={}", shell_word(path))),
        );
        lines.extend(
            engine
                .first_admin_token(access.new_admin_token)?
                .map(|token| format!("export TABLEDOCK_TOKEN={token}")),
        );
    }
    io::stdout().write_all((lines.join("\n") + "\n").as_bytes())?;
    tracing::info!("the console is at {web}://{reachable}/");
    Ok(())
}

fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), Into::into)
}
