//! The one table between errors and gRPC statuses.

use tonic::{Code, Status};

use crate::{Error, ErrorKind, hint};

const CODES: [(ErrorKind, Code); 12] = [
    (ErrorKind::Invalid, Code::InvalidArgument),
    (ErrorKind::NotFound, Code::NotFound),
    (ErrorKind::AlreadyExists, Code::AlreadyExists),
    (ErrorKind::Mismatch, Code::FailedPrecondition),
    (ErrorKind::Conflict, Code::Aborted),
    (ErrorKind::OutOfRange, Code::OutOfRange),
    (ErrorKind::Exhausted, Code::ResourceExhausted),
    (ErrorKind::DiskFull, Code::ResourceExhausted),
    (ErrorKind::Unauthenticated, Code::Unauthenticated),
    (ErrorKind::Denied, Code::PermissionDenied),
    (ErrorKind::Unavailable, Code::Unavailable),
    (ErrorKind::Internal, Code::Internal),
];

/// A message travels in a header, where each byte may take three, and clients drop headers
/// past 8 KiB.
const MAX_MESSAGE_BYTES: usize = 1700;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = CODES.iter().find(|(kind, _)| *kind == error.kind).map(|(_, code)| *code);
        Self::new(code.unwrap_or(Code::Internal), hint::shorten(&error.message, MAX_MESSAGE_BYTES))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // Only a status made by our own transport has a source: the daemon's arrive as text.
        let broken = std::error::Error::source(&status).is_some();
        match CODES.iter().find(|(_, code)| *code == status.code()) {
            Some((kind, _)) if !broken => Self::new(*kind, status.message()),
            None if status.code() == Code::Unimplemented => {
                crate::error!(Invalid, "the server doesn't know this call: {}", status.message())
            }
            _ => crate::error!(Unavailable, "the connection broke: {}", status.message()),
        }
    }
}
