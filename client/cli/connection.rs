//! How to reach the daemon, and how long to wait for one that is away.

use std::{iter, path::PathBuf, time::Duration};

use clap::Args;
use tabledock::{Client, Credentials, ErrorKind, error, protocol::DEFAULT_ADDRESS};

const SERVER_VARIABLE: &str = "TABLEDOCK_SERVER";
const TOKEN_VARIABLE: &str = "TABLEDOCK_TOKEN";
const CERTIFICATE_VARIABLE: &str = "TABLEDOCK_CA_CERT";

#[derive(Args)]
pub struct Connection {
    /// The daemon's address
    #[arg(long, global = true, env = SERVER_VARIABLE, value_name = "URL")]
    #[arg(default_value_t = format!("grpc://{DEFAULT_ADDRESS}"), help_heading = "Global options")]
    server: String,
    /// Its token, if it needs one; the variable keeps it out of the list of processes
    #[arg(long, global = true, env = TOKEN_VARIABLE, hide_env_values = true, help_heading = "Global options")]
    token: Option<String>,
    /// The certificate to trust, such as the daemon's own tls/cert.pem
    #[arg(long, global = true, env = CERTIFICATE_VARIABLE, value_name = "FILE", help_heading = "Global options")]
    ca_cert: Option<PathBuf>,
}

impl Connection {
    pub async fn connect(&self) -> tabledock::Result<Client> {
        let mut credentials = Credentials { token: self.token.clone(), ca_certificate: None };
        if let Some(path) = &self.ca_cert {
            let unreadable =
                |cause| error!(Invalid, "can't read the certificate {}: {cause}", path.display());
            credentials.ca_certificate = Some(tokio::fs::read(path).await.map_err(unreadable)?);
        }
        Client::connect_with(&self.server, &credentials).await.map_err(|mut error| {
            if error.kind == ErrorKind::Unavailable {
                error.message +=
                    "\nStart one with `tabledock-server`, or name another with --server.";
            }
            error
        })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The variables that lead a child's `tabledock` to the same daemon.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let certificate = self.ca_cert.as_ref().and_then(|path| std::path::absolute(path).ok());
        let certificate =
            certificate.map(|path| (CERTIFICATE_VARIABLE, path.to_string_lossy().into_owned()));
        let token = self.token.clone().map(|token| (TOKEN_VARIABLE, token));
        [(SERVER_VARIABLE, self.server.clone())]
            .into_iter()
            .chain(token)
            .chain(certificate)
            .collect()
    }
}

/// Endless pauses between tries, which double up to `longest`.
pub fn back_off(longest: Duration) -> impl Iterator<Item = Duration> {
    iter::successors(Some(Duration::from_millis(250)), move |pause| Some(longest.min(*pause * 2)))
}
