//! Faults of the machinery. A run that stops short is an outcome, not an error.

use std::fmt;

use dizgin_core::InvalidResume;

/// What kind of thing went wrong, for callers that branch on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The agent, a tool, a file or an argument is wrong. Nothing was sent.
    Invalid,
    /// No such run or waiting call exists.
    NotFound,
    /// Another driver has the run.
    Busy,
    /// The journal could not be read or written.
    Store,
    /// One run's records are damaged, or were written by a newer release. Other runs are not affected.
    Unreadable,
}

/// A fault in the configuration or the store. Its text names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// A result whose error is dizgin's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error, said to have happened in `place`.
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {self}"))
    }
}

impl From<InvalidResume> for Error {
    fn from(error: InvalidResume) -> Self {
        let is_missing = matches!(error, InvalidResume::NotWaiting { .. });
        Self::new(if is_missing { ErrorKind::NotFound } else { ErrorKind::Invalid }, error)
    }
}
