//! Anthropic's Messages API: what it refuses, and how it answers.

mod block;
mod history;
mod media;
mod message;
mod options;
mod request;
mod strict;
mod thinking;
mod tools;

pub(crate) use history::ServerCall;
pub(crate) use message::Message;
pub(crate) use thinking::Binding;

use crate::Refusal;
use crate::prompt::Meter;

/// Judges the body of a request to `/v1/messages` as the API would.
///
/// A model that is not in the catalog has the most lenient traits. Only thinking that a
/// [`Mock`](crate::Mock) signed can be verified; any other signature is taken on trust.
///
/// ```
/// let body = br#"{"model": "claude-opus-5-5", "max_tokens": 100, "messages": [
///     {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}]}"#;
/// let refusal = dizgin_mock::check(body).unwrap_err();
/// assert!(refusal.to_string().starts_with("messages.0.content.0: unexpected `tool_use_id`"));
/// ```
pub fn check(body: &[u8]) -> Result<(), Refusal> {
    let reader = Reader {
        meter: Meter::default(),
        version: Version::Current,
        only_counts: false,
        is_own_field: &|_| false,
    };
    reader.read(body).map(drop)
}

/// The `anthropic-version` of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Of2023,
    Current,
}

/// Checks and measures requests.
pub(crate) struct Reader<'r> {
    pub(crate) meter: Meter,
    pub(crate) version: Version,
    /// The request is for `count_tokens`.
    pub(crate) only_counts: bool,
    /// Whether the model itself has sent a block with this field.
    pub(crate) is_own_field: &'r dyn Fn(&str) -> bool,
}
