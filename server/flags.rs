//! The daemon's flags. Each has an environment variable.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::{Parser, ValueEnum, builder::BoolishValueParser};
use humantime::parse_duration;
use tabledock::protocol::DEFAULT_ADDRESS;

/// The daemon that ETL workers save their Arrow rows into
#[derive(Parser)]
#[command(name = "tabledock-server", version, max_term_width = 100)]
pub struct Flags {
    /// Where everything is stored
    #[arg(
        long,
        env = "TABLEDOCK_DATA_DIR",
        value_name = "DIR",
        default_value = "./tabledock-data"
    )]
    pub data_dir: PathBuf,
    /// The address to serve on; port 0 picks a free one. Beyond loopback, it uses TLS and tokens
    #[arg(long, env = "TABLEDOCK_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// Memory for rows; what doesn't fit is read from disk, or spilled to it
    #[arg(long, env = "TABLEDOCK_MEMORY", value_name = "SIZE", default_value = "1GiB")]
    pub memory: ByteSize,
    /// How logs are written to standard error; TABLEDOCK_LOG filters them
    #[arg(long, env = "TABLEDOCK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[command(flatten, next_help_heading = "Access")]
    pub access: Access,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: Limits,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Access {
    /// Use TLS and tokens on loopback too
    #[arg(long, env = "TABLEDOCK_SECURE", value_parser = BoolishValueParser::new())]
    pub secure: bool,
    /// Your own certificate chain, in PEM
    #[arg(long, env = "TABLEDOCK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "TABLEDOCK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Another name or address that the daemon's own certificate must be valid for
    #[arg(
        long,
        env = "TABLEDOCK_TLS_NAME",
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "tls_cert"
    )]
    pub tls_name: Vec<String>,
    /// A proxy ends TLS: use tokens, but no TLS
    #[arg(long, env = "TABLEDOCK_BEHIND_PROXY", value_parser = BoolishValueParser::new(), conflicts_with_all = ["tls_cert", "tls_name"])]
    pub behind_proxy: bool,
    /// Make and print another admin token, for when the first is lost
    #[arg(long, env = "TABLEDOCK_NEW_ADMIN_TOKEN", value_parser = BoolishValueParser::new())]
    pub new_admin_token: bool,
}

#[derive(clap::Args)]
pub struct Limits {
    /// How long events and changes are kept
    #[arg(long, env = "TABLEDOCK_RETENTION", value_name = "TIME", default_value = "7d", value_parser = parse_duration)]
    pub retention: Duration,
    /// The size past which one table's journal forgets its oldest events and changes
    #[arg(long, env = "TABLEDOCK_JOURNAL_SIZE", value_name = "SIZE", default_value = "4GiB")]
    pub journal_size: ByteSize,
    /// How long a table is idle before its data files are brought up to date
    #[arg(long, env = "TABLEDOCK_APPLY_DELAY", value_name = "TIME", default_value = "1s", value_parser = parse_duration)]
    pub apply_delay: Duration,
    /// How long one request's SQL may run
    #[arg(long, env = "TABLEDOCK_SQL_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
    pub sql_timeout: Duration,
    /// The largest incoming message, also once it is decompressed
    #[arg(long, env = "TABLEDOCK_MAX_MESSAGE", value_name = "SIZE", default_value = "1GiB")]
    pub max_message: ByteSize,
    /// How many calls may be open at once
    #[arg(long, env = "TABLEDOCK_MAX_STREAMS", value_name = "N", default_value = "4096", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub max_streams: u32,
    /// How long an upload with uncommitted rows, or a read, may make no progress
    #[arg(long, env = "TABLEDOCK_IDLE_TIMEOUT", value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    pub idle_timeout: Duration,
}
