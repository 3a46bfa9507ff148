//! What can go wrong between dizgin and a Temporal service.

use dizgin::ErrorKind;
use dizgin_core::{DecodeError, InvalidResume, OutOfOrder, RunId};
use temporalio_client::tonic::{Code, Status};
use temporalio_common::envconfig::ConfigError;

/// Callers see it as a [`dizgin::Error`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "Temporal's settings are wrong: {0}. Check HOST:PORT, the TEMPORAL_ variables and temporal.toml"
    )]
    Settings(String),
    #[error(
        "cannot reach a Temporal server at {address}: {cause}. Check the address and TLS, or start one with `temporal server start-dev`"
    )]
    Unreachable { address: String, cause: String },
    #[error("Temporal gave an error: {}", .0.message())]
    Server(#[from] Status),
    #[error("a part of the run is gone from Temporal: the workflow {0} was deleted or closed")]
    Missing(String),
    #[error("what Temporal holds of the run cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
    #[error("a part of the run cannot be encoded: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error("what Temporal holds of the run cannot be followed: {0}")]
    OutOfOrder(#[from] OutOfOrder),
    #[error("Temporal gave an error: {0}")]
    Sdk(String),
    #[error(
        "no worker for the agent `{0}` has answered, so nothing was done. Start one with `dizgin worker AGENT.toml --temporal HOST:PORT`"
    )]
    NoWorker(String),
    #[error("the run {0} is going on, or has gone on since. Wait until it stops, then try again")]
    Busy(RunId),
    #[error("the run {0} has not stopped yet. The cancel is stored, and its next worker obeys it")]
    CancelWaits(RunId),
    #[error("{1}. The run {0} goes on without this process. To wait for it again, resume it")]
    OutOfTouch(RunId, Box<Self>),
    #[error("the workflow of the run {0} was ended from outside dizgin. Start a new run")]
    Terminated(RunId),
    #[error(transparent)]
    NotBegun(dizgin::Error),
    #[error(transparent)]
    Dizgin(#[from] dizgin::Error),
}

impl Error {
    pub(crate) fn unreachable(address: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Unreachable { address: address.into(), cause: root_cause(error) }
    }

    pub(crate) fn sdk(error: impl std::error::Error + 'static) -> Self {
        Self::Sdk(root_cause(&error))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Server(status) if status.code() == Code::NotFound)
    }

    /// Whether the server is restarting or overloaded, so that the same call may work later.
    pub(crate) fn is_passing(&self) -> bool {
        use Code::{Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable, Unknown};
        matches!(self, Self::Server(status) if matches!(
            status.code(),
            Cancelled | DeadlineExceeded | ResourceExhausted | Unavailable | Unknown
        ))
    }
}

impl From<InvalidResume> for Error {
    fn from(error: InvalidResume) -> Self {
        Self::Dizgin(error.into())
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Settings(error.to_string())
    }
}

impl From<Error> for dizgin::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Dizgin(error) | Error::NotBegun(error) => error,
            Error::Settings(_) => Self::invalid(error),
            Error::Busy(_) => Self::new(ErrorKind::Busy, error),
            Error::Unreadable(_) => Self::new(ErrorKind::Unreadable, error),
            _ => Self::new(ErrorKind::Store, error),
        }
    }
}

/// The SDK's outer errors say only which call failed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.downcast_ref::<Status>().map_or_else(|| root.to_string(), |status| status.message().into())
}
