//! What every request passes before its body is read: who sent it, from where, and whether there is
//! room for it.

use std::{
    net::IpAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use base64::Engine as _;
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Version, header, uri::Authority};
use http_body::Frame;
use tabledock::{Error, ErrorKind, Result, bail, error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;
use tower::ServiceExt;

use crate::engine::Engine;

pub struct Gate {
    pub engine: Arc<Engine>,
    pub grpc: Router,
    pub web: Router,
    pub streams: Arc<Semaphore>,
    pub max_streams: usize,
}

pub async fn pass(State(gate): State<Arc<Gate>>, mut request: Request) -> Response {
    // No page can send such a request to another site, so gRPC needs no check of its origin.
    let is_grpc = request.version() == Version::HTTP_2
        && text(request.headers(), header::CONTENT_TYPE)
            .is_some_and(|kind| kind.starts_with("application/grpc"))
        && !request.headers().contains_key(header::ORIGIN);
    let permit = match gate.admit(&mut request, is_grpc) {
        Ok(permit) => permit,
        Err(error) if is_grpc => return Status::from(error).into_http::<Body>(),
        Err(error) => return refusal(&error),
    };
    let Ok(response) = match is_grpc {
        true => gate.grpc.clone().oneshot(request.map(|body| Body::new(ResetIsError(body)))).await,
        false => gate.web.clone().oneshot(request).await,
    };
    // tonic calls a request that is too large OUT_OF_RANGE, which tells our clients to read again.
    if let Some(status) = Status::from_header_map(response.headers())
        .filter(|status| status.message().starts_with("Error, decoded message length"))
    {
        return Status::resource_exhausted(status.message()).into_http::<Body>();
    }
    response.map(|body| Body::new(Counted { body, _permit: permit }))
}

impl Gate {
    fn admit(&self, request: &mut Request, is_grpc: bool) -> Result<Option<OwnedSemaphorePermit>> {
        let path = request.uri().path();
        if is_grpc && path == "/grpc.health.v1.Health/Check" {
            return Ok(None);
        }
        if !is_grpc {
            check_site(request, self.engine.needs_tokens())?;
        }
        if if is_grpc {
            !path.starts_with("/grpc.health.")
        } else {
            path.starts_with("/api/") || path == "/metrics"
        } {
            let caller = self.engine.authenticate(secret(request.headers()).as_deref())?;
            request.extensions_mut().insert(caller);
        }
        let full = |_| {
            error!(
                Exhausted,
                "the daemon has {} open calls, which is its limit: try again, or raise --max-streams",
                self.max_streams
            )
        };
        self.streams.clone().try_acquire_owned().map(Some).map_err(full)
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A bearer token, or the password of Flight's basic handshake.
pub fn secret(headers: &HeaderMap) -> Option<String> {
    let (scheme, credentials) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.trim().to_owned());
    }
    // ADBC leaves the padding out.
    let pair = base64::prelude::BASE64_STANDARD_NO_PAD
        .decode(credentials.trim().trim_end_matches('='))
        .ok()?;
    Some(String::from_utf8(pair).ok()?.rsplit_once(':')?.1.to_owned())
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))
}

/// Keeps other sites from using a visitor's browser. Without tokens, that includes a site that
/// points its own name at 127.0.0.1.
fn check_site(request: &Request, has_tokens: bool) -> Result<()> {
    let host = text(request.headers(), header::HOST)
        .or(request.uri().authority().map(Authority::as_str))
        .unwrap_or_default();
    let is_loopback = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    });
    if !has_tokens && !is_loopback {
        bail!(
            Denied,
            "without tokens the daemon answers only to localhost, and this request is for {host:?}"
        );
    }
    let origin =
        request.headers().get(header::ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
    if origin.is_some_and(|origin| {
        origin.split_once("://").is_none_or(|(_, site)| !site.eq_ignore_ascii_case(host))
    }) {
        bail!(Denied, "the daemon doesn't answer requests from another site");
    }
    Ok(())
}

/// An error as an HTTP response.
pub fn refusal(error: &Error) -> Response {
    (http_status(error), Json(refusal_body(error))).into_response()
}

pub fn refusal_body(error: &Error) -> serde_json::Value {
    serde_json::json!({"error": error.message, "status": http_status(error).as_u16()})
}

fn http_status(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::AlreadyExists | ErrorKind::Mismatch => StatusCode::CONFLICT,
        ErrorKind::Conflict => StatusCode::PRECONDITION_FAILED,
        ErrorKind::OutOfRange => StatusCode::GONE,
        ErrorKind::Exhausted => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// tonic reports a client's cancel, or its expired deadline, as a clean end of the request stream,
/// and a save with `commit_on_close` would commit half its rows. This keeps it an error.
struct ResetIsError(Body);

impl http_body::Body for ResetIsError {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Pin::new(&mut self.0)
            .poll_frame(context)
            .map_err(|_| Status::unavailable("the stream broke"))
    }
}

/// A call counts as open until its response has been sent.
struct Counted {
    body: Body,
    _permit: Option<OwnedSemaphorePermit>,
}

impl http_body::Body for Counted {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> http_body::SizeHint {
        self.body.size_hint()
    }
}
