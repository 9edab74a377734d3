//! How the console answers: JSON, lines of JSON, errors, and the headers on all of them.

use std::convert::Infallible;

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt};
use serde::Serialize;
use serde_json::json;
use tabledock::{Error, ErrorKind, Result, protocol::to_json};

/// The page may load its own files and call its own daemon. Trusted types make the browser refuse
/// to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const GUARDS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub type Reply = Result<Response, Refusal>;

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (status(&self.0), json_text(error_text(&self.0))).into_response()
    }
}

fn status(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::AlreadyExists | ErrorKind::Mismatch => StatusCode::CONFLICT,
        ErrorKind::OutOfRange => StatusCode::GONE,
        ErrorKind::Conflict => StatusCode::PRECONDITION_FAILED,
        ErrorKind::Exhausted => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn error_text(error: &Error) -> String {
    json!({"error": error.message, "status": status(error).as_u16()}).to_string()
}

pub fn json(value: &impl Serialize) -> Reply {
    Ok(json_text(to_json(value)?))
}

pub fn json_text(text: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}

/// One JSON value a line. The status has left by the time of an error, so that is a line too.
pub fn lines<T: Serialize + 'static>(
    values: impl Stream<Item = Result<T>> + Send + 'static,
) -> Reply {
    let lines = values.map(|value| {
        let line = value.and_then(|value| to_json(&value));
        Ok::<_, Infallible>(line.unwrap_or_else(|error| error_text(&error)) + "\n")
    });
    let headers = [
        (header::CONTENT_TYPE, "application/x-ndjson"),
        // Asks nginx to pass each line on at once.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, Body::from_stream(lines)).into_response())
}

pub async fn guarded(mut response: Response) -> Response {
    for (name, value) in GUARDS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
