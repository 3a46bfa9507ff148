//! How a run stands when it stops.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cause, Pending, RunId, Status, Usage, Usd, Why};

/// The result of a run that has stopped, for whatever reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The run's id.
    pub run: RunId,
    /// Why it stopped.
    pub status: Status,
    /// The limit or fault behind that, unless it was answered.
    pub cause: Option<Cause>,
    /// If a wallet is empty, the cap of that wallet with which the run would go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cap_needed: Option<Usd>,
    /// The model's answer. At a limit, its closing answer; at `max_tokens`, the text so far.
    pub answer: Option<String>,
    /// The answer's value, if the agent has an output schema and the answer fits it.
    pub output: Option<Value>,
    /// Why the run stopped short, in a sentence.
    pub reason: Option<String>,
    /// How many steps the run has taken in all.
    pub steps: u32,
    /// What it has cost, with its sub-agents.
    pub usd: Usd,
    /// The most that requests with no reported usage may have cost besides.
    pub usd_unconfirmed: Usd,
    /// The calls that wait for a decision.
    pub pending: Vec<Pending>,
    /// What became of every call, in order.
    pub calls: Vec<CallReport>,
    /// The tokens that it has used, with its sub-agents.
    pub usage: Usage,
}

impl Outcome {
    /// The structured answer as a Rust type.
    ///
    /// # Errors
    ///
    /// If there is none, or it does not fit the type.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> serde_json::Result<T> {
        let missing = || {
            serde::de::Error::custom(format_args!("the run is {} and has no output", self.status))
        };
        T::deserialize(self.output.as_ref().ok_or_else(missing)?)
    }
}

/// What became of one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallReport {
    /// The tool's name.
    pub tool: Arc<str>,
    /// What became of the call.
    pub outcome: CallOutcome,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// It ran and succeeded.
    Ok,
    /// It failed, or was malformed.
    Error,
    /// The gate refused it.
    Denied,
    /// It had succeeded before, and was not run again.
    Repeat,
    /// It has not been started.
    NotRun,
    /// It started, and may or may not have taken effect.
    Unknown,
}

macro_rules! display_as_stored {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_stored!(Status, Cause, CallOutcome, Why, crate::Effect, crate::Approval, crate::Purpose);
