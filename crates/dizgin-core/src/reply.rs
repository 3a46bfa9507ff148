//! How a request ends: with a whole reply, or with a failure.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Raw, Usage, Usd, is_default};

/// A model's whole reply: a view that is the same for every provider, and the provider's own content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// Its text blocks, joined.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The calls that it asks for, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Why it ended.
    pub stop: StopReason,
    /// What it used, if the provider said.
    pub usage: Option<Usage>,
    /// What else the provider said that bears on the bill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub billing: Billing,
    /// The provider has begun a call of its own and not yet finished it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_call_open: bool,
    /// The content as it came, unknown blocks and fields included.
    pub raw: Raw,
}

/// What a provider reports about a reply's cost, besides its [`Usage`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    /// The model calls that the provider made for this request, if it lists them. They are billed
    /// in place of the usage.
    #[serde(skip_serializing_if = "is_default")]
    pub iterations: Vec<Iteration>,
    /// The part of the cache writes that is kept for an hour, at a higher price.
    #[serde(skip_serializing_if = "is_default")]
    pub hour_cache_write: u64,
    /// The part of the output that the provider counts apart, and that `max_tokens` may not bound.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden_output: u64,
    /// The request was served in a region that costs a tenth more.
    #[serde(skip_serializing_if = "is_default")]
    pub is_regional: bool,
    /// The request was served on a fast or priority tier, which costs up to twice as much.
    #[serde(skip_serializing_if = "is_default")]
    pub is_priority: bool,
    /// The cost that the server states.
    #[serde(skip_serializing_if = "is_default")]
    pub stated: Option<Usd>,
}

/// One model call inside a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Iteration {
    /// Its model, if that is not the request's.
    pub model: Option<String>,
    /// What it used.
    pub usage: Usage,
}

/// A call as the model made it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The provider's id, which may be empty or repeated.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// The input, or null if it could not be read.
    pub input: Value,
    /// The text of an input that could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: Option<String>,
    /// The provider's toolset that the tool belongs to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub toolset: Option<String>,
}

/// Why a reply ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The model wants its calls run.
    ToolUse,
    /// The model has finished.
    EndTurn,
    /// The provider paused its own tools, and wants the turn sent back.
    PauseTurn,
    /// The provider could not hold the model to a strict schema.
    SchemaEnforcementFailed,
    /// The context window is full.
    ContextWindowExceeded,
    /// The reply reached `max_tokens`.
    MaxTokens,
    /// The model or a filter refused, with this explanation.
    Refusal(String),
    /// A reason that this version does not know.
    Other(String),
}

/// A request that gave no whole reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What to do about it.
    pub kind: FailureKind,
    /// What happened.
    pub message: String,
    /// What the provider may have billed.
    pub billed: Billed,
}

/// What a [`Failure`] calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The same request may work if it is tried again, after the wait that the server named, if any.
    Transient(Option<Duration>),
    /// The server is down or overloaded, and did no work.
    Unavailable(Option<Duration>),
    /// Too much is being sent.
    RateLimited(Option<Duration>),
    /// No connection could be made, and this process has had no answer from the server yet.
    Unreachable,
    /// The account has no money left.
    Billing,
    /// The request has more bytes than the server takes.
    TooLarge,
    /// The server refuses a picture or a PDF.
    BadMedia,
    /// The server refuses something in the request, and does not say that it is media.
    BadRequest,
    /// The prompt does not fit the window.
    TooLong,
    /// The provider no longer accepts the history's thinking blocks.
    StaleThinking,
    /// The driver gave the request up, on a cancel or at the time limit.
    Abandoned,
    /// Asking again would not help.
    Permanent,
}

/// What is known of the bill for a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Billed {
    /// It never connected, or was rejected.
    Nothing,
    /// The prompt's usage was reported, but not the output's.
    Prompt(Usage),
    /// It may have been billed in full.
    Unknown,
}
