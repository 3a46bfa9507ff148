//! Why a call failed, and whether it may have taken effect all the same.

use std::any::Any;
use std::error::Error;
use std::{fmt, io};

/// How the errors of common crates word a time-out or a broken connection.
const DOUBTFUL_WORDS: [&str; 10] = [
    "timed out",
    "timeout",
    "deadline has elapsed",
    "deadline exceeded",
    "connection reset",
    "connection aborted",
    "connection closed",
    "broken pipe",
    "error sending request",
    "response body",
];

/// Why a call failed. The model reads it, so say what was wrong and what to try. Anything that can
/// be displayed converts into it, so `?` works in a tool.
///
/// An error that is a time-out or a broken connection converts into an
/// [unknown effect](ToolError::effect_unknown). A string never does.
///
/// ```
/// use dizgin::ToolError;
/// use std::io::{Error, ErrorKind};
///
/// assert!(ToolError::from(Error::new(ErrorKind::TimedOut, "no answer")).effect_unknown);
/// assert!(!ToolError::from(Error::from(ErrorKind::ConnectionRefused)).effect_unknown);
/// assert!(!ToolError::from("The reservation has timed out.").effect_unknown);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError {
    /// What the model is told.
    pub message: String,
    /// Whether the call may have had its effect all the same.
    pub effect_unknown: bool,
    /// The machine kept the call from starting, so the run stops and the call keeps its yes.
    pub(crate) cannot_start: bool,
}

impl ToolError {
    /// A failure after which nobody knows whether the call took effect, such as a 502 from a
    /// gateway. If the model makes the same write again, it keeps its key and asks a person.
    pub fn effect_unknown(message: impl fmt::Display) -> Self {
        Self::new(message.to_string(), true)
    }

    pub(crate) fn new(message: String, effect_unknown: bool) -> Self {
        Self { message, effect_unknown, cannot_start: false }
    }
}

impl<E: fmt::Display + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        let (message, any) = (format!("{error:#}"), &error as &dyn Any);
        let is_in_doubt = !any.is::<String>()
            && !any.is::<&str>()
            && as_error(any).and_then(doubt_by_type).unwrap_or_else(|| doubt_by_words(&message));
        Self::new(message, is_in_doubt)
    }
}

/// Only a value of a known type can be asked for its causes.
fn as_error(any: &dyn Any) -> Option<&(dyn Error + 'static)> {
    None.or_else(|| Some(any.downcast_ref::<io::Error>()? as &dyn Error))
        .or_else(|| Some(any.downcast_ref::<reqwest::Error>()?))
        .or_else(|| Some(&**any.downcast_ref::<Box<dyn Error>>()?))
        .or_else(|| Some(&**any.downcast_ref::<Box<dyn Error + Send + Sync>>()?))
}

/// Whether an error leaves its call in doubt, if it or one of its causes says.
fn doubt_by_type(error: &(dyn Error + 'static)) -> Option<bool> {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    std::iter::successors(Some(error), |&error| error.source()).find_map(|error| {
        if let Some(error) = error.downcast_ref::<reqwest::Error>() {
            let is_gateway = error.status().is_some_and(|it| matches!(it.as_u16(), 502 | 504));
            let was_sent = error.is_timeout() || error.is_request() || error.is_body();
            return Some(!error.is_connect() && (was_sent || error.is_decode() || is_gateway));
        }
        let kind = error.downcast_ref::<io::Error>()?.kind();
        [TimedOut, ConnectionReset, ConnectionAborted, BrokenPipe, UnexpectedEof]
            .contains(&kind)
            .then_some(true)
    })
}

fn doubt_by_words(message: &str) -> bool {
    let message = message.to_lowercase();
    DOUBTFUL_WORDS.iter().any(|words| message.contains(words))
}
