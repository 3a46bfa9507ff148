//! OpenAI's Chat Completions API, and the servers that imitate it.

mod completion;
mod request;

pub(crate) use completion::Completion;
pub(crate) use request::read;

/// A way in which a compatible server departs from OpenAI's own Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// `finish_reason` is `stop` even when there are calls.
    StopBesideCalls,
    /// Streamed calls have no `index`.
    NoIndex,
    /// Every streamed call has the `index` 0.
    IndexAlwaysZero,
    /// Calls have no `id`.
    NoIds,
    /// No usage is reported.
    NoUsage,
    /// `arguments` is an object, not a string of JSON.
    ObjectArguments,
    /// Each call is streamed in one chunk.
    WholeCalls,
}
