//! The connection beneath a client: its address, TLS and token.

use std::{error::Error, time::Duration};

use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{self, Certificate, ClientTlsConfig, Endpoint},
};

use crate::{Result, bail, error, wire};

pub type Channel = InterceptedService<transport::Channel, Bearer>;

/// What a daemon that isn't on loopback needs.
#[derive(Clone, Default)]
pub struct Credentials {
    pub token: Option<String>,
    /// The certificate to trust, in PEM. Without it, the system's authorities are trusted.
    pub ca_certificate: Option<Vec<u8>>,
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

pub async fn connect(url: &str, credentials: &Credentials) -> Result<Channel> {
    let (scheme, address) = match url.split_once("://") {
        None => ("http", url),
        Some(("grpc" | "grpc+tcp" | "http", address)) => ("http", address),
        Some(("grpc+tls" | "https", address)) => ("https", address),
        Some(_) => {
            bail!(Invalid, "the server's address {url:?} must begin with grpc:// or grpc+tls://")
        }
    };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
        .map_err(|_| error!(Invalid, "{url:?} is not an address like grpc://127.0.0.1:8815"))?
        .connect_timeout(Duration::from_secs(10))
        .http2_keep_alive_interval(Duration::from_secs(30))
        .initial_stream_window_size(wire::WINDOW_BYTES)
        .initial_connection_window_size(16 * wire::WINDOW_BYTES)
        .max_frame_size(wire::FRAME_BYTES);
    if scheme == "https" {
        let trust = match &credentials.ca_certificate {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        endpoint = endpoint
            .tls_config(trust)
            .map_err(|cause| error!(Invalid, "can't set up TLS: {}", root_cause(&cause)))?;
    }
    let header = credentials
        .token
        .as_ref()
        .map(|token| format!("Bearer {}", token.trim()).parse::<AsciiMetadataValue>());
    let mut header = header
        .transpose()
        .map_err(|_| error!(Invalid, "the token has characters that no token has"))?;
    header.iter_mut().for_each(|header| header.set_sensitive(true));
    let channel = endpoint.connect().await.map_err(|cause| match root_cause(&cause) {
        why if why.contains("certificate") => error!(
            Unauthenticated,
            "the daemon at {url} isn't trusted ({why}): give its cert.pem as the CA certificate"
        ),
        why => error!(Unavailable, "no daemon answers at {url}: {why}"),
    })?;
    Ok(InterceptedService::new(channel, Bearer(header)))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
