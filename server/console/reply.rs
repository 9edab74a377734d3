//! How the console answers: JSON, lines of JSON, errors, and the headers on all of them.

use std::convert::Infallible;

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt};
use serde::Serialize;
use tabledock::{Error, Result, protocol::to_json};

use crate::api::gate;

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
        gate::refusal(&self.0)
    }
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
        Ok::<_, Infallible>(
            line.unwrap_or_else(|error| gate::refusal_body(&error).to_string()) + "\n",
        )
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
