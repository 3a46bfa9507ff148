//! How a request ends: with a whole reply, or with a failure.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Raw, Usage, is_default};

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
    /// The provider has begun a call of its own and not yet finished it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_call_open: bool,
    /// The content as it came, unknown blocks and fields included.
    pub raw: Raw,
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
    /// The same request may work later, after the wait that the server named, if any.
    Transient(Option<Duration>),
    /// The same, and the cause is that too much is being sent.
    RateLimited(Option<Duration>),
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
