//! One error type for the client and the daemon. Its kind tells the caller what to do.

use std::{fmt::Display, io};

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad request or bad rows. Mend them.
    Invalid,
    NotFound,
    AlreadyExists,
    /// The request doesn't fit the table as it is. Change one of them.
    Mismatch,
    /// `if_version` doesn't hold. Read again, then retry.
    Conflict,
    /// A cursor or version that is no longer, or not yet, kept. Read the table again.
    OutOfRange,
    /// A stated limit, or the daemon's disk is full.
    Exhausted,
    /// This program's own disk is full.
    DiskFull,
    /// The token is missing, unknown or revoked.
    Unauthenticated,
    /// The token doesn't allow it.
    Denied,
    /// The daemon can't be reached, or the call broke. Retry under an idempotency key.
    Unavailable,
    /// A fault of the disk or of Tabledock.
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Says where it happened: `place: message`.
    pub fn within(self, place: impl Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {}", self.message))
    }
}

/// Builds an [`Error`]: `error!(NotFound, "no table {name}")`.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`]: `bail!(NotFound, "no table {name}")`.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+).into())
    };
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                error!(DiskFull, "the disk is full: {error}")
            }
            _ => Self::new(ErrorKind::Internal, error),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => cause.into(),
            other => Self::new(ErrorKind::Internal, other),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorKind::Internal, error)
    }
}

#[cfg(any(feature = "files", feature = "server"))]
impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        match error {
            parquet::errors::ParquetError::External(cause) => match cause.downcast::<io::Error>() {
                Ok(cause) => (*cause).into(),
                Err(cause) => Self::new(ErrorKind::Internal, cause),
            },
            other => Self::new(ErrorKind::Internal, other),
        }
    }
}

#[cfg(feature = "server")]
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE};
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE) => error!(DiskFull, "the disk is full"),
            _ => error!(Internal, "SQLite: {error}"),
        }
    }
}
