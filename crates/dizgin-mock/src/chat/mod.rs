//! OpenAI's Chat Completions API, and the servers that imitate it.

mod completion;
mod media;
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
    /// Thinking is billed, and is in `total_tokens`, but is not in `completion_tokens`, as with
    /// Gemini and xAI. `max_tokens` bounds only the text and the calls. The thinking is whatever
    /// the step's output has beyond those, so `output_tokens` can state it.
    ThinkingOutsideCompletion,
    /// A stream's usage is only under `x_groq.usage`, in its last chunk, asked for or not.
    UsageUnderXGroq,
    /// Writes to the cache are reported as `prompt_tokens_details.cache_write_tokens`, and billed
    /// at the price of a cache write.
    CacheWrites,
}
