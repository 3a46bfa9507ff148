//! Why a server gave no result, in words for the user or for the model.

use std::time::Duration;

use dizgin_core::bounds::TOOL_OUTPUT_BYTES;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::local::Local;
use crate::{ToolError, http};

const LONGEST_ERROR_PAGE: usize = 1000;

/// Each holds a clause whose subject is the server.
pub(super) enum Failure {
    /// The request did nothing, or the server has said what went wrong with it.
    Refused(String),
    /// The server may want the other handshake.
    Handshake(String),
    /// The connection is gone.
    Ended(String),
    /// No usable answer came.
    Unanswered(String),
}

impl Failure {
    pub(super) fn slow(timeout: Duration) -> Self {
        Self::Unanswered(format!(
            "it did not list its tools within {} s. Check that it speaks MCP, or raise `timeout_seconds`",
            timeout.as_secs()
        ))
    }

    fn closed() -> Self {
        Self::Ended("it closed the connection".into())
    }

    fn too_large() -> Self {
        Self::Unanswered(format!("its answer was over {} MiB", TOOL_OUTPUT_BYTES >> 20))
    }

    /// Adds how the program ended and what it last printed, which usually name the cause.
    pub(super) async fn explained_by(self, local: Option<&Local>) -> Self {
        match (self, local) {
            (Self::Ended(what), Some(local)) => {
                Self::Ended(local.ending().await.unwrap_or(what) + &local.last_words())
            }
            (Self::Unanswered(what), Some(local)) => Self::Unanswered(what + &local.last_words()),
            (failure, _) => failure,
        }
    }

    pub(super) fn for_user(self) -> String {
        let (Self::Refused(what)
        | Self::Handshake(what)
        | Self::Ended(what)
        | Self::Unanswered(what)) = self;
        what
    }

    /// `was_open` tells whether the connection still stood when the call began.
    pub(super) fn for_model(self, was_open: bool) -> ToolError {
        match self {
            Self::Refused(what) => format!("The MCP server failed the call: {what}").into(),
            gone if !was_open => format!(
                "Nothing was sent, and this MCP server's tools cannot be used any more: {}",
                gone.for_user()
            )
            .into(),
            lost => ToolError::effect_unknown(format_args!(
                "The MCP server gave no result: {}",
                lost.for_user()
            )),
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Refused(format!("it answered {error}")),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            error => Self::Unanswered(format!("its answer cannot be used ({error})")),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            ClientInitializeError::ResponseTooLarge { .. } => Self::too_large(),
            ClientInitializeError::TransportError { error, .. } => match error.into() {
                Self::Unanswered(what) => Self::Handshake(format!(
                    "{what}. Check that the URL is a Streamable HTTP endpoint, often /mcp, and check `headers`"
                )),
                failure => failure,
            },
            error => Self::Handshake(format!("the handshake failed ({error})")),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        // Any other transport is a pipe, and a pipe fails only by closing.
        let Ok(error) = error.error.downcast::<StreamableHttpError<reqwest::Error>>() else {
            return Self::closed();
        };
        match *error {
            StreamableHttpError::Client(error) if error.is_connect() => Self::Refused(format!(
                "it cannot be reached ({}). Check the URL, and that it is running",
                http::describe(error)
            )),
            StreamableHttpError::Client(error) => {
                Self::Unanswered(format!("the connection broke ({})", http::describe(error)))
            }
            StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
                Self::Refused("it denied access. Put a valid token in `headers`".into())
            }
            StreamableHttpError::ResponseBodyTooLarge { .. } => Self::too_large(),
            error => Self::Unanswered(first_words(error.to_string())),
        }
    }
}

/// An error can hold a whole web page. It is cut between words, since part of a secret would no
/// longer be recognised.
fn first_words(mut text: String) -> String {
    if text.len() > LONGEST_ERROR_PAGE {
        let start = &text[..text.floor_char_boundary(LONGEST_ERROR_PAGE)];
        text.replace_range(start.rfind(char::is_whitespace).unwrap_or(0).., " …");
    }
    text
}
