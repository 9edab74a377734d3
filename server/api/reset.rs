//! tonic reports a client's cancel, or its expired deadline, as a clean end of the request stream,
//! and a save with `commit_on_close` would commit half its rows. This keeps it an error.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::Frame;
use tonic::{Status, body::Body};

pub fn expose(request: http::Request<Body>) -> http::Request<Body> {
    request.map(|body| Body::new(Watched(body)))
}

struct Watched(Body);

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Pin::new(&mut self.0)
            .poll_frame(context)
            .map_err(|cause| Status::unavailable(format!("the stream broke: {}", cause.message())))
    }
}
