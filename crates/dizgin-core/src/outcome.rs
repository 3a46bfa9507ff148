//! How a run stands when it stops.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AskId, RunId, Usage, Usd, is_default};

/// The result of a run that has stopped, for whatever reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The run's id.
    pub run: RunId,
    /// Why it stopped.
    pub status: Status,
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

/// Why a run has stopped.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The model gave its answer.
    Answered,
    /// The model could not be reached, or rejected the request.
    Failed,
    /// The run used up its steps.
    StepLimit,
    /// It used up its dollars or tokens.
    BudgetLimit,
    /// Too many steps in a row failed.
    ErrorLimit,
    /// The same calls gave the same results again and again.
    Looping,
    /// It used up its working time.
    TimeLimit,
    /// The history cannot be made to fit the model's window.
    ContextLimit,
    /// A call waits for a person.
    Waiting,
    /// The model was cut off, refused, or stopped for an unknown reason.
    ModelStopped,
    /// The caller stopped it.
    Cancelled,
}

impl Status {
    /// Whether a brake stopped the run.
    pub fn is_limit(self) -> bool {
        self.gets_closing_answer() || matches!(self, Self::TimeLimit | Self::ContextLimit)
    }

    /// Whether the run can go on only with a new message.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Answered | Self::ModelStopped)
    }

    pub(crate) fn gets_closing_answer(self) -> bool {
        matches!(self, Self::StepLimit | Self::BudgetLimit | Self::ErrorLimit | Self::Looping)
    }
}

/// A status with its reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// Why the run stops.
    pub status: Status,
    /// The same in a sentence, unless it was answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// The money that ran out is that of a run or batch above this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_above: bool,
    /// The model could not be reached, so that the same run may work later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_outage: bool,
}

impl Stop {
    pub(crate) const ANSWERED: Self =
        Self { status: Status::Answered, reason: None, from_above: false, is_outage: false };

    pub(crate) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()), ..Self::ANSWERED }
    }

    pub(crate) fn outage(reason: impl Into<String>) -> Self {
        Self { is_outage: true, ..Self::new(Status::Failed, reason) }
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

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The id that a decision must name. It is good for one decision.
    pub call: AskId,
    /// The tool's name.
    pub tool: Arc<str>,
    /// The whole input. A yes covers exactly this.
    pub input: Value,
    /// Why it waits.
    pub why: Why,
    /// An earlier call with this input may already have taken effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_repeat: bool,
    /// What the call would change, if the tool can say: a diff, for one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<String>,
    /// The sub-agents that the question came up through, the outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Vec<Arc<str>>,
}

impl Pending {
    /// Whether a standing permission for the tool can answer it. A call that may take effect twice
    /// is decided by itself, whatever is allowed.
    pub fn is_routine(&self) -> bool {
        !self.may_repeat
    }
}

/// Why a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// It needs a yes before it starts.
    Approval,
    /// It started and left no result. A yes runs it again; a no tells the model that its effect is unknown.
    Interrupted,
}

/// An answer to a [`Pending`] call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the call may run.
    pub approved: bool,
    /// What the model is told with a no.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Who decided, for the receipt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<String>,
    /// It is a standing permission, given without looking at what the call would change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_standing: bool,
}

impl Decision {
    /// A yes.
    pub fn yes() -> Self {
        Self { approved: true, reason: None, by: None, is_standing: false }
    }

    /// A no.
    pub fn no() -> Self {
        Self { approved: false, ..Self::yes() }
    }

    /// Adds a reason for the model.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Names who decided.
    #[must_use]
    pub fn by(self, who: impl Into<String>) -> Self {
        Self { by: Some(who.into()), ..self }
    }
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

display_as_stored!(Status, CallOutcome, Why, crate::Effect, crate::Approval, crate::Purpose);
